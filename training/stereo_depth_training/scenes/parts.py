"""Builds shapes from boxes, cylinders, balls and cut-outs, and keeps a stock of them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereo_depth_training.scenes.chance import Rng
from stereo_depth_training.scenes.outlines import KINDS
from stereo_depth_training.scenes.records import PART, place_cubes, rotations

Triple = Sequence[float]
Form = tuple[float, float, float, float]
"""A quadric and its taper, as in `records.PART`."""
BOX, CYLINDER, BALL = (0.0, 0.0, 0.0, 0.0), (1.0, 0.0, 1.0, 0.0), (1.0, 1.0, 1.0, 0.0)
UPRIGHT = (0.0, 0.0, 0.0)


class Builder:
    """Metres. Shapes stand on y = 0 and face -z."""

    def __init__(self, rng: Rng, outlines: range) -> None:
        self.rng, self._outlines = rng, outlines
        self.rows: list[tuple[float, ...]] = []

    def add(
        self, centre: Triple, half: Triple, form: Form = BOX, angles: Triple = UPRIGHT, slot: int = 0, outline: int = 0
    ) -> None:
        self.rows.append((*centre, *half, *angles, *form, slot, outline))

    def rod(self, start: Triple, end: Triple, radius: float, form: Form = CYLINDER, slot: int = 1) -> None:
        x, y, z = (b - a for a, b in zip(start, end, strict=True))
        middle = [(a + b) / 2 for a, b in zip(start, end, strict=True)]
        angles = math.atan2(x, z), math.atan2(math.hypot(x, z), y), 0
        self.add(middle, (radius, math.hypot(x, y, z) / 2 + radius / 2, radius), form, angles, slot)

    def rounded(self) -> Form:
        """A box with its corners, or its edges along one axis, cut off."""
        cut = self.rng.uniform(0.4, 0.65)
        side = self.rng.uniform(0.53, 0.8)
        return self.rng.choice([BOX, (cut, cut, cut, 0), (side, side, 0, 0), (0, side, side, 0), (side, 0, side, 0)])

    def tapered(self) -> Form:
        taper = self.rng.around(0.9)
        return 1 + abs(taper), 0, 1 + abs(taper), taper

    def outline(self, foliage: bool = False) -> int:
        return self.rng.choice(self._outlines[::KINDS] if foliage else self._outlines)

    def tumbled(self, spread: float = math.pi) -> Triple:
        return [self.rng.around(spread) for _ in range(3)]


class Shape(NamedTuple):
    first: int
    last: int
    half: tuple[float, float, float]
    """Its natural size."""


Stock = dict[str, list[Shape]]


def make_stock(
    makers: Mapping[str, Callable[[Builder], None]], variants: int, outlines: range, seed: int
) -> tuple[Stock, NDArray[np.void]]:
    """The variants of each shape, and the parts of them all."""
    builder = Builder(Rng(seed), outlines)
    runs = []
    for name, make in makers.items():
        for _ in range(variants):
            first = len(builder.rows)
            make(builder)
            runs.append((name, first, len(builder.rows)))
    centres, halves, angles, quadrics, rest = np.split(np.array(builder.rows), [3, 6, 9, 12], 1)
    axes = rotations(angles) * halves[:, None]
    extents = np.abs(axes).sum(2)
    shapes: Stock = {name: [] for name in makers}
    for name, first, last in runs:
        run = slice(first, last)
        low, high = (centres[run] - extents[run]).min(0), (centres[run] + extents[run]).max(0)
        half = (high - low) / 2
        centres[run], axes[run] = (centres[run] - low) / half - 1, axes[run] / half[:, None]
        shapes[name].append(Shape(first, last, tuple(half.tolist())))
    parts = np.zeros(len(centres), PART)
    place_cubes(parts, centres, axes)
    parts["quadric"] = quadrics
    parts["taper"], parts["slot"], parts["outline"] = rest.T
    return shapes, parts
