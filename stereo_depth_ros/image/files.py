"""Images on disk."""

from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import FrameError
from stereo_depth_ros.image.bit_depth import BitDepth
from stereo_depth_ros.image.compressed import decompress
from stereo_depth_ros.image.pixels import MAX_PIXELS, Pixels, check_same_size, split_views

_MAX_BYTES = 9 * MAX_PIXELS  # four uncompressed 16-bit channels, and a header


def read_image(path: str | PathLike[str]) -> NDArray[np.uint8]:
    """RGB [H, W, 3] or grey [H, W], as stored: a rotation in the EXIF data would not fit the calibration."""
    return BitDepth().to_bytes(_read(Path(path)))[0]


def read_pair(left: Path, right: Path | None = None) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Two views of one size, scaled alike. Without `right`, they lie side by side in `left`."""
    first, second = BitDepth().to_bytes(*(split_views(_read(left)) if right is None else (_read(left), _read(right))))
    if right is not None and left.samefile(right):
        raise FrameError(f"{left} is given as both the left and the right image.")
    check_same_size(first, second)
    return first, second


def write_png(path: Path, pixels: Pixels) -> None:
    """`pixels` is RGB or grey, at 8 or 16 bits."""
    path.write_bytes(cv2.imencode(".png", pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes())


def _read(path: Path) -> Pixels:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise FrameError(f"It is larger than any image of {MAX_PIXELS // 10**6} megapixels.")
        return decompress(path.read_bytes())
    except OSError as error:
        raise FrameError(f"Cannot read {path}: {error.strerror}.") from error
    except FrameError as error:
        raise FrameError(f"Cannot read {path}. {error}") from error
