"""Finds the left and the right image of one instant. All times are in nanoseconds."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

import numpy as np

from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import SIDES, Side, stamp_of

OnDrop = Callable[[str, Side, int], None]  # is told a lost image's cause, camera and stamp

_HISTORY = 9  # frames over which intervals and offsets are measured
_PATIENCE = 3  # unpaired frames of each camera before their stamps are blamed
_STALL = 10  # frames of one camera alone before the other counts as stalled
_BURST = 20_000_000  # images that come closer together than this were queued on the way
_ASSUMED_INTERVAL = 60_000_000  # between a camera's images, until one has been measured


def _history() -> deque[Any]:
    return deque(maxlen=_HISTORY)


@dataclass
class _Stream:
    """One camera. A gap is right stamp - left stamp, and a lag the same of the times of arrival."""

    side: Side
    waiting: dict[int, tuple[Any, int]] = field(default_factory=dict)  # image and arrival by stamp, oldest first
    latest: Any = None
    stamp: int = 0
    arrival: int = 0
    stamp_intervals: deque[int] = field(default_factory=_history)
    arrival_intervals: deque[int] = field(default_factory=_history)
    # Since the last pair: each image's gap to the other camera's latest, and by how much it came later.
    misses: deque[tuple[int, int]] = field(default_factory=_history)
    alone: int = 0  # images since the other camera's last


class Pairer:
    """Takes the images of both cameras in their order of arrival. `settings` may be replaced at any time.

    Stamps that are 0, repeat, or jump back on one camera do not tell instants apart. Two images must then also arrive
    together, until `_HISTORY` pairs in a row have done so with sound stamps.
    """

    def __init__(self, settings: Settings, on_drop: OnDrop) -> None:
        self.settings = settings
        self.problem: str | None = None  # why no pairs come, once that is clear
        self._on_drop = on_drop
        self._streams = {side: _Stream(side) for side in SIDES}
        self._usual_gap: int | None = None
        self._lags: deque[int] = _history()  # of pairs with sound stamps
        self._rewound: Side | None = None  # the camera whose time has jumped back, until the other follows
        self._stamp_fault = ""
        self._probation = 0  # pairs until the stamps are trusted again

    @property
    def warning(self) -> str | None:
        text = f"{self._stamp_fault}, so images are paired by their time of arrival. Fix the driver's stamps."
        return text if self._probation else None

    @property
    def period(self) -> float:
        """Between a camera's stamps."""
        return _least_median([stream.stamp_intervals for stream in self._streams.values()], math.inf)

    def add(self, side: Side, message: Any, arrival: int) -> tuple[Any, Any] | None:
        """The left and the right image, if this one completes a pair."""
        own, other = self._streams[side], self._streams["right" if side == "left" else "left"]
        stamp, sign = stamp_of(message), 1 if side == "right" else -1
        if stamp == 0:
            self._distrust(f"The {side} camera's stamps are 0")
        was_queued = own.latest is not None and self._compare_with_latest(own, other, message, arrival)
        own.latest, own.stamp, own.arrival = message, stamp, arrival
        own.alone, other.alone = own.alone + 1, 0

        if was_queued:
            self._drop(own, "unpaired")
            self._on_drop("unpaired", side, stamp)
        elif candidates := [
            waiting
            for waiting, (_, since) in other.waiting.items()
            if self._same_instant(sign * (stamp - waiting)) and self._arrived_together(sign * (arrival - since))
        ]:
            nearest = min(candidates, key=lambda waiting: abs(stamp - waiting))
            partner, since = other.waiting.pop(nearest)
            self._drop(own, "unpaired")
            self._drop(other, "unpaired", until=nearest)
            self._note_pair(sign * (stamp - nearest), sign * (arrival - since))
            return (message, partner) if side == "left" else (partner, message)
        else:
            if stamp in own.waiting:
                self._drop(own, "unpaired", until=stamp)
            elif len(own.waiting) >= self.settings.queue_size:
                self._drop(own, "unpaired", until=next(iter(own.waiting)))
            own.waiting[stamp] = message, arrival
        self._note_miss(own, other, sign)
        return None

    def flush(self) -> None:
        """No more images will come."""
        for stream in self._streams.values():
            self._drop(stream, "unpaired")

    def _compare_with_latest(self, own: _Stream, other: _Stream, message: Any, arrival: int) -> bool:
        """True if neither its stamp nor its arrival tells when it was taken: it came in a burst, under one stamp."""
        stamp, interval = stamp_of(message), arrival - own.arrival
        is_copy = stamp == own.stamp and np.array_equal(message.data, own.latest.data)  # sent twice, or a still scene
        was_queued = stamp == own.stamp and not is_copy and interval < min(self._arrival_tolerance, _BURST)
        if not is_copy or interval >= _BURST:
            own.arrival_intervals.append(interval)
        if stamp > own.stamp:
            own.stamp_intervals.append(stamp - own.stamp)
        elif stamp < own.stamp:
            self._drop(own, "time jumped back")
            if self._rewound == other.side:  # both have, as when a bag loops
                self._rewound, self._probation = None, 0
            else:
                self._drop(other, "time jumped back")
                self._rewound = own.side
                self._distrust(f"The {own.side} camera's stamps jumped back")
        elif stamp and not is_copy:
            self._distrust(f"The {own.side} camera's stamps repeat")
        return was_queued

    def _distrust(self, fault: str) -> None:
        self._stamp_fault, self._probation = self._stamp_fault if self._probation else fault, _HISTORY

    @property
    def _tolerance(self) -> int:
        return round(self.settings.approximate_sync_tolerance_seconds * 1e9) if self.settings.approximate_sync else 0

    @property
    def _arrival_tolerance(self) -> float:
        return _least_median([stream.arrival_intervals for stream in self._streams.values()], _ASSUMED_INTERVAL) / 3

    def _same_instant(self, gap: int) -> bool:
        """At high frame rates the tolerance alone would let a lost image's neighbour stand in for it."""
        if abs(gap) > self._tolerance:
            return False
        period = self.period
        as_usual = self._usual_gap is None or abs(gap - self._usual_gap) < period / 2
        return abs(gap) <= period / 4 or (abs(gap) <= period * 3 / 4 and as_usual)

    def _arrived_together(self, lag: int) -> bool:
        usual = median_low(self._lags) if len(self._lags) >= _PATIENCE else 0
        return not self._probation or abs(lag - usual) < self._arrival_tolerance

    def _drop(self, stream: _Stream, cause: str, until: float = math.inf) -> None:
        for stamp in [stamp for stamp in stream.waiting if stamp <= until]:
            del stream.waiting[stamp]
            self._on_drop(cause, stream.side, stamp)

    def _note_pair(self, gap: int, lag: int) -> None:
        for stream in self._streams.values():
            stream.misses.clear()
        self._usual_gap, self._rewound, self.problem = gap, None, None
        if self._probation:
            self._probation -= 1
        else:
            self._lags.append(lag)

    def _note_miss(self, own: _Stream, other: _Stream, sign: int) -> None:
        if other.latest is not None and own.alone == 1:
            own.misses.append((sign * (own.stamp - other.stamp), own.arrival - other.arrival))
        if own.alone >= _STALL:
            self.problem = f"Images come from the {own.side} camera, but none from the {other.side}."
        elif min(len(own.misses), len(other.misses)) >= _PATIENCE:
            self._usual_gap = None
            self._probation = self._probation and _HISTORY
            self.problem = self._explain_misses()

    def _offset(self) -> int:
        """An image has two neighbours in the other stream. Its partner is the one that arrives with it, if one does."""
        (soon, first), (late, second) = sorted(
            (median_low(delay for _, delay in stream.misses), median_low(gap for gap, _ in stream.misses))
            for stream in self._streams.values()
        )
        return first if late > 2 * soon + 5e6 else min(first, second, key=abs)

    def _explain_misses(self) -> str:
        if self._probation:
            return (
                f"No pairs: {self._stamp_fault.lower()}, and no two images both share a stamp and arrive together. "
                "Stamp each image with the time of its exposure, from one clock."
            )
        offset = self._offset()
        if abs(offset) <= self._tolerance and abs(offset) <= self.period * 3 / 4:
            return "Images come from both cameras, but never two of the same instant: some are lost on the way."
        lag = f"{abs(offset) / 1e6:.1f} ms {'after' if offset > 0 else 'before'}"
        needed = math.ceil(abs(offset) * 1.2 / 1e6) / 1e3
        switch = "" if self.settings.approximate_sync else "approximate_sync:=true and "
        if abs(offset) > self.period * 3 / 4:
            fix = (
                "That is a frame or more, which approximate_sync_tolerance_seconds cannot bridge: stamp both cameras "
                "from one clock or, if one of them is merely delivered late, raise queue_size."
            )
        else:
            fix = f"Synchronise the cameras, or set {switch}approximate_sync_tolerance_seconds:={needed:g}."
        return f"No pairs: the right images are stamped {lag} the left ones. {fix}"


def _least_median(histories: list[deque[int]], default: float) -> float:
    return min((median_low(history) for history in histories if history), default=default)
