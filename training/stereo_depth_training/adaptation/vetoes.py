"""Where agreement proves nothing, because every matcher makes the same mistake there."""

from typing import Any

import cv2
import numpy as np

from stereo_depth_ros.evaluation.metrics import Map, Mask
from stereo_depth_ros.image.pixels import Image, to_grey

_SAME_PATTERN = 0.4
"""The correlation of the two views' slopes, from which both show the same thing."""
_REPEATED = 0.75
"""The correlation of a view's slopes with their own, further along the row, from which a pattern repeats."""
_OUTLINE = 1.7
"""A spot is an outline if its slopes are this many times those around it."""
_BLANK = 0.3
"""A spot is blank if its slopes are below this share of those around it."""
_LEVEL = 0.1
"""A row is level if its slopes are below this share of those across the rows."""


def compare_views(left: Image, right: Image, disparity: Map) -> tuple[Mask, Mask]:
    """Where the views show the same texture at this disparity, and where they show different things.

    Sky and glare are neither. A thin thing that was given the disparity of its background is the second.
    """
    grid: Any = np.indices(disparity.shape, np.float32)
    own = _slopes(left)
    matched = np.asarray(cv2.remap(_slopes(right), grid[1] - disparity, grid[0], cv2.INTER_LINEAR), np.float32)
    narrow, wide = (_correlation(own, matched, window) > _SAME_PATTERN for window in ((3, 9), (11, 11)))
    outline = _mean(np.abs(own), (3, 9)) > _OUTLINE * _mean(np.abs(own), (25, 25))
    return narrow & wide, _grown(outline & ~narrow, (5, 3))


def is_near_an_edge(disparity: Map, tolerance: Map) -> Mask:
    """Estimates share their blur and their misplaced outlines. A plane, however steep, is its own local mean."""
    bent = np.abs(disparity - _mean(disparity, (5, 5))) > tolerance / 2
    return _grown(bent, (3, 3))


def is_plain_and_thin(left: Image) -> Mask:
    """A plain rail, pole or slat has nothing to match, so all estimates give it the disparity of what is behind it."""
    grey = to_grey(left).astype(np.float32)
    along, across = (np.abs(np.gradient(grey, axis=axis)) for axis in (1, 0))
    along = _clipped(along)
    row, around = _mean(along, (25, 1)), _BLANK * _mean(along, (49, 49))
    level = (row < around) | (row < _LEVEL * _mean(across, (25, 33)))
    return _grown(level, (1, 3)) | _grown(_mean(along, (1, 15)) < around, (5, 1))


def repeats(left: Image, disparity_range: int) -> Mask:
    """A fence or a tiled wall matches just as well one period off. It is looked for at a quarter of the rows."""
    height, width = left.shape[:2]
    slopes = np.asarray(cv2.resize(_slopes(left), (width, -(-height // 4)), interpolation=cv2.INTER_AREA), np.float32)
    lowest, found = np.ones_like(slopes), np.zeros(slopes.shape, np.uint8)
    for shift in range(2, min(disparity_range, width // 2)):
        likeness = _correlation(slopes[:, shift:], slopes[:, :-shift], (97, 5))
        # A smooth slope is like itself at every shift. A pattern is first unlike itself, and then like itself again.
        lowest[:, shift:] = np.minimum(lowest[:, shift:], likeness)
        again = (likeness > _REPEATED) & (lowest[:, shift:] < 0)
        found[:, shift:] |= again
        found[:, :-shift] |= again
    return _grown(cv2.resize(found, (width, height), interpolation=cv2.INTER_NEAREST) > 0, (65, 9))


def _grown(mask: Any, window: tuple[int, int]) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones(window[::-1], np.uint8)) > 0)


def _slopes(image: Image) -> Map:
    return _clipped(cv2.Sobel(cv2.GaussianBlur(to_grey(image).astype(np.float32), (3, 3), 0), cv2.CV_32F, 1, 0))


def _clipped(slopes: Any) -> Map:
    """So that a few bright spots, such as hot pixels, do not outweigh the texture around them."""
    limit = max(float(np.quantile(np.abs(slopes[::5, ::3]), 0.85)), 1)
    return np.asarray(slopes.clip(-limit, limit), np.float32)


def _mean(values: Map, window: tuple[int, int]) -> Map:
    """`window` is a width and a height."""
    return np.asarray(cv2.blur(values, window), np.float32)


def _correlation(one: Map, other: Map, window: tuple[int, int]) -> Map:
    energy = _mean(one * one, window) * _mean(other * other, window)
    return np.asarray(_mean(one * other, window) / np.sqrt(energy + np.float32(1)), np.float32)
