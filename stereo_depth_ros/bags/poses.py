"""Rigid poses as 4×4 matrices, and a TF tree that answers for any time. Quaternions are x, y, z, w."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Pose = NDArray[np.float64]

UPRIGHT_FROM_OPTICAL = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
"""From x right, y down, z ahead to x ahead, y left, z up."""
LONGEST_GAP = 2_000_000_000
"""Nanoseconds between two poses beyond which nothing is known about the way from one to the other."""


def pose_matrix(translation: ArrayLike, quaternion: ArrayLike) -> Pose:
    x, y, z, w = np.asarray(quaternion, float) / np.linalg.norm(np.asarray(quaternion, float))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    pose = np.eye(4)
    pose[:3, :3] += 2 * w * cross + 2 * cross @ cross
    pose[:3, 3] = translation
    return pose


def quaternion_of(pose: Pose) -> NDArray[np.float64]:
    turn = np.asarray(cv2.Rodrigues(np.ascontiguousarray(pose[:3, :3]))[0], np.float64).ravel()
    angle = np.linalg.norm(turn)
    return np.append(turn * np.sinc(angle / (2 * np.pi)) / 2, np.cos(angle / 2))


def transform(pose: Pose, points: NDArray[Any]) -> NDArray[np.float64]:
    """[N,3] points."""
    return np.asarray(points @ pose[:3, :3].T + pose[:3, 3])


class Track:
    """One frame's poses over time."""

    def __init__(self) -> None:
        self._stamps = array("q")
        self._values = array("d")

    def add(self, stamp: int, translation: ArrayLike, quaternion: ArrayLike) -> None:
        index = bisect_left(self._stamps, stamp)
        self._stamps.insert(index, stamp)
        self._values[7 * index : 7 * index] = array("d", np.append(translation, quaternion))

    def forget_before(self, stamp: int) -> None:
        count = max(0, bisect_left(self._stamps, stamp) - 1)
        del self._stamps[:count], self._values[: 7 * count]

    def at(self, stamp: int) -> Pose | None:
        """Interpolated, never extrapolated."""
        after = bisect_left(self._stamps, stamp)
        if after == len(self._stamps):
            return None
        values = np.array(self._values[7 * after : 7 * after + 7])
        if self._stamps[after] != stamp:
            gap = self._stamps[after] - self._stamps[after - 1]
            if after == 0 or gap > LONGEST_GAP:
                return None
            earlier = np.array(self._values[7 * after - 7 : 7 * after])
            if earlier[3:] @ values[3:] < 0:
                earlier[3:] *= -1
            values += (earlier - values) * (self._stamps[after] - stamp) / gap
        return pose_matrix(values[:3], values[3:])


class TransformTree:
    """What the /tf and /tf_static messages of a recording say."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._links: dict[str, Track | Pose] = {}

    def add(self, header: Any, child: str, shift: Any, turn: Any, static: bool = False) -> None:
        """The pose of `child` in the header's frame. `shift` and `turn` are a message's vector and quaternion."""
        child = child.lstrip("/")
        translation, quaternion = (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
        if not any(quaternion) or not np.isfinite(translation + quaternion).all():
            return
        parent = header.frame_id.lstrip("/")
        if self._parents.get(child) != parent:  # poses in two frames cannot be interpolated
            self._parents[child] = parent
            self._links.pop(child, None)
        if static:
            self._links[child] = pose_matrix(translation, quaternion)
            return
        track = self._links.get(child)
        if not isinstance(track, Track):
            track = self._links[child] = Track()
        track.add(header.stamp.sec * 10**9 + header.stamp.nanosec, translation, quaternion)

    def forget_before(self, stamp: int) -> None:
        for link in self._links.values():
            if isinstance(link, Track):
                link.forget_before(stamp)

    def _ancestry(self, frame: str) -> list[str]:
        chain = [frame.lstrip("/")]
        while chain[-1] in self._parents and self._parents[chain[-1]] not in chain:
            chain.append(self._parents[chain[-1]])
        return chain

    def world_of(self, frame: str) -> str | None:
        """The root above `frame`, if `frame` moves in it."""
        chain = self._ancestry(frame)
        return chain[-1] if any(isinstance(self._links[child], Track) for child in chain[:-1]) else None

    def lookup(self, target: str, source: str, stamp: int) -> Pose | None:
        """The pose that takes points from `source` to `target`, or None if the tree does not know it at that time."""
        chains = self._ancestry(source), self._ancestry(target)
        meeting = next((frame for frame in chains[0] if frame in chains[1]), None)
        if meeting is None:
            return None
        poses = []
        for chain in chains:
            pose = np.eye(4)
            for child in chain[: chain.index(meeting)]:
                link = self._links[child]
                step = link.at(stamp) if isinstance(link, Track) else link
                if step is None:
                    return None
                pose = step @ pose
            poses.append(pose)
        return np.asarray(np.linalg.inv(poses[1]) @ poses[0])
