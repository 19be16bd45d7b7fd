"""JPEG and PNG. Their headers are read first, so that a small file cannot ask for a huge image."""

import struct

import cv2
import numpy as np

from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.pixels import Pixels, check_size

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN = 0xDA


def is_jpeg_or_png(data: bytes) -> bool:
    return data.startswith((_PNG, _JPEG))


def decompress(data: bytes) -> Pixels:
    """Grey or RGB, at 8 or 16 bits. Any format of OpenCV's will do, but only these two are judged before decoding."""
    try:
        if data.startswith(_PNG):
            _check_png(data)
        elif data.startswith(_JPEG):
            _check_jpeg(data)
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except (struct.error, cv2.error):
        image = None
    if image is None:
        raise FrameError("It is damaged, or not an image.")
    if image.dtype not in (np.uint8, np.uint16):
        raise FrameError(f"Its pixels are {image.dtype}; they must be integers of 8 or 16 bits.")
    check_size(image.shape[1], image.shape[0])
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] < 3 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image)
    return np.ascontiguousarray(image)


def _check_png(data: bytes) -> None:
    check_size(*struct.unpack_from(">II", data, 16))
    if data.rfind(b"IEND") < 0:
        raise FrameError("The PNG data is truncated.")


def _check_jpeg(data: bytes) -> None:
    """The decoder would fill the rest of a truncated image with grey."""
    position, marker = 2, 0
    while marker != _JPEG_SCAN:
        lead, marker, length = struct.unpack_from(">BBH", data, position)
        if lead != 0xFF:
            raise FrameError("The JPEG header is damaged.")
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, position + 5)
            check_size(width, height)
        position += 1 if marker == 0xFF else 2 + length
    if data.rfind(b"\xff\xd9", position) < 0:
        raise FrameError("The JPEG data is truncated.")
