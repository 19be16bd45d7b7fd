"""Two calibrations together, and the rig that they make."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.drivers import check_driver, standardised
from stereo_depth_ros.camera.pinhole import CameraCalibration, flat, matrix
from stereo_depth_ros.camera.rig import Size, StereoRig, baseline_fault
from stereo_depth_ros.errors import CalibrationError

_OVERRIDE = "or override it with calibration_file"


@dataclass(frozen=True)
class StereoCalibration:
    left: CameraCalibration
    right: CameraCalibration
    raw_only: bool = False
    """R and P were chosen here, so they do not describe images that anything else has rectified."""
    variant: Callable[[Size, bool], StereoCalibration] | None = field(default=None, repr=False)
    """Of a file that holds several calibrations: picks by the images' size, and by whether they have colour."""

    def __post_init__(self) -> None:
        for side, camera in zip(("left", "right"), standardised(self.left, self.right), strict=True):
            object.__setattr__(self, side, camera)

    @classmethod
    def from_rig(cls, rig: StereoRig) -> StereoCalibration:
        def camera(cx: float, tx: float) -> CameraCalibration:
            projection = [rig.fx, 0, cx, tx, 0, rig.fy, rig.cy, 0, 0, 0, 1, 0]
            return replace(CameraCalibration.rectified((rig.width, rig.height), projection), centre_is_sure=True)

        return cls(camera(rig.cx, 0), camera(rig.cx_right, -rig.fx * rig.baseline))

    @classmethod
    def from_extrinsics(
        cls, left: CameraCalibration, right: CameraCalibration, transform: NDArray[np.float64]
    ) -> StereoCalibration:
        """Chooses R and P. `transform` is 3×4 or 4×4, and takes a point from the left camera's frame to the right's."""
        rotation, translation = transform[:3, :3].copy(), transform[:3, 3:].copy()
        check_rotation(rotation, "The rotation between the cameras")
        if not abs(translation[0, 0]) > np.abs(translation[1:]).max():
            raise CalibrationError(
                f"The translation between the cameras is {flat(translation)}; they must stand side by side, along x."
            )
        cameras = (left, right)
        for side, camera in zip(("left", "right"), cameras, strict=True):
            check_projection(matrix(camera.k), f"The {side} camera matrix K")
        # The rotations depend on neither lens nor size. Keeping the focal length keeps the centre's resolution.
        *turns, _, p_right = cv2.stereoRectify(
            np.eye(3), np.zeros(5), np.eye(3), np.zeros(5), (2, 2), rotation, translation
        )[:4]
        fx, cx, fy, cy = (float(np.mean([camera.k[index] for camera in cameras])) for index in (0, 2, 4, 5))
        cx -= fx * float(np.mean([turn[0, 2] / turn[2, 2] for turn in turns]))
        cy -= fy * float(np.mean([turn[1, 2] / turn[2, 2] for turn in turns]))
        left, right = (
            replace(camera, r=flat(turn), p=flat([fx, 0, cx, tx, 0, fy, cy, 0, 0, 0, 1, 0]))
            for camera, turn, tx in zip(cameras, turns, (0.0, fx * p_right[0, 3] / p_right[0, 0]), strict=True)
        )
        return cls(left, right, raw_only=not (left.is_ideal and right.is_ideal))

    @property
    def is_ideal(self) -> bool:
        """Whether rectifying changes nothing."""
        return self.left.is_ideal and self.right.is_ideal

    @property
    def stated_baseline(self) -> float | None:
        """Sound or not; None unless it is a number. Either camera may carry it."""
        left, right = self.left.p, self.right.p
        baseline = left[3] / left[0] - right[3] / right[0] if left[0] and right[0] else math.nan
        return baseline if math.isfinite(baseline) else None

    def for_images(self, size: Size, colour: bool = False) -> StereoCalibration:
        """Picks among a file's several calibrations, and fills in the size where a file states none."""
        chosen = self.variant(size, colour) if self.variant else self
        if all(chosen.left.image_size + chosen.right.image_size):
            return chosen
        chosen.check_cameras()
        return replace(chosen, left=chosen.left.fitted(size, "left"), right=chosen.right.fitted(size, "right"))

    def check_cameras(self) -> None:
        for side, camera in (("left", self.left), ("right", self.right)):
            if not any(camera.k) and not any(camera.p):
                raise CalibrationError(
                    f"The {side} CameraInfo is all zero (K and P): the camera is not calibrated. "
                    f"Calibrate it and give the driver the result, {_OVERRIDE}."
                )
            check_projection(matrix(camera.p)[:, :3], f"The {side} projection matrix P")
        check_driver(self.left, self.right)

    def baseline(self, override: float | None = None) -> float:
        """In metres, validated."""
        self.check_cameras()
        if override:
            if fault := baseline_fault(override):
                raise CalibrationError(f"The given baseline is {override:g} m: {fault}.")
            return override
        left, right = self.left.p, self.right.p
        baseline = math.nan if self.stated_baseline is None else self.stated_baseline
        if abs(left[7] / left[5] - right[7] / right[5]) > max(abs(baseline) / 10, 1e-3):
            raise CalibrationError(
                f"P[7] is {left[7]:g} on the left and {right[7]:g} on the right, so one camera stands above the other. "
                "Only cameras side by side can be matched."
            )
        if fault := baseline_fault(baseline):
            raise CalibrationError(
                f"The baseline, (left P[3] - right P[3]) / fx = ({left[3]:g} - {right[3]:g}) / {left[0]:g}, is "
                f"{baseline:.4g} m: {fault}. Fix the calibration, set baseline in metres, {_OVERRIDE}."
            )
        return baseline

    def rig(self, size: Size | None = None, baseline: float | None = None) -> StereoRig:
        """Of the rectified images of `size`, by default the calibration's own. `baseline` replaces the stated one."""
        if size is not None and self.variant:
            return self.for_images(size).rig(size, baseline)
        baseline = self.baseline(baseline)
        size = size or self.left.image_size
        if not all(size):
            raise CalibrationError("The calibration states no image size.")
        left, right = self.left.fitted(size, "left").p, self.right.fitted(size, "right").p
        if self.left.binning != self.right.binning:
            raise CalibrationError(
                f"The binning is {self.left.binning} on the left, {self.right.binning} on the right."
            )
        return StereoRig(*size, left[0], left[5], left[2], left[6], right[2], baseline)

    def check_rectified(self) -> None:
        """Raises unless it can describe images that are rectified already."""
        if self.raw_only:
            raise CalibrationError(
                "The calibration describes raw cameras only. Give raw images with rectify:=true, or the projection "
                "matrices with which these images were rectified."
            )
        for index, name, slack in ((0, "fx", 0.1), (5, "fy", 0.1), (6, "cy", 0.5)):
            left, right = self.left.p[index], self.right.p[index]
            if not math.isclose(left, right, abs_tol=slack):
                raise CalibrationError(
                    f"P[{index}] ({name}) is {left:g} on the left and {right:g} on the right, but a rectified pair "
                    f"shares it. Calibrate the cameras as a stereo pair, {_OVERRIDE}."
                )


def check_projection(values: NDArray[np.float64], name: str) -> None:
    """`values` is K, or the first three columns of P."""
    if not (np.isfinite(values).all() and values[0, 0] > 0 and values[1, 1] > 0):
        raise CalibrationError(
            f"{name} has fx {values[0, 0]:g}, fy {values[1, 1]:g}, cx {values[0, 2]:g} and cy {values[1, 2]:g}; all "
            f"its entries must be finite, and fx and fy positive. Calibrate the camera, {_OVERRIDE}."
        )
    if not np.allclose(values[2], (0, 0, 1), atol=1e-6):
        raise CalibrationError(f"{name} must have 0, 0, 1 in its last row, not {flat(values[2])}. Is it transposed?")


def check_rotation(values: NDArray[np.float64], name: str) -> None:
    if not (np.allclose(values @ values.T, np.eye(3), atol=0.01) and np.linalg.det(values) > 0):
        raise CalibrationError(f"{name} is not a rotation matrix: {flat(values.round(4))}. Calibrate the pair again.")
