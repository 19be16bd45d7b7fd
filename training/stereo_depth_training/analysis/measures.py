"""Runs a network on whole pairs, and scores it as `stereo-depth evaluate` does."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_ros.camera.rig import FAR_DISPARITY
from stereo_depth_ros.evaluation import metrics
from stereo_depth_ros.evaluation.cloud_metrics import SCORE_DEPTH, depth_of, score_cloud
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.inference.size import default_range, round_up
from stereo_depth_training.estimators import Estimator
from stereo_depth_training.networks.base import Prediction, StereoNetwork

MODE_NAMES = ("1", "2", "3", "more")
LOWEST_MODE = 0.05
"""A local maximum below this share of the highest one is a ripple, not a mode."""


@torch.no_grad()
def predict_pair(network: StereoNetwork, pair: StereoSample, estimator: Estimator) -> Prediction:
    """For a pair of any size, over the range that its truth needs. `probability` keeps the padded volume's size."""
    device = next(network.parameters()).device
    height, width = pair.left.shape[:2]
    padding = (0, -width % network.size_multiple, 0, -height % network.size_multiple)
    images = torch.from_numpy(np.stack([pair.left, pair.right])).to(device).permute(0, 3, 1, 2).float()
    left, right = functional.pad(images.contiguous(), padding, mode="replicate").chunk(2)
    needed = default_range(width) if pair.truth is None else metrics.disparity_range(pair.truth)
    disparities = torch.arange(round_up(min(needed, width), network.range_multiple), device=device).float()
    full = network.predict(left, right, disparities, estimator)
    inside = np.s_[..., :height, :width]
    labels = None if full.labels is None else full.labels[inside]
    return full._replace(disparity=full.disparity[inside], confidence=full.confidence[inside], labels=labels)


def cell_size(network: StereoNetwork, prediction: Prediction) -> int:
    """Pixels along the side of a cell of `prediction.probability`."""
    return round_up(prediction.disparity.shape[3], network.size_multiple) // prediction.probability.shape[3]


def count_modes(probability: Tensor) -> Tensor:
    """From [B, D, h, w] to [B, h, w]. Equal neighbours belong to one mode."""
    lowest = LOWEST_MODE * probability.amax(1)
    previous = torch.zeros_like(lowest)
    rising, count = torch.ones_like(lowest, dtype=torch.bool), torch.zeros_like(lowest, dtype=torch.int32)
    for value in (*probability.unbind(1), previous):
        falls = value < previous
        count += rising & falls & (previous >= lowest)
        rising, previous = (rising & ~falls) | (value > previous), value
    return count


def measure(
    network: StereoNetwork,
    pairs: Iterable[StereoSample],
    estimator: Estimator,
    detailed: bool = False,
    confidence_threshold: float = 0.75,
    score_depth: float = SCORE_DEPTH,
) -> dict[str, float]:
    """Means over the pairs, and `mean_iou` over all their pixels. `detailed` adds every SEE window and the modes.

    A pair with a rig also gets the cloud's scores, of the pixels whose confidence reaches the threshold.
    """
    scores, counts = [], np.zeros((256, 256), np.int64)
    for pair in pairs:
        assert pair.truth is not None
        prediction = predict_pair(network, pair, estimator)
        windows = range(1, metrics.LARGEST_WINDOW + 1) if detailed else ()
        scores.append(metrics.score(prediction.disparity[0, 0].cpu().numpy(), pair.truth, pair.instances, windows))
        scores[-1] |= _cloud_scores(prediction, pair, confidence_threshold, score_depth)
        if detailed:
            scores[-1] |= _mode_shares(prediction, cell_size(network, prediction), pair)
        if prediction.labels is not None and pair.labels is not None:
            counts += metrics.confusion(prediction.labels[0, 0].cpu().numpy(), pair.labels)
    return metrics.mean_scores(scores) | ({"mean_iou": metrics.mean_iou(counts)} if counts.any() else {})


def _cloud_scores(prediction: Prediction, pair: StereoSample, threshold: float, max_depth: float) -> dict[str, float]:
    """Of what the matcher calls valid. The node's filters, which only drop points, are not applied."""
    if pair.rig is None or pair.truth is None:
        return {}
    disparity, confidence = (each[0, 0].float().cpu().numpy() for each in (prediction.disparity, prediction.confidence))
    has_match = disparity <= np.arange(disparity.shape[1]) + 0.5
    valid = (confidence >= threshold) & has_match & (disparity - pair.rig.offset >= FAR_DISPARITY)
    depth = depth_of(np.where(valid, disparity, np.float32("nan")), pair.rig)
    return score_cloud(depth, depth_of(pair.truth, pair.rig), pair.rig, max_depth)


def _mode_shares(prediction: Prediction, cell: int, pair: StereoSample) -> dict[str, float]:
    """Per cent of the pixels with 1, 2, 3 and more modes: of those with a truth, and of those on edges."""
    assert pair.truth is not None
    height, width = pair.truth.shape
    counts = count_modes(prediction.probability)[0].clamp(max=len(MODE_NAMES)).cpu().numpy()
    counts = counts.repeat(cell, 0).repeat(cell, 1)[:height, :width]
    known = np.isfinite(pair.truth)
    regions = {"all": known}
    if known.mean() > 0.5:
        regions["edges"] = metrics.edge_band(pair.truth)
    elif pair.instances is not None:
        regions["edges"] = metrics.instance_edge_band(pair.instances) & known
    return {
        f"modes_{region}_{name}": metrics.percent(counts[mask] == count)
        for region, mask in regions.items()
        if mask.any()
        for count, name in enumerate(MODE_NAMES, 1)
    }
