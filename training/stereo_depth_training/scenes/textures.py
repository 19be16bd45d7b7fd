"""Tiles of texture: crops of photographs, drawn patterns, noise and a projector's dots."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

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


def make_textures(count: int, pictures: Path | None, rng: Generator) -> list[Image]:
    """RGB tiles with a mean of 0, on a scale of 255."""
    paths = [Path(str(files("skimage") / "data" / name)) for name in PHOTOGRAPHS]
    if pictures is not None:
        own = sorted(path for path in pictures.rglob("[!.]*") if path.suffix.lower() in _SUFFIXES)
        if not own:
            raise DataError(f"{pictures} holds no pictures to use as textures")
        paths += own
    # A file's size stands for how much there is to see in it.
    sizes = np.array([min(path.stat().st_size, 150_000) for path in paths], float)
    tiles: list[Image] = []
    for path, crops in zip(paths, rng.multinomial(count * 5 // 8, sizes / sizes.sum()), strict=True):
        if crops:
            picture = read_image(path)
            tiles += [_crop(picture, rng) for _ in range(crops)]
    makers = (_leaves, _noise_texture, _pattern, _noise_texture, _lettering, _leaves, _pattern)
    tiles += [makers[i % len(makers)](rng) for i in range(count - len(tiles))]
    return [tile - np.array(cv2.mean(tile)[:3], np.float32) for tile in tiles]


def noise(rng: Generator, falloff: float, stretch: float = 1.0) -> Image:
    """A tile of unit deviation, which repeats without a seam."""
    frequency = np.hypot(np.fft.fftfreq(TILE)[:, None] * stretch, np.fft.rfftfreq(TILE)) + 1 / TILE
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(TILE, TILE))) / frequency**falloff)
    return np.asarray((field - field.mean()) / field.std(), np.float32)


def projector_dots(rng: Generator) -> Image:
    """0 to 1. Real patterns repeat, so a wall under one matches at several disparities."""
    period = int(rng.choice([64, 64, 128, 256]))
    spacing, kind = rng.uniform(6, 16), rng.integers(3)
    dots = np.zeros((period, period), np.float32)
    if kind == 0:
        dots[rng.random(dots.shape) < spacing**-2] = 1
    elif kind == 1:
        steps = np.linspace(0, period, 2 * round(period / spacing / 2), endpoint=False)
        y, x = np.meshgrid(steps, steps, indexing="ij")
        x[::2] += rng.choice([0, steps[1] / 2])
        y, x = np.rint(np.stack([y, x]) + rng.normal(0, rng.choice([0, 0.4, 1.5]), (2, *x.shape))).astype(int) % period
        dots[y, x] = 1
    else:
        # The peaks of waves in many directions lie in rings.
        directions = rng.integers(4, 13)
        angles = np.pi * (np.arange(directions) + rng.random()) / directions
        waves = np.rint(period / spacing * np.stack([np.cos(angles), np.sin(angles)], 1))
        field = np.cos(2 * np.pi / period * (np.indices(dots.shape).T @ waves.T)).sum(2).astype(np.float32)
        dots[field == cv2.dilate(field, np.ones((5, 5)))] = 1
    dots *= rng.uniform(rng.uniform(0.3, 1), 1, dots.shape)
    repeated = np.pad(np.tile(dots, (TILE // period,) * 2), 8, "wrap")
    blurred = cv2.GaussianBlur(repeated, (0, 0), rng.uniform(0.7, 0.6 + spacing / 8))[8:-8, 8:-8]
    return np.asarray(blurred / blurred.max())


def _crop(picture: Image, rng: Generator) -> Image:
    height, width = picture.shape[:2]
    side = int(min(height, width) * rng.uniform(0.45, 1))
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    tile = cv2.resize(picture[top : top + side, left : left + side], (TILE, TILE), interpolation=cv2.INTER_AREA)
    return tile if tile.ndim == 3 else cv2.cvtColor(tile, cv2.COLOR_GRAY2RGB)


def _colour(rng: Generator) -> list[float]:
    return [float(value) for value in np.clip(rng.uniform(0, 255) + rng.normal(0, 35, 3), 0, 255)]


def _noise_texture(rng: Generator) -> Image:
    field = noise(rng, rng.uniform(0.3, 1.6), rng.choice([1, 1, 4, 12]))
    return np.asarray(35 * field[..., None] + 10 * noise(rng, 1.5)[..., None] * rng.normal(size=3))


def _leaves(rng: Generator) -> Image:
    """Flat shapes that cover one another: edges in the picture that are not edges in depth."""
    tile = np.full((TILE, TILE, 3), _colour(rng), np.uint8)
    for _ in range(int(2 ** rng.uniform(2, 8))):
        centre, size = rng.integers(0, TILE, 2), (2 ** rng.uniform(1, 6.3, 2)).astype(int)
        if rng.random() < 0.6:
            cv2.rectangle(tile, (centre - size).tolist(), (centre + size).tolist(), _colour(rng), -1)
        else:
            cv2.ellipse(tile, centre.tolist(), size.tolist(), rng.uniform(0, 180), 0, 360, _colour(rng), -1)
    return np.asarray(cv2.GaussianBlur(tile, (0, 0), 0.6) + 2 * noise(rng, 0.8)[..., None])


def _pattern(rng: Generator) -> Image:
    """Stripes, chequers, tiles and dots, which match in many places."""
    down, across = np.sin(np.mgrid[:TILE, :TILE] * 2 * np.pi * rng.integers(4, 48, (2, 1, 1)) / TILE)
    field = (across, across * down, np.maximum(across, down), (across + down) / 2)[rng.integers(4)]
    field = np.tanh((field - rng.uniform(0, 0.9)) * rng.uniform(1, 6))
    return np.asarray(field[..., None] * rng.normal(50, 20, 3) + rng.uniform(0, 8) * noise(rng, 1)[..., None])


def _lettering(rng: Generator) -> Image:
    tile, ink, size = np.full((TILE, TILE, 3), _colour(rng), np.uint8), _colour(rng), rng.uniform(0.3, 1.5)
    for row in range(10, TILE, int(size * rng.uniform(30, 90))):
        text = "".join(map(chr, rng.integers(48, 123, rng.integers(3, 40))))
        cv2.putText(tile, text, (int(rng.integers(60)), row), 0, size, ink, 1 + int(size), cv2.LINE_AA)
    return tile
