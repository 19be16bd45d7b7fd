"""Finds the regions whose disparity plainly does not fit the right image.

That catches an error which is the same in every frame. It is a veto and no score: among sound matchers, the one that
follows the images' noise most closely would fit best.
"""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.evaluation.comparison import matched_columns, warp_to_left
from stereo_depth_ros.evaluation.metrics import Map, Mask
from stereo_depth_ros.image.pixels import Image

GRID = np.s_[::3, ::3]
"""The pixels that are judged."""
_WINDOW, _REGION = 9, 11  # in pixels, and in steps of the grid
_LEAST_CORRELATION = 0.3
_LEAST_CONTRAST, _ABOVE_NOISE = 0.7, 0.8  # of the detail: in grey levels, and in deviations of the image's noise
_BLACK, _WHITE = 0, 250


class PhotoCheck:
    """Of a rectified grey pair."""

    def __init__(self, left: Image, right: Image) -> None:
        self._left, self._right = _detail(left), _detail(right)
        self._energy = _window_means(self._left * self._left)
        contrast = max(_LEAST_CONTRAST, _ABOVE_NOISE * _noise(left))
        self._textured = (self._energy > contrast**2) & ~_near_clipped(left)[GRID]
        self._clipped_right = _near_clipped(right)[GRID[0]]

    def misfits(self, disparity: Map) -> Mask:
        """On the grid: the textured pixels that do not correlate with their match, where most around them do not."""
        columns = matched_columns(disparity)
        matched = warp_to_left(self._right, columns)
        spread = np.sqrt(np.maximum(self._energy * _window_means(matched * matched), 0))
        testable = self._textured & self._seen_from_the_right(columns[GRID[0]])
        poor = testable & (_window_means(self._left * matched) <= _LEAST_CORRELATION * spread)
        votes = cv2.blur(2 * poor.astype(np.float32) - testable, (_REGION, _REGION))
        return np.asarray(poor & (votes > 0))

    def _seen_from_the_right(self, columns: Map) -> Mask:
        """A pixel is occluded if one to its right lands to its left."""
        leftmost_after = np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1]
        occluded = cv2.dilate((leftmost_after < columns - 1).view(np.uint8), np.ones((1, 5), np.uint8))[:, GRID[1]]
        width, at = columns.shape[1], columns[:, GRID[1]]
        inside = (at >= 0) & (at <= width - 1)
        clipped = np.take_along_axis(self._clipped_right, np.where(inside, at, 0).astype(np.intp), axis=1)
        return np.asarray(inside & ~clipped & (occluded == 0))


def _detail(image: Image) -> Map:
    """A band-pass, which leaves out both the cameras' exposures and most of their noise."""
    values = image.astype(np.float32)
    return np.asarray(cv2.GaussianBlur(values, (5, 5), 0.8) - cv2.blur(values, (7, 7)), np.float32)


def _window_means(values: Map) -> NDArray[Any]:
    return cv2.blur(values, (_WINDOW, _WINDOW))[GRID]


def _noise(image: Image) -> float:
    """Its standard deviation, from the median response to a kernel that cancels edges and ramps."""
    kernel = np.outer([1, -2, 1], [1, -2, 1]) / 6
    return float(np.median(np.abs(cv2.filter2D(image, cv2.CV_32F, kernel)[GRID]))) / 0.6745


def _near_clipped(image: Image) -> Mask:
    """Where the window holds mostly pixels that are black or white, and so no detail."""
    clipped = ((image <= _BLACK) | (image >= _WHITE)).view(np.uint8) * np.uint8(255)
    return np.asarray(cv2.blur(clipped, (_WINDOW, _WINDOW)) > 127)
