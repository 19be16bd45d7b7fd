"""Engines and TensorRT's own caches on disk. A file is one line of JSON, which says what it is, and then that."""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from stereo_depth_ros.result_files import replacing_file

FORMAT_VERSION = 1


class Cached(NamedTuple):
    content: bytes
    checked: bool = False
    """Whether an engine has agreed with the CPU runtime. One built for a named GPU has yet to run."""


def cache_folder() -> Path:
    if folder := os.environ.get("STEREO_DEPTH_CACHE"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "stereo_depth_ros"


class CacheEntry:
    """The place of what `key` describes. `label` makes its name readable."""

    def __init__(self, label: str, key: Mapping[str, str], suffix: str = ".engine") -> None:
        self._key = dict(key)
        digest = hashlib.sha256(json.dumps(self._key, sort_keys=True).encode()).hexdigest()
        self.path = cache_folder() / f"{label}-{digest[:16]}{suffix}"

    def read(self, log: Callable[[str], None]) -> Cached | None:
        try:
            header, _, content = self.path.read_bytes().partition(b"\n")
        except OSError:
            return None
        for checked in (True, False):
            if header == self._header(Cached(content, checked)):
                return Cached(content, checked)
        log(f"The cached file {self.path} is stale or damaged")
        return None

    def write(self, cached: Cached) -> None:
        with replacing_file(self.path) as draft:
            draft.write_bytes(self._header(cached) + b"\n" + cached.content)

    @contextmanager
    def locked(self, log: Callable[[str], None]) -> Iterator[None]:
        """Of two nodes that start together one builds, and the other waits for its engine."""
        with ExitStack() as stack:
            with suppress(OSError):  # a read-only cache has no writer to wait for
                self.path.parent.mkdir(parents=True, exist_ok=True)
                lock = stack.enter_context(self.path.with_suffix(".lock").open("ab"))
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    log("Waiting for another process that is preparing the same engine")
                    fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _header(self, cached: Cached) -> bytes:
        state = {"checked": cached.checked, "sha256": hashlib.sha256(cached.content).hexdigest()}
        return json.dumps({"format_version": FORMAT_VERSION, **self._key, **state}).encode()
