"""The node: subscriptions → synchroniser → worker → publishers, and a report every second."""

import time
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from stereo_depth_ros.errors import (
    BackendError,
    CalibrationError,
    EngineError,
    FatalBackendError,
    FrameError,
    StereoError,
)
from stereo_depth_ros.messages.outputs import CONFIDENCE, LABELS
from stereo_depth_ros.pipeline import Frame, Pipeline
from stereo_depth_ros.ros.diagnostics import Diagnostics
from stereo_depth_ros.ros.faults import ERROR, WARN, Fault, Faults
from stereo_depth_ros.ros.parameters import Parameters
from stereo_depth_ros.ros.publishers import Publishers
from stereo_depth_ros.ros.segments import mark_segments
from stereo_depth_ros.ros.statistics import Statistics
from stereo_depth_ros.ros.status import READY
from stereo_depth_ros.ros.subscriptions import Subscriptions
from stereo_depth_ros.ros.worker import Worker
from stereo_depth_ros.settings import NODE_NAME, Settings
from stereo_depth_ros.sync.stamps import Side
from stereo_depth_ros.sync.synchroniser import Pair, Synchroniser

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 1.0
_STOP_SECONDS = 2.0
_LONG_PAIR_SECONDS = 5.0
_FEW_VALID = 0.03
_CAUSES = ((FrameError, "bad frame"), (CalibrationError, "bad calibration"), (BackendError, "backend failure"))

Job = tuple[Pair, list[str]]  # with the topics that have a subscriber; with none, the pair is only inspected


