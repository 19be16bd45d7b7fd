"""What the trainer and the exporter ask of a network."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from stereo_depth_training.batch import Batch
from stereo_depth_training.estimators import Estimator
from stereo_depth_training.losses import Loss


class Prediction(NamedTuple):
    disparity: Tensor
    """[B, 1, H, W] float32 pixels."""
    confidence: Tensor
    """[B, 1, H, W] float32, 0 to 1."""
    probability: Tensor
    """[B, D, h, w]: the distribution over `bins`, at the size of the network's volume."""
    bins: Tensor
    """[D] pixels."""
    labels: Tensor | None = None
    """[B, 1, H, W] int64 classes, from a network with a semantic head."""


class StereoNetwork(nn.Module, ABC):
    """A subclass takes `width`, which scales its channels, and its own switches as keyword arguments."""

    size_multiple: int = 32
    """Height and width must be multiples of this."""
    range_multiple: int = 32
    classes: int = 0
    """How many labels a semantic head tells apart; 0 without one."""
    capturable: bool = False
    """Whether `forward` never waits for the device, so that a training step can be one CUDA graph."""
    segmentation_only: bool = False
    """Set by the trainer while the semantic head trains alone."""

    def load_pretrained(self) -> None:
        """Called once before a new run, so that building a network or loading a checkpoint downloads nothing."""

    def upgraded(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """A checkpoint's weights as this network takes them, which may be a later revision of theirs."""
        return weights

    @abstractmethod
    def predict(self, left: Tensor, right: Tensor, disparities: Tensor, estimator: Estimator) -> Prediction:
        """The exported path. Images are as in `Batch`; `disparities` is the float32 ramp 0, 1, ... range - 1."""

    @abstractmethod
    def forward(self, batch: Batch, loss: Loss) -> dict[str, Tensor]:
        """The named, weighted terms whose sum the trainer lowers."""
