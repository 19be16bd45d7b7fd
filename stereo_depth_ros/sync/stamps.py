"""The two cameras, and the time on their messages."""

from typing import Any, Literal

Side = Literal["left", "right"]
SIDES: tuple[Side, Side] = ("left", "right")


def stamp_of(message: Any) -> int:
    """The header's stamp, in nanoseconds."""
    stamp = message.header.stamp
    seconds, nanoseconds = (stamp.sec, stamp.nanosec) if hasattr(stamp, "sec") else (stamp.secs, stamp.nsecs)
    return int(seconds) * 1_000_000_000 + int(nanoseconds)
