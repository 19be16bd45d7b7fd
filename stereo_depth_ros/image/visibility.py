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
        self.contrast = 0.0
        """Of the duller view, in grey levels."""
        self._black: list[Mask] = []

    def update(self, views: Views, search: bool) -> None:
        step = max(views[0].shape[1] // _CELLS, 1)
        thumbnails = [to_grey(np.ascontiguousarray(view[::step, ::step])) for view in views]
        self.contrast = min(float(cv2.meanStdDev(thumbnail)[1][0, 0]) for thumbnail in thumbnails)
        dark = [_darker(*thumbnails), _darker(*thumbnails[::-1])]
        self.warnings = [
            f"{share:.0%} of the {side} view is black, but not of the other. Is a lens covered, or the camera failing?"
            for side, share in zip(("left", "right"), map(np.mean, dark), strict=True)
            if share > _COVERED
        ]
        black = [thumbnail <= BLACK for thumbnail in thumbnails]
        if not search and self._black and max(map(np.mean, map(np.not_equal, black, self._black))) < 0.01:
            return
        self._black = black
        for index, view in enumerate(views):
            hidden = find_borders(view)
            if dark[index].mean() > _COVERED:
                lost = _black_areas(view)
                hidden = lost if hidden is None else hidden | lost
            seen, old = None if hidden is None else ~hidden, self.seen[index]
            if seen is None or old is None or not np.array_equal(seen, old):
                self.seen[index] = seen


def _darker(thumbnail: Image, other: Image) -> Mask:
    """Nearly black, where the other view is not. Disparity moves a dark thing by a few cells."""
    around = cv2.erode(other, np.ones((1, 5), np.uint8))
    darker: Mask = (thumbnail <= 16) & (thumbnail < around // 4)
    return darker


def _black_areas(view: Image) -> Mask:
    cores = cv2.erode((to_grey(view) <= BLACK).view(np.uint8), np.ones((9, 9), np.uint8))
    return np.asarray(cv2.dilate(cores, np.ones((13, 13), np.uint8))).view(bool)
