"""The crop and scale stage: what is matched of the rectified views, and what is published of that."""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.pixels import Image
from stereo_depth_ros.inference.buffers import BufferPool
from stereo_depth_ros.inference.size import MAX_VOLUME, default_range, round_up
from stereo_depth_ros.result import Reconstruction

_LEAST_SIDE = 8  # px
_PLANES = ("disparity", "confidence", "valid", "labels", "image")


class Window:
    """A point in the roi may lie to its left in the right view, so those columns are matched too, and trimmed later.

    Only images are scaled, never disparity or depth. `rig` describes the matched images.
    """

    def __init__(self, full: StereoRig, roi: tuple[int, ...], scale: float, disparity_range: int) -> None:
        x, y, width, height = roi or (0, 0, full.width, full.height)
        if x + width > full.width or y + height > full.height:
            raise FrameError(
                f"roi is {list(roi)} (x, y, width, height), which reaches outside the {full.width}x{full.height} image."
            )
        self.full_rig, self._buffers = full, BufferPool()
        for candidate in [scale] if scale else [percent / 100 for percent in range(100, 0, -1)]:
            self.scale = candidate
            # It follows the whole image's width, so that neither roi nor scale changes the nearest depth.
            self.disparity_range = disparity_range or default_range(self._scaled(full.width))
            searched = round_up(self.disparity_range, 32)
            before = min(x, math.ceil(searched / self.scale + max(full.offset, 0)))
            after = min(full.width - x - width, math.ceil(max(-full.offset, 0)))
            margin = self._scaled(before)
            size = margin + self._scaled(width + after), self._scaled(height)
            if size[0] * size[1] * searched <= MAX_VOLUME:
                break
        least = max(_LEAST_SIDE, int(abs(full.offset) * self.scale) + 1)  # a rig must be wider than its offset
        if (roi or scale) and (self._scaled(width) < least or size[1] < _LEAST_SIDE):
            raise FrameError(
                f"roi and scale leave {self._scaled(width)}x{size[1]} pixels, but the least is {least}x{_LEAST_SIDE}."
            )
        self._rows, self._columns = slice(y, y + height), slice(x, x + width + after)
        self._margin = slice(x - before, x) if margin else None
        self._published = slice(margin, margin + self._scaled(width))

        def moved(centre: float, origin: int) -> float:
            """Pixel centres are at whole numbers, so the point that scaling leaves in place is at -0.5."""
            return centre - origin if self.scale == 1 else (centre - origin + 0.5) * self.scale - 0.5

        fx, fy, cy = full.fx * self.scale, full.fy * self.scale, moved(full.cy, y)
        cx, cx_right = moved(full.cx, x), moved(full.cx_right, x)
        self._published_rig = StereoRig(self._scaled(width), size[1], fx, fy, cx, cy, cx_right, full.baseline)
        self.rig = StereoRig(*size, fx, fy, cx + margin, cy, cx_right + margin, full.baseline)

    def __call__(self, image: Image) -> Image:
        """What is matched of a rectified view."""
        part = self._resized(image[self._rows, self._columns])
        if self._margin is None:
            return np.ascontiguousarray(part)
        # Mirrored, the margin's pixels are counted from the roi's edge too, and so lie on the same grid.
        return np.hstack([self._resized(cv2.flip(image[self._rows, self._margin], 1))[:, ::-1], part])

    def mask(self, allowed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The same of a mask. A pixel is allowed only if all that it covers is."""
        return np.equal(self(allowed.view(np.uint8) * np.uint8(255)), 255)

    def trim(self, plane: NDArray[Any]) -> NDArray[Any]:
        """What is published of a matched plane."""
        return np.ascontiguousarray(plane[:, self._published]) if plane.size else plane

    def trim_result(self, result: Reconstruction) -> Reconstruction:
        if self.rig == self._published_rig:
            return result
        planes = {name: value for name in _PLANES if (value := getattr(result, name)) is not None}
        trimmed: dict[str, Any] = {name: self.trim(plane) for name, plane in planes.items()}
        return replace(result, rig=self._published_rig, buffers=self._buffers, **trimmed)

    def _scaled(self, length: int) -> int:
        return round(length * self.scale)

    def _resized(self, image: NDArray[Any]) -> Image:
        if self.scale == 1:
            return image
        return np.asarray(cv2.resize(image, None, None, self.scale, self.scale, cv2.INTER_AREA), np.uint8)
