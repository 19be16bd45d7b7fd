"""Judges depth without truth: a right point is found again in another frame, and fits the right image."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.bags.poses import Pose
from stereo_depth_ros.camera.rig import FAR_DISPARITY, StereoRig
from stereo_depth_ros.evaluation.cloud_metrics import depth_of
from stereo_depth_ros.evaluation.comparison import SGBM, Comparison, Estimate
from stereo_depth_ros.evaluation.datasets.sample import centred_rig
from stereo_depth_ros.evaluation.metrics import Map, Mask, share
from stereo_depth_ros.evaluation.odometry import camera_motion
from stereo_depth_ros.evaluation.photo_check import GRID, PhotoCheck

TOLERANCE, LEAST_TOLERANCE = 0.02, 0.25
"""A share of the depth, and pixels. Two frames share much of their error, so this is stricter than against truth."""
CONTRADICTION = 2.0
"""Tolerances."""
WRONG_POINT_COST = 3.0
"""In a score, a wrong point takes away as much as this many right ones add."""
_SAME_SCENE = 5.0
"""Tolerances, within which most of SGBM's points must agree for a motion to count."""
_NOISE = 2.0
"""Grey levels that a second look adds."""


class Consistency(NamedTuple):
    scores: dict[str, float]
    disagreement: Map
    """In tolerances, on a coarser grid than the image's; NaN where a point could not be checked."""


class ConsistencyCheck:
    """Takes the frames in order. Each is compared with the one before it or, failing that, with a second look."""

    def __init__(self) -> None:
        self._before: Comparison | None = None
        self.motion: Pose | None = None
        """From the latest frame to the one before it, if that was found."""

    def add(self, pair: Comparison) -> dict[str, Consistency]:
        """By method; empty if there is nothing to compare with."""
        before, self._before = self._before, pair
        self.motion = _motion_back(pair, before) if before else None
        if before and self.motion is not None:
            others = {method: estimate.published for method, estimate in before.estimates.items()}
        elif pair.match_again:
            others = _second_look(pair)
        else:
            return {}
        height, width = pair.left.shape[:2]
        rig = pair.rig or centred_rig(width, 1.0, 0.0, width, height)
        motion = np.eye(4) if self.motion is None else self.motion
        photo = PhotoCheck(*pair.grey)
        return {
            method: _judge(estimate, others[method], motion, rig, photo)
            for method, estimate in pair.estimates.items()
            if method in others
        }


def _motion_back(pair: Comparison, before: Comparison) -> Pose | None:
    """One motion serves all methods. It rests on SGBM, which is right at corners whatever the models do."""
    if pair.rig is None or pair.rig != before.rig or SGBM not in pair.estimates:
        return None
    latest, earlier = pair.estimates[SGBM].published, before.estimates[SGBM].published
    motion = camera_motion(pair.grey[0], before.grey[0], depth_of(latest, pair.rig), pair.rig)
    if motion is None:
        return None
    # Corners that move with the camera, such as dirt on its lens, give a motion that the depth does not bear out.
    disagreement, _ = _disagreement(latest, earlier, motion, pair.rig)
    return motion if np.sum(disagreement <= _SAME_SCENE) > np.sum(disagreement > _SAME_SCENE) else None


def _second_look(pair: Comparison) -> dict[str, Map]:
    """The published disparities of the same pair, matched upside down and with fresh noise."""
    assert pair.match_again
    random = np.random.default_rng(0)
    left, right = (
        np.rint(image[::-1] + _NOISE * random.standard_normal(image.shape, np.float32)).clip(0, 255).astype(np.uint8)
        for image in (pair.left, pair.right)
    )
    return {method: estimate.published[::-1] for method, estimate in pair.match_again(left, right).items()}


def _disagreement(disparity: Map, other: Map, motion: Pose, rig: StereoRig) -> tuple[Map, Mask]:
    """On the grid: each point against the `other` frame's, and whether it lies in that frame's view."""
    parallax = disparity[GRID] - np.float32(rig.offset)
    points = parallax >= FAR_DISPARITY
    rows, columns, expected, in_view = _moved(np.where(points, parallax, 0), motion, rig)
    found = other[rows, columns] - np.float32(rig.offset)
    in_view &= points
    disagreement = np.abs(found - expected) / np.maximum(TOLERANCE * expected, LEAST_TOLERANCE)
    return np.where(in_view & (found >= FAR_DISPARITY), disagreement, np.nan).astype(np.float32), in_view


def _judge(estimate: Estimate, other: Map, motion: Pose, rig: StereoRig, photo: PhotoCheck) -> Consistency:
    disagreement, in_view = _disagreement(estimate.published, other, motion, rig)
    lost = in_view & np.isnan(disagreement)
    points = estimate.published[GRID] - rig.offset >= FAR_DISPARITY
    disagreement[points & photo.misfits(estimate.disparity)] = 2 * CONTRADICTION

    confirmed, contradicted = (
        share(marked, points.size) for marked in (disagreement <= 1, disagreement > CONTRADICTION)
    )
    scores = {"score": confirmed - WRONG_POINT_COST * contradicted, "confirmed": confirmed}
    if checked := np.count_nonzero(np.isfinite(disagreement)):
        scores["contradicted"] = share(disagreement > CONTRADICTION, checked)
    if in_view.any():
        scores["flicker"] = share(lost, np.count_nonzero(in_view))
    return Consistency(scores, disagreement)


def _moved(parallax: Map, motion: Pose, rig: StereoRig) -> tuple[NDArray[Any], NDArray[Any], Map, Mask]:
    """The grid's points after the motion: their rows, columns and parallax, and whether they are still in view."""
    across = ((np.arange(rig.width)[GRID[1]] - rig.cx) / rig.fx).astype(np.float32)
    down = ((np.arange(rig.height)[GRID[0], None] - rig.cy) / rig.fy).astype(np.float32)
    inverse_depth = parallax / np.float32(rig.fx * rig.baseline)
    x, y, z = (a * across + b * down + c + d * inverse_depth for a, b, c, d in motion[:3].astype(np.float32))
    ahead = z > 1e-3
    z[~ahead] = 1
    columns, rows = np.rint(rig.fx * x / z + rig.cx), np.rint(rig.fy * y / z + rig.cy)
    in_view = ahead & (columns >= 0) & (columns < rig.width) & (rows >= 0) & (rows < rig.height)
    return (rows * in_view).astype(np.intp), (columns * in_view).astype(np.intp), parallax / z, in_view
