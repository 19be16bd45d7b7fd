"""What each output topic carries, as plain values, so that the live node and bag replay write the same messages."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.cloud.thinning import thin

if TYPE_CHECKING:
    from stereo_depth_ros.pipeline import Frame

Fields = dict[str, Any]

DISPARITY = "disparity"
POINTS = "points2"
THINNED_POINTS = "points2_thinned"
DEPTH = "depth/image_rect"
DEPTH_MILLIMETRES = "depth/image_rect_raw"
DEPTH_INFO = "depth/camera_info"
CONFIDENCE = "confidence"
LABELS = "labels"
RECTIFIED_LEFT = "left/image_rect"

# In the order of publishing: small before large, and a calibration before the image that needs it.
TOPICS = {
    DEPTH_INFO: "sensor_msgs/msg/CameraInfo",
    DISPARITY: "stereo_msgs/msg/DisparityImage",
    POINTS: "sensor_msgs/msg/PointCloud2",
    DEPTH: "sensor_msgs/msg/Image",
    DEPTH_MILLIMETRES: "sensor_msgs/msg/Image",
    CONFIDENCE: "sensor_msgs/msg/Image",
    LABELS: "sensor_msgs/msg/Image",
    RECTIFIED_LEFT: "sensor_msgs/msg/Image",
    THINNED_POINTS: "sensor_msgs/msg/PointCloud2",
}

_UINT32, _FLOAT32 = 6, 7  # sensor_msgs/PointField


def has_output(topic: str, frame: Frame) -> bool:
    """Whether `frame` has something for `topic`: only a model with a semantic head gives labels."""
    return topic != LABELS or frame.result.labels is not None


def message_fields(topic: str, frame: Frame, header: Any) -> Fields:
    """The message of `topic`, under the left image's `header`.

    A nested message is a dict, a sequence of messages a list of dicts, `data` a flat uint8 array that shares the
    frame's memory where it can, and any other array float64.
    """
    stamp = {"sec": header.stamp.sec, "nanosec": header.stamp.nanosec}
    return _BUILDERS[topic](frame, {"stamp": stamp, "frame_id": header.frame_id})


def image_fields(pixels: NDArray[Any], encoding: str, header: Any) -> Fields:
    """A sensor_msgs/Image of `pixels`, [H,W] or [H,W,C]."""
    height, width = pixels.shape[:2]
    return {
        "header": header,
        "height": height,
        "width": width,
        "encoding": encoding,
        "is_bigendian": 0,
        "step": pixels.nbytes // height,
        "data": _as_bytes(pixels),
    }


def camera_info_fields(width: int, height: int, projection: NDArray[np.float64], header: Fields) -> Fields:
    """The sensor_msgs/CameraInfo of a rectified camera with the 3×4 matrix `projection`."""
    return {
        "header": header,
        "height": height,
        "width": width,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": projection[:, :3].flatten(),
        "r": np.eye(3).flatten(),
        "p": projection.flatten(),
        "binning_x": 0,
        "binning_y": 0,
        "roi": _region(0, 0),
    }


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _region(width: int, height: int) -> Fields:
    return {"x_offset": 0, "y_offset": 0, "height": height, "width": width, "do_rectify": False}


def _disparity(frame: Frame, header: Fields) -> Fields:
    return {
        "header": header,
        "image": image_fields(frame.result.parallax, "32FC1", header),
        "f": float(frame.rig.fx),
        "t": float(frame.rig.baseline),
        "valid_window": _region(frame.rig.width, frame.rig.height),
        "min_disparity": 0.0,
        "max_disparity": float(frame.result.disparity_range - 1),
        "delta_d": 1 / 16,
    }


def _cloud(points: NDArray[np.float32], header: Fields, *, colour: bool, dense: bool) -> Fields:
    """`points` is [H,W,4] (x, y, z, rgb) or [H,W,5], with a label's bits last."""
    height, width, channels = points.shape
    layout = [("x", _FLOAT32), ("y", _FLOAT32), ("z", _FLOAT32), ("rgb", _FLOAT32), ("label", _UINT32)]
    return {
        "header": header,
        "height": height,
        "width": width,
        "fields": [
            {"name": name, "offset": 4 * index, "datatype": datatype, "count": 1}
            for index, (name, datatype) in enumerate(layout[:channels])
            if name != "rgb" or colour
        ],
        "is_bigendian": False,
        "point_step": 4 * channels,
        "row_step": 4 * channels * width,
        "data": _as_bytes(points),
        "is_dense": dense,
    }


def _labelled_points(frame: Frame) -> NDArray[np.float32]:
    points, labels = frame.result.points, frame.result.labels
    if labels is None:
        return points
    return np.dstack([points.view(np.uint32), labels.astype(np.uint32)]).view(np.float32)


def _points(frame: Frame, header: Fields) -> Fields:
    return _cloud(_labelled_points(frame), header, colour=frame.settings.use_color, dense=False)


def _thinned_points(frame: Frame, header: Fields) -> Fields:
    points = thin(_labelled_points(frame), frame.settings.voxel_size)
    return _cloud(points[np.newaxis], header, colour=frame.settings.use_color, dense=True)


def _depth_info(frame: Frame, header: Fields) -> Fields:
    rig = frame.rig
    projection = np.array([[rig.fx, 0, rig.cx, 0], [0, rig.fy, rig.cy, 0], [0, 0, 1, 0]], np.float64)
    return camera_info_fields(rig.width, rig.height, projection, header)


_BUILDERS: dict[str, Callable[[Frame, Fields], Fields]] = {
    DISPARITY: _disparity,
    POINTS: _points,
    THINNED_POINTS: _thinned_points,
    DEPTH_INFO: _depth_info,
    DEPTH: lambda frame, header: image_fields(frame.result.depth, "32FC1", header),
    DEPTH_MILLIMETRES: lambda frame, header: image_fields(frame.depth_millimetres(), "16UC1", header),
    CONFIDENCE: lambda frame, header: image_fields(frame.result.confidence, "32FC1", header),
    LABELS: lambda frame, header: image_fields(np.asarray(frame.result.labels, np.uint8), "mono8", header),
    RECTIFIED_LEFT: lambda frame, header: image_fields(frame.left, "rgb8" if frame.left.ndim == 3 else "mono8", header),
}
