"""The filter stage. Each filter takes a result and returns one with fewer valid pixels."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import FrameError, SettingsError
from stereo_depth_ros.image.pixels import Mask
from stereo_depth_ros.pipeline.window import Window
from stereo_depth_ros.result import Reconstruction

_SPECKLE_STEP = 0.015  # of 1 px + the disparity, between neighbours that belong together
_LEVELS = 4000  # to a unit of the disparity's logarithm, as OpenCV's filter takes 16-bit integers
_BRIDGE = np.ones((9, 9), np.uint8)  # a hole counts only if this fits in it


class ViewFilter:
    """Drops the pixels that either camera does not see, and those that the user's mask covers.

    The masks are of the whole rectified views, True where a point may lie; None allows all.
    """

    def __init__(self, window: Window, left: Mask | None, right: Mask | None, user: "MaskFile | None") -> None:
        self._made_for = window, left, right
        painted = user.fitted(window.full_rig) if user else None
        lefts = [window.mask(mask) for mask in (left, painted) if mask is not None]
        self._left_hidden = ~np.logical_and.reduce(lefts) if lefts else None
        self._right_hidden = None if right is None else ~window.mask(right)
        self._rows, self._columns = np.indices((window.rig.height, window.rig.width), np.float32)
        # The runs of rows in which the right view hides anything. After a drift's correction, they are few.
        hiding = np.zeros(0, bool) if self._right_hidden is None else self._right_hidden.any(1)
        self._bands = [slice(*ends) for ends in np.flatnonzero(np.diff(np.pad(hiding, 1))).reshape(-1, 2)]

    def is_for(self, window: Window, left: Mask | None, right: Mask | None) -> bool:
        return all(old is new for old, new in zip(self._made_for, (window, left, right), strict=True))

    def __call__(self, result: Reconstruction) -> Reconstruction:
        hidden = self._left_hidden
        if self._right_hidden is not None:
            hidden = np.zeros(result.valid.shape, bool) if hidden is None else hidden.copy()
            for band in self._bands:
                matches = self._columns[band] - result.disparity[band], self._rows[band]
                there = cv2.remap(self._right_hidden.view(np.uint8), *matches, cv2.INTER_NEAREST, borderValue=(1,))
                hidden[band] |= there.view(np.bool_)
        return result.without(hidden)


class MaskFile:
    """A picture of the rectified left view, black where no point may be published."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        except cv2.error:
            picture = None
        except OSError as error:
            raise SettingsError(f"mask_file {path} cannot be read: {error.strerror}.") from error
        if picture is None or picture.dtype.kind != "u":
            raise SettingsError(f"mask_file {path} is not a picture of 8 or 16 bits. Save it as PNG.")
        channels: NDArray[Any] = np.atleast_3d(picture)
        brightness = channels[..., :3].max(axis=2)
        if channels.shape[2] == 4:  # what is transparent is not black, whatever colour is stored there
            brightness = np.maximum(brightness, ~channels[..., 3])
        shades = brightness / np.float32(max(brightness.max(), 1))
        # A drawing's grey is the blur of its edges. In a photograph that was painted over, it is the scene.
        is_drawing = np.mean((shades < 0.02) | (shades > 0.9)) > 0.9
        self._allowed: Mask = shades > (0.5 if is_drawing else 0.01)
        if not self._allowed.any():
            raise SettingsError(f"mask_file {path} is all black, which would leave no point. White keeps a point.")

    def fitted(self, rig: StereoRig) -> Mask:
        """At the image's size. The picture may be a smaller or larger copy of the whole view."""
        height, width = self._allowed.shape
        if abs(width * rig.height - height * rig.width) > max(width + height, rig.width + rig.height):
            raise FrameError(
                f"mask_file {self._path} is {width}x{height}, but the image is {rig.width}x{rig.height}. "
                "The mask must show the whole rectified left view, before roi and scale."
            )
        allowed = self._allowed.view(np.uint8) * np.uint8(255)
        fitted: Mask = cv2.resize(allowed, (rig.width, rig.height), interpolation=cv2.INTER_AREA) == 255
        return fitted


def drop_speckles(result: Reconstruction, size: int) -> Reconstruction:
    """Drops each island of at most `size` pixels.

    An island ends at a relative step, because far surfaces lie under a pixel of disparity apart. It does not end at a
    narrow hole, or a thin pole would fall into pieces.
    """
    if not size:
        return result
    plane = result.disparity + np.float32(1 - result.rig.offset)
    cv2.log(plane, plane)
    levels: NDArray[Any] = cv2.addWeighted(plane, _LEVELS, plane, 0, 1, dtype=cv2.CV_16S)  # 0 stands for a hole
    levels *= cv2.morphologyEx(result.valid.view(np.uint8), cv2.MORPH_CLOSE, _BRIDGE)
    cv2.filterSpeckles(levels, 0, size, _SPECKLE_STEP * _LEVELS)
    return result.without((levels == 0) & result.valid)
