"""The sizes that a graph is built for, and their limits."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

from stereo_depth_ros.errors import FrameError, SettingsError
from stereo_depth_ros.image.pixels import MAX_PIXELS
from stereo_depth_ros.inference.model_file import ModelInfo

MAX_RANGE = 1024
MAX_VOLUME = 2**31
"""Pixels × range, which time and memory follow."""


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def default_range(width: int) -> int:
    """A fifth of the width, rounded up to 32, and at least 64."""
    return min(max(round_up(width, 5 * 32) // 5, 64), MAX_RANGE)


def check_range(disparity_range: int | None) -> None:
    if disparity_range is not None and not (isinstance(disparity_range, Integral) and 0 < disparity_range <= MAX_RANGE):
        raise SettingsError(f"disparity_range must be a whole number from 1 to {MAX_RANGE}, not {disparity_range!r}")


def searched_range(info: ModelInfo, width: int, disparity_range: int | None) -> int:
    """The range asked for, or the default, rounded up to one that the model can search."""
    check_range(disparity_range)
    return round_up(int(disparity_range or default_range(width)), info.range_multiple)


@dataclass(frozen=True)
class GraphSize:
    width: int
    height: int
    disparity_range: int
    channels: int = 3
    """Of the input images: 3 for RGB, 1 for grey."""

    def __post_init__(self) -> None:
        pixels = self.width * self.height
        if min(self.width, self.height) < 1:
            raise FrameError(f"an image of {self.width}x{self.height} pixels is empty")
        if pixels > MAX_PIXELS:
            raise FrameError(f"{self} is more than the limit of {MAX_PIXELS // 10**6} megapixels; use smaller images")
        if pixels * self.disparity_range > MAX_VOLUME:
            raise FrameError(
                f"{self} is too large to match: pixels × range may be at most {MAX_VOLUME:,}; "
                f"use smaller images or a disparity_range of at most {MAX_VOLUME // pixels // 32 * 32}"
            )

    def __str__(self) -> str:
        return f"{self.width}x{self.height} {'grey' if self.channels == 1 else 'colour'}, range {self.disparity_range}"
