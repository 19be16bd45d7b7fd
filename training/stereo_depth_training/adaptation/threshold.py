"""The adapted model's confidence threshold, set by what the old model publishes at its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from stereo_depth_ros.camera.rig import FAR_DISPARITY
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_training.batch import Batch, Crop
from stereo_depth_training.checkpoint import Checkpoint
from stereo_depth_training.estimators import ESTIMATORS
from stereo_depth_training.scenes.source import SceneSource

THRESHOLDS = np.arange(50, 99) / 100
_CROPS = 24
_SEED = 2**61
"""Beyond any run's, so that the scenes are new to both models."""
_SLACK = 1.25
"""A few crops hold most of the wrong pixels, so two equally good models differ by this factor."""
_STRICT = 0.92
"""Only safety raises the threshold above this."""
_KEPT_GAIN = 1.05
"""A gain in coverage up to this is kept whole: a few crops only estimate it."""


def choose_threshold(old: Checkpoint, new: Checkpoint, pairs: Sequence[StereoSample], device: torch.device) -> float:
    """`pairs` are the camera's, counted from infinity. Their truth is not used."""
    crop = new.recipe.data.crops[0]
    scenes = SceneSource([crop], 1, _SEED, torch.device("cpu"), tiles=16, unanswerable=0.1)
    generated, own = [scenes.batch(10_000 * number) for number in range(_CROPS)], _crops(pairs, crop)
    thresholds = np.append(THRESHOLDS, old.recipe.threshold)
    (old_wrong, old_covered), (wrong, covered) = (
        [_published(model, batches, thresholds, device) for batches in (generated, own)] for model in (old, new)
    )
    return pick(wrong[:-1], covered[:-1], old_wrong[-1], old_covered[-1], covered[-1])


def pick(wrong: NDArray[Any], covered: NDArray[Any], old_wrong: float, old_covered: float, unchanged: float) -> float:
    """`wrong` is counted on generated scenes and `covered` on the camera's pairs, at each of THRESHOLDS.

    An unchanged threshold would cover `unchanged`. A loss is made up for, and two thirds of a gain are given up for
    fewer wrong points. Safety comes first: the threshold rises while the scenes get more wrong points than before.
    """
    wanted = max(old_covered, (2 * old_covered + unchanged) / 3, min(_KEPT_GAIN * old_covered, unchanged))
    covering = THRESHOLDS[covered >= wanted].max(initial=THRESHOLDS[0])
    safe = THRESHOLDS[wrong <= _SLACK * old_wrong].min(initial=THRESHOLDS[-1])
    return float(max(min(covering, _STRICT), safe))


def _crops(pairs: Sequence[StereoSample], crop: Crop) -> list[Batch]:
    rng, batches = np.random.default_rng(0), []
    for number in range(_CROPS):
        pair = pairs[number % len(pairs)]
        views = torch.from_numpy(np.stack([np.atleast_3d(pair.left), np.atleast_3d(pair.right)]))
        top, left = rng.integers(np.maximum(np.subtract(pair.left.shape[:2], (crop.height, crop.width)), 0) + 1)
        views = views[:, top : top + crop.height, left : left + crop.width].permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
        views = torch.nn.functional.pad(views, (0, crop.width - views.shape[3], 0, crop.height - views.shape[2]))
        # With no right answer, every published pixel is counted.
        truth = torch.full((1, 1, crop.height, crop.width), torch.inf)
        batches.append(Batch(views[:1].float(), views[1:].float(), truth, truth, crop.disparity_range))
    return batches


@torch.no_grad()
def _published(model: Checkpoint, batches: list[Batch], thresholds: NDArray[Any], device: torch.device) -> NDArray[Any]:
    """At each threshold, how many pixels are published more than 10 % from their truth."""
    network, estimator, found = model.network().to(device), ESTIMATORS[model.recipe.estimator], list[Tensor]()
    for batch in (each.to(device) for each in batches):
        ramp, columns = (torch.arange(n, device=device).float() for n in (batch.disparity_range, batch.left.shape[3]))
        disparity, confidence, *_ = network.predict(batch.left, batch.right, ramp, estimator)
        wrong = (disparity - batch.truth).abs() > (0.1 * disparity).clamp(min=0.8)
        found.append(confidence[wrong & (disparity >= FAR_DISPARITY) & (disparity <= columns)])
    confidences = np.sort(torch.cat(found).cpu().numpy())
    return len(confidences) - np.searchsorted(confidences, thresholds)
