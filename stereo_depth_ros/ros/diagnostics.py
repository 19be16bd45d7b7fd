"""The node's status on /diagnostics."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from stereo_depth_ros.ros.faults import Fault
from stereo_depth_ros.ros.qos import PUBLISHER_OPTIONS, checked_overrides


class Diagnostics:
    def __init__(self, node: Node) -> None:
        self._node = node
        with checked_overrides("/diagnostics"):
            self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10, **PUBLISHER_OPTIONS)

    @property
    def is_read(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def publish(self, faults: list[Fault], activity: str, values: dict[str, str]) -> None:
        """`faults` has the worst first. `activity` is the message where there are none."""
        name = self._node.get_fully_qualified_name()
        status = DiagnosticStatus(
            level=bytes([faults[0].level if faults else 0]),
            name=f"{name.lstrip('/')}: stereo depth",
            message=" ".join(fault.text.rstrip(".") + "." for fault in faults) or activity,
            hardware_id=name,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