class StereoDepthNode(Node):  # type: ignore[misc]
    """Raises StereoError if a parameter, the calibration file, the model or the backend is unusable.

    Spinning it raises FatalBackendError once it has given up on its backend. `warm_up` runs before it is ready.
    """

    def __init__(self, warm_up: Callable[[Pipeline], None] = lambda _: None, **options: Any) -> None:
        super().__init__(NODE_NAME, **options)
        mark_segments()
        try:
            self._start(warm_up)
        except BaseException:
            super().destroy_node()
            raise

    def destroy_node(self) -> None:
        # An engine build cannot be interrupted; its thread ends with the process.
        if self._worker.stop(_STOP_SECONDS):
            self._pipeline.close()
        super().destroy_node()

    def _start(self, warm_up: Callable[[Pipeline], None]) -> None:
        self._statistics = Statistics()
        self._faults = Faults(self._log_fault)
        self._inspection_due = True
        parameters = Parameters(self, self._apply)
        settings = parameters.settings
        self._synchroniser = Synchroniser(settings, time.monotonic_ns, lambda cause, *_: self._statistics.drop(cause))
        self._inputs = Subscriptions(self, settings, self._on_image, self._on_info)
        self._outputs = Publishers(self, settings, set(self._inputs.topics))
        self._diagnostics = Diagnostics(self)
        self._pipeline = Pipeline(settings, self._log)  # after the topics, which are discovered while the runtime loads
        parameters.warn_of_unknown()
        warm_up(self._pipeline)
        # Simulated time stands still until a bag plays, which is just when a user needs to be told what is missing.
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_POLL_SECONDS, self._poll, clock=self._steady_clock)
        self.create_timer(_REPORT_SECONDS, self._report, clock=self._steady_clock)
        self._inputs.follow_publishers()
        self._worker = Worker(self._compute, self._publish)
        topics = ", ".join(self._inputs.topics)
        self._log(f"{READY} Reading {topics}. Nothing is matched until an output has a subscriber.")

    def _apply(self, settings: Settings) -> None:
        self._pipeline.update(settings)
        self._synchroniser.pairer.settings = settings

    def _on_image(self, side: Side, message: Any) -> None:
        synchroniser = self._synchroniser
        paired, skipped = synchroniser.paired, synchroniser.skipped
        self._statistics.tick(side)
        self._submit(synchroniser.add_image(side, message))
        if synchroniser.paired > paired:
            self._statistics.tick("pair")
        if synchroniser.skipped > skipped:
            self._statistics.tick("skipped")

    def _on_info(self, side: Side, message: Any) -> None:
        self._submit(self._synchroniser.add_info(side, message))

    def _poll(self) -> None:
        self._worker.check()
        self._submit(self._synchroniser.poll())
        self._inputs.follow_publishers()

    def _submit(self, pairs: list[Pair]) -> None:
        for pair in pairs:
            if topics := self._outputs.wanted():
                if self._worker.submit((pair, topics)):
                    self._statistics.drop("newer pair")
            elif self._inspection_due:
                self._inspection_due = False
                self._worker.submit((pair, []))

    def _compute(self, job: Job) -> Frame | None:
        (pair, topics), frame = job, None
        try:
            if topics:
                frame = self._pipeline.process(pair, confidence=CONFIDENCE in topics)
                self._faults.set("backend", None)
                self._statistics.tick("computed")
            else:
                self._pipeline.inspect(pair)
        except BackendError as error:
            self._refuse("backend", error)  # a fault of its own, which an inspection does not end
            # A node that ended would be restarted, and would build the same engine again, without end.
            if isinstance(error, FatalBackendError) and not isinstance(error, EngineError):
                raise
        except Exception as error:
            self._refuse("pair", error, dropped=bool(topics))
            return None
        self._faults.set("pair", None)
        return frame

    def _publish(self, job: Job, frame: Frame) -> None:
        pair, topics = job
        try:
            self._outputs.publish(topics, frame, pair.left.header)
        except Exception as error:
            self._refuse("publishing", error)
            return
        measures = {
            "latency (ms)": (time.monotonic_ns() - pair.time) / 1e6,
            "inference (ms)": frame.result.timings["inference"] * 1e3,
            "image age (ms)": (self.get_clock().now().nanoseconds - pair.stamp()) / 1e6,
            "valid share": float(np.mean(frame.result.valid[::4, ::4])),
        }
        self._statistics.tick("output")
        self._statistics.sample(measures | frame.measures)
        in_vain = frame.result.labels is None and topics == [LABELS]
        warnings = frame.warnings + [f"Only {LABELS} has a subscriber, and this model gives none."] * in_vain
        self._faults.set("publishing", " ".join(warnings) or None, WARN)

    def _refuse(self, source: str, error: Exception, dropped: bool = True) -> None:
        if dropped:
            self._statistics.drop(next((cause for kind, cause in _CAUSES if isinstance(error, kind)), "internal error"))
        if isinstance(error, StereoError):
            self._faults.set(source, str(error))
        else:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self._faults.set(source, f"Internal error in {place.name} ({place.filename}:{place.lineno}): {error!r}")

    def _report(self) -> None:
        settings, wanted, pairer = self._pipeline.settings, self._outputs.wanted(), self._synchroniser.pairer
        for topic, silence in self._inputs.silences().items():
            self._faults.set(topic, silence, WARN)
        self._faults.set("pairing", pairer.problem if self._inputs.images_come else None)
        self._faults.set("stamps", None if pairer.problem else pairer.warning, WARN)
        busy_for, usual = self._worker.busy_for, (self._statistics.median("inference (ms)") or 0) / 1e3
        slow = f"One pair has taken {busy_for:.0f} s so far. The first of each size may have to build an engine."
        self._faults.set("worker", slow if busy_for > max(_LONG_PAIR_SECONDS, 3 * usual) else None, WARN)
        if not (wanted and settings.enabled):
            self._faults.set("publishing", None)
        if not settings.enabled:  # no pair is looked at, so none could end the fault
            self._faults.set("pair", None)
        values = {"backend": self._pipeline.backend, "model": settings.model} | self._statistics.values()
        faults = self._faults.report()
        self._diagnostics.publish(faults, self._activity(wanted), values | {"subscribed outputs": ", ".join(wanted)})
        self._inspection_due |= bool(faults) or self._diagnostics.is_read

    def _activity(self, wanted: list[str]) -> str:
        if not self._pipeline.settings.enabled:
            return "Paused: enabled is false."
        if not wanted:
            return "Idle: no output has a subscriber."
        share = self._statistics.median("valid share")
        if share is None:
            return "Waiting for the first pair."
        if share < _FEW_VALID:
            return "Publishing, but hardly a pixel is valid: the scene is dark, blank, or outside the depth limits."
        return "Publishing."

    def _log(self, text: str) -> None:
        self.get_logger().info(text)

    def _log_fault(self, fault: Fault) -> None:
        # rclpy ties a severity to each line of code that logs.
        if fault.level == ERROR:
            self.get_logger().error(fault.text)
        else:
            self.get_logger().warning(fault.text)
