"""The types of images, and the limit on their size."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import FrameError

Pixels = NDArray[Any]  # uint8 or uint16; grey [H, W] or RGB [H, W, 3]
Image = NDArray[np.uint8]
Views = tuple[Image, Image]  # left, right
Mask = NDArray[np.bool_]

MAX_PIXELS = 16_000_000
MAX_SIDE = 32_000  # OpenCV's remap counts in 16 bits


def check_size(width: int, height: int) -> None:
    if width <= 0 or height <= 0:
        raise FrameError(f"It is empty: {width}x{height} pixels.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise FrameError(
            f"It has {width}x{height} pixels; the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE} a side. "
            "Bin or resize it."
        )


def check_same_size(left: Pixels, right: Pixels) -> None:
    if left.shape[:2] != right.shape[:2]:
        raise FrameError(
            f"The left image is {left.shape[1]}x{left.shape[0]}, but the right {right.shape[1]}x{right.shape[0]}."
        )


def checked_pair(left: Any, right: Any) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A caller's arrays as RGB [H, W, 3] or grey [H, W], of one size."""
    left, right = _checked("left", left), _checked("right", right)
    check_same_size(left, right)
    return left, right


def _checked(side: str, image: Any) -> NDArray[np.uint8]:
    if not isinstance(image, np.ndarray):
        raise FrameError(f"The {side} image must be a NumPy array, not {type(image).__name__}.")
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise FrameError(
            f"The {side} image must be uint8, RGB [H, W, 3] or grey [H, W], not {image.dtype} {list(image.shape)}."
        )
    return image[..., 0] if image.shape[2:] == (1,) else image


def to_grey(image: Image) -> Image:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8) if image.ndim == 3 else image


def split_views(image: Pixels) -> tuple[Pixels, Pixels]:
    """The halves of a side-by-side frame."""
    half, odd = divmod(image.shape[1], 2)
    if odd:
        raise FrameError(f"A side-by-side frame must have an even width, not {image.shape[1]}.")
    return np.ascontiguousarray(image[:, :half]), np.ascontiguousarray(image[:, half:])


def alike(left: Image, right: Image) -> Views:
    """Colour can only be compared with colour: beside a grey image, the other turns grey too."""
    return (left, right) if left.ndim == right.ndim else (to_grey(left), to_grey(right))
