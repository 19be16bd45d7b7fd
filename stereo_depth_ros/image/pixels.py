"""The limit on an image's size, and the way from 16-bit pixels to 8."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import FrameError

Pixels = NDArray[Any]  # uint8 or uint16; grey [H, W] or RGB [H, W, 3]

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


def split_views(image: Pixels) -> tuple[Pixels, Pixels]:
    """The halves of a side-by-side frame."""
    half, odd = divmod(image.shape[1], 2)
    if odd:
        raise FrameError(f"A side-by-side frame must have an even width, not {image.shape[1]}.")
    return np.ascontiguousarray(image[:, :half]), np.ascontiguousarray(image[:, half:])


class BitDepth:
    """Drivers put 10 or 12 bits into 16 without saying so. This finds one scale for both views, and keeps it.

    The scale widens at once when brighter pixels appear. It narrows only when next to nothing would be left of
    the image, so a 10- or 12-bit camera's never does.
    """

    def __init__(self) -> None:
        self._bits = 8

    def to_bytes(self, *views: Pixels, bits: int = 0) -> list[NDArray[np.uint8]]:
        """`bits` overrides what the images suggest."""
        deep = [view for view in views if view.dtype != np.uint8]
        if deep and not bits:
            needed = max(map(_bits_used, deep))
            if needed > self._bits or max(needed, 10) + 4 <= self._bits:
                self._bits = needed
        shift = (bits or self._bits) - 8
        return [view if view.dtype == np.uint8 else np.minimum(view >> shift, 255).astype(np.uint8) for view in views]


def _bits_used(image: Pixels) -> int:
    """A few hot pixels, or a row of metadata, do not count."""
    sample = image[1:-1:3, 1::3] if min(image.shape[:2]) > 2 else image
    bits = int(np.quantile(sample, 0.995)).bit_length()
    return max(8, bits + bits % 2)
