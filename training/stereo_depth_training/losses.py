"""How a distribution over disparity is scored against the truth."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.metrics import JUMP
from stereo_depth_training.batch import NO_LABEL
from stereo_depth_training.estimators import extremes, full_band

Kind = Literal["smooth-l1", "gaussian", "laplace", "mixture", "cell"]


@dataclass(frozen=True)
class Loss:
    """Smooth L1 on the full-band mean, or cross-entropy against a target around the truth."""

    kind: Kind = "gaussian"
    variance: float = 2.0
    """Of each Gaussian, in px²."""
    scale: float = 4.0
    """Of the Laplace target, in px."""
    own_share: float = 0.7
    """The weight of an edge pixel's own truth in the mixture."""
    class_balance: float = 0.0
    """From 0, where every labelled pixel weighs the same, to 1, where every class in the batch does."""

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise SettingsError(f"loss.kind is {self.kind!r}; choose from {', '.join(get_args(Kind))}")
        for name, most in (("variance", math.inf), ("scale", math.inf), ("own_share", 1.0)):
            value = getattr(self, name)
            if not (math.isfinite(value) and 0 < value <= most):
                limit = "" if most == math.inf else f" and at most {most:g}"
                raise SettingsError(f"loss.{name} is {value}; it must be above 0{limit}")
        if not 0 <= self.class_balance <= 1:
            raise SettingsError(f"loss.class_balance is {self.class_balance}; it must be from 0 to 1")

    def volume(self, logits: Tensor, bins: Tensor, truth: Tensor) -> Tensor:
        """The mean over the pixels whose truth is in range, and 0 if there are none.

        `logits` [B, D, h, w] score the evenly spaced disparities `bins` [D]; `truth` is [B, 1, H, W]. Where the volume
        is coarser than the truth, "cell" scores every pixel of a cell, and the other kinds its middle one.
        """
        logits, bins = logits.float(), bins.float()
        known = (truth >= bins[0].clamp(max=0)) & (truth <= bins[-1])
        truth = torch.where(known, truth, 0.0)
        if self.kind == "cell":
            return masked_mean(_cell_entropy(logits.log_softmax(1), bins, truth), known)

        def sample(image: Tensor) -> Tensor:
            return functional.interpolate(image.float(), size=logits.shape[2:], mode="nearest-exact")

        own = sample(truth)
        if self.kind == "smooth-l1":
            error = functional.smooth_l1_loss(full_band(logits.softmax(1), bins)[0], own, reduction="none")
        else:
            target = self._target(bins, own)
            if self.kind == "mixture":
                other = self._target(bins, sample(_across_edge(truth, known)))
                target = torch.lerp(other, target, self.own_share)
            error = -(target * logits.log_softmax(1)).sum(1, keepdim=True)
        return masked_mean(error, sample(known) > 0)

    def _target(self, bins: Tensor, centre: Tensor) -> Tensor:
        distance = bins.view(1, -1, 1, 1) - centre
        if self.kind == "laplace":
            return (distance.abs() / -self.scale).softmax(1)
        return (distance.square() / (-2 * self.variance)).softmax(1)


def segmentation_loss(classes: Tensor, labels: Tensor, class_balance: float = 0.0) -> Tensor:
    """Cross-entropy of class logits [B, classes, H, W] over the labelled pixels, and 0 if there are none."""
    error = functional.cross_entropy(classes.float(), labels[:, 0], ignore_index=NO_LABEL, reduction="none")
    counts = error.new_zeros(NO_LABEL + 1).scatter_add_(0, labels.flatten(), torch.ones_like(error).flatten())
    return masked_mean(error, (labels[:, 0] != NO_LABEL) * counts.pow(-class_balance)[labels[:, 0]])


def boundary_loss(disparity: Tensor, labels: Tensor) -> Tensor:
    """Low where the disparity jumps wherever the true label changes.

    Class numbers have no order, so a change of label counts as 1 whichever the classes. The labels are constants: the
    gradient flows through `disparity` alone, which must be the full-band mean.
    """
    labelled = labels != NO_LABEL
    marked = torch.where(labelled, labels.float(), math.nan)
    sums = [((marked.diff(dim=axis).abs() > 0) * (-disparity.diff(dim=axis).abs()).exp()).sum() for axis in (2, 3)]
    return (sums[0] + sums[1]) / labelled.sum().clamp(min=1)


def masked_mean(error: Tensor, known: Tensor) -> Tensor:
    return (error * known).sum() / known.sum().clamp(min=1)


def _cell_entropy(log_probability: Tensor, bins: Tensor, truth: Tensor) -> Tensor:
    """Each pixel's truth, shared between its two nearest bins, against the distribution of the pixel's cell."""
    batch, count, height, width = log_probability.shape
    cells = torch.arange(height * width, device=truth.device).view(1, 1, height, width)
    cells = functional.interpolate(cells.float(), size=truth.shape[2:], mode="nearest-exact").long()
    position = ((truth - bins[0]) / (bins[1] - bins[0])).clamp(0, count - 1)
    lower = position.floor().clamp(max=count - 2)
    index = (lower.long() * height * width + cells).view(batch, -1)
    below, above = (log_probability.flatten(1).gather(1, index + step).view_as(truth) for step in (0, height * width))
    return -torch.lerp(below, above, position - lower)


def _across_edge(truth: Tensor, known: Tensor) -> Tensor:
    """On edge pixels the truth within 5×5 that differs most from their own, and elsewhere their own."""
    marked = torch.where(known, truth, math.nan)
    across, down = ((marked.diff(dim=axis).abs() > JUMP).float() for axis in (3, 2))
    beside = functional.max_pool2d(functional.pad(across, (2, 2, 1, 1)), (3, 4), 1)
    above = functional.max_pool2d(functional.pad(down, (1, 1, 2, 2)), (4, 3), 1)
    edge = beside + above > 0
    lowest, highest = extremes(truth, 5, known)
    return torch.where(edge & known, torch.where(highest - truth >= truth - lowest, highest, lowest), truth)
