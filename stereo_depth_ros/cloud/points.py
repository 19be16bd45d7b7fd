"""A cloud is float32 [..., 4]: x, y, z in metres (NaN where invalid), and a colour in the bits 0x00RRGGBB."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Cloud = NDArray[np.float32]


def valid_points(points: Cloud) -> Cloud:
    """[N, 4], or with whatever further columns the points have."""
    rows = points.reshape(-1, points.shape[-1])
    return rows.compress(np.isfinite(rows[:, 0]) & np.isfinite(rows[:, 1]) & np.isfinite(rows[:, 2]), axis=0)


def colours_of(points: Cloud) -> NDArray[np.uint8]:
    """RGB [N, 3] of points [N, 4]."""
    return np.ascontiguousarray(points[:, 3:4]).view(np.uint8)[:, 2::-1]


def packed_colours(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The top byte is 0: with 255 there, half of all colours would read as NaN, and be dropped as invalid points."""
    code = cv2.COLOR_RGB2BGRA if image.shape[2:] == (3,) else cv2.COLOR_GRAY2BGRA
    packed: NDArray[Any] = cv2.cvtColor(image, code).view(np.uint32)
    packed &= np.uint32(0x00FFFFFF)
    return packed.view(np.float32)
