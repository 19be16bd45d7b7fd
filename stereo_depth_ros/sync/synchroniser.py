"""Stamped images and CameraInfo in, pairs with their calibration out. The node and replay both use it."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.pairing import OnDrop, Pairer
from stereo_depth_ros.sync.stamps import SIDES, Side, stamp_of

_WAIT_FOR_FIRST = 2_000_000_000  # for which a pair is kept while a camera has sent no CameraInfo
_WAIT_FOR_OWN = 100_000_000  # for which a pair waits for the CameraInfo of its own stamp
_INFOS_AHEAD = 8  # of the images that are queued


class Pair(NamedTuple):
    """Image or CompressedImage messages. `right` is None where `left` holds both views."""

    left: Any
    right: Any
    infos: dict[Side, Any]
    """Each camera's CameraInfo; empty with a calibration_file."""
    time: int = 0
    """When its last image came, by the synchroniser's clock."""

    def stamp(self, side: Side = "left") -> int:
        return stamp_of(self.left if side == "left" or self.right is None else self.right)


class Synchroniser:
    """Each method returns the pairs that are ready. `clock` gives the time of arrival, in nanoseconds.

    The latest CameraInfo counts, whatever its stamp. Where a driver sends one with every image, a pair waits for its
    own, so that no cloud is made with the wrong side of a change.
    """

    def __init__(self, settings: Settings, clock: Callable[[], int], on_drop: OnDrop) -> None:
        self.pairer = Pairer(settings, on_drop)
        self.paired = 0
        self.skipped = 0  # of those, for max_rate or because the matching is paused
        self._clock, self._on_drop = clock, on_drop
        sides = () if settings.calibration_file else SIDES
        self._infos = {side: deque[Any](maxlen=settings.queue_size + _INFOS_AHEAD) for side in sides}
        self._throttle = _Throttle()
        self._previous: Pair | None = None
        self._held: Pair | None = None  # it waits for CameraInfo
        self._awaited: set[Side] = set()

    def add_image(self, side: Side, message: Any) -> list[Pair]:
        settings, now = self.pairer.settings, self._clock()
        images = (message, None) if settings.side_by_side else self.pairer.add(side, message, now)
        if images is None:
            return self.poll()
        ready, pair = self._release(), Pair(images[0], images[1], {}, now)
        self.paired += 1
        if settings.enabled and self._throttle.passes(pair, settings.max_rate):
            self._held = pair
            self._awaited = {side for side in self._infos if self._own_info_is_coming(side, pair)}
        else:
            self.skipped += 1
        self._previous = pair
        return ready + self.poll()

    def add_info(self, side: Side, message: Any) -> list[Pair]:
        self._infos[side].append(message)
        if self._held and stamp_of(message) >= self._held.stamp(side):
            self._awaited.discard(side)
        return self.poll()

    def poll(self) -> list[Pair]:
        """Ends a wait that has lasted long enough. Call several times a second."""
        if self._held is None:
            return []
        waited = self._clock() - self._held.time
        if all(self._infos.values()):
            return self._release() if not self._awaited or waited > _WAIT_FOR_OWN else []
        return self._release() if waited > _WAIT_FOR_FIRST else []

    def flush(self) -> list[Pair]:
        """No more messages will come."""
        self.pairer.flush()
        return self._release()

    def _own_info_is_coming(self, side: Side, pair: Pair) -> bool:
        stamps = [stamp_of(info) for info in self._infos[side]]
        if not stamps or not 0 < stamps[-1] < pair.stamp(side):
            return False
        return self._previous is None or self._previous.stamp(side) in stamps

    def _release(self) -> list[Pair]:
        pair, self._held = self._held, None
        if pair is None:
            return []
        if not all(self._infos.values()):
            self._on_drop("no calibration", "left", pair.stamp())
            return []
        return [pair._replace(infos={side: self._info_at(side, pair.stamp(side)) for side in self._infos})]

    def _info_at(self, side: Side, stamp: int) -> Any:
        infos = self._infos[side]
        if 0 < stamp < stamp_of(infos[-1]):
            return next((info for info in reversed(infos) if stamp_of(info) == stamp), infos[-1])
        return infos[-1]


class _Throttle:
    """A token bucket, filled by the stamps or, where those do not advance, by the time of arrival."""

    def __init__(self) -> None:
        self._stamp = self._time = 0
        self._by_stamps = True
        self._tokens = math.inf

    def passes(self, pair: Pair, rate: float) -> bool:
        advanced = pair.stamp() > self._stamp
        elapsed = pair.stamp() - self._stamp if advanced and self._by_stamps else pair.time - self._time
        self._stamp, self._time, self._by_stamps = pair.stamp(), pair.time, advanced
        self._tokens += elapsed / 1e9 * rate
        if not rate or self._tokens >= 1.9:  # a pause saves nothing up
            self._tokens = 1.0
        if self._tokens < 0.9:  # a stamp that is a little early does not cost a whole frame
            return False
        self._tokens -= 1
        return True
