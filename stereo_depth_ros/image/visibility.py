"""Which pixels of a pair's views show the scene: not those of a border, nor those of a part that has gone blank."""

from typing import NamedTuple

import cv2
import numpy as np

from stereo_depth_ros.image.borders import BLACK, find_borders
from stereo_depth_ros.image.pixels import Image, Mask, Views, to_grey

_CELLS = 40  # along the width of a thumbnail
_COVERED = 0.25  # of a view; borders are smaller, or alike in both views
_DARK = 16  # grey levels, of a covered lens
_DETAIL = 6  # grey levels from its median, beyond which a view is not blank


class _Loss(NamedTuple):
    """A large part of one view that is dark or of one grey level, where the other view shows a scene."""

    share: float
    level: int


class Visibility:
    """Searches when asked to, and at once when black or a lost part appears or goes."""

    def __init__(self) -> None:
        self.seen: list[Mask | None] = [None, None]
        """Left and right; None is all. A mask stays the same object until it changes."""
        self.warnings: list[str] = []
        self._thumbnails: list[Image] = []
        self._blank: Mask | None = None

    @property
    def contrast(self) -> float:
        """Of the duller view, in grey levels."""
        return min(float(thumbnail.std()) for thumbnail in self._thumbnails)

    def update(self, views: Views, search: bool) -> None:
        step = max(views[0].shape[1] // _CELLS, 1)
        left, right = self._thumbnails = [to_grey(view[::step, ::step].copy()) for view in views]
        losses = _loss(left, right), _loss(right, left)
        self.warnings = [
            f"{loss.share:.0%} of the {side} view is {'blank' if loss.level > _DARK else 'black'}, but not of the "
            "other. Is a lens covered or dazzled, or the camera failing?"
            for side, loss in zip(("left", "right"), losses, strict=True)
            if loss
        ]
        blank = np.concatenate(list(map(_blank, self._thumbnails, losses)))
        if not search and self._blank is not None and np.count_nonzero(blank != self._blank) < 0.005 * blank.size:
            return
        self._blank = blank
        for index, (view, loss) in enumerate(zip(views, losses, strict=True)):
            hidden = find_borders(view)
            if loss:
                lost = _areas(_blank(to_grey(view), loss))
                hidden = lost if hidden is None else hidden | lost
            seen, old = None if hidden is None else ~hidden, self.seen[index]
            if seen is None or old is None or not np.array_equal(seen, old):
                self.seen[index] = seen


def _loss(thumbnail: Image, other: Image) -> _Loss | None:
    """A frame that is cut short is filled with black, grey or green, and a dazzled lens sees white."""
    counts, least = np.bincount(thumbnail.ravel()), _COVERED * thumbnail.size
    level = int(counts.argmax())
    if counts[level] > least and counts[level] - np.bincount(other.ravel()).max() > least:
        behind = other[thumbnail == level]
        if np.count_nonzero(np.abs(behind - np.median(behind)) > _DETAIL) > least:
            return _Loss(counts[level] / thumbnail.size, level)
    if counts[: _DARK + 1].sum() > least:
        around = cv2.erode(other, np.ones((1, 5), np.uint8))  # disparity moves a dark thing by a few cells
        darker = np.count_nonzero((thumbnail <= _DARK) & (thumbnail < around // 4))
        if darker > least:
            return _Loss(darker / thumbnail.size, 0)
    return None


def _blank(grey: Image, loss: _Loss | None) -> Mask:
    black = grey <= BLACK
    return black | (grey == loss.level) if loss else black


def _areas(pixels: Mask) -> Mask:
    cores = cv2.erode(pixels.view(np.uint8), np.ones((9, 9), np.uint8))
    return np.asarray(cv2.dilate(cores, np.ones((13, 13), np.uint8))).view(bool)
