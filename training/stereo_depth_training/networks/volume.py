"""What the published networks share: a concatenation volume in, a distribution for every pixel out."""

import math
from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.batch import Batch
from stereo_depth_training.estimators import Estimator
from stereo_depth_training.losses import Loss
from stereo_depth_training.networks.base import Prediction, StereoNetwork

CONFIDENCE_RADIUS = 2.5
"""Confidence is the probability within this many pixels of the estimate."""
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Logits(NamedTuple):
    stages: list[Tensor]
    """[B, D, H, W] for each supervised stage, the final one last. Outside training, only that one."""
    classes: Tensor | None = None
    """[B, classes, H, W] logits, from a network with a semantic head."""


class VolumeNetwork(StereoNetwork):
    """A subclass gives the logits; the loss, the estimator and the confidence are the same for all."""

    bin_step = 1
    """Pixels of disparity between two logits."""
    stage_weights: tuple[float, ...] = (1.0,)
    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        # Buffers move with the network. A tensor made at each step would make the host wait for a GPU.
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)

    def stack_views(self, *views: Tensor) -> Tensor:
        """One batch of the views, in their order, normalised as ImageNet's networks expect."""
        return (torch.cat(views) - self.mean) / self.std

    @abstractmethod
    def logits(self, views: Tensor, disparities: Tensor) -> Logits:
        """`views` is [2B, 3, H, W]: the left images, then the right ones."""

    def predict(self, left: Tensor, right: Tensor, disparities: Tensor, estimator: Estimator) -> Prediction:
        logits = self.logits(self.stack_views(left, right), disparities)
        probability, bins = logits.stages[-1].float().softmax(1), disparities[:: self.bin_step]
        disparity, _ = estimator(probability, bins)
        near = (bins.view(1, -1, 1, 1) - disparity).abs() <= CONFIDENCE_RADIUS
        confidence = torch.where(near, probability, 0.0).sum(1, keepdim=True).clamp(max=1.0)
        labels = None if logits.classes is None else logits.classes.argmax(1, keepdim=True)
        return Prediction(disparity, confidence, probability, bins, labels)

    def forward(self, batch: Batch, loss: Loss) -> dict[str, Tensor]:
        disparities = torch.arange(batch.disparity_range, dtype=torch.float32, device=batch.left.device)
        logits = self.logits(self.stack_views(batch.left, batch.right), disparities)
        return self.terms(logits, disparities[:: self.bin_step], batch, loss)

    def terms(self, logits: Logits, bins: Tensor, batch: Batch, loss: Loss) -> dict[str, Tensor]:
        weights = self.stage_weights[-len(logits.stages) :]
        losses = [w * loss.volume(stage, bins, batch.truth) for w, stage in zip(weights, logits.stages, strict=True)]
        return {"disparity": torch.stack(losses).sum()}


def usual_threshold(loss: Loss) -> float:
    """Three quarters of the confidence of a network that has learned the loss's target exactly."""
    if loss.kind == "laplace":
        return round(0.75 * (1 - math.exp(-CONFIDENCE_RADIUS / loss.scale)), 2)
    if loss.kind in ("gaussian", "mixture"):
        return round(0.75 * math.erf(CONFIDENCE_RADIUS / math.sqrt(2 * loss.variance)), 2)
    return 0.75


def left_view(features: Tensor) -> Tensor:
    return features[: features.shape[0] // 2]


def concatenation_volume(features: Tensor, disparities: Tensor, stride: int) -> Tensor:
    """From both views' features [2B, C, h, w] at 1/stride to [B, 2C, range/stride, h, w]; 0 outside the right view."""
    left, right = left_view(features), features[features.shape[0] // 2 :]
    columns = torch.arange(left.shape[3], dtype=torch.float32, device=left.device)
    matches = columns - (disparities[::stride] / stride).unsqueeze(1)
    inside = (matches >= 0).to(left.dtype).unsqueeze(1)
    shifted = right[:, :, :, matches.relu().long()].transpose(2, 3)
    return torch.cat([left.unsqueeze(2) * inside, shifted * inside], 1)


def upsample_volume(volume: Tensor, factor: int) -> Tensor:
    """Trilinear upsampling of [B, C, D, h, w], as two bilinear steps: they are quicker, and every runtime has them."""
    batch, channels, count, height, width = volume.shape
    finer = functional.interpolate(volume.flatten(3), scale_factor=(float(factor), 1.0), mode="bilinear")
    finer = functional.interpolate(finer.reshape(batch, -1, height, width), scale_factor=float(factor), mode="bilinear")
    return finer.reshape(batch, channels, count * factor, height * factor, width * factor)
