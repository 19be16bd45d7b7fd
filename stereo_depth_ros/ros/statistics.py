"""Counts, rates and medians for the diagnostics. Any thread may call."""

import threading
import time
from collections import Counter, defaultdict, deque
from statistics import median

_WINDOW = 30  # events over which a rate or a median is taken
_IDLE_SECONDS = 2.0
_COUNTS = {"received": "pair", "skipped": "skipped", "computed": "computed", "published": "output"}
_ALWAYS_SHOWN = ("latency (ms)", "inference (ms)", "image age (ms)", "valid share", "vertical error (px)")


class Statistics:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._drops: Counter[str] = Counter()
        self._times: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))
        self._samples: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_WINDOW))

    def tick(self, event: str) -> None:
        with self._lock:
            self._counts[event] += 1
            self._times[event].append(time.monotonic())

    def drop(self, cause: str) -> None:
        with self._lock:
            self._drops[cause] += 1

    def sample(self, values: dict[str, float]) -> None:
        with self._lock:
            for name, value in values.items():
                self._samples[name].append(value)

    def median(self, name: str) -> float | None:
        with self._lock:
            return median(self._samples[name]) if name in self._samples else None

    def values(self) -> dict[str, str]:
        """Rates and medians are of the latest frames; counts are since the start."""
        with self._lock:
            values = {f"{event} rate (Hz)": f"{self._rate(event):.1f}" for event in ("left", "right", "pair", "output")}
            values |= dict.fromkeys(_ALWAYS_SHOWN, "unknown")
            values |= {name: f"{median(some):.{1 if '(ms)' in name else 3}f}" for name, some in self._samples.items()}
            values |= {f"pairs {name}": str(self._counts[event]) for name, event in _COUNTS.items()}
            values["dropped"] = str(sum(self._drops.values()))
            return values | {f"dropped: {cause}": str(count) for cause, count in sorted(self._drops.items())}

    def _rate(self, event: str) -> float:
        """Per second; 0 once the events have stopped."""
        times = self._times[event]
        if len(times) < 2:
            return 0.0
        interval = (times[-1] - times[0]) / (len(times) - 1)
        stopped = time.monotonic() - times[-1] > max(_IDLE_SECONDS, 3 * interval)
        return 0.0 if stopped or interval <= 0 else 1 / interval
