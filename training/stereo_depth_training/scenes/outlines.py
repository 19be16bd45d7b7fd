"""Outlines that flat parts are cut to. A tile is solid where it is above half."""

import cv2
import numpy as np
from numpy.random import Generator

from stereo_depth_training.scenes.textures import TILE, Image, noise


def make_outline(number: int, rng: Generator) -> Image:
    """0 to 1. The kinds take turns; every `KINDS`-th is foliage."""
    tile = np.zeros((TILE, TILE), np.uint8)
    _DRAWERS[number % KINDS](tile, rng)
    return cv2.GaussianBlur(tile, (0, 0), 1.0) / np.float32(255)


def _polygon(tile: Image, rng: Generator) -> None:
    angles = np.sort(rng.uniform(0, 2 * np.pi, rng.integers(4, 14)))
    corners = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.35, 1, (len(angles), 1))
    cv2.fillPoly(tile, [((corners + 1) * TILE / 2).astype(np.int32)], [255])


def _blob(tile: Image, rng: Generator) -> None:
    radius = np.hypot(*np.mgrid[-1 : 1 : TILE * 1j, -1 : 1 : TILE * 1j])
    tile[noise(rng, rng.uniform(1.7, 3)) + 1.5 > 4 * radius**3] = 255


def _branches(tile: Image, rng: Generator) -> None:
    thickness = int(rng.integers(3, 14))
    for _ in range(rng.integers(1, 9)):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, rng.choice([0, 0.25]), 16))
        path = rng.uniform(40, TILE - 40, 2) + 12 * np.cumsum([np.cos(heading), np.sin(heading)], 1).T
        cv2.polylines(tile, [path.astype(np.int32)], False, [255], thickness)


def _lattice(tile: Image, rng: Generator) -> None:
    for view in (tile, tile.T)[: rng.integers(1, 3)]:
        period = rng.integers(24, 125)
        view[:, np.arange(TILE) % period < rng.integers(4, period // 2)] = 255


def _foliage(tile: Image, rng: Generator) -> None:
    size = rng.uniform(8, 40)
    for _ in range(int(rng.uniform(200, 700) / size)):
        axes = [int(size * rng.uniform(0.6, 1.3)), int(size * rng.uniform(0.15, 0.6))]
        cv2.ellipse(
            tile, rng.normal(TILE / 2, 45, 2).astype(int).tolist(), axes, rng.uniform(0, 180), 0, 360, [255], -1
        )


def _frame(tile: Image, rng: Generator) -> None:
    """A wheel or a plate with holes."""
    middle, rim = (TILE // 2, TILE // 2), int(rng.integers(6, 40))
    if rng.random() < 0.5:
        cv2.circle(tile, middle, (TILE - rim) // 2 - 1, [255], rim)
        for angle in rng.uniform(0, 2 * np.pi, rng.integers(8)):
            cv2.line(tile, middle, (int(128 + 120 * np.cos(angle)), int(128 + 120 * np.sin(angle))), [255], 4)
    else:
        tile[:] = 255
        for left, top, width, height in rng.integers(rim, 140, (rng.integers(1, 5), 4)):
            tile[top : top + height, left : left + width] = 0


_DRAWERS = (_foliage, _polygon, _blob, _branches, _lattice, _polygon, _frame, _blob)
KINDS = len(_DRAWERS)
