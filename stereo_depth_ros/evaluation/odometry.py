"""The camera's motion between two frames, from their images alone."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.bags.poses import Pose
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.cloud_metrics import unproject
from stereo_depth_ros.evaluation.metrics import Map

_CORNERS, _FEWEST_INLIERS = 400, 25
_SEARCH_WIDTH = 640
_DOT, _TOLERANCE = 5, 1.0
"""Pixels of the searched size."""


def camera_motion(before: NDArray[np.uint8], after: NDArray[np.uint8], depth: Map, rig: StereoRig) -> Pose | None:
    """From the frame of the grey image `before`, whose `depth` is roughly known, to that of `after`.

    None if most of the tracked corners follow no one rigid motion: the images show different scenes, or nothing.
    """
    step = max(1, min(round(rig.width / _SEARCH_WIDTH), rig.height))
    starts, ends = (
        step * (each + 0.5) - 0.5 for each in _tracks(*(_reduced(image, step) for image in (before, after)))
    )
    columns, rows = np.rint(starts.T).astype(int)
    points = unproject(starts[:, 0], starts[:, 1], depth[rows, columns], rig)
    known = np.isfinite(points[:, 2])
    points, ends = points[known], ends[known].astype(np.float64)
    if len(points) < _FEWEST_INLIERS:
        return None
    camera = np.array([[rig.fx, 0, rig.cx], [0, rig.fy, rig.cy], [0, 0, 1]])
    found, turn, shift, inliers = cv2.solvePnPRansac(
        points, ends, camera, np.zeros(4), reprojectionError=step * _TOLERANCE, confidence=0.999
    )
    if not found or len(inliers) < max(_FEWEST_INLIERS, len(points) / 2):
        return None
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = cv2.Rodrigues(turn)[0], shift.ravel()
    return motion if np.isfinite(motion).all() else None


def _reduced(image: NDArray[np.uint8], step: int) -> NDArray[np.uint8]:
    """Without small bright spots: a projector's dots move with the camera, and would say that it stands still."""
    height, width = (side // step for side in image.shape)
    whole = image[: step * height, : step * width]
    small = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.morphologyEx(small, cv2.MORPH_OPEN, np.ones((_DOT, _DOT), np.uint8)), np.uint8)


def _tracks(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> tuple[Map, Map]:
    """[N,2] twice: the corners that Lucas-Kanade tracks into the other image, and back to where they were."""
    starts = cv2.goodFeaturesToTrack(before, _CORNERS, 0.005, max(before.shape) / 80)
    if starts is None:
        return np.empty((0, 2), np.float32), np.empty((0, 2), np.float32)
    ends, there, _ = cv2.calcOpticalFlowPyrLK(before, after, starts, starts.copy(), winSize=(15, 15), maxLevel=4)
    again, back, _ = cv2.calcOpticalFlowPyrLK(after, before, ends, ends.copy(), winSize=(15, 15), maxLevel=4)
    kept = np.logical_and(there, back).ravel() & (np.linalg.norm(again - starts, axis=2).ravel() < _TOLERANCE)
    return np.asarray(starts[kept, 0], np.float32), np.asarray(ends[kept, 0], np.float32)
