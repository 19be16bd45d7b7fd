"""A scene of several depths, a camera that pans over it, and the knocks that it may get."""

from functools import cache

import cv2
import numpy as np

from stereo_depth_ros.camera.rig import StereoRig
from test.wall import texture

RIG = StereoRig(320, 200, 300.0, 300.0, 159.5, 99.5, 159.5, 0.1)


@cache
def _world(seed):
    return texture(800, 400, seed)[..., 0]


def room(x=0.0, y=0.0, noise=0, seed=0):
    """Left and right, panned by `x` and `y` pixels. A wall at a disparity of 10, and a floor up to 20."""
    rows, columns = np.indices((RIG.height, RIG.width), np.float32)
    disparity = 10 + np.maximum(rows - 100, 0) / 10
    views = [
        cv2.remap(_world(seed), columns + float(x) + 100 + side * disparity, rows + float(y) + 100, cv2.INTER_CUBIC)
        for side in (0, 1)
    ]
    if noise:
        views = [noise.normal(view, 2).clip(0, 255).astype(np.uint8) for view in views]
    return tuple(views)


def knock(down=0.0, roll=0.0, scale=0.0, tilt=0.0, rig=RIG):
    """The homography that takes a sound right view to the drifted one. Angles are in degrees."""
    camera = np.array([[rig.fx, 0, rig.cx_right], [0, rig.fy, rig.cy], [0, 0, 1]])
    turn = cv2.Rodrigues(np.radians([tilt, 0.0, roll]))[0]
    return (
        [[1, 0, 0], [0, 1, down], [0, 0, 1]]
        @ camera
        @ np.diag([1 + scale, 1 + scale, 1])
        @ turn
        @ np.linalg.inv(camera)
    )


def knocked(views, **how):
    left, right = views
    size = right.shape[1::-1]
    return left, cv2.warpPerspective(right, knock(**how), size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def field_error(drift, **how):
    """The most, in pixels and either direction, by which `drift` fails to undo the knock anywhere in the view."""
    grid = np.indices((5, 5)).reshape(2, -1).T / 4 * (drift.rig.width, drift.rig.height)
    return np.abs(drift.moved(cv2.perspectiveTransform(grid[None], knock(rig=drift.rig, **how))[0]) - grid).max()


def stripes():
    """A scene that can be matched, but has no corners."""
    row = np.tile(_world(5)[:1], (RIG.height, 1))
    return row[:, : RIG.width].copy(), row[:, 10 : RIG.width + 10].copy()
