"""Publishes a pair as a camera driver does. The demo and the benchmark use it."""

from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.messages.outputs import Fields, camera_info_fields, image_fields
from stereo_depth_ros.ros.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE, message_class, to_message

FRAME = "left_camera_optical_frame"

Form = Literal["rectified", "jpeg", "fisheye"]
NODE_PARAMETERS: dict[Form, dict[str, Any]] = {
    "rectified": {},
    "jpeg": {"image_transport": "compressed"},
    "fisheye": {"rectify": True},
}


class StillCamera:
    """Sends the same rectified RGB pair, in this `form`, at each call of `publish`, stamped by the node's clock."""

    def __init__(
        self, node: Node, left: NDArray[np.uint8], right: NDArray[np.uint8], rig: StereoRig, form: Form = "rectified"
    ) -> None:
        self._node = node
        self._topics: list[tuple[Any, Any]] = []
        for side, pixels, cx, tx in (("left", left, rig.cx, 0), ("right", right, rig.cx_right, -rig.fx * rig.baseline)):
            projection = np.array([[rig.fx, 0, cx, tx], [0, rig.fy, rig.cy, 0], [0, 0, 1, 0]], np.float64)
            for name, kind, fields in _messages(pixels, projection, form):
                publisher = node.create_publisher(message_class(kind), f"{side}/{name}", 5)
                self._topics.append((publisher, to_message(kind, fields)))

    def publish(self) -> None:
        stamp = self._node.get_clock().now().to_msg()
        for publisher, message in self._topics:
            message.header.stamp = stamp
            publisher.publish(message)


def _messages(pixels: NDArray[np.uint8], projection: NDArray[np.float64], form: Form) -> list[tuple[str, str, Fields]]:
    """One camera's topics, with their types and contents."""
    header, (height, width) = {"frame_id": FRAME}, pixels.shape[:2]
    info = camera_info_fields(width, height, projection, header)
    image = "image_rect", IMAGE, image_fields(pixels, "rgb8", header)
    if form == "jpeg":
        data = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].ravel()
        image = "image_rect/compressed", COMPRESSED_IMAGE, {"header": header, "format": "jpeg", "data": data}
    elif form == "fisheye":
        lens, distortion = projection[:, :3].copy(), np.zeros(4)
        places = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        seen = cv2.fisheye.undistortPoints(places.reshape(1, -1, 2), lens, distortion, P=lens).reshape(places.shape)
        raw = cv2.remap(pixels, seen[..., 0], seen[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        info |= {"distortion_model": "equidistant", "d": distortion}
        image = "image_raw", IMAGE, image_fields(raw, "rgb8", header)
    return [("camera_info", CAMERA_INFO, info), image]
