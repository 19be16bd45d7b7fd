"""One camera's calibration, as sensor_msgs/CameraInfo has it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.errors import CalibrationError

Numbers = tuple[float, ...]
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


class Region(NamedTuple):
    """In unbinned pixels. All zero stands for the whole sensor."""

    x_offset: int = 0
    y_offset: int = 0
    width: int = 0
    height: int = 0


def flat(values: ArrayLike) -> Numbers:
    return tuple(np.asarray(values, np.float64).ravel().tolist())


def matrix(values: Iterable[float]) -> NDArray[np.float64]:
    """Three rows."""
    return np.array(values, np.float64).reshape(3, -1)


@dataclass(frozen=True)
class CameraCalibration:
    """What a driver or a file says, sound or not. Matrices are flat, row by row. A size of 0×0 is unknown."""

    width: int
    height: int
    distortion_model: str
    d: Numbers
    k: Numbers
    r: Numbers
    p: Numbers
    binning: tuple[int, int] = (1, 1)
    roi: Region = Region()  # noqa: RUF009
    frame_id: str = field(default="", compare=False)
    centre_is_sure: bool = field(default=False, compare=False)
    """The principal point is not compared with the size: that has been done, or a program has stated the rig."""

    @classmethod
    def from_message(cls, info: Any) -> CameraCalibration:
        """From a CameraInfo of ROS 2 or, with its capital letters, of ROS 1."""
        d, k, r, p = (flat(getattr(info, name if hasattr(info, name) else name.upper())) for name in "dkrp")
        binning = max(int(info.binning_x), 1), max(int(info.binning_y), 1)
        roi = Region(*(int(getattr(info.roi, name)) for name in Region._fields))
        frame_id = str(info.header.frame_id) if hasattr(info, "header") else ""
        return cls(int(info.width), int(info.height), str(info.distortion_model), d, k, r, p, binning, roi, frame_id)

    @classmethod
    def rectified(cls, size: Size, projection: ArrayLike) -> CameraCalibration:
        """A camera whose images need no rectifying."""
        p = flat(projection)
        return cls(*size, "plumb_bob", (0.0,) * 5, flat(matrix(p)[:, :3]), IDENTITY, p)

    @classmethod
    def unrectified(cls, size: Size, intrinsics: Numbers, distortion_model: str, d: Numbers) -> CameraCalibration:
        """A camera with `intrinsics` fx, fy, cx, cy, whose R and P are yet to be chosen."""
        fx, fy, cx, cy = intrinsics
        return cls(*size, distortion_model, d, (fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0), IDENTITY, (0.0,) * 12)

    @property
    def image_size(self) -> Size:
        """Of the images, after the ROI and binning."""
        width, height = self._window
        return width // self.binning[0], height // self.binning[1]

    @property
    def is_ideal(self) -> bool:
        """Whether its raw and its rectified images are the same."""
        return (
            self.distortion_model in ("", "plumb_bob", "rational_polynomial")
            and not any(self.d)
            and np.allclose(self.r, IDENTITY, atol=1e-5)
            and np.allclose(matrix(self.k), matrix(self.p)[:, :3], atol=0.01)
        )

    def fitted(self, size: Size, side: str) -> CameraCalibration:
        """In pixels of images of `size`, which the ROI and the binning must explain."""
        self._check_size(size, side)
        (x, y, _, _), (bin_x, bin_y) = self.roi, self.binning
        crop = np.array([[1 / bin_x, 0, -x / bin_x], [0, 1 / bin_y, -y / bin_y], [0, 0, 1]])
        with np.errstate(invalid="ignore"):  # an entry that is not finite is named where it is used
            k, p = flat(crop @ matrix(self.k)), flat(crop @ matrix(self.p))
        return replace(self, width=size[0], height=size[1], k=k, p=p, binning=(1, 1), roi=Region(), centre_is_sure=True)

    def check_centre(self, name: str, side: str) -> None:
        """Raises if the matrix `name`, K or P, is of another resolution than the stated one.

        A resolution moves the principal point by the same factor along both axes, or by factors that differ as 4:3
        and 16:9 do. A crop, or cameras that turn inwards, seldom do that.
        """
        values = matrix(self.k if name == "K" else self.p)
        if self.centre_is_sure or not (self.width and self.height and (values[:2, 2] > 0).all()):
            return
        low, high = sorted(2 * values[:2, 2] / (self.width, self.height))
        away = max(1 / high, low)
        if (away > 1.17 and high < 1.08 * low) or (away > 1.4 and high < 1.4 * low):
            cx, cy = values[:2, 2]
            raise CalibrationError(
                f"The {side} calibration states {self.width}x{self.height}, but the centre in {name}, ({cx:.0f}, "
                f"{cy:.0f}), is that of images of about {2 * cx:.0f}x{2 * cy:.0f}. Calibrate at this size. If the "
                "images are a crop, give the whole sensor's calibration, and the crop as its roi."
            )

    @property
    def _window(self) -> Size:
        return self.roi.width or self.width, self.roi.height or self.height

    def _check_size(self, size: Size, side: str) -> None:
        stated = f"The {side} image is {size[0]}x{size[1]}, but its calibration"
        if not all(self._window):
            centre = matrix(self.k if any(self.k) else self.p)[:2, 2] / self.binning
            astray = centre / size - 0.5
            # Another resolution moves the centre the same way along both axes, which chance seldom does.
            if (np.abs(astray) > (0.035, 0.045)).any() or astray.min() > 0.02 or astray.max() < -0.02:
                raise CalibrationError(
                    f"{stated}, which states no size, has its centre at ({centre[0]:.0f}, {centre[1]:.0f}), as if for "
                    f"about {2 * centre[0]:.0f}x{2 * centre[1]:.0f}. At what size was it made? State it in the "
                    "file, as `image_width: W` and `image_height: H`, and use images of that size."
                )
            return
        x, y, width, height = self.roi
        if self.width and (x + self._window[0] > self.width or y + self._window[1] > self.height):
            raise CalibrationError(
                f"The {side} calibration's roi ({width}x{height} at {x}, {y}) leaves its {self.width}x{self.height} "
                "sensor. Give width, height and roi in unbinned pixels."
            )
        if any(
            abs(have * step - full) >= step for have, step, full in zip(size, self.binning, self._window, strict=True)
        ):
            expected = "{}x{}".format(*self.image_size)
            if self.image_size != (self.width, self.height):
                expected += f" ({self.width}x{self.height}, roi {width}x{height}, binning {self.binning})"
            double = abs(size[0] - 2 * self.image_size[0]) <= 1 and size[1] == self.image_size[1]
            fix = (
                "If it holds both views, set side_by_side:=true."
                if double
                else "Calibrate at this size, or have the driver fill in binning and roi."
            )
            raise CalibrationError(f"{stated} is for {expected}. {fix}")
        self.check_centre("P", side)
