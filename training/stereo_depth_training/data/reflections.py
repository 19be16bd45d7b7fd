"""Makes parts of a real pair glossy. Labels lie where matching was easy, and this turns them into hard cases."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

_MOST_PATCHES = 3
_STRENGTH = 0.3, 0.85
"""Below 1, so that the surface still shows. A patch that hid it would look like a real opening."""


def add_reflections(
    views: NDArray[np.uint8],
    truth: NDArray[np.float32],
    picture: NDArray[np.uint8],
    limit: int,
    rng: Generator,
) -> None:
    """In place, on [2, H, W, 3]. Patches of a surface mirror parts of `picture`, which seem to lie behind it."""
    rows, columns = np.indices(truth.shape, np.float32)
    places = np.argwhere(truth < limit)
    for y, x in places[rng.integers(len(places), size=rng.integers(1, _MOST_PATCHES + 1))] if len(places) else ():
        half_width, half_height, slant = rng.uniform(15, 90), rng.uniform(6, 35), rng.normal(0, 0.15)
        zoom, strength, behind = rng.uniform(0.3, 1.5, 2), rng.uniform(*_STRENGTH), rng.uniform(0, 0.9)
        origin, gain, rise = rng.random(2) * picture.shape[:2], rng.uniform(0.5, 2), rng.normal(0, 0.5)
        # The outline follows the surface, which is taken to have one disparity in each row.
        near = truth[:, max(x - 20, 0) : x + 20]
        known = near < limit
        counted = known.any(1)
        means = np.where(known, near, 0).sum(1)[counted] / known.sum(1)[counted]
        surface = np.interp(np.arange(len(truth)), np.flatnonzero(counted), means)[:, None]
        for side, view in enumerate(views):
            across = columns + side * surface - x
            distance = (across / half_width) ** 4 + ((rows - y - slant * across) / half_height) ** 4
            share = strength * (4 * (1 - distance)).clip(0, 1)[..., None]
            seen = origin[1] + zoom[1] * (columns + side * behind * surface), origin[0] + zoom[0] * (rows + side * rise)
            places = np.stack(seen, -1).astype(np.float32)
            mirrored = cv2.remap(
                picture, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
            )
            view[:] = (view + share * (gain * mirrored - view)).clip(0, 255).round()
