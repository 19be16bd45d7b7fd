"""Frees the shared memory of a node that was killed.

Fast DDS leaves a killed process's segments in /dev/shm, which is RAM: with our profile, 70 MB for each restart. So the
node marks its segments as ours, and the next one removes those whose process has gone. Other programs' are left alone.
"""

import fcntl
import re
from contextlib import suppress
from pathlib import Path

_SHARED_MEMORY = Path("/dev/shm")
_MARK = "stereo_depth_"
_SEGMENT = "fast(?:rtps|dds)_[0-9a-f]{16}"
_LOCK = "_el"  # Fast DDS holds this file, beside the segment, for as long as its process lives


def mark_segments() -> None:
    """Call once the process has a node."""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if found := re.fullmatch(f"({_SEGMENT}){_LOCK}", descriptor.readlink().name):
                (_SHARED_MEMORY / f"{_MARK}{found[1]}").touch()


def remove_dead_segments() -> None:
    for mark in _SHARED_MEMORY.glob(f"{_MARK}*"):
        name = mark.name.removeprefix(_MARK)
        if re.fullmatch(_SEGMENT, name):
            lock = mark.with_name(name + _LOCK)
            with suppress(OSError):  # its process lives, or is another user's
                with suppress(FileNotFoundError), lock.open("rb") as held:
                    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for path in (mark.with_name(name), lock, mark):
                    path.unlink(missing_ok=True)
