"""Scores of a disparity map against its truth. Maps are [H,W] in pixels, NaN where there is no value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, SupportsInt

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import DataError, SettingsError

Map = NDArray[np.float32]
Mask = NDArray[np.bool_]

JUMP = 2.0
"""Neighbours whose truth differs by more than this many pixels lie on different surfaces."""
FEWEST_EDGE_PIXELS = 200
LARGEST_WINDOW = 15
UNKNOWN_LABEL = 255


def disparity_range(truth: Map) -> int:
    """The range that every matcher is given for a pair: the next multiple of 32 above its truth, at least 64."""
    largest = truth[np.isfinite(truth)].max(initial=0)
    return max(64, 32 * (int(largest // 32) + 1))


def edge_band(truth: Map) -> Mask:
    """The known pixels on and next to either side of a jump in the truth."""
    with np.errstate(invalid="ignore"):
        band = _around(np.abs(truth[:, 1:] - truth[:, :-1]) > JUMP, np.abs(truth[1:] - truth[:-1]) > JUMP)
    return np.logical_and(band, np.isfinite(truth))


def instance_edge_band(instances: NDArray[Any]) -> Mask:
    """The band for sparse truth, whose jumps cannot be seen: it follows the outlines of the instances."""
    return _around(instances[:, 1:] != instances[:, :-1], instances[1:] != instances[:-1])


def _around(sideways: Mask, downwards: Mask) -> Mask:
    """Marks on the [H,W-1] and [H-1,W] gaps between pixels, spread to both neighbours and one pixel beyond."""
    across, down = np.pad(sideways, ((0, 0), (1, 1))), np.pad(downwards, ((1, 1), (0, 0)))
    touching = across[:, :-1] | across[:, 1:] | down[:-1] | down[1:]
    return np.asarray(cv2.dilate(touching.astype(np.uint8), np.ones((3, 3), np.uint8)), bool)


class WindowMatch(NamedTuple):
    """Each estimate against all truths of its window."""

    error: Map
    """The least distance to any of them: the soft edge error."""
    has_larger: Mask
    has_smaller: Mask

    @property
    def between(self) -> Mask:
        return self.has_larger & self.has_smaller


def against_window(estimate: Map, truth: Map, pixels: Mask, k: int, relative: bool = False) -> WindowMatch:
    """For the `pixels`, row by row, in windows of k×k. `relative` gives errors as a share of the truth."""
    if not 1 <= k <= LARGEST_WINDOW:
        raise SettingsError(f"the window of the soft edge error must be 1 to {LARGEST_WINDOW} pixels, not {k}")
    rows, columns = np.nonzero(pixels)
    values = estimate[rows, columns]
    framed = np.pad(truth, ((k - 1) // 2, k // 2), constant_values=np.nan)
    corners = rows * framed.shape[1] + columns
    least = np.full(len(rows), np.nan, values.dtype)
    larger, smaller = np.zeros((2, len(rows)), bool)
    for down, across in np.ndindex(k, k):
        neighbour = framed.ravel()[down * framed.shape[1] + across :].take(corners)
        gap = 1 - values / neighbour if relative else neighbour - values
        least = np.fmin(least, np.abs(gap))
        larger |= gap > 0
        smaller |= gap < 0
    return WindowMatch(least, larger, smaller)


def score(
    disparity: Map, truth: Map, instances: NDArray[Any] | None = None, windows: Iterable[int] = ()
) -> dict[str, float]:
    """Errors in pixels and shares in per cent, over the pixels that have both a truth and an estimate.

    The edge scores (`see5`, `see5_3px`, `flying`, and `see<k>`, `see<k>_3px` for further `windows`) need dense truth
    or `instances`. A score that has no pixels to be taken over is left out.
    """
    if disparity.shape != truth.shape:
        raise DataError(f"a disparity map of shape {disparity.shape} cannot be scored by truth of shape {truth.shape}")
    known = np.isfinite(truth)
    if not known.any():
        return {}
    both = known & np.isfinite(disparity)
    scores = {"density": percent(both[known])}
    if not both.any():
        return scores
    error = np.abs(disparity[both] - truth[both])
    scores["epe"] = float(error.mean())
    scores.update({f"bad{limit}": percent(error > limit) for limit in (1, 2, 3)})
    scores["d1"] = percent((error > 3) & (error > 0.05 * truth[both]))

    if known.mean() > 0.5:
        band = edge_band(truth) & both
    elif instances is not None:
        band = instance_edge_band(instances) & both
    else:
        return scores
    if np.count_nonzero(band) > FEWEST_EDGE_PIXELS:
        for k in sorted({5, *windows}):
            soft = against_window(disparity, truth, band, k)
            scores[f"see{k}"], scores[f"see{k}_3px"] = float(soft.error.mean()), percent(soft.error > 3)
            if k == 5:
                scores["flying"] = percent(soft.between & (soft.error > JUMP))
    return scores


def percent(mask: Mask) -> float:
    return share(mask, mask.size)


def share(marked: Mask, total: SupportsInt) -> float:
    """In per cent; 0 of nothing."""
    return 100 * int(np.count_nonzero(marked)) / max(int(total), 1)


def mean_scores(scores: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """A set's figures: each is the mean over the pairs that have it."""
    columns: dict[str, list[float]] = {}
    for pair in scores:
        for name, value in pair.items():
            columns.setdefault(name, []).append(value)
    return {name: sum(values) / len(values) for name, values in columns.items()}


def confusion(predicted: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.int64]:
    """Pixel counts [true class, predicted class], always 256×256 so that a set's matrices can be summed."""
    known = labels != UNKNOWN_LABEL
    cells = labels[known].astype(np.int64) * 256 + np.clip(predicted[known].astype(np.int64), 0, UNKNOWN_LABEL)
    return np.bincount(cells, minlength=256 * 256).reshape(256, 256)


def mean_iou(counts: NDArray[np.int64]) -> float:
    """Intersection over union in per cent, averaged over the classes that are present or predicted; NaN if none."""
    hits = np.diag(counts)[:UNKNOWN_LABEL]
    union = (counts.sum(0) + counts.sum(1))[:UNKNOWN_LABEL] - hits
    return float(100 * np.mean(hits[union > 0] / union[union > 0])) if union.any() else float("nan")
