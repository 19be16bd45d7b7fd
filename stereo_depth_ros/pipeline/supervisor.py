"""Keeps a matcher running: one whose backend fails is replaced, a bounded number of times."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from stereo_depth_ros.errors import BackendError, EngineError, FatalBackendError
from stereo_depth_ros.matcher import StereoMatcher
from stereo_depth_ros.settings import Settings

T = TypeVar("T")

PAUSES = (0.0, 0.0, 1.0, 4.0, 15.0)  # seconds before each retry; a success starts the count anew


def matcher_for(settings: Settings, log: Callable[[str], None]) -> StereoMatcher:
    disparity_range, threads = settings.disparity_range or None, settings.threads or None
    return StereoMatcher(settings.model, disparity_range, threads, settings.backend, settings.threshold, log)


class Supervisor:
    def __init__(self, settings: Settings, log: Callable[[str], None]) -> None:
        settings = replace(settings, confidence_threshold=-1.0)  # that comes with each pair
        self._matcher: StereoMatcher | None = matcher_for(settings, log)
        self.backend = self._matcher.backend
        self._settings, self._log = replace(settings, backend=self.backend), log  # a lost GPU must not become the CPU
        self._failures = 0
        self._retry_at = 0.0
        self._fault = ""
        self._has_no_engine = False

    def run(self, job: Callable[[StereoMatcher], T]) -> T:
        """Raises BackendError on a failure and in the pause after it, and FatalBackendError when no retry is left."""
        if self._has_no_engine:
            raise EngineError(self._fault)
        if time.monotonic() < self._retry_at:
            raise BackendError(self._fault)
        try:
            self._matcher = self._matcher or matcher_for(self._settings, self._log)
            result = job(self._matcher)
        except BackendError as error:
            self.close()
            fault = f"The {self.backend} backend failed: {str(error).rstrip('.')}."
            if isinstance(error, EngineError):
                self._has_no_engine, self._fault = True, fault
                raise EngineError(fault) from error
            if isinstance(error, FatalBackendError):
                raise FatalBackendError(fault) from error
            if self._failures == len(PAUSES):
                raise FatalBackendError(f"{fault} Gave up after {len(PAUSES)} retries.") from error
            self._retry_at = time.monotonic() + PAUSES[self._failures]
            self._failures += 1
            self._fault = f"{fault} Retry {self._failures} of {len(PAUSES)} follows."
            raise BackendError(self._fault) from error
        self._failures = 0
        return result

    def close(self) -> None:
        """Frees the matcher. The next job gets a new one."""
        matcher, self._matcher = self._matcher, None
        if matcher is not None:
            with suppress(BackendError):  # a lost device cannot free its buffers either
                matcher.close()
