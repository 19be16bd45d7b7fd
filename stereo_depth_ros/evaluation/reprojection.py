"""Brings another sensor's points, or a disparity map of another size, to the pixels of the left image."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.pinhole import CameraCalibration, matrix
from stereo_depth_ros.camera.rectification import lens_coefficients
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import CalibrationError, FrameError
from stereo_depth_ros.evaluation.metrics import Map


def raw_rays(camera: CameraCalibration, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """[N,3] for [N,2] pixels of a raw image: in the rectified frame, and as long as a depth of 1 in the raw one."""
    try:
        lens = lens_coefficients(camera, "depth")
    except CalibrationError as error:
        raise FrameError(str(error)) from error
    undistort: Any = cv2.fisheye.undistortPoints if len(lens) == 4 else cv2.undistortPoints
    plane = undistort(pixels[:, None], matrix(camera.k), lens)[:, 0]
    return np.asarray(np.column_stack([plane, np.ones(len(plane))]) @ matrix(camera.r).T)


def project(points: NDArray[np.float64], rig: StereoRig) -> Map:
    """The disparities of [N,3] points in the left camera's frame, without those that nearer ones hide from it."""
    x, y, z = points[np.isfinite(points).all(axis=1) & (points[:, 2] > 0.01)].T
    columns, rows = np.rint(rig.fx * x / z + rig.cx), np.rint(rig.fy * y / z + rig.cy)
    inside = (columns >= 0) & (columns < rig.width) & (rows >= 0) & (rows < rig.height)
    disparity = np.zeros((rig.height, rig.width), np.float32)
    np.maximum.at(disparity, (rows[inside].astype(int), columns[inside].astype(int)), rig.fx * rig.baseline / z[inside])
    # A sensor that sits elsewhere sees past edges: its far points then show through the gaps of a near surface.
    cover = cv2.morphologyEx(disparity, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    hidden = cover - disparity > np.maximum(3, 0.2 * cover)
    return np.where((disparity > 0) & ~hidden, disparity + np.float32(rig.offset), np.float32("nan"))


def resample(disparity: Map, full: StereoRig, rig: StereoRig) -> Map:
    """For the same camera, cropped or scaled. Pixels are picked: an average would float between two surfaces."""
    if rig == full:
        return disparity
    columns = np.floor((np.arange(rig.width) - rig.cx) * full.fx / rig.fx + full.cx + 0.5).astype(np.intp)
    rows = np.floor((np.arange(rig.height) - rig.cy) * full.fy / rig.fy + full.cy + 0.5).astype(np.intp)
    picked = disparity.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    return (picked - np.float32(full.offset)) * np.float32(rig.fx / full.fx) + np.float32(rig.offset)
