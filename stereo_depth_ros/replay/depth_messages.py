"""Reads the values of depth images, disparity images and clouds."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import FrameError

_PIXEL_TYPES = {"32FC1": "f4", "64FC1": "f8", "16UC1": "u2", "mono16": "u2"}
_FIELD_TYPES = {7: "f4", 8: "f8"}
ENCODINGS = f"{', '.join(_PIXEL_TYPES)} or compressedDepth"


def is_depth_image(image: Any) -> bool:
    return image.encoding in _PIXEL_TYPES if hasattr(image, "encoding") else "compressedDepth" in image.format


def image_values(image: Any) -> NDArray[Any]:
    if not is_depth_image(image):
        raise FrameError(f"its encoding is not {ENCODINGS}")
    if not hasattr(image, "encoding"):
        return _compressed_depth(image)
    kind = np.dtype((">" if image.is_bigendian else "<") + _PIXEL_TYPES[image.encoding])
    if not 0 < image.width * kind.itemsize <= image.step or not 0 < image.height * image.step <= len(image.data):
        raise FrameError("its data is cut off")
    return np.ndarray((image.height, image.width), kind, image.data, strides=(image.step, kind.itemsize))


def _compressed_depth(image: Any) -> NDArray[Any]:
    """Twelve bytes of header, then a PNG: millimetres, or a quantised inverse depth for 32FC1."""
    stored = cv2.imdecode(image.data[12:], cv2.IMREAD_UNCHANGED) if len(image.data) > 12 else None
    if stored is None:
        raise FrameError("its compressed depth is not a PNG")
    if "32FC1" not in image.format:
        return stored
    _, scale, shift = struct.unpack("<iff", bytes(image.data[:12]))
    return np.where(stored > 0, scale / (stored - shift), np.nan)


def cloud_points(cloud: Any) -> NDArray[np.float64]:
    fields = {field.name: field for field in cloud.fields if field.datatype in _FIELD_TYPES}
    order, shape = ">" if cloud.is_bigendian else "<", (cloud.height, cloud.width)
    strides = (cloud.row_step, cloud.point_step)
    try:
        axes = [
            np.ndarray(shape, order + _FIELD_TYPES[fields[axis].datatype], cloud.data, fields[axis].offset, strides)
            for axis in "xyz"
        ]
    except (KeyError, ValueError, TypeError) as error:
        raise FrameError("it has no floating-point x, y and z, or is cut off") from error
    return np.stack(axes, axis=-1).reshape(-1, 3).astype(np.float64)
