"""What matching a pair gives. Depth and points follow from the disparity, and are computed when first read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.cloud.points import packed_colours
from stereo_depth_ros.inference.buffers import BufferPool

Result = TypeVar("Result", bound="MatchResult")

_BAND_PIXELS = 32_000


@dataclass(frozen=True, eq=False)
class MatchResult:
    """Arrays of the images' size. They stay good for as long as they are held."""

    disparity: NDArray[np.float32]
    """x_left - x_right, with no holes."""
    confidence: NDArray[np.float32]
    """0 to 1; empty if it was not asked for."""
    valid: NDArray[np.bool_]
    """The pixels that the node publishes."""
    labels: NDArray[np.int32] | None

    def without(self: Result, pixels: NDArray[np.bool_] | None) -> Result:
        """The same result, with these pixels invalid and of confidence 0."""
        if pixels is None:
            return self
        kept = ~pixels
        confidence = self.confidence * kept if self.confidence.size else self.confidence
        return replace(self, valid=self.valid & kept, confidence=confidence)


@dataclass(frozen=True, eq=False)
class Reconstruction(MatchResult):
    """A result with its camera. A filter returns `without(pixels)` or `replace(result, disparity=...)`."""

    rig: StereoRig
    image: NDArray[np.uint8]
    """The left one, which colours the points."""
    disparity_range: int
    timings: dict[str, float]
    """Seconds by stage."""
    buffers: BufferPool = field(default_factory=BufferPool, repr=False)

    @cached_property
    def parallax(self) -> NDArray[np.float32]:
        """The disparity less that of infinity, so that depth is fx * baseline / parallax; -1 where invalid."""
        plane = self._buffer("parallax")
        for rows in self._bands():
            self._fill_parallax(rows, -1, plane[rows])
        return plane

    @cached_property
    def depth(self) -> NDArray[np.float32]:
        """Metres; NaN where invalid."""
        plane = self._buffer("depth")
        for rows in self._bands():
            self._fill_depth(rows, plane[rows])
        return plane

    @cached_property
    def points(self) -> NDArray[np.float32]:
        """[H, W, 4]: x, y, z (NaN where invalid) and the bits 0x00RRGGBB, as a PointCloud2 holds them."""
        rig, points = self.rig, self._buffer("points", 4)
        across = (np.arange(rig.width, dtype=np.float32) - np.float32(rig.cx)) / np.float32(rig.fx)
        down = (np.arange(rig.height, dtype=np.float32)[:, None] - np.float32(rig.cy)) / np.float32(rig.fy)
        for rows in self._bands():
            z = np.empty(self.valid[rows].shape, np.float32)
            self._fill_depth(rows, z)
            cv2.merge([z * across, z * down[rows], z, packed_colours(self.image[rows])], points[rows])
        return points

    def _bands(self) -> list[slice]:
        """Rows that stay in the cache through several passes, which makes those several times faster."""
        step = max(_BAND_PIXELS // self.rig.width, 1)
        return [slice(top, top + step) for top in range(0, self.rig.height, step)]

    def _buffer(self, name: str, *channels: int) -> NDArray[np.float32]:
        return self.buffers.take(name, (*self.valid.shape, *channels), np.float32)

    def _fill_parallax(self, rows: slice, invalid: float, band: NDArray[np.float32]) -> None:
        values = self.disparity[rows] - np.float32(self.rig.offset) if self.rig.offset else self.disparity[rows]
        band.fill(invalid)
        cv2.copyTo(values, self.valid[rows].view(np.uint8), band)  # as np.where, in a quarter of its time

    def _fill_depth(self, rows: slice, band: NDArray[np.float32]) -> None:
        self._fill_parallax(rows, np.nan, band)
        np.divide(np.float32(self.rig.fx * self.rig.baseline), band, out=band)
