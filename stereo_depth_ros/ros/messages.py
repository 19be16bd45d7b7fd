"""rclpy messages from the plain values of `outputs`."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.messages.outputs import Fields

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"


@cache
def message_class(name: str) -> Any:
    """The class of a type such as "sensor_msgs/msg/Image"."""
    package, *_, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def to_message(name: str, fields: Fields) -> Any:
    """A message to publish. Its `data` is a view of the array in `fields`."""
    return _fill(message_class(name)(), fields)


def _fill(message: Any, fields: Fields) -> Any:
    for name, value in fields.items():
        if isinstance(value, dict):
            _fill(getattr(message, name), value)
        elif name == "data":
            # The setter would copy it, or check each byte in Python. publish() itself reads any buffer.
            message._data = value.data
        elif name == "fields":
            message.fields = [to_message("sensor_msgs/msg/PointField", entry) for entry in value]
        else:
            setattr(message, name, value.tolist() if hasattr(value, "tolist") else value)
    return message


def points_of(cloud: Any) -> NDArray[np.float32]:
    """[H, W, 4 or 5] of one of our own PointCloud2 messages."""
    return np.frombuffer(cloud.data, np.float32).reshape(cloud.height, cloud.width, cloud.point_step // 4)
