"""Stereo pairs of any size, for checking engines and for timing."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.inference.size import GraphSize

_BOARDS, _RODS = 14, 10
_STRIP, _RAIL_PERIOD, _STRIPE_PERIOD = 6, 50, 48
_FRIEZE, _MOTIF = 32, 24
_WALL, _FENCE = 4, 9
"""Disparities."""
_LONE_PERIOD, _SLAT_PERIOD = 140, 35


def sample_pair(size: GraphSize) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Slanted boards and thin rods before a slanted wall, over the whole range. Always the same.

    A network's masks have something to find: plain rails across all, plain stripes and a repeating frieze on the wall,
    and sky above.
    """
    random = np.random.default_rng(0)
    outlines, planes = _surfaces(size, random)
    texture = _texture(size.channels, random)
    origins = random.uniform(0, len(texture), (len(planes), 2)).astype(np.float32)
    rows, columns = np.indices((size.height, size.width), np.float32)
    frieze = np.arange(size.height) // _FRIEZE % 8 == 2
    skyline = size.height // 8
    open_wall = frieze | (np.arange(size.height) < 2 * skyline)

    def view(baseline: int) -> NDArray[Any]:
        nearest = np.zeros(rows.shape, np.uint8)
        for index, (corners, plane) in enumerate(zip(outlines, planes[1:], strict=True), 1):
            seen = corners - baseline * np.outer(corners @ plane[1:] + plane[0], [1, 0])
            cv2.fillConvexPoly(nearest, seen.round().astype(np.int32), (index,))
        nearest[open_wall] = 0
        offset, across, down = (coefficient[nearest] for coefficient in planes.T)
        in_left = (columns + baseline * (offset + down * rows)) / (1 - baseline * across)
        in_left[frieze] %= _MOTIF
        u, v = (
            (place + origin[nearest]) % len(texture) for place, origin in zip((in_left, rows), origins.T, strict=True)
        )
        image = cv2.remap(texture, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        image[(nearest == 0) & ~frieze[:, None] & (in_left % _STRIPE_PERIOD < 2 * _STRIP)] = 128
        image[np.arange(size.height) % _RAIL_PERIOD >= _RAIL_PERIOD - _STRIP] = 128
        image[:skyline] = 230
        return image

    return view(0), view(1)


def fence_pair(size: GraphSize, uneven: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """A wall with a few plain stripes, and a row of plain slats before its lower half. Always the same.

    The gaps between the slats vary by up to `uneven` pixels either way.
    """
    random = np.random.default_rng(0)
    texture = _texture(size.channels, random)
    steps = _SLAT_PERIOD + random.integers(-uneven, uneven + 1, size.width)
    slats = steps.cumsum()[:, None] + np.arange(2 * _STRIP)
    rows, columns = np.indices((size.height, size.width))

    def view(baseline: int) -> NDArray[Any]:
        on_wall, on_fence = columns + baseline * _WALL, columns + baseline * _FENCE
        image = texture[rows % len(texture), on_wall % len(texture)]
        image[(on_wall + _LONE_PERIOD // 2) % _LONE_PERIOD < 2 * _STRIP] = 128
        image[(2 * rows > size.height) & np.isin(on_fence, slats)] = 170
        return np.asarray(image)

    return view(0), view(1)


def _surfaces(size: GraphSize, random: np.random.Generator) -> tuple[list[NDArray[Any]], NDArray[np.float32]]:
    """From far to near: corners in the left image, and disparities a + b x + c y. The wall has no corners."""
    reach, extent = min(size.disparity_range, size.width / 2), np.array([size.width, size.height])
    outlines, planes = [], [(0.04 * reach, *(0.08 * reach / extent))]
    thin = random.permutation(_BOARDS + _RODS) < _RODS
    for disparity, is_rod in zip(np.linspace(0.22, 0.9, len(thin)) * reach, thin, strict=True):
        centre = random.uniform((disparity, 0), extent)
        sides = (random.uniform(2, 7), 0.6 * size.height) if is_rod else random.uniform(0.12, 0.3, 2) * extent
        outlines.append(cv2.boxPoints((tuple(centre), tuple(sides), random.uniform(-40, 40))))
        slope = random.uniform(-0.15, 0.15, 2) * reach / extent
        planes.append((disparity - slope @ centre, *slope))
    return outlines, np.array(planes, np.float32)


def _texture(channels: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """Wider than the longest range, so that it does not repeat within it."""
    side = 1056
    grains = (random.random((side // step, side // step, channels), np.float32) for step in (2, 6, 24))
    return np.asarray(sum(cv2.resize(grain, (side, side)) for grain in grains) * (255 / 3), np.uint8)
