"""Each method's clouds, fused into a map that is small enough to draw."""

from __future__ import annotations

import math
from collections import defaultdict

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.bags.poses import Pose, transform
from stereo_depth_ros.cloud.picture import draw_cloud
from stereo_depth_ros.cloud.points import Cloud, packed_colours
from stereo_depth_ros.cloud.thinning import thin
from stereo_depth_ros.evaluation.cloud_metrics import depth_of, unproject
from stereo_depth_ros.evaluation.comparison import OURS, Comparison

LEAST_DISPARITY = 8.0
"""Pixels. Farther away, a quarter of a pixel is more than 3 % of the depth, and would smear a map."""
POINTS_A_FRAME, MOST_POINTS = 30_000, 100_000
VIEWS = {"from above": (0.0, 90.0), "from the side": (55.0, 25.0)}
"""Yaw and pitch in degrees, from the first camera."""
SIZE = (640, 480)


class MapPreview:
    """Uses the frames' own poses. Without any, it follows the motion in the images for as long as that is found."""

    def __init__(self, voxel_size: float = 0.05, max_depth: float | None = None) -> None:
        self._finest, self._max_depth = voxel_size, max_depth
        self._restart(None)

    def _restart(self, first_pose: Pose | None) -> None:
        self._to_first = None if first_pose is None else np.linalg.inv(first_pose)
        self._tracked: Pose | None = np.eye(4)
        self._parts: defaultdict[str, list[Cloud]] = defaultdict(list)
        self.voxel_size = self._finest
        self.frames = 0

    @property
    def has_poses(self) -> bool:
        return self._to_first is not None

    def add(self, pair: Comparison, motion: Pose | None) -> None:
        """`motion` leads from this frame to the one before it."""
        if not self.has_poses and (pair.pose is not None or (motion is None and self.frames <= 1)):
            self._restart(pair.pose)
        if self._to_first is not None:
            self._tracked = None if pair.pose is None else self._to_first @ pair.pose
        elif self.frames:
            self._tracked = None if self._tracked is None or motion is None else self._tracked @ motion
        if self._tracked is not None and pair.rig:
            self.frames += 1
            for method in pair.estimates:
                self._parts[method].append(self._points(pair, method, self._tracked))
            if max(sum(map(len, parts)) for parts in self._parts.values()) > 3 * MOST_POINTS:
                self.fuse()

    def _points(self, pair: Comparison, method: str, pose: Pose) -> Cloud:
        assert pair.rig
        step = math.ceil(math.sqrt(pair.rig.width * pair.rig.height / POINTS_A_FRAME))
        depth = depth_of(pair.estimates[method].published[::step, ::step], pair.rig)
        near = depth <= (self._max_depth or pair.rig.depth_at(LEAST_DISPARITY))
        rows, columns = np.nonzero(near)
        return transform(pose, unproject(step * columns, step * rows, depth[near], pair.rig)).astype(np.float32)

    def fuse(self) -> dict[str, Cloud]:
        """[N,3] by method, in the first camera's frame. The voxels grow with the route, alike for all methods."""
        while True:
            maps = {method: thin(np.concatenate(parts), self.voxel_size) for method, parts in self._parts.items()}
            self._parts.update({method: [points] for method, points in maps.items()})
            if max(map(len, maps.values())) <= MOST_POINTS:
                return maps
            self.voxel_size *= 1.5

    def pictures(self) -> dict[str, dict[str, NDArray[np.uint8]]]:
        """RGB by view and method; none if there is nothing to fuse."""
        if self.frames < (1 if self.has_poses else 2):
            return {}
        maps = self.fuse()
        frame = maps[OURS] if len(maps[OURS]) else np.concatenate(list(maps.values()))
        if not len(frame):
            return {}
        coloured = {method: _by_height(points, frame) for method, points in maps.items()}
        return {
            view: {method: draw_cloud(points, *angles, SIZE, frame) for method, points in coloured.items()}
            for view, angles in VIEWS.items()
        }


def _by_height(points: Cloud, frame: Cloud) -> Cloud:
    """Blue at the bottom of `frame` and red at its top, since the images' own colours are often dark or grey."""
    top, bottom = np.percentile(frame[:, 1], (1, 99))
    levels = np.interp(points[:, 1], (top, bottom + 1e-3), (235, 30)).astype(np.uint8)
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_TURBO)[..., ::-1]
    return np.column_stack([points, packed_colours(np.ascontiguousarray(palette, np.uint8)).ravel()[levels]])
