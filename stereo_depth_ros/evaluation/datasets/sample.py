"""One pair of a dataset: where its files are, and what they hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.calibration import StereoCalibration, load_calibration
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import CalibrationError, DataError, FrameError
from stereo_depth_ros.image.files import read_pair


@dataclass(frozen=True)
class StereoSample:
    left: NDArray[np.uint8]
    """[H,W,3] RGB, also for a grey camera unless it was loaded with `keep_grey`."""
    right: NDArray[np.uint8]
    truth: NDArray[np.float32] | None = None
    """[H,W] x_left - x_right in pixels, NaN where unknown."""
    labels: NDArray[np.uint8] | None = None
    """[H,W] classes, 255 where unknown."""
    instances: NDArray[np.int32] | None = None
    """[H,W] one number for each object; the ground is one object."""
    rig: StereoRig | None = None
    camera_disparity: NDArray[np.float32] | None = None
    """[H,W] the camera's own estimate of x_left - x_right, NaN where it has none."""


class MapFile(NamedTuple):
    """A file with a value for each pixel of the left image, and the function that reads it."""

    path: Path
    read: Callable[[Path], NDArray[Any]]


@dataclass(frozen=True)
class Sample:
    left: Path
    right: Path
    truth: MapFile | None = None
    labels: MapFile | None = None
    instances: MapFile | None = None
    name: str = ""
    split: str = "train"
    calibration_files: tuple[Path, ...] = ()
    make_rig: Callable[[int, int], StereoRig] | None = None
    """Width and height to rig, where the publisher's calibration is not a file that `load_calibration` reads."""
    raw: bool | None = False
    """Whether the images still need rectifying; None if the layout does not tell."""
    stamp: int | None = None
    """Nanoseconds."""
    pose: NDArray[np.float64] | None = None
    """[4,4], from the left camera's optical frame to a world whose z is up."""
    camera_disparity: MapFile | None = None

    def load(self, keep_grey: bool = False) -> StereoSample:
        """Reads the files. A missing or damaged one, or one of another size, is a DataError that names it."""
        left, right = self.images()
        truth, labels, instances = (
            self.read_truth(left),
            self._read(self.labels, left),
            self._read(self.instances, left),
        )
        calibration = self.calibration(left)
        rig = calibration.rig() if calibration and not (self.raw or calibration.raw_only) else None
        if not keep_grey:
            left, right = (image if image.ndim == 3 else np.dstack([image] * 3) for image in (left, right))
        return StereoSample(left, right, truth, labels, instances, rig, self.read_camera_disparity(left))

    def images(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """RGB or grey, as stored."""
        try:
            return read_pair(self.left, self.right)
        except FrameError as error:
            named = str(self.left) in str(error) or str(self.right) in str(error)
            raise DataError(str(error) if named else f"{self.left} and {self.right}: {error}") from error

    def read_truth(self, left: NDArray[np.uint8]) -> NDArray[np.float32] | None:
        return _known(self._read(self.truth, left))

    def read_camera_disparity(self, left: NDArray[np.uint8]) -> NDArray[np.float32] | None:
        return _known(self._read(self.camera_disparity, left))

    def calibration(self, left: NDArray[np.uint8]) -> StereoCalibration | None:
        """For images like `left`."""
        height, width = left.shape[:2]
        if self.make_rig:
            return StereoCalibration.from_rig(self.make_rig(width, height))
        if not self.calibration_files:
            return None
        calibration = load_calibration(self.calibration_files, (width, height), colour=left.ndim == 3)
        try:
            calibration.rig((width, height))
        except CalibrationError as error:
            raise DataError(f"{self.calibration_files[0]}: {error}") from error
        return calibration

    def _read(self, file: MapFile | None, left: NDArray[np.uint8]) -> NDArray[Any] | None:
        values = file.read(file.path) if file else None
        if file and values is not None and values.shape != left.shape[:2]:
            found, wanted = (f"{each.shape[1]}x{each.shape[0]}" for each in (values, left))
            raise DataError(f"{file.path} is {found}, but its left image {self.left} is {wanted}")
        return values


def _known(values: NDArray[Any] | None) -> NDArray[np.float32] | None:
    return None if values is None else np.where(np.isfinite(values) & (values > 0), values, np.nan).astype(np.float32)


class Layout(NamedTuple):
    """How one publisher arranges the files."""

    kind: str
    left: str
    """A regular expression for the end of a left image's path."""
    samples: Callable[[Sequence[Path]], list[Sample]]
    """From the left images of one folder, in order."""


def substitute(path: Path, pattern: str, replacement: str) -> Path:
    return Path(re.sub(pattern, replacement, path.as_posix()))


def existing(*paths: Path) -> tuple[Path, ...]:
    return tuple(path for path in paths if path.exists())


def centred_rig(focal: float, baseline: float, centre: float, width: int, height: int) -> StereoRig:
    """A rendered camera, whose principal point is the middle of the image plus `centre`."""
    cx = width / 2 + centre
    return StereoRig(width, height, focal, focal, cx, height / 2 + centre, cx, baseline)
