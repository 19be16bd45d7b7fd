"""Finds the left and the right image of one instant."""

import math
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any, Literal, NamedTuple

from stereo_depth_ros.settings import Settings

Side = Literal["left", "right"]

_HISTORY = 9  # frames over which intervals and offsets are measured
_PATIENCE = 3  # unpaired frames of each camera before their stamps are blamed
_STALL = 10  # frames of one camera alone before the other counts as stalled


class Pair(NamedTuple):
    left: Any
    right: Any


def stamp_of(message: Any) -> int:
    """The header's stamp, in nanoseconds."""
    stamp = message.header.stamp
    seconds, nanoseconds = (stamp.sec, stamp.nanosec) if hasattr(stamp, "sec") else (stamp.secs, stamp.nsecs)
    return int(seconds) * 1_000_000_000 + int(nanoseconds)


@dataclass
class _Stream:
    """One camera. Stamps, intervals and gaps are in nanoseconds; a gap is right stamp - left stamp."""

    waiting: dict[int, Any] = field(default_factory=dict)  # by stamp, oldest first
    stamp: int | None = None
    arrival: float = 0.0
    intervals: deque[int] = field(default_factory=lambda: deque(maxlen=_HISTORY))
    # Since the last pair: each image's gap to the other camera's latest, and the seconds by which it came later.
    misses: deque[tuple[int, float]] = field(default_factory=lambda: deque(maxlen=_HISTORY))
    alone: int = 0  # images since the other camera's last


class Pairer:
    """Takes the images of both cameras in their order of arrival. `settings` may be replaced at any time."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.drops: Counter[str] = Counter()
        self.problem: str | None = None  # why no pairs come, once that is clear
        self._streams = {"left": _Stream(), "right": _Stream()}
        self._usual_gap: int | None = None
        self._rewound: Side | None = None  # the camera whose time has jumped back, until the other follows

    def add(self, side: Side, message: Any) -> Pair | None:
        """The pair that this image completes, if any."""
        other_side: Side = "right" if side == "left" else "left"
        own, other = self._streams[side], self._streams[other_side]
        stamp, sign = stamp_of(message), 1 if side == "right" else -1
        if own.stamp is not None and stamp < own.stamp:
            self._rewind(side, other_side)
        elif own.stamp is not None and stamp > own.stamp:
            own.intervals.append(stamp - own.stamp)
        own.stamp, own.arrival = stamp, time.monotonic()
        own.alone, other.alone = own.alone + 1, 0

        candidates = [waiting for waiting in other.waiting if self._same_instant(sign * (stamp - waiting))]
        if candidates:
            nearest = min(candidates, key=lambda waiting: abs(stamp - waiting))
            partner = other.waiting.pop(nearest)
            self._drop(own, "unpaired")
            self._drop(other, "unpaired", until=nearest)
            own.misses.clear()
            other.misses.clear()
            self._usual_gap, self._rewound, self.problem = sign * (stamp - nearest), None, None
            return Pair(message, partner) if side == "left" else Pair(partner, message)

        if stamp in own.waiting:
            self._drop(own, "unpaired", until=stamp)
        elif len(own.waiting) >= self.settings.queue_size:
            self._drop(own, "unpaired", until=next(iter(own.waiting)))
        own.waiting[stamp] = message
        if other.stamp is not None and own.alone == 1:
            own.misses.append((sign * (stamp - other.stamp), own.arrival - other.arrival))
        if own.alone >= _STALL:
            self.problem = f"Images come from the {side} camera, but none from the {other_side}."
        elif min(len(own.misses), len(other.misses)) >= _PATIENCE:
            self._usual_gap = None
            self.problem = self._explain_misses()
        return None

    @property
    def _tolerance(self) -> int:
        return round(self.settings.approximate_sync_tolerance_seconds * 1e9) if self.settings.approximate_sync else 0

    @property
    def _period(self) -> float:
        return min((median_low(s.intervals) for s in self._streams.values() if s.intervals), default=math.inf)

    def _same_instant(self, gap: int) -> bool:
        """At high frame rates the tolerance alone would let a lost image's neighbour stand in for it."""
        if abs(gap) > self._tolerance:
            return False
        period = self._period
        as_usual = self._usual_gap is None or abs(gap - self._usual_gap) < period / 2
        return abs(gap) <= period / 4 or (abs(gap) <= period * 3 / 4 and as_usual)

    def _drop(self, stream: _Stream, cause: str, until: float = math.inf) -> None:
        for stamp in [stamp for stamp in stream.waiting if stamp <= until]:
            del stream.waiting[stamp]
            self.drops[cause] += 1

    def _rewind(self, side: Side, other_side: Side) -> None:
        self._drop(self._streams[side], "time jumped back")
        if self._rewound == other_side:
            self._rewound = None
        else:
            self._drop(self._streams[other_side], "time jumped back")
            self._rewound = side

    def _offset(self) -> int:
        """An image has two neighbours in the other stream. Its partner is the one that arrives with it, if one does."""
        (soon, first), (late, second) = sorted(
            (median_low(delay for _, delay in stream.misses), median_low(gap for gap, _ in stream.misses))
            for stream in self._streams.values()
        )
        return first if late > 2 * soon + 0.005 else min(first, second, key=abs)

    def _explain_misses(self) -> str:
        offset = self._offset()
        if abs(offset) <= self._tolerance and abs(offset) <= self._period * 3 / 4:
            return "Images come from both cameras, but never two of the same instant: some are lost on the way."
        lag = f"{abs(offset) / 1e6:.1f} ms {'after' if offset > 0 else 'before'}"
        needed = math.ceil(abs(offset) * 1.2 / 1e6) / 1e3
        switch = "" if self.settings.approximate_sync else "approximate_sync:=true and "
        if abs(offset) > self._period * 3 / 4:
            mend = (
                "That is a frame or more, which approximate_sync_tolerance_seconds cannot bridge: stamp both cameras "
                "from one clock or, if one of them is merely delivered late, raise queue_size."
            )
        else:
            mend = f"Synchronise the cameras, or set {switch}approximate_sync_tolerance_seconds:={needed:g}."
        return f"No pairs: the right images are stamped {lag} the left ones. {mend}"
