"""Voxel thinning that picks points. A centroid would float between the two surfaces at an edge."""

import math

import numpy as np

from stereo_depth_ros.cloud.points import Cloud, valid_points


def thin(points: Cloud, voxel_size: float) -> Cloud:
    """[N, 4]: one valid point, bit for bit, of each cube that holds any. It is the middle one in the given order."""
    points = valid_points(points)
    if voxel_size <= 0 or not len(points):
        return points
    cells = [np.floor(points[:, axis].astype(np.float64) / voxel_size) for axis in range(3)]
    cells = [cell - cell.min() for cell in cells]
    spans = [cell.max() + 1 for cell in cells]
    if math.prod(spans) * len(points) < 2**53:
        # With its position in the low digits of each key, a plain sort does the work of a stable argsort, and faster.
        keys = ((cells[1] * spans[0] + cells[0]) * spans[2] + cells[2]).astype(np.int64)
        keys, order = np.divmod(np.sort(keys * len(points) + np.arange(len(points))), len(points))
        changes = keys[1:] != keys[:-1]
    else:
        order = np.lexsort(cells)
        changes = np.any([np.diff(cell[order]) != 0 for cell in cells], axis=0)
    bounds = np.flatnonzero(np.concatenate([[True], changes, [True]]))
    return points.take(np.sort(order[(bounds[:-1] + bounds[1:]) // 2]), axis=0)
