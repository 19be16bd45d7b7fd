"""Which pixels of a pair's views show the scene: not those of a border, nor those of a part that has gone black."""

import cv2
import numpy as np

from stereo_depth_ros.image.borders import BLACK, find_borders
from stereo_depth_ros.image.pixels import Image, Mask, Views, to_grey

_CELLS = 40  # along the width of a thumbnail
_COVERED = 0.25  # of a view; borders are smaller, or alike in both views


class Visibility:
    """Searches when asked to, and at once when black appears or goes."""

    def __init__(self) -> None:
        self.seen: list[Mask | None] = [None, None]
        """Left and right; None is all. A mask stays the same object until it changes."""
        self.warnings: list[str] = []
        self._thumbnails: list[Image] = []
        self._black: Mask | None = None

    @property
    def contrast(self) -> float:
        """Of the duller view, in grey levels."""
        return min(float(thumbnail.std()) for thumbnail in self._thumbnails)

    def update(self, views: Views, search: bool) -> None:
        size = _CELLS, max(round(_CELLS * views[0].shape[0] / views[0].shape[1]), 1)
        small = (np.asarray(cv2.resize(view, size, interpolation=cv2.INTER_NEAREST), np.uint8) for view in views)
        left, right = self._thumbnails = [to_grey(thumbnail) for thumbnail in small]
        dark = _darker(left, right), _darker(right, left)
        self.warnings = [
            f"{share:.0%} of the {side} view is black, but not of the other. Is a lens covered, or the camera failing?"
            for side, share in zip(("left", "right"), dark, strict=True)
            if share > _COVERED
        ]
        black = np.concatenate(self._thumbnails) <= BLACK
        if not search and self._black is not None and np.count_nonzero(black != self._black) < 0.005 * black.size:
            return
        self._black = black
        for index, view in enumerate(views):
            hidden = find_borders(view)
            if dark[index] > _COVERED:
                lost = _black_areas(view)
                hidden = lost if hidden is None else hidden | lost
            seen, old = None if hidden is None else ~hidden, self.seen[index]
            if seen is None or old is None or not np.array_equal(seen, old):
                self.seen[index] = seen


def _darker(thumbnail: Image, other: Image) -> float:
    """The share that is nearly black where the other view is not; 0 if that is surely small."""
    dark = thumbnail <= 16
    if np.count_nonzero(dark) < _COVERED * dark.size:
        return 0.0
    around = cv2.erode(other, np.ones((1, 5), np.uint8))  # disparity moves a dark thing by a few cells
    return float(np.count_nonzero(dark & (thumbnail < around // 4)) / dark.size)


def _black_areas(view: Image) -> Mask:
    cores = cv2.erode((to_grey(view) <= BLACK).view(np.uint8), np.ones((9, 9), np.uint8))
    return np.asarray(cv2.dilate(cores, np.ones((13, 13), np.uint8))).view(bool)
