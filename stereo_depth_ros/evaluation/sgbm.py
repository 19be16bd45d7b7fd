"""The baseline: OpenCV's semi-global matcher, which stereo_image_proc runs too."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.image.pixels import to_grey

BLOCK = 3


def sgbm(left: NDArray[np.uint8], right: NDArray[np.uint8], disparity_range: int, dense: bool = False) -> Map:
    """x_left - x_right for uint8 RGB or grey images, NaN in the holes unless `dense` fills them."""
    if left.ndim != right.ndim:
        left, right = to_grey(left), to_grey(right)
    count = -(-disparity_range // 16) * 16
    terms = 3 * BLOCK * BLOCK
    matcher = cv2.StereoSGBM.create(
        minDisparity=0,
        numDisparities=count,
        blockSize=BLOCK,
        P1=8 * terms,
        P2=32 * terms,
        disp12MaxDiff=1,
        preFilterCap=31,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    sixteenths = matcher.compute(_widen(left, count), _widen(right, count))[:, count:]
    disparity = np.where(sixteenths > 0, sixteenths.astype(np.float32) / 16, np.float32("nan"))
    return fill_holes(disparity) if dense else disparity


def _widen(image: NDArray[np.uint8], columns: int) -> cv2.typing.MatLike:
    """SGBM skips the first `columns` columns, so it is given spare ones."""
    return cv2.copyMakeBorder(image, top=0, bottom=0, left=columns, right=0, borderType=cv2.BORDER_REPLICATE)


def fill_holes(disparity: Map) -> Map:
    """Each hole takes the farther of the two surfaces beside it in its row; an empty row becomes 0."""
    framed = np.pad(np.ascontiguousarray(disparity), ((0, 0), (1, 1)), constant_values=np.inf)
    values = framed.ravel()
    holes = np.isnan(values)
    before, last = np.flatnonzero(holes[1:] != holes[:-1]).reshape(-1, 2).T
    values[holes] = np.repeat(np.nan_to_num(np.minimum(values[before], values[last + 1]), posinf=0), last - before)
    return np.ascontiguousarray(framed[:, 1:-1])
