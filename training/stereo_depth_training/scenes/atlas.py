"""Square tiles of texture, outline, noise and dots, made once and sampled by every scene."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_training.scenes.kernel import ONE, jit
from stereo_depth_training.scenes.outlines import make_outline
from stereo_depth_training.scenes.textures import TILE, Image, make_textures, noise, projector_dots

LEVELS = 8
_HALF, _SCALE = np.float32(0.5), np.float32(1 / 128)


class Atlas(NamedTuple):
    """Which planes hold what. A plane is one channel of one tile, followed by its halvings."""

    textures: range
    """The red planes, with green and blue after each."""
    outlines: range
    grains: range
    smooth: range
    dots: range


def make_atlas(tiles: int, pictures: Path | None, seed: int) -> tuple[Atlas, NDArray[np.int8]]:
    rng, few = np.random.default_rng(seed), max(2, tiles // 8)
    groups = [
        [_plane(channel) for texture in make_textures(tiles, pictures, rng) for channel in cv2.split(texture)],
        [_plane(254 * make_outline(number, rng) - 127) for number in range(tiles)],
        [_plane(32 * noise(rng, rng.uniform(0.2, 1.3))) for _ in range(few)],
        [_plane(32 * noise(rng, rng.uniform(1.8, 2.6))) for _ in range(few)],
        [_plane(127 * projector_dots(rng)) for _ in range(few)],
    ]
    ends = np.cumsum([0, *map(len, groups)]).tolist()
    return Atlas(*map(range, ends, ends[1:], (3, 1, 1, 1, 1))), np.concatenate(groups)


def _plane(tile: Image) -> NDArray[np.int8]:
    levels = [tile.astype(np.float32)]
    while len(levels) < LEVELS:
        levels.append(np.asarray(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)))
    return np.asarray(np.rint(np.concatenate(levels, None)).clip(-127, 127), np.int8)


@jit
def lookup(planes: Any, plane: int, u: Any, v: Any, level: int) -> Any:
    """-1 to 1, at texel (u, v) of a tile that repeats, halved `level` times."""
    size = TILE >> level
    start, shrink = (TILE * TILE - size * size) * 4 // 3, ONE / np.float32(1 << level)
    x, y = np.float32(u) * shrink - _HALF, np.float32(v) * shrink - _HALF
    left, top = int(math.floor(x)), int(math.floor(y))  # noqa: RUF046  CUDA's floor gives a float
    across, down = x - np.float32(left), y - np.float32(top)
    total = np.float32(0)
    for step in range(2):
        line = start + ((top + step) & (size - 1)) * size
        first = np.float32(planes[plane, line + (left & (size - 1))])
        second = np.float32(planes[plane, line + ((left + 1) & (size - 1))])
        total += (first + across * (second - first)) * (down if step else ONE - down)
    return total * _SCALE
