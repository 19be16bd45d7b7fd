"""A pair on its way through the node."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.pipeline import Prepared
from stereo_depth_ros.sync.pairing import Side


@dataclass(eq=False)
class Job:
    left: Any
    right: Any | None
    """None where `left` holds both views."""
    infos: dict[Side, Any] = field(default_factory=dict)
    received: float = field(default_factory=time.monotonic)
    wanted: bool = True
    """False where no output has a subscriber, and the pair is only inspected for faults."""
    _prepared: Prepared | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def prepare(self, how: Callable[[Any, Any], Prepared]) -> None:
        with self._lock, suppress(FrameError):  # the pipeline meets the same fault, and reports it
            self._prepared = how(self.left, self.right)

    def prepared(self) -> Prepared | None:
        """Waits for a preparation that has begun."""
        with self._lock:
            return self._prepared
