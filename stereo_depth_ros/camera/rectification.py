"""Rectifies a pair, and knows which of the resulting pixels the cameras really saw."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.pinhole import CameraCalibration, flat, matrix
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration, check_projection, check_rotation
from stereo_depth_ros.errors import CalibrationError
from stereo_depth_ros.image.pixels import Image, Mask

FISHEYE = ("equidistant", "fisheye")
_POLYNOMIAL = ("plumb_bob", "rational_polynomial")
_MARGIN = 2  # px beside the black border, whose edge draws matches to itself


class Rectifier:
    """For images of one size. With `raw` false they are rectified already, and pass unchanged where they can."""

    def __init__(self, calibration: StereoCalibration, size: Size, raw: bool, baseline: float | None = None) -> None:
        self.rig = calibration.rig(size, baseline)
        if raw:
            calibration.left.check_centre("K", "left")
            calibration.right.check_centre("K", "right")
        else:
            calibration.check_rectified()
        self.raw = raw
        left, right = calibration.left.fitted(size, "left"), calibration.right.fitted(size, "right")
        if not raw:
            left, right = (CameraCalibration.rectified(size, camera.p) for camera in (left, right))
        # Both views get the left one's rows, which also lines up regions of interest that start at different rows.
        if raw or calibration.left.roi.y_offset != calibration.right.roi.y_offset:
            right = replace(right, p=(*left.p[:2], right.p[2], *left.p[3:]))
        self._views = _View(left, "left"), _View(right, "right")

    def __call__(self, left: Image, right: Image) -> tuple[Image, Image]:
        return self._views[0].rectify(left), self._views[1].rectify(right)

    @property
    def seen(self) -> tuple[Mask | None, Mask | None]:
        """The pixels of each rectified view that its camera really saw; None where it saw all."""
        return self._views[0].seen, self._views[1].seen


class _View:
    def __init__(self, camera: CameraCalibration, side: str) -> None:
        self.seen: Mask | None = None
        self._maps = None
        if camera.is_ideal:
            return
        x, y = _source_pixels(camera, side)
        inside = (x > -0.5) & (x < camera.width - 0.5) & (y > -0.5) & (y < camera.height - 0.5)
        if not inside.any():
            raise CalibrationError(f"K, D, R and P of the {side} camera put its whole image out of view.")
        x = np.where(inside, x.clip(0, camera.width - 1), np.float32(-9))
        y = np.where(inside, y.clip(0, camera.height - 1), np.float32(-9))
        self._maps = cv2.convertMaps(x, y, cv2.CV_16SC2)
        if not inside.all():
            self.seen = cv2.erode(inside.view(np.uint8), np.ones((2 * _MARGIN + 1,) * 2, np.uint8)) > 0

    def rectify(self, image: Image) -> Image:
        return image if self._maps is None else np.asarray(cv2.remap(image, *self._maps, cv2.INTER_LINEAR), np.uint8)


def lens_coefficients(camera: CameraCalibration, side: str) -> NDArray[np.float64]:
    """D at the length that OpenCV takes, once everything that rectifying needs is found sound."""
    check_projection(matrix(camera.k), f"The {side} camera matrix K")
    camera.check_centre("K", side)
    check_rotation(matrix(camera.r), f"The {side} rectification matrix R")
    model = camera.distortion_model
    if model not in _POLYNOMIAL + FISHEYE and (model or any(camera.d)):
        raise CalibrationError(
            f"The {side} distortion_model is {model!r}; it must be plumb_bob, rational_polynomial or equidistant."
        )
    length = 4 if model in FISHEYE else 14
    if any(camera.d[length:]) or not np.isfinite(camera.d).all():
        raise CalibrationError(f"The {side} distortion D must be at most {length} finite numbers, not {camera.d}.")
    return np.array((*camera.d, *(0.0,) * length)[:length])


def _source_pixels(camera: CameraCalibration, side: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Where each rectified pixel lies in the raw image; NaN beyond the angle at which the lens model folds back."""
    d, r, p = lens_coefficients(camera, side), matrix(camera.r), matrix(camera.p)[:, :3]
    fisheye = camera.distortion_model in FISHEYE
    make_maps = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    maps = make_maps(matrix(camera.k), d, r, p, (camera.width, camera.height), cv2.CV_32FC1)
    x, y = (np.asarray(values, np.float32) for values in maps)
    u, v = np.arange(camera.width, dtype=np.float32), np.arange(camera.height, dtype=np.float32)[:, None]
    ray = [a * u + b * v + c for a, b, c in map(flat, np.linalg.inv(p @ r))]
    x[np.arctan2(np.hypot(ray[0], ray[1]), ray[2]) > _widest_angle(d, fisheye)] = np.nan
    return x, y


def _widest_angle(d: NDArray[np.float64], fisheye: bool) -> float:
    """Up to this angle from the axis, a wider ray lands farther out. A polynomial turns round somewhere beyond."""
    angles = np.linspace(0, np.radians(89), 1000)
    if fisheye:
        radii = angles * np.polyval([*d[::-1], 1], angles**2)
    else:
        square = np.tan(angles) ** 2
        radii = np.tan(angles) * np.polyval([*d[[4, 1, 0]], 1], square) / np.polyval([*d[[7, 6, 5]], 1], square)
    # Fitted rational models may hide a pole beside a zero; only a lasting fall is a fold.
    falling = np.convolve(np.diff(radii) <= 0, np.ones(10), "valid") == 10
    return float(angles[np.argmax(falling) if falling.any() else -1])
