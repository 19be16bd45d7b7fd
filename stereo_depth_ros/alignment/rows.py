"""Whether a rectified pair is what the matcher takes it for: left on the left, and the same point in the same row."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.rectification import Image, Rectifier
from stereo_depth_ros.errors import FrameError

Points = NDArray[np.float32]  # [N, 2]: x, y

_SEARCH_PIXELS = 400_000  # larger images are searched at a fraction of their size
_CELLS, _CORNERS_PER_CELL = 100, 4
_DISTINCT = 0.8  # a match's distance between descriptors, over that of its closest rival
_RADIUS = 7  # of a compared patch
_MIN_SIMILARITY = 0.8  # normalised correlation of a match
_MIN_MATCHES = 12
_CROSS_EXAMINED = 32  # matches, before an alarm
_BEYOND_INFINITY = -2.0  # px of disparity that calibration errors do not explain
_SUDDEN_LOSS = 0.8  # of the last pair's valid pixels
_COST_SHARE, _LONGEST_PAUSE = 0.03, 1.0  # of the time, and in seconds


@dataclass(frozen=True)
class Alignment:
    vertical_error: float
    """The median of |y_right - y_left|, in pixels."""
    matches: int
    fault: str | None = None


def measure_alignment(left: Image, right: Image, offset: float = 0.0, limit: float = 2.0) -> Alignment | None:
    """None when the scene cannot tell. `offset` is x_left - x_right at infinity; `limit` the vertical error allowed."""
    left, right = _grey(left), _grey(right)
    points, partners = _matches(left, right)
    rise = partners[:, 1] - points[:, 1]
    # True matches agree on the rise, more or less; chance ones, and those of a chessboard's other squares, scatter.
    agreeing = np.abs(rise[:, None] - rise) <= max(len(left) / 50, 2.5 * limit)
    kept = max(agreeing, key=np.count_nonzero, default=np.zeros(0, bool))
    if kept.sum() < max(_MIN_MATCHES, len(rise) / 4):
        return None
    points, partners, rise = points[kept], partners[kept], rise[kept]
    disparity = points[:, 0] - partners[:, 0] - offset
    error = float(np.median(np.abs(rise)))
    # Points that lie before the cameras either way round, as distant ones do, have no say.
    exchanged = -disparity - 2 * offset
    behind, ahead = disparity < _BEYOND_INFINITY, (disparity > -_BEYOND_INFINITY) & (exchanged < _BEYOND_INFINITY)
    if behind.sum() >= max(_MIN_MATCHES, 3 * ahead.sum(), len(points) / 4):
        suspects = behind
        fault = (
            f"The left and right images seem swapped: the scene lies beyond infinity (median disparity "
            f"{np.median(disparity[behind]):.1f} px). Exchange the two topics or files; if they are the right way "
            "round, they are raw and need rectify:=true, or the calibration's principal points are wrong."
        )
    elif error > limit:
        suspects = np.abs(rise) > limit
        fault = (
            f"The rows are out of line: the vertical error is {error:.1f} px, and max_vertical_error {limit:g}. "
            "Raw images need rectify:=true, and rectified ones must not have it; otherwise calibrate the pair again."
        )
    else:
        return Alignment(error, len(points))
    chosen = np.flatnonzero(suspects)
    chosen = chosen[:: -(-len(chosen) // _CROSS_EXAMINED)]
    excused = [_has_proper_match(left, right, points[index], partners[index], offset, limit) for index in chosen]
    return Alignment(error, len(points), fault) if np.mean(excused) < 0.5 else None


def alignment_of(left: Image, right: Image, rectifier: Rectifier, limit: float = 2.0) -> Alignment | None:
    """Of the pair as it comes from the cameras. Swapped raw images get each other's lens, and look out of line."""
    found = measure_alignment(*rectifier(left, right), rectifier.rig.offset, limit)
    if found and found.fault and rectifier.raw:
        exchanged = measure_alignment(*rectifier(right, left), rectifier.rig.offset, limit)
        if exchanged and not exchanged.fault:
            fault = "The left and right images are swapped: only the other way round do they fit the calibration."
            return replace(exchanged, fault=fault)
    return found


class AlignmentWatch:
    """Measures as often as a small share of the time allows, at least every second, and every pair during a fault."""

    def __init__(self, measure: Callable[[Image, Image], Alignment | None]) -> None:
        self._measure = measure
        self._latest: Alignment | None = None
        self._due = 0.0
        self._stamp = 0.0
        self._fresh = False  # whether the latest pair was measured
        self._share = 0.0

    def check(self, left: Image, right: Image, stamp: float | None = None) -> float | None:
        """The latest vertical error, if one is known. A pair without a `stamp` (seconds) is judged on its own."""
        start = time.monotonic()
        if stamp is None:
            self._latest = None
        self._fresh = stamp is None or start >= self._due or not 0 <= stamp - self._stamp < _LONGEST_PAUSE
        if self._fresh:
            # A scene that cannot tell neither raises an alarm nor ends one.
            self._latest = self._measure(left, right) or self._latest
            self._due = start + min((time.monotonic() - start) / _COST_SHARE, _LONGEST_PAUSE)
            self._stamp = stamp or 0.0
        if self._latest and self._latest.fault:
            self._due = 0.0
            raise FrameError(self._latest.fault)
        return self._latest.vertical_error if self._latest else None

    def review(self, left: Image, right: Image, valid_share: float) -> None:
        """After matching. A fault that begins between two measurements shows as a sudden loss of valid pixels."""
        before, self._share = self._share, valid_share
        if not self._fresh and valid_share < _SUDDEN_LOSS * before:
            self._due = 0.0
            self.check(left, right, self._stamp)


