"""Gives each pair its CameraInfo. Images and calibrations travel on separate topics, and overtake each other."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from stereo_depth_ros.ros.job import Job
from stereo_depth_ros.sync.pairing import Side, stamp_of

_KEPT = 8
_WAIT_FOR_FIRST = 2.0  # seconds for which a pair is kept while a camera has sent no CameraInfo
_WAIT_FOR_OWN = 0.1  # seconds for which a pair waits for the CameraInfo of its own stamp


class Calibrations:
    """The latest CameraInfo counts, whatever its stamp.

    Where a driver sends one with every image, a pair gets its very own, so that no cloud is made with the wrong side
    of a change. `sides` are those that send CameraInfo at all.
    """

    def __init__(self, sides: tuple[Side, ...], release: Callable[[Job], None], drop: Callable[[str], None]) -> None:
        self._infos: dict[Side, deque[Any]] = {side: deque(maxlen=_KEPT) for side in sides}
        self._release, self._drop = release, drop
        self._held: Job | None = None
        self._awaited: set[Side] = set()
        self._stamps: dict[Side, int] = {}  # of the latest pair

    def add_info(self, side: Side, message: Any) -> None:
        self._infos[side].append(message)
        self._awaited.discard(side)
        self.poll()

    def add_job(self, job: Job) -> None:
        self._awaited.clear()
        self.poll()
        if self._held is not None:
            self._drop("no calibration")
        images: dict[Side, Any] = {"left": job.left, "right": job.right or job.left}
        before, self._stamps = self._stamps, {side: stamp_of(image) for side, image in images.items()}
        self._held = job
        self._awaited = {
            side
            for side, infos in self._infos.items()
            if infos and stamp_of(infos[-1]) == before.get(side) != self._stamps[side]
        }
        self.poll()

    def poll(self) -> None:
        """Ends a wait that has lasted long enough. Call several times a second."""
        job = self._held
        if job is None:
            return
        waited = time.monotonic() - job.received
        if waited > _WAIT_FOR_FIRST:
            self._held = None
            self._drop("no calibration")
        elif all(self._infos.values()) and (not self._awaited or waited > _WAIT_FOR_OWN):
            self._held = None
            job.infos = {side: self._choose(side) for side in self._infos}
            self._release(job)

    def _choose(self, side: Side) -> Any:
        infos, stamp = self._infos[side], self._stamps[side]
        if 0 < stamp < stamp_of(infos[-1]):
            return next((info for info in reversed(infos) if stamp_of(info) == stamp), infos[-1])
        return infos[-1]
