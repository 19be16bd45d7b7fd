"""What a mapper gets from a published depth image, judged in metres. Maps are [H,W], NaN where there is no value."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.metrics import Map, Mask, against_window, share

SCORE_DEPTH = 5.0
"""Metres out to which truth and points count, unless the user says otherwise."""
RIGHT, WRONG, EDGE, VEIL = 0.05, 0.1, 0.1, 0.04
"""Shares of the true depth."""
CLEARANCE, VOXEL = 0.2, 0.05
"""Metres: how far a phantom is from every true point, and the cubes in which phantoms are counted."""
_EXACT_KD_TREE = 4


def depth_of(disparity: Map, rig: StereoRig) -> Map:
    """Metres, from x_left - x_right. NaN at and beyond infinity."""
    parallax = disparity - np.float32(rig.offset)
    parallax[parallax <= 0] = np.nan
    depth: Map = np.divide(np.float32(rig.fx * rig.baseline), parallax, out=parallax)
    return depth


def score_cloud(depth: Map, truth: Map, rig: StereoRig, max_depth: float = SCORE_DEPTH) -> dict[str, float]:
    """`covered`, `wrong`, `through` and `veil` in per cent, and `phantoms` in voxels, of two depth maps in metres.

    A pixel counts if its truth or its point lies within `max_depth`. With no truth that near, there are only phantoms.
    """
    if depth.shape != truth.shape:
        raise DataError(f"a depth map of shape {depth.shape} cannot be scored by truth of shape {truth.shape}")
    if not np.isfinite(truth).any():
        return {}
    phantoms = {"phantoms": float(_count_phantoms(depth, truth, rig, max_depth))}
    surface = truth <= max_depth
    if not surface.any():
        return phantoms
    error = np.abs(depth / truth - 1)
    points = np.isfinite(error) & (surface | (depth <= max_depth))

    suspects = against_window(depth, truth, points & (error > WRONG), 5, relative=True)
    wrong = suspects.error > WRONG
    at_edges = against_window(depth, truth, points & _depth_edges(truth), 7, relative=True)
    return {
        "covered": share(surface & (error <= RIGHT), np.count_nonzero(surface)),
        "wrong": share(wrong, np.count_nonzero(points)),
        "through": share(wrong & ~suspects.has_larger, np.count_nonzero(points)),
        "veil": share(at_edges.between & (at_edges.error > VEIL), len(at_edges.error)),
        **phantoms,
    }


def _depth_edges(truth: Map) -> Mask:
    nearest = cv2.erode(np.nan_to_num(truth.astype(np.float32), nan=1e9), np.ones((3, 3), np.uint8))
    behind_a_jump = truth > (1 + EDGE) * nearest
    return np.asarray(cv2.dilate(behind_a_jump.astype(np.uint8), np.ones((7, 7), np.uint8)), bool)


def unproject(columns: NDArray[Any], rows: NDArray[Any], depth: NDArray[Any], rig: StereoRig) -> NDArray[np.float64]:
    """[N,3] in the left camera's frame."""
    z = depth.astype(np.float64)
    return np.column_stack([(columns - rig.cx) / rig.fx * z, (rows - rig.cy) / rig.fy * z, z])


def _points(depth: Map, pixels: Mask, rig: StereoRig) -> NDArray[np.float64]:
    rows, columns = np.nonzero(pixels)
    return unproject(columns, rows, depth[pixels], rig)


def _count_phantoms(depth: Map, truth: Map, rig: StereoRig, max_depth: float) -> int:
    """A tree of all true points takes longer than the network, so most suspects are cleared by a few of them."""
    suspects = _points(depth, (depth <= max_depth) & (depth < truth - CLEARANCE), rig)
    sample = np.zeros(truth.shape, bool)
    sample[::5, ::5] = True
    for pixels in (sample, ~sample):
        if len(suspects):
            in_reach = pixels & (truth <= suspects[:, 2].max() + CLEARANCE)
            suspects = _isolated(suspects, _around(suspects, _points(truth, in_reach, rig)))
    return len(np.unique(np.floor(suspects / VOXEL).astype(np.int64) @ np.array([1 << 42, 1 << 21, 1])))


def _around(centres: NDArray[np.float64], points: NDArray[np.float64]) -> NDArray[np.float64]:
    """At least those `points` that are within the clearance of a centre: all in its cell of a grid, or in the next."""
    cell = max(CLEARANCE, float(np.ptp(centres, axis=0).max()) / 100)
    origin = centres.min(axis=0) - 2 * cell
    cells = ((centres - origin) / cell).astype(np.intp)
    near = np.zeros(cells.max(axis=0) + 3, bool)
    near[tuple(cells.T)] = True
    for axis in range(3):
        near |= np.roll(near, 1, axis) | np.roll(near, -1, axis)
    index = np.ravel_multi_index(tuple(((points - origin) / cell).astype(np.intp).T), near.shape, mode="clip")
    return points.compress(near.take(index), axis=0)


def _isolated(points: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    if not len(others):
        return points
    index: Any = cv2.flann_Index  # type: ignore[attr-defined]  # OpenCV 4.5 has no cv2.flann.Index
    tree = index(others.astype(np.float32), {"algorithm": _EXACT_KD_TREE, "leaf_max_size": 64})
    _, squared = tree.knnSearch(points.astype(np.float32), 1, params={})
    return points.compress(squared[:, 0] >= CLEARANCE**2, axis=0)
