"""The node: intake → worker → publishers, and a report every second."""

import time
import traceback
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from stereo_depth_ros.errors import BackendError, CalibrationError, FrameError, StereoError
from stereo_depth_ros.messages.outputs import LABELS
from stereo_depth_ros.pipeline import Frame, Pipeline
from stereo_depth_ros.ros.diagnostics import Diagnostics, measurements
from stereo_depth_ros.ros.faults import ERROR, WARN, Fault, Faults
from stereo_depth_ros.ros.intake import Intake
from stereo_depth_ros.ros.job import Job
from stereo_depth_ros.ros.parameters import Parameters
from stereo_depth_ros.ros.publishers import Publishers
from stereo_depth_ros.ros.tally import Tally
from stereo_depth_ros.ros.worker import Worker
from stereo_depth_ros.settings import NODE_NAME, Settings
from stereo_depth_ros.sync.pairing import Side, stamp_of

_POLL_SECONDS = 0.1
_REPORT_SECONDS = 1.0
_STOP_SECONDS = 2.0
_LONG_PAIR_SECONDS = 5.0
_FEW_VALID = 0.03
_CAUSES = ((FrameError, "bad frame"), (CalibrationError, "bad calibration"), (BackendError, "backend failure"))


class StereoDepthNode(Node):  # type: ignore[misc]
    """Raises StereoError if a parameter, the calibration file, the model or the backend is unusable."""

    def __init__(self, **options: Any) -> None:
        super().__init__(NODE_NAME, **options)
        try:
            self._start()
        except BaseException:
            super().destroy_node()
            raise

    def destroy_node(self) -> None:
        # An engine build cannot be interrupted; its thread ends with the process.
        if self._worker.stop(_STOP_SECONDS):
            self._pipeline.close()
        super().destroy_node()

    def _start(self) -> None:
        self._tally = Tally()
        self._faults = Faults(self._log_fault)
        self._infos: dict[Side, Any] = {}  # as the pipeline has them
        self._inspection_due = True
        parameters = Parameters(self, self._apply)
        settings = parameters.settings
        self._intake = Intake(self, settings, self._tally, self._submit)
        self._outputs = Publishers(self, settings, set(self._intake.topics))
        self._diagnostics = Diagnostics(self)
        self._pipeline = Pipeline(settings, self._log)  # after the topics, which are discovered while the runtime loads
        parameters.warn_of_unknown()
        # Simulated time stands still until a bag plays, which is just when a user needs to be told what is missing.
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_POLL_SECONDS, self._intake.poll, clock=self._steady_clock)
        self.create_timer(_REPORT_SECONDS, self._report, clock=self._steady_clock)
        self._intake.poll()
        self._worker = Worker(lambda job: job.prepare(self._pipeline.prepare), self._compute, self._publish)
        self._log(f"Reading {', '.join(self._intake.topics)}. Nothing is matched until an output has a subscriber.")

    def _apply(self, settings: Settings) -> None:
        self._pipeline.update(settings)
        self._intake.pairer.settings = settings

    def _submit(self, job: Job) -> None:
        if self._outputs.wanted():
            if self._worker.submit(job):
                self._tally.drop("newer pair")
        elif self._inspection_due:
            self._inspection_due, job.wanted = False, False
            self._worker.submit(job)

    def _compute(self, job: Job) -> Frame | None:
        frame = None
        try:
            for side, info in job.infos.items():
                if info is not self._infos.get(side):
                    self._pipeline.set_info(side, info)
                    self._infos[side] = info
            if job.wanted:
                pair = job.prepared()
                frame = self._pipeline.finish(pair) if pair else self._pipeline.process(job.left, job.right)
                self._faults.set("backend", None)
                self._tally.tick("computed")
            else:
                self._pipeline.inspect(job.left, job.right)
        except BackendError as error:
            self._refuse("backend", error)  # a fault of its own, which an inspection does not end
        except Exception as error:
            self._refuse("pair", error, dropped=job.wanted)
            return None
        self._faults.set("pair", None)
        return frame

    def _publish(self, job: Job, frame: Frame) -> None:
        try:
            self._outputs.publish(frame, job.left.header, self._pipeline.settings)
        except Exception as error:
            self._refuse("publishing", error)
            return
        self._faults.set("publishing", None)
        self._tally.tick("output")
        self._tally.sample("latency (ms)", (time.monotonic() - job.received) * 1e3)
        self._tally.sample("inference (ms)", frame.timings["inference"] * 1e3)
        self._tally.sample("image age (ms)", (self.get_clock().now().nanoseconds - stamp_of(job.left)) / 1e6)
        self._tally.sample("valid share", float(np.mean(frame.result.valid[::4, ::4])))
        if frame.vertical_error is not None:
            self._tally.sample("vertical error (px)", frame.vertical_error)
        in_vain = frame.result.labels is None and self._outputs.wanted() == [LABELS]
        self._faults.set(
            LABELS, f"Only {LABELS} has a subscriber, and this model gives none." if in_vain else None, WARN
        )

    def _refuse(self, source: str, error: Exception, dropped: bool = True) -> None:
        if dropped:
            self._tally.drop(next((cause for kind, cause in _CAUSES if isinstance(error, kind)), "internal error"))
        if isinstance(error, StereoError):
            self._faults.set(source, str(error))
        else:
            place = traceback.extract_tb(error.__traceback__)[-1]
            self._faults.set(source, f"Internal error in {place.name} ({place.filename}:{place.lineno}): {error!r}")

    def _report(self) -> None:
        self._intake.diagnose(self._faults)
        busy_for, usual = self._worker.busy_for, (self._tally.median("inference (ms)") or 0) / 1e3
        slow = f"One pair has taken {busy_for:.0f} s so far. The first of each size may have to build an engine."
        self._faults.set("worker", slow if busy_for > max(_LONG_PAIR_SECONDS, 3 * usual) else None, WARN)
        wanted = self._outputs.wanted()
        if not wanted:
            for source in ("publishing", LABELS):
                self._faults.set(source, None)
        values = {"backend": self._pipeline.backend, "model": self._pipeline.settings.model}
        values |= measurements(self._tally, self._intake.pairer.drops) | {"subscribed outputs": ", ".join(wanted)}
        faults = self._faults.report()
        self._diagnostics.publish(faults, self._activity(wanted), values)
        self._inspection_due |= bool(faults) or self._diagnostics.is_read

    def _activity(self, wanted: list[str]) -> str:
        if not wanted:
            return "Idle: no output has a subscriber."
        share = self._tally.median("valid share")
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
