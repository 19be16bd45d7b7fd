"""A quick look at a matched pair, which tells when the rows have moved since they were last measured."""

import cv2
import numpy as np

from stereo_depth_ros.alignment.matches import Floats
from stereo_depth_ros.image.pixels import Image, to_grey

_SIDE, _REACH = 7, 2  # of a patch, and of the search up and down
_PLACES = np.mgrid[0.05:0.95:9j, 0.2:0.97:12j].reshape(2, -1)  # y and x, as fractions; the left edge has no match
_DOWN, _ACROSS = np.indices((_SIDE + 2 * _REACH, _SIDE), np.float32).reshape(2, 1, -1)
_SHIFTED = np.arange(_SIDE**2) + _SIDE * np.arange(2 * _REACH + 1)[:, None]  # each patch within a tall one


def share_out_of_line(left: Image, right: Image, disparity: Floats) -> float:
    """Of the more detailed half of some patches, those that match better a row or more from where they should."""
    y, x = (_PLACES * [[len(disparity)], [disparity.shape[1]]]).astype(np.intp)
    rows = _DOWN + (y - _SIDE // 2 - _REACH).astype(np.float32)[:, None]
    columns = _ACROSS + (x - _SIDE // 2).astype(np.float32)[:, None]
    patches = to_grey(np.asarray(cv2.remap(left, columns, rows, cv2.INTER_NEAREST), np.uint8))
    partners = to_grey(np.asarray(cv2.remap(right, columns - disparity[y, x, None], rows, cv2.INTER_LINEAR), np.uint8))
    differences = partners.astype(np.float32).take(_SHIFTED, 1) - patches.take(_SHIFTED[_REACH], 1)[:, None]
    costs = np.einsum("nrp,nrp->nr", differences, differences) - np.einsum("nrp->nr", differences) ** 2 / _SIDE**2
    detailed = (costs.max(1) - costs.min(1)).argsort()[len(costs) // 2 :]
    return float(np.count_nonzero(costs[detailed].argmin(1) != _REACH) / len(detailed))
