"""The pixels of a sensor_msgs Image or CompressedImage."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.bit_depth import BitDepth
from stereo_depth_ros.image.compressed import decompress, is_jpeg_or_png
from stereo_depth_ros.image.pixels import Pixels, Views, check_size, split_views


class _Layout(NamedTuple):
    channels: int
    bits: int
    conversion: int | None  # to RGB


_COLOURS = {
    "mono": (1, None),
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    # OpenCV names a pattern by its second row's second and third pixels.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
_LAYOUTS = {
    **{f"{name}{bits}": _Layout(count, bits, code) for name, (count, code) in _COLOURS.items() for bits in (8, 16)},
    **{
        f"{bits}uc{_COLOURS[name][0]}": _Layout(_COLOURS[name][0], bits, _COLOURS[name][1])
        for name in ("mono", "bgr", "bgra")
        for bits in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), _Layout(2, 8, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _Layout(2, 8, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": _Layout(1, 8, cv2.COLOR_YUV2RGB_NV12),
    "nv21": _Layout(1, 8, cv2.COLOR_YUV2RGB_NV21),
}
_PAGE = 4096  # bytes; capture buffers are often rounded up to one


def decode_pair(left: Any, right: Any | None, depth: BitDepth, bits: int = 0) -> Views:
    """Both views, scaled alike. Without `right`, they lie side by side in `left`."""
    if right is None:
        views = split_views(_named(left, "side-by-side"))
    elif hasattr(right, "encoding"):
        views = _named(left, "left"), _named(right, "right")
    else:
        with ThreadPoolExecutor(1) as helper:  # a JPEG or PNG decoder uses one core
            other = helper.submit(_named, right, "right")
            views = _named(left, "left"), other.result()
    first, second = depth.to_bytes(*views, bits=bits)
    return first, second


def _named(message: Any, name: str) -> Pixels:
    try:
        return decode_pixels(message)
    except FrameError as error:
        raise FrameError(f"The {name} image is refused. {error}") from error


def decode_pixels(message: Any) -> Pixels:
    """RGB or grey at the message's own 8 or 16 bits. It may share the message's memory."""
    data = np.frombuffer(bytes(message.data) if isinstance(message.data, list) else message.data, np.uint8)
    return _uncompressed(message, data) if hasattr(message, "encoding") else _compressed(message.format, data.tobytes())


def _uncompressed(message: Any, data: NDArray[np.uint8]) -> Pixels:
    width, height, encoding = int(message.width), int(message.height), message.encoding.strip().lower()
    check_size(width, height)
    if encoding not in _LAYOUTS:
        raise FrameError(f"Its encoding is {message.encoding!r}, which is none of {', '.join(_LAYOUTS)}.")
    channels, bits, conversion = _LAYOUTS[encoding]
    row = width * channels * bits // 8
    step, rows = int(message.step) or row, height
    if encoding.startswith("nv"):
        step, rows = _planar_rows(width, height, step, data.size)
    if width % 2 and (channels == 2 or encoding.startswith("nv")):
        raise FrameError(f"Its width is {width}, but {encoding} holds pixels in twos.")
    if step < row:
        raise FrameError(f"Its step is {step}, but a row of {width} {encoding} pixels takes {row} bytes.")
    if not 0 <= data.size - step * rows < _PAGE:
        fault = "truncated" if data.size < step * rows else "too long"
        raise FrameError(
            f"Its data is {fault}: {data.size} bytes, where {rows} rows of step {step} take {step * rows}."
        )
    pixels: Pixels = np.ascontiguousarray(data[: step * rows].reshape(rows, step)[:, :row])
    if bits == 16:
        pixels = pixels.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16)
    pixels = pixels.reshape((rows, width, channels) if channels > 1 else (rows, width))
    return pixels if conversion is None else cv2.cvtColor(pixels, conversion)


def _planar_rows(width: int, height: int, step: int, length: int) -> tuple[int, int]:
    """The step and the rows of both planes. Some drivers count the colour plane in `step`, and some in `height`."""
    if length == step * height:
        if 2 * step == 3 * width:
            step = width
        elif height % 3 == 0:
            return step, height
    if height % 2:
        raise FrameError(f"Its height is {height}, but its encoding holds rows in twos.")
    return step, height * 3 // 2


def _compressed(description: str, data: bytes) -> Pixels:
    """image_transport names the source, the codec and what it was given: `rgb8; jpeg compressed bgr8`."""
    if not is_jpeg_or_png(data):
        raise FrameError(f"Its data ({len(data)} bytes, format {description!r}) is neither JPEG nor PNG.")
    pixels = decompress(data)
    source = description.partition(";")[0].strip().lower()
    if pixels.ndim == 2 and source.startswith("bayer") and source in _LAYOUTS:
        return cv2.cvtColor(pixels, _LAYOUTS[source].conversion or 0)
    if pixels.ndim == 3 and "compressed rgb" in description:
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
    return pixels
