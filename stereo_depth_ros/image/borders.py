"""Finds the borders that a camera's own rectification leaves: black, or the last real pixel smeared outwards.

Each side is turned so that the image's edge is column 0. A border is then a depth for each line.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.image.pixels import Image, Mask, to_grey

BLACK = 2  # grey levels that compression may leave in black
_DEEPEST = 0.3  # of the image
_SEGMENT = 12  # lines that are judged together for streaks
_STREAKY = 2.5  # the change across streaks, over that along them
_LEAP = 2.2  # the change along a line where real detail begins, over that in its streak
_FLAT = 0.1  # grey levels a pixel that rounding explains
_MARGIN = np.ones((3, 5), np.uint8)  # a border's edge draws matches to itself


def find_borders(image: Image) -> Mask | None:
    """The pixels that lie in a border or right beside it; None if there are none."""
    grey = to_grey(image)
    if min(grey.shape) < 4 * _SEGMENT:
        return None
    # Compression leaves ripples in black, beside a bright scene.
    dark = float(np.clip(np.median(grey[::16, ::16]) / 6, BLACK, 16))
    border = np.zeros(grey.shape, bool)
    for side, marked in zip(_sides(grey), _sides(border), strict=True):
        strip = side[:, : int(_DEEPEST * side.shape[1])]
        depths = np.max([_smear_depths(strip), *(_black_depths(strip, level) for level in {BLACK, dark})], 0)
        deepest = int(depths.max())
        marked[:, :deepest] |= np.arange(deepest) < depths[:, None]
    return np.asarray(cv2.dilate(border.view(np.uint8), _MARGIN)).view(bool) if border.any() else None


def _sides(image: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    return image, image[:, ::-1], image.T, image.T[:, ::-1]


def _first(flags: Mask) -> NDArray[np.intp]:
    """The first true column of each line, or their number."""
    return np.asarray(np.where(flags.any(1), flags.argmax(1), flags.shape[1]), np.intp)


def _black_depths(strip: Image, dark: float) -> NDArray[np.intp]:
    """A border ends sharply, along a smooth curve. The outline of a black thing is blurred, or ragged."""
    none = np.zeros(len(strip), np.intp)
    if np.count_nonzero(strip[:, 0] <= BLACK) < _SEGMENT:
        return none
    runs = _first(strip > dark)
    ending = (runs > 0) & (runs < strip.shape[1] - 6)
    padded = np.pad(runs, 4, mode="reflect", reflect_type="odd")
    bends = np.abs(padded[:-8] + padded[8:] - 2 * runs) + np.abs(padded[3:-5] + padded[5:-3] - 2 * runs)
    smooth = (ending & (bends <= 3)).astype(np.uint8)[:, None]
    lines = np.flatnonzero(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((_SEGMENT - 1, 1), np.uint8)))
    # A border runs to a corner or tapers off. What breaks off is a thing, such as a picture's frame.
    breaks = np.flatnonzero((runs[1:] * runs[:-1] == 0) & (np.abs(np.diff(runs)) > 4) & _near(lines, len(strip))[1:])
    stretch = np.cumsum(runs == 0)
    lines = lines[~np.isin(stretch[lines], stretch[breaks])]
    if len(lines) < max(_SEGMENT, ending.sum() / 3):
        return none
    inside, beside, beyond = (strip[lines, at] for at in (runs[lines] // 2, runs[lines] + 1, runs[lines] + 5))
    if np.median(inside) > BLACK or np.median(beside / np.maximum(beyond, 1)) < 0.85:
        return none
    # Where something dark touches the border, the curve goes on through it.
    curve = np.interp(np.arange(len(strip)), lines, runs[lines]) + _SEGMENT / 2
    return np.where(_near(lines, len(strip)), runs, np.minimum(runs, curve.astype(np.intp)))


def _near(lines: NDArray[np.intp], count: int) -> Mask:
    chosen = np.zeros((count, 1), np.uint8)
    chosen[lines] = 1
    return np.asarray(cv2.dilate(chosen, np.ones((_SEGMENT + 1, 1), np.uint8))).ravel() > 0


def _smear_depths(strip: Image) -> NDArray[np.intp]:
    """Streaks differ from each other, but hardly along themselves, and all end on one parabola."""
    none = np.zeros(len(strip), np.intp)
    _, along, across = _changes(strip[:, :4])
    if np.count_nonzero(across[:, -1] > _STREAKY * along[:, -1] + _FLAT) < 3:
        return none
    steps, along, across = _changes(strip)
    after = cv2.blur(steps, (4, 1), anchor=(0, 0))[:, 1:]
    along, across = along[:, :-1], across[:, :-1]
    # A segment's streaks end where the change along them first leaps.
    leaps = (across > _STREAKY * along + _FLAT) & (np.minimum(after, 2 * steps[:, 1:]) > _LEAP * along + 2 * _FLAT)
    leaps[:, 0] = False
    runs, clear = leaps.argmax(1) + 1, leaps.any(1)
    if clear.sum() < 3:
        return none
    powers = np.vander((np.arange(len(runs)) + 0.5) * _SEGMENT / len(strip) - 0.5, 3)
    triples = np.random.default_rng(0).choice(np.flatnonzero(clear), (150, 3))
    rows = powers[triples].transpose(0, 2, 1)
    normal = rows @ powers[triples] + np.diag([1e-7, 1e-7, 0])
    terms = np.linalg.solve(normal, rows @ runs[triples, None])[..., 0]
    curves = terms @ powers.T
    on = clear & (np.abs(curves - runs) <= 2) & (np.abs(np.gradient(curves, axis=1)) < 0.6 * _SEGMENT)
    detail = along > 0.6 * across + 2 * _FLAT
    crossed = (curves > 4) & detail[np.arange(len(runs)), (curves - 3).clip(0, along.shape[1] - 1).astype(np.intp)]
    best = (on * (1 - np.abs(curves - runs) / 8) - 2 * crossed - (~on & (curves > 2)) / 8).sum(1).argmax()
    on, crossed, within = on[best], crossed[best], curves[best] >= 2
    if on.sum() < max(4, len(runs) / 6, within.sum() / 2, 5 * crossed.sum()):
        return none
    curve = np.polyval(terms[best], (np.arange(len(strip)) + 0.5) / len(strip) - 0.5)
    stretch = np.cumsum(curve < 0)  # far from all streaks, the parabola may come back into the image
    curve *= np.isin(stretch, stretch[np.flatnonzero(on) * _SEGMENT + _SEGMENT // 2])
    # A segment's run is that of its shallowest line.
    return np.asarray(np.rint(curve + np.abs(np.gradient(curve)) * _SEGMENT / 2).clip(0, strip.shape[1]), np.intp)


def _changes(strip: Image) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """By segment and column: the mean step to the next column; its mean so far; the same of steps to the next line."""
    count = (len(strip) - 1) // _SEGMENT
    strip = np.ascontiguousarray(strip[: count * _SEGMENT + 1])
    along, across = (
        cv2.absdiff(strip[:-1, :-1], other).reshape(count, _SEGMENT, -1).sum(1, dtype=np.float32) / _SEGMENT
        for other in (strip[:-1, 1:], strip[1:, :-1])
    )
    columns = np.arange(1, along.shape[1] + 1, dtype=np.float32)
    return along, along.cumsum(1) / columns, across.cumsum(1) / columns
