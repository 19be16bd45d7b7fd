"""Keeps a matcher running: one that fails is replaced, a bounded number of times."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from stereo_depth_ros.errors import BackendError, StereoError
from stereo_depth_ros.matcher import StereoMatcher

T = TypeVar("T")

PAUSES = (0.0, 0.0, 1.0, 4.0, 15.0)  # seconds before each retry; a success starts the count anew


class Supervisor:
    def __init__(self, create: Callable[[], StereoMatcher]) -> None:
        self._create = create
        self._matcher: StereoMatcher | None = create()
        self.backend = self._matcher.backend
        self._failures = 0
        self._retry_at = 0.0
        self._fault = ""

    @property
    def matcher(self) -> StereoMatcher | None:
        """None from a failure or restart until the next job."""
        return self._matcher

    def run(self, job: Callable[[StereoMatcher], T]) -> T:
        """Raises BackendError if the backend fails, during the pause that follows, and after the last retry."""
        if self._failures > len(PAUSES) or time.monotonic() < self._retry_at:
            raise BackendError(self._fault)
        try:
            self._matcher = self._matcher or self._create()
            result = job(self._matcher)
        except Exception as error:
            if isinstance(error, StereoError) and not isinstance(error, BackendError):
                raise
            self._fail(error)
            raise BackendError(self._fault) from error
        self._failures = 0
        return result

    def restart(self) -> None:
        """Frees the matcher and forgets its failures. The next job gets a new one."""
        self._failures, self._retry_at = 0, 0.0
        self._discard()

    def _discard(self) -> None:
        matcher, self._matcher = self._matcher, None
        if matcher is not None:
            with suppress(BackendError):  # a lost device cannot free its buffers either
                matcher.close()

    def _fail(self, error: Exception) -> None:
        self._discard()
        self._failures += 1
        if self._failures > len(PAUSES):
            outlook = f"Gave up after {len(PAUSES)} retries: mend the cause, and restart."
        else:
            self._retry_at = time.monotonic() + PAUSES[self._failures - 1]
            outlook = f"Retry {self._failures} of {len(PAUSES)} follows."
        self._fault = f"The {self.backend} backend failed: {str(error).rstrip('.') or type(error).__name__}. {outlook}"
