"""Points that both views show, found without assuming that the rows agree or that left is on the left."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.image.pixels import Image, to_grey

Floats = NDArray[Any]

_SEARCH_PIXELS = 110_000  # larger images are searched at a fraction of their size
_REFINED_PIXELS = 1_400_000  # and these are also refined at one
_CELLS = 100  # each gives its strongest few corners, so that one chessboard does not speak for the whole image
_LEFT_CORNERS, _RIGHT_CORNERS = 5, 10  # of a cell
REACH = 0.15  # of the height: how far up or down a partner may lie
_DISTINCT = 0.6  # a match's dissimilarity, over that of its closest rival
_RADIUS = 6  # of a compared patch
_MOST = 240
_STEPS = 5
_DAMPING = np.array([1e-6, 1e-6, 0.02, 0.02], np.float32)  # of a patch's place, and of its slant
_RIDGE = 0.025  # of a patch: its weakest direction's detail, over its strongest's
_CROSS_EXAMINED = 16
_MIN_SIMILARITY = 0.85  # normalised correlation of a refined match


@dataclass(frozen=True, eq=False)
class Matches:
    left: Floats
    right: Floats
    """Both [N, 2]: x, y."""
    spread: Floats
    """The standard error of each `rise`, in pixels."""

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, chosen: Any) -> "Matches":
        return Matches(self.left[chosen], self.right[chosen], self.spread[chosen])

    @property
    def rise(self) -> Floats:
        """y_right - y_left."""
        return self.right[:, 1] - self.left[:, 1]

    @property
    def disparity(self) -> Floats:
        """x_left - x_right."""
        return self.left[:, 0] - self.right[:, 0]

    @property
    def vertical_error(self) -> float:
        """The median of |y_right - y_left|."""
        return float(np.median(np.abs(self.rise)))

    @staticmethod
    def joined(parts: "Collection[Matches]") -> "Matches":
        columns = zip(*((part.left, part.right, part.spread) for part in parts), strict=True)
        return Matches(*map(np.concatenate, columns))


NO_MATCHES = Matches(np.empty((0, 2)), np.empty((0, 2)), np.empty(0))


def find_matches(left: Image, right: Image, reach: float = REACH) -> Matches:
    """Corners with one clear partner, refined to a fraction of a pixel."""
    left, right = to_grey(left), to_grey(right)
    if left.size > _REFINED_PIXELS:
        step = math.ceil(math.sqrt(left.size / _REFINED_PIXELS))
        found = find_matches(_shrunk(left, step), _shrunk(right, step), reach)
        return Matches((found.left + 0.5) * step - 0.5, (found.right + 0.5) * step - 0.5, found.spread * step)
    scale = math.ceil(math.sqrt(left.size / _SEARCH_PIXELS))
    if min(left.shape) < 6 * _RADIUS * scale:
        return NO_MATCHES
    (points, codes), (partners, rivals) = _corners(left, scale, _LEFT_CORNERS), _corners(right, scale, _RIGHT_CORNERS)
    if min(len(points), len(partners)) < 2:
        return NO_MATCHES
    unlike = 1 - codes @ rivals.T
    unlike[np.abs(points[:, 1:] - partners[:, 1]) > reach * len(left)] = 2
    each = np.arange(len(points))
    best = unlike.argmin(1)
    first = unlike[each, best]
    mutual = unlike.min(0)[best] == first
    unlike[each, best] = 2
    ratio = (first + 0.02) / (unlike.min(1) + 0.02)
    chosen = np.flatnonzero(mutual & (first < 0.4) & (ratio < _DISTINCT))
    chosen = chosen[np.argsort(ratio[chosen])[:_MOST]]
    return _refine(left, right, points[chosen], partners[best[chosen]], scale + 1)


def _shrunk(image: Floats, step: int) -> Floats:
    height, width = (max(side // step, 1) for side in image.shape)
    return cv2.resize(image[: height * step, : width * step], (width, height), interpolation=cv2.INTER_AREA)


def _corners(image: Image, scale: int, per_cell: int) -> tuple[Floats, Floats]:
    """Their places in `image`, and their surroundings as unit vectors."""
    small = cv2.GaussianBlur(_shrunk(image.astype(np.float32), scale), (5, 5), 0.9)
    strength = cv2.cornerMinEigenVal(small, 3)
    peaks = (strength == cv2.dilate(strength, np.ones((5, 5), np.uint8))) & (strength > 0.004)
    y, x = np.nonzero(peaks[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS])
    side = max(round(math.sqrt(small.size / _CELLS)), 12)
    cell = y // side * small.shape[1] + x // side
    order = np.lexsort((-strength[y + _RADIUS, x + _RADIUS], cell))
    order = order[np.arange(len(order)) - np.searchsorted(cell[order], cell[order]) < per_cell]
    y, x = y[order], x[order]
    patches = np.lib.stride_tricks.sliding_window_view(small, (2 * _RADIUS + 1,) * 2)[y, x]
    places = (np.stack([x, y], 1).astype(np.float32) + _RADIUS) * scale + scale // 2
    return places, _unit(patches.reshape(len(x), (2 * _RADIUS + 1) ** 2))


def _unit(patches: Floats) -> Floats:
    centred = patches - patches.mean(1, keepdims=True)
    unit: Floats = centred / (np.sqrt(np.einsum("np,np->n", centred, centred))[:, None] + np.float32(1e-6))
    return unit


def _windows(image: Image, centres: Floats, radius: int) -> Floats:
    """[N, side, side] around whole-pixel `centres`, smoothed so that interpolation favours no fraction of a pixel."""
    side = 2 * radius + 3
    padded = cv2.copyMakeBorder(image, *(radius + 1,) * 4, cv2.BORDER_REPLICATE)
    x, y = centres.astype(int).T
    stack = np.lib.stride_tricks.sliding_window_view(padded, (side, side))[y, x].astype(np.float32)
    return cv2.GaussianBlur(stack.reshape(-1, side), (3, 3), 0).reshape(-1, side, side)[:, 1:-1, 1:-1]


def _refine(left: Image, right: Image, points: Floats, guesses: Floats, reach: int) -> Matches:
    """Lucas-Kanade on grey views, for all points at once. A patch may slant in depth, and differ in brightness.

    `points` and `guesses` are whole pixels. Those that find no good match within `reach` are left out.
    """
    count, radius = len(points), _RADIUS + reach + 1
    if not count:
        return NO_MATCHES
    v, u = (axis.ravel() for axis in np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1].astype(np.float32))
    around = _windows(left, points, _RADIUS + 1)
    patch = around[:, 1:-1, 1:-1].reshape(count, -1)
    gain = 0.5 / (patch.std(1, keepdims=True) * math.sqrt(len(u)) + np.float32(1e-6))
    across = (around[:, 1:-1, 2:] - around[:, 1:-1, :-2]).reshape(count, -1) * gain
    down = (around[:, 2:, 1:-1] - around[:, :-2, 1:-1]).reshape(count, -1) * gain
    patch = _unit(patch)
    slopes = np.stack([across, down, across * u, across * v], 1)
    slopes -= slopes.mean(2, keepdims=True)
    slopes -= (slopes @ patch[..., None]) * patch[:, None]
    inverse = np.linalg.inv(slopes @ slopes.transpose(0, 2, 1) + np.diag(_DAMPING))
    solver = inverse @ slopes

    side = 2 * radius + 1
    stack = np.ascontiguousarray(_windows(right, guesses, radius)).reshape(-1, side)
    rows = np.arange(count, dtype=np.float32)[:, None] * side + radius + v
    warp = np.zeros((count, 4), np.float32)  # x, y, and how x changes along u and v
    basis = np.stack([np.ones_like(u), 0 * u, u, v])
    for step in range(_STEPS):
        error = patch - _unit(cv2.remap(stack, warp @ basis + (u + radius), rows + warp[:, 1:2], cv2.INTER_LINEAR))
        change = (solver @ error[..., None])[..., 0]
        if step < _STEPS // 2:  # the slant can be told only once the patches nearly coincide
            change[:, 2:] = 0
        warp += change.clip(-1.5, 1.5)
    unlike = np.einsum("np,np->n", error, error) / 2
    spread = np.sqrt((unlike + 1e-3) * inverse[:, 1, 1] / 10)
    good = (unlike < 1 - _MIN_SIMILARITY) & (np.abs(change[:, :2]).max(1) < 0.25) & (spread < 0.5)
    # Along an edge, or a blind's slats, one place is as good as another.
    xx, xy, yy = inverse[:, 0, 0], inverse[:, 0, 1], inverse[:, 1, 1]
    good &= xx * yy - xy**2 > _RIDGE * (xx + yy) ** 2
    good &= (np.abs(warp[:, :2]).max(1) <= reach) & (np.abs(warp[:, 2:]).max(1) < 0.5)
    return Matches(points.astype(float), (guesses + warp[:, :2]).astype(float), spread.astype(float))[good]


def are_ambiguous(left: Image, right: Image, matches: Matches, offset: float, matched: Image | None = None) -> bool:
    """Whether most of the points match about as well in their own row, before infinity. In a pattern, they do.

    `matched` is the grey image in which their partners lie, if that is not `right`.
    """
    left, right = to_grey(left), to_grey(right)
    matched = right if matched is None else matched
    chosen = matches[:: math.ceil(len(matches) / _CROSS_EXAMINED)]
    radius = _RADIUS * math.ceil(math.sqrt(left.size / _REFINED_PIXELS) + 0.3)
    side = 2 * radius + 1
    excused = 0
    for (x, y), partner in zip(chosen.left, chosen.right, strict=True):
        width = max(round(x - offset), 0) + side
        places = ((x, y), side), (partner, side), (((width - 1) / 2 - radius, y), width)
        patch, found, row = (
            cv2.GaussianBlur(cv2.getRectSubPix(view, (length, side), tuple(centre), patchType=cv2.CV_32F), (3, 3), 0)
            for view, (centre, length) in zip((left, matched, right), places, strict=True)
        )
        scores = cv2.matchTemplate(row, patch, cv2.TM_CCOEFF_NORMED)[0]
        if matched is right and abs(partner[1] - y) <= radius:  # the flank of the match itself is no rival
            scores[np.abs(np.arange(len(scores)) - partner[0]) <= radius] = -1
        own = cv2.matchTemplate(found, patch, cv2.TM_CCOEFF_NORMED)[0, 0]
        excused += bool(1 - scores.max() <= 2 * (1 - own) + 0.05)
    return 2 * excused >= len(chosen)
