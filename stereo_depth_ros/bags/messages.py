"""A bag's messages as bytes and as objects. Only standard types are used, so no embedded definition is needed."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from stereo_depth_ros.errors import FrameError

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
DISPARITY_IMAGE = "stereo_msgs/msg/DisparityImage"
ODOMETRY = "nav_msgs/msg/Odometry"
TF = "tf2_msgs/msg/TFMessage"
TEXT = "std_msgs/msg/String"


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_HUMBLE)


def type_name(recorded: str) -> str:
    """ROS 2's name for a type."""
    name = recorded if "/msg/" in recorded else recorded.replace("/", "/msg/")
    return TF if name == "tf/msg/tfMessage" else name


class Record(NamedTuple):
    topic: str
    type: str
    time: int
    """When it was recorded, in nanoseconds."""
    data: bytes
    ros1: bool = False

    def message(self) -> Any:
        """With ROS 2's field names, whichever version recorded it."""
        try:
            return typestore().deserialize_cdr(self.cdr(), self.type)
        except (SerdeError, IndexError) as error:
            raise FrameError(f"A message on {self.topic} is damaged: {error}") from error

    def cdr(self) -> bytes | memoryview:
        if not self.ros1:
            return self.data
        try:
            return typestore().ros1_to_cdr(self.data, self.type)
        except SerdeError:
            if self.type != IMAGE:
                raise
            # The RealSense SDK appends a float, depth_units, to each image, and keeps the standard type's name.
            return typestore().ros1_to_cdr(self.data[:-4], self.type)


def build(type: str, fields: dict[str, Any]) -> Any:
    """A message from nested plain values, as `outputs` gives them."""
    store = typestore()
    values = dict(fields)
    for name, (kind, detail) in store.fielddefs[type][1]:
        inner: Any = detail
        if kind == Nodetype.NAME:
            values[name] = build(inner, fields[name])
        elif kind == Nodetype.SEQUENCE and inner[0][0] == Nodetype.NAME:
            values[name] = [build(inner[0][1], item) for item in fields[name]]
    return store.types[type](**values)


def header_fields(stamp: int, frame: str) -> dict[str, Any]:
    return {"stamp": {"sec": stamp // 10**9, "nanosec": stamp % 10**9}, "frame_id": frame}
