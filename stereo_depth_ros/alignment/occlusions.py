"""Tells left from right by the outlines of things, where the disparities would fit either way round.

Beside a near thing lies a strip of background that only one camera sees. The thing's outline is at the strip's near
end. Exchange the views, and near and far change places: the outline is then at the far end.
"""

import math

import cv2
import numpy as np

from stereo_depth_ros.alignment.matches import Floats
from stereo_depth_ros.image.pixels import Image, to_grey

_PIXELS = 110_000  # larger images are matched at a fraction of their size
_FLANK = 3  # px beside a strip, in which its outline may lie
_REGION = 16  # px; the strips of one such square have one vote


def outline_evidence(left: Image, right: Image, lowest: float, highest: float) -> float:
    """Standard deviations in favour of the views as given; negative if they look exchanged.

    The rows must agree, and x_left - x_right lie between `lowest` and `highest`.
    """
    zoom = min(1.0, math.sqrt(_PIXELS / (left.shape[0] * left.shape[1])))
    first = math.floor(lowest * zoom) - 4
    count = math.ceil((highest * zoom + 4 - first) / 16) * 16
    views = [cv2.resize(to_grey(view), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) for view in (left, right)]
    mirrored = [cv2.flip(view, 1) for view in views[::-1]]
    matcher = cv2.StereoSGBM.create(first, count, 3, 72, 288, 1, 0, 10, 40, 1, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    margins = max(first + count, 0), max(-first, 0)  # the matcher leaves these columns out
    disparities = []
    for pair in (views, mirrored):
        padded = (cv2.copyMakeBorder(view, 0, 0, *margins, cv2.BORDER_REPLICATE) for view in pair)
        found = matcher.compute(*padded)[:, margins[0] : margins[0] + pair[0].shape[1]] / np.float32(16)
        disparities.append(np.where(found >= first, found, np.nan))
    votes = np.concatenate(
        [
            _votes(views[0], disparities[0], disparities[1][:, ::-1]),
            _votes(mirrored[0], disparities[1], disparities[0][:, ::-1]),
        ]
    )
    return float(votes.sum() / math.sqrt((votes**2).sum() + 1))


def _votes(image: Floats, disparity: Floats, other: Floats) -> Floats:
    """From -1 to 1 for each region. `other` is the right view's disparity, which shows what both cameras see."""
    width = image.shape[1]
    partner = np.rint(np.arange(width) - np.nan_to_num(disparity)).astype(np.intp).clip(0, width - 1)
    y, x = np.nonzero(np.abs(np.take_along_axis(other, partner, 1) - disparity) <= 1)
    gap, jump = np.diff(x) - 1, np.diff(disparity[y, x])
    strips = np.flatnonzero((np.diff(y) == 0) & (jump >= 2) & (np.abs(gap - jump) <= 2 + jump / 4) & (gap >= 1))
    y, start, end = y[strips], x[strips], x[strips + 1]
    # The sum of squared steps along each row, so that any stretch costs one subtraction.
    steps = np.diff(image.astype(np.float32), axis=1, prepend=image[:, :1]) ** 2
    total = steps.cumsum(1, dtype=np.float64)
    half = np.minimum((end - start) // 2, _FLANK)
    far = total[y, start + half] - total[y, np.maximum(start - _FLANK, 0)]
    near = total[y, np.minimum(end + _FLANK, width - 1)] - total[y, end - half]
    regions = y // _REGION * width + start // _REGION
    votes: Floats = np.tanh(np.bincount(regions, (near - far) / (near + far + 50)) / 3)
    return votes
