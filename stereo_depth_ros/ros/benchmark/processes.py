"""A camera, a node and a subscriber in three processes, as on a robot."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_msgs.msg import Header

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.inference.sample import sample_pair
from stereo_depth_ros.inference.size import GraphSize
from stereo_depth_ros.ros.benchmark import nodes as benchmark_nodes
from stereo_depth_ros.ros.camera import NODE_PARAMETERS, Form, StillCamera
from stereo_depth_ros.ros.child import child, spin_until

_PATIENCE_SECONDS = 1800.0  # the first cloud may wait for an engine build
_DRAIN_SECONDS = 1.0


class Testbed:
    """This process is the camera. `ages` has the seconds from each cloud's stamp to the subscriber's receipt."""

    def __init__(self, node: Node, size: tuple[int, int], form: Form) -> None:
        width, height = size
        rig = StereoRig(width, height, 500.0, 500.0, width / 2, height / 2, width / 2, 0.1)
        self.camera = StillCamera(node, *sample_pair(GraphSize(width, height, 64, 3)), rig, form)
        self.ages: list[float] = []
        self.process: subprocess.Popen[bytes]
        self.first_cloud_seconds = 0.0
        self._begun = 0.0
        self._values: dict[str, str] = {}
        self._node, self._executor = node, SingleThreadedExecutor()
        node.create_subscription(Header, benchmark_nodes.RECEIPTS, self._note_receipt, 1000)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._note_report, 10)
        self._executor.add_node(node)

    def wait(self, done: Callable[[], Any]) -> None:
        spin_until(self._executor, done, self.process, _PATIENCE_SECONDS)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > end)

    def stream(self, rate: float, done: Callable[[int], Any]) -> int:
        """Sends pairs until `done(pairs sent)`, and returns their number."""
        sent = 0

        def send() -> None:
            nonlocal sent
            self.camera.publish()
            sent += 1

        timer = self._node.create_timer(1 / rate, send)
        self.wait(lambda: done(sent))
        self._node.destroy_timer(timer)
        return sent

    def round_trip(self) -> None:
        """One pair there and its cloud back, unless it is lost."""
        received, end = len(self.ages), time.monotonic() + _DRAIN_SECONDS
        self.camera.publish()
        self.wait(lambda: len(self.ages) > received or time.monotonic() > end)

    def begin(self) -> None:
        """Forgets the clouds so far, and any still to come of the pairs so far."""
        self.drain()
        self._begun, self.ages = time.time(), []

    def drain(self) -> None:
        """Until the clouds that are under way have come."""
        received = -1
        while received < len(self.ages):
            received = len(self.ages)
            self.pause(_DRAIN_SECONDS / 2)

    def report(self) -> dict[str, str]:
        """The values of the node's next diagnostics."""
        self._values = {}
        self.wait(lambda: self._values)
        return self._values

    def _note_receipt(self, header: Any) -> None:
        stamp = header.stamp.sec + header.stamp.nanosec / 1e9
        if stamp >= self._begun:
            self.ages.append(time.time() - stamp)

    def _note_report(self, report: Any) -> None:
        for status in report.status:
            if status.hardware_id.startswith(f"{self._node.get_namespace()}/"):
                self._values = {entry.key: entry.value for entry in status.values}


@contextmanager
def testbed(
    namespace: str, size: tuple[int, int], module: str, parameters: Mapping[str, Any], form: Form = "rectified"
) -> Iterator[Testbed]:
    """Runs `module` as the node, and yields once its first cloud has come."""
    quiet = ("--log-level", "error")
    # A user's subscriber has no profile of ours. Naming the default transports keeps it from taking one.
    plain = {name: value for name, value in os.environ.items() if "DEFAULT_PROFILES_FILE" not in name}
    plain["FASTDDS_BUILTIN_TRANSPORTS"] = "DEFAULT"
    with ExitStack() as stack:
        node = Node("camera", namespace=namespace, start_parameter_services=False)
        stack.callback(node.destroy_node)
        result = Testbed(node, size, form)
        role = {"role": "subscriber"}
        result.process = stack.enter_context(child(benchmark_nodes.__name__, namespace, role, quiet, env=plain))
        result.wait(lambda: node.count_publishers(benchmark_nodes.RECEIPTS))
        start = time.monotonic()
        result.process = stack.enter_context(child(module, namespace, {**parameters, **NODE_PARAMETERS[form]}, quiet))
        result.stream(10, lambda _: result.ages)
        result.first_cloud_seconds = time.monotonic() - start
        yield result
