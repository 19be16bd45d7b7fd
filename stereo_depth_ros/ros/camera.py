"""Publishes a rectified pair as a camera driver does. The demo and the benchmark use it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.messages.outputs import camera_info_fields, image_fields
from stereo_depth_ros.ros.messages import CAMERA_INFO, IMAGE, message_class, to_message

FRAME = "left_camera_optical_frame"


class StillCamera:
    """Sends the same RGB pair at each call of `publish`, stamped by the node's clock."""

    def __init__(self, node: Node, left: NDArray[np.uint8], right: NDArray[np.uint8], rig: StereoRig) -> None:
        self._node = node
        header = {"frame_id": FRAME}
        self._topics: list[tuple[Any, Any]] = []
        for side, pixels, cx, tx in (("left", left, rig.cx, 0), ("right", right, rig.cx_right, -rig.fx * rig.baseline)):
            projection = np.array([[rig.fx, 0, cx, tx], [0, rig.fy, rig.cy, 0], [0, 0, 1, 0]], np.float64)
            for name, kind, fields in (
                ("camera_info", CAMERA_INFO, camera_info_fields(rig.width, rig.height, projection, header)),
                ("image_rect", IMAGE, image_fields(pixels, "rgb8", header)),
            ):
                publisher = node.create_publisher(message_class(kind), f"{side}/{name}", 5)
                self._topics.append((publisher, to_message(kind, fields)))

    def publish(self) -> None:
        stamp = self._node.get_clock().now().to_msg()
        for publisher, message in self._topics:
            message.header.stamp = stamp
            publisher.publish(message)
