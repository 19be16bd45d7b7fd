"""The Motorcycle pair goes over DDS to the real node, in a process of its own, and the cloud comes back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import rclpy
from numpy.typing import NDArray
from rclpy.executors import SingleThreadedExecutor

from stereo_depth_ros.errors import StereoError
from stereo_depth_ros.messages.outputs import POINTS, TOPICS
from stereo_depth_ros.ros.child import NODE, child, keep_to_localhost, spin_until
from stereo_depth_ros.ros.demo.camera import create_camera
from stereo_depth_ros.ros.faults import ERROR
from stereo_depth_ros.ros.messages import message_class, points_of
from stereo_depth_ros.ros.process import start_ros

_PATIENCE_SECONDS = 1800.0  # a Jetson may have to build an engine first
_ERRORS_BORNE = 5  # reports, one a second


def receive_cloud(parameters: Mapping[str, Any], ros_arguments: Sequence[str] = ()) -> NDArray[np.float32]:
    """The points of the first cloud. `parameters` and `ros_arguments` go to the node."""
    namespace = keep_to_localhost()
    start_ros([])
    clouds: list[Any] = []
    errors: list[str] = []

    def stop_at_lasting_error(report: Any) -> None:
        for status in report.status:
            if status.hardware_id.startswith(f"{namespace}/") and status.level[0] >= ERROR:
                errors.append(status.message)
        if len(errors) >= _ERRORS_BORNE:
            raise StereoError(errors[-1])

    try:
        camera = create_camera(namespace)
        try:
            camera.create_subscription(message_class(TOPICS[POINTS]), POINTS, clouds.append, 1)
            reports = message_class("diagnostic_msgs/msg/DiagnosticArray")
            camera.create_subscription(reports, "/diagnostics", stop_at_lasting_error, 10)
            executor = SingleThreadedExecutor()
            executor.add_node(camera)
            with child(NODE, namespace, parameters, ros_arguments) as node:
                spin_until(executor, lambda: clouds, node, _PATIENCE_SECONDS)
        finally:
            camera.destroy_node()
    finally:
        rclpy.try_shutdown()
    return points_of(clouds[0])
