"""A quick look at a matched pair, which tells when the rows have moved since they were last measured."""

import cv2
import numpy as np

from stereo_depth_ros.alignment.matches import Floats
from stereo_depth_ros.image.pixels import Image, to_grey

_RADIUS, _REACH = 3, 3  # of a patch, and of the search up and down
_PLACES = np.mgrid[0.05:0.95:10j, 0.2:0.97:14j].reshape(2, -1).T  # y and x, as fractions; the left edge has no match


def share_out_of_line(left: Image, right: Image, disparity: Floats) -> float:
    """Of the more detailed half of some patches, those that match better a row or more from where they should."""
    y, x = (_PLACES * disparity.shape).astype(np.intp).T
    patches = _patches(left, x, y, _RADIUS)
    strips = _patches(right, x - disparity[y, x], y, _RADIUS + _REACH)
    side = 2 * _RADIUS + 1
    windows = np.lib.stride_tricks.sliding_window_view(strips, side * side, 1)[:, ::side]
    differences = windows - patches[:, None]
    costs = np.einsum("nrp,nrp->nr", differences, differences) - differences.sum(2) ** 2 / side**2
    detailed = np.argsort(np.ptp(costs, axis=1))[len(costs) // 2 :]
    return float(np.mean(costs[detailed].argmin(1) != _REACH))


def _patches(image: Image, x: Floats, y: Floats, half_height: int) -> Floats:
    """One flat patch in each row."""
    v, u = np.mgrid[-half_height : half_height + 1, -_RADIUS : _RADIUS + 1].reshape(2, 1, -1).astype(np.float32)
    maps = x.astype(np.float32)[:, None] + u, y.astype(np.float32)[:, None] + v
    return to_grey(np.asarray(cv2.remap(image, *maps, cv2.INTER_LINEAR), np.uint8)).astype(np.float32)