def _grey(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8) if image.ndim == 3 else image


def _corners(image: Image, scale: int) -> tuple[Sequence[cv2.KeyPoint], Any]:
    """The strongest few of each cell of a grid, with descriptors. One chessboard must not speak for the whole image."""
    small = cv2.resize(image, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
    # Smoothing gives hard-edged corners a single peak; stretching lets a dim scene have corners at all.
    small = cv2.GaussianBlur(small, (5, 5), 0)
    cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    detector = cv2.ORB.create(1500, nlevels=1, edgeThreshold=16, patchSize=21, fastThreshold=10)
    cell = max(math.sqrt(small.size / _CELLS), 10)
    cells = defaultdict(list)
    for corner in sorted(detector.detect(small, None), key=lambda corner: -corner.response):
        corner.angle = 0.0  # the views are upright, and descriptors that need not turn tell more apart
        x, y = corner.pt
        cells[x // cell, y // cell].append(corner)
    return detector.compute(small, [corner for corners in cells.values() for corner in corners[:_CORNERS_PER_CELL]])


def _matches(left: Image, right: Image) -> tuple[Points, Points]:
    """Corners with one clear partner anywhere in the image, refined to a fraction of a pixel."""
    none = np.empty((0, 2), np.float32)
    scale = math.ceil(math.sqrt(left.size / _SEARCH_PIXELS))
    if min(left.shape) < 40 * scale:
        return none, none
    (left_corners, left_codes), (right_corners, right_codes) = _corners(left, scale), _corners(right, scale)
    if min(len(left_corners), len(right_corners)) < _MIN_MATCHES:
        return none, none
    rivals = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(left_codes, right_codes, 2)
    distinct = [best for best, second in rivals if best.distance < _DISTINCT * second.distance]
    pairs = sorted(distinct, key=lambda pair: pair.distance)[:100]
    points = np.array([left_corners[pair.queryIdx].pt for pair in pairs], np.float32) * scale
    guesses = np.array([right_corners[pair.trainIdx].pt for pair in pairs], np.float32) * scale
    refined = [
        (point, _refine(left, right, point, guess, scale + 1)) for point, guess in zip(points, guesses, strict=True)
    ]
    kept = np.array([pair for pair in refined if pair[1] is not None], np.float32).reshape(-1, 2, 2)
    return kept[:, 0], kept[:, 1]


def _patch(image: Image, centre: Points, margin: int = 0) -> NDArray[np.float32]:
    side = 2 * (_RADIUS + margin) + 1
    return np.asarray(
        cv2.getRectSubPix(image, (side, side), (float(centre[0]), float(centre[1])), patchType=cv2.CV_32F)
    )


def _refine(left: Image, right: Image, point: Points, guess: Points, reach: int) -> Points | None:
    """The top of a quadratic through the correlations around the best one; None unless that is a clear peak."""
    scores = cv2.matchTemplate(_patch(right, guess, reach), _patch(left, point), cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if best < _MIN_SIMILARITY or not (0 < x < 2 * reach and 0 < y < 2 * reach):
        return None
    (a, b, c), (d, e, f), (g, h, i) = scores[y - 1 : y + 2, x - 1 : x + 2].tolist()
    xx, yy, xy = d + f - 2 * e, b + h - 2 * e, (a + i - c - g) / 4
    determinant = xx * yy - xy**2
    if determinant <= 0.05 * (xx + yy) ** 2:  # a ridge: along an edge, one place is as good as another
        return None
    step = np.array([xy * (h - b) - yy * (f - d), xy * (f - d) - xx * (h - b)]) / (2 * determinant)
    return (guess + step + np.array([x, y]) - reach).astype(np.float32) if np.abs(step).max() <= 1 else None


def _has_proper_match(left: Image, right: Image, point: Points, partner: Points, offset: float, limit: float) -> bool:
    """Whether the point matches about as well where it ought to. In a repeating pattern, it does."""
    x, y = round(float(point[0])), round(float(point[1]))
    rows = int(limit / 2)
    end = max(0, round(x - offset) + _RADIUS + 1)
    band = right[max(0, y - _RADIUS - rows) : y + _RADIUS + rows + 1, :end]
    if min(band.shape) <= 2 * _RADIUS:
        return True
    patch = _patch(left, point)
    scores = cv2.matchTemplate(band.astype(np.float32), patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (column, row) = cv2.minMaxLoc(scores)
    place = np.array([column + _RADIUS, row + max(_RADIUS, y - rows)], np.float32)
    if np.abs(place - partner).max() <= _RADIUS:  # the flank of the same peak
        return False
    sharper = _refine(left, right, point, place, 2)
    if sharper is not None:
        best = max(best, _similarity(patch, right, sharper))
    return bool(1 - best <= 2 * (1 - _similarity(patch, right, partner)) + 0.03)


def _similarity(patch: NDArray[np.float32], image: Image, centre: Points) -> float:
    return float(cv2.matchTemplate(_patch(image, centre), patch, cv2.TM_CCOEFF_NORMED)[0, 0])
