"""Square tiles of texture, outline and light, made once and sampled by every scene."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from stereo_depth_ros.errors import DataError
from stereo_depth_ros.image.files import read_image

TILE = 256
PHOTOGRAPHS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "grass.png"),
    *("gravel.png", "ihc.png", "page.png", "rocket.jpg", "text.png"),
)
"""Installed with scikit-image. Its Motorcycle pair is a benchmark's, and must never be listed."""
_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}

Image = NDArray[Any]
Random = np.random.Generator


class Atlas(NamedTuple):
    """Each is [1, C, tiles * TILE, TILE]."""

    textures: Tensor
    """RGB about zero."""
    outlines: Tensor
    """Solid above 0.5."""
    light: Tensor
    """Smooth noise of unit deviation."""


def make_atlas(tiles: int, pictures: Path | None, seed: int, device: torch.device) -> Atlas:
    random = np.random.default_rng(seed)
    paths = [Path(str(files("skimage") / "data" / name)) for name in PHOTOGRAPHS]
    if pictures is not None:
        own = sorted(path for path in pictures.rglob("[!.]*") if path.suffix.lower() in _SUFFIXES)
        if not own:
            raise DataError(f"{pictures} holds no pictures to use as textures")
        paths += own
    # A file's size stands for how much there is to see in it.
    sizes = np.array([min(path.stat().st_size, 150_000) for path in paths], float)
    photographs = [
        _crop(read_image(paths[i]), random) for i in random.choice(len(paths), tiles * 5 // 8, p=sizes / sizes.sum())
    ]
    makers = (_leaves, _noise_texture, _pattern, _leaves, _pattern, _lettering)
    textures = photographs + [makers[i % len(makers)](random) for i in range(tiles - len(photographs))]
    drawers = (_polygon, _blob, _branches, _lattice, _foliage, _polygon, _frame, _blob)

    def stacked(images: list[Image]) -> Tensor:
        column = np.concatenate(images, dtype=np.float32).reshape(len(images) * TILE, TILE, -1)
        return torch.from_numpy(column).permute(2, 0, 1)[None].to(device)

    return Atlas(
        stacked([(texture - texture.mean((0, 1))) / 255 for texture in textures]),
        stacked([_outline(drawers[i % len(drawers)], random) for i in range(tiles)]),
        stacked([_noise(random, random.uniform(1.8, 2.6)) for _ in range(max(1, tiles // 16))]),
    )


def sample(tiles: Tensor, tile: Tensor, u: Tensor, v: Tensor) -> Tensor:
    """[C, *u.shape]. `tile` runs from 0 to 1 over the atlas, and u and v from -1 to 1 over the tile."""
    count = tiles.shape[2] // TILE
    row = ((tile * count).floor().clamp(max=count - 1) * 2 + 1 + v * (1 - 1 / TILE)) / count - 1
    grid = torch.stack([u * (1 - 1 / TILE), row], -1).view(1, 1, -1, 2)
    return functional.grid_sample(tiles, grid, padding_mode="border", align_corners=False).view(-1, *u.shape)


def _crop(picture: Image, random: Random) -> Image:
    height, width = picture.shape[:2]
    side = int(min(height, width) * random.uniform(0.55, 1))
    top, left = random.integers(height - side + 1), random.integers(width - side + 1)
    tile = cv2.resize(picture[top : top + side, left : left + side], (TILE, TILE), interpolation=cv2.INTER_AREA)
    return np.broadcast_to(tile.reshape(TILE, TILE, -1), (TILE, TILE, 3))


def _noise(random: Random, falloff: float, stretch: float = 1.0) -> Image:
    frequency = np.hypot(np.fft.fftfreq(TILE)[:, None] * stretch, np.fft.rfftfreq(TILE)) + 1 / TILE
    field = np.fft.irfft2(np.fft.rfft2(random.normal(size=(TILE, TILE))) / frequency**falloff)
    return np.asarray((field - field.mean()) / field.std())


def _colour(random: Random) -> list[float]:
    return [float(value) for value in np.clip(random.uniform(0, 255) + random.normal(0, 35, 3), 0, 255)]


def _noise_texture(random: Random) -> Image:
    field = _noise(random, random.uniform(0.3, 1.6), random.choice([1, 1, 4, 12]))
    return np.asarray(35 * field[..., None] + 10 * _noise(random, 1.5)[..., None] * random.normal(size=3))


def _leaves(random: Random) -> Image:
    """Flat shapes that cover one another: edges in the picture that are not edges in depth."""
    tile = np.full((TILE, TILE, 3), _colour(random), np.uint8)
    for _ in range(int(2 ** random.uniform(2, 8))):
        centre, size = random.integers(0, TILE, 2), (2 ** random.uniform(1, 6.3, 2)).astype(int)
        if random.random() < 0.6:
            cv2.rectangle(tile, (centre - size).tolist(), (centre + size).tolist(), _colour(random), -1)
        else:
            cv2.ellipse(tile, centre.tolist(), size.tolist(), random.uniform(0, 180), 0, 360, _colour(random), -1)
    return np.asarray(cv2.GaussianBlur(tile, (0, 0), 0.6) + 2 * _noise(random, 0.8)[..., None])


def _pattern(random: Random) -> Image:
    """Stripes, chequers, tiles and dots, which match in many places."""
    down, across = np.sin(np.mgrid[:TILE, :TILE] * np.pi / random.uniform(2.5, 30, (2, 1, 1)))
    field = (across, across * down, np.maximum(across, down), (across + down) / 2)[random.integers(4)]
    field = np.tanh((field - random.uniform(0, 0.9)) * random.uniform(1, 6))
    return np.asarray(field[..., None] * random.normal(50, 20, 3) + random.uniform(0, 8) * _noise(random, 1)[..., None])


def _lettering(random: Random) -> Image:
    tile, ink, size = np.full((TILE, TILE, 3), _colour(random), np.uint8), _colour(random), random.uniform(0.3, 1.5)
    for row in range(10, TILE, int(size * random.uniform(30, 90))):
        text = "".join(map(chr, random.integers(48, 123, random.integers(3, 40))))
        cv2.putText(tile, text, (int(random.integers(60)), row), 0, size, ink, 1 + int(size), cv2.LINE_AA)
    return tile


def _outline(draw: Callable[[Image, Random], None], random: Random) -> Image:
    tile = np.zeros((TILE, TILE), np.uint8)
    draw(tile, random)
    return cv2.GaussianBlur(tile, (0, 0), 1.0) / 255


def _polygon(tile: Image, random: Random) -> None:
    angles = np.sort(random.uniform(0, 2 * np.pi, random.integers(4, 14)))
    corners = np.stack([np.cos(angles), np.sin(angles)], 1) * random.uniform(0.35, 1, (len(angles), 1))
    cv2.fillPoly(tile, [((corners + 1) * TILE / 2).astype(np.int32)], [255])


def _blob(tile: Image, random: Random) -> None:
    radius = np.hypot(*np.mgrid[-1 : 1 : TILE * 1j, -1 : 1 : TILE * 1j])
    tile[_noise(random, random.uniform(1.7, 3)) + 1.5 > 4 * radius**3] = 255


def _branches(tile: Image, random: Random) -> None:
    thickness = int(random.integers(3, 14))
    for _ in range(random.integers(1, 9)):
        heading = random.uniform(0, 2 * np.pi) + np.cumsum(random.normal(0, random.choice([0, 0.25]), 16))
        path = random.uniform(40, TILE - 40, 2) + 12 * np.cumsum([np.cos(heading), np.sin(heading)], 1).T
        cv2.polylines(tile, [path.astype(np.int32)], False, [255], thickness)


def _lattice(tile: Image, random: Random) -> None:
    for view in (tile, tile.T)[: random.integers(1, 3)]:
        period = random.integers(24, 125)
        view[:, np.arange(TILE) % period < random.integers(4, period // 2)] = 255


def _foliage(tile: Image, random: Random) -> None:
    size = random.uniform(8, 40)
    for _ in range(int(random.uniform(200, 700) / size)):
        axes = [int(size * random.uniform(0.6, 1.3)), int(size * random.uniform(0.15, 0.6))]
        cv2.ellipse(
            tile, random.normal(TILE / 2, 45, 2).astype(int).tolist(), axes, random.uniform(0, 180), 0, 360, [255], -1
        )


def _frame(tile: Image, random: Random) -> None:
    """A wheel or a plate with holes."""
    middle, rim = (TILE // 2, TILE // 2), int(random.integers(6, 40))
    if random.random() < 0.5:
        cv2.circle(tile, middle, (TILE - rim) // 2 - 1, [255], rim)
        for angle in random.uniform(0, 2 * np.pi, random.integers(8)):
            cv2.line(tile, middle, (int(128 + 120 * np.cos(angle)), int(128 + 120 * np.sin(angle))), [255], 4)
    else:
        tile[:] = 255
        for left, top, width, height in random.integers(rim, 140, (random.integers(1, 5), 4)):
            tile[top : top + height, left : left + width] = 0
