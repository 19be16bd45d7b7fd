"""Matches on one thread and publishes on another, always the newest pair. It knows nothing of rclpy."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Worker(Generic[Job, Result]):
    """Nothing queues: one job may wait, and a newer one takes its place.

    While a job is computed, the result before it is published.
    `compute` returns None for a job that gives nothing. An exception ends its thread, and `check` raises it.
    """

    def __init__(self, compute: Callable[[Job], Result | None], publish: Callable[[Job, Result], None]) -> None:
        self._compute, self._publish = compute, publish
        self._changed = threading.Condition()
        self._waiting: Job | None = None
        self._finished: tuple[Job, Result] | None = None
        self._stopping = False
        self._started: float | None = None  # of the computation in progress
        self._error: BaseException | None = None
        self._threads = [
            threading.Thread(target=self._repeat, args=(step,), name=name, daemon=True)
            for name, step in (("compute", self._compute_next), ("publish", self._publish_next))
        ]
        for thread in self._threads:
            thread.start()

    @property
    def busy_for(self) -> float:
        """The seconds that the computation in progress has taken."""
        started = self._started
        return 0.0 if started is None else time.monotonic() - started

    def submit(self, job: Job) -> bool:
        """Returns at once, with whether the job took another's place."""
        with self._changed:
            replaced, self._waiting = self._waiting is not None, job
            self._changed.notify_all()
        return replaced

    def check(self) -> None:
        if self._error:
            raise self._error

    def stop(self, patience: float) -> bool:
        """Nothing is published after this. False if the computation in progress takes more than `patience` seconds."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        computing, publishing = self._threads
        publishing.join()
        computing.join(patience)
        return not computing.is_alive()

    def _repeat(self, step: Callable[[], None]) -> None:
        try:
            while not self._stopping:
                step()
        except BaseException as error:
            self._error = error

    def _compute_next(self) -> None:
        with self._changed:
            # Where publishing is the slowest stage, waiting here keeps the choice of the pair as late as can be.
            self._changed.wait_for(lambda: self._stopping or (self._waiting and not self._finished))
            job, self._waiting = self._waiting, None
        if self._stopping or job is None:
            return
        self._started = time.monotonic()
        result = self._compute(job)
        self._started = None
        with self._changed:
            self._finished = None if result is None else (job, result)
            self._changed.notify_all()

    def _publish_next(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._stopping or self._finished)
            finished, self._finished = self._finished, None
            self._changed.notify_all()
        if finished and not self._stopping:
            self._publish(*finished)
