"""Fuses posed clouds into one map. Points wait on disk in tiles, so memory does not grow with the route."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from stereo_depth_ros.bags.poses import Pose, transform
from stereo_depth_ros.cloud.ply import write_ply_in_parts
from stereo_depth_ros.cloud.points import Cloud
from stereo_depth_ros.cloud.thinning import thin
from stereo_depth_ros.evaluation.report.fused_map import LEAST_DISPARITY
from stereo_depth_ros.pipeline import Frame

TILE = 256
"""Voxels along a tile's edge."""
BATCH = 100_000


class FusedMap:
    """One measured point for each voxel; none is an average."""

    def __init__(self, scratch: Path, voxel_size: float, max_depth: float | None = None) -> None:
        self._scratch, self._voxel_size, self._max_depth = scratch, voxel_size, max_depth
        self.clouds = 0
        self.origin = np.zeros(3)
        """Taken from all points of a world, such as UTM, whose coordinates are too large for float32."""

    def add(self, frame: Frame, pose: Pose) -> None:
        if not self.clouds and np.abs(pose[:3, 3]).max() > 50_000:
            self.origin = pose[:3, 3].round(-3)
        self.clouds += 1
        near = frame.result.depth <= (self._max_depth or frame.rig.depth_at(LEAST_DISPARITY))
        points = frame.result.points.reshape(-1, 4).compress(near.ravel(), axis=0)
        points[:, :3] = transform(pose, points[:, :3]) - self.origin
        points = thin(points, self._voxel_size)
        tiles = np.floor(points[:, :3].astype(np.float64) / self._voxel_size).astype(np.int64) // TILE
        keys = tiles @ np.array([1 << 42, 1 << 21, 1])
        for key in np.unique(keys):
            with (self._scratch / f"{key}.tile").open("ab") as file:
                file.write(points[keys == key].tobytes())

    def _thin(self, tile: Path) -> int:
        """In place. Returns the number of points kept."""
        kept = np.empty((0, 4), np.float32)
        with tile.open("rb") as file:
            while data := file.read(16 * max(BATCH, len(kept))):
                kept = thin(np.concatenate([kept, _points(data)]), self._voxel_size)
        tile.write_bytes(kept.tobytes())
        return len(kept)

    def write(self, path: Path) -> int:
        """Returns the number of points."""
        tiles = sorted(self._scratch.glob("*.tile"))
        count = sum(map(self._thin, tiles))
        write_ply_in_parts(path, count, (_points(tile.read_bytes()) for tile in tiles))
        return count


def _points(data: bytes) -> Cloud:
    return np.frombuffer(data, np.float32).reshape(-1, 4)
