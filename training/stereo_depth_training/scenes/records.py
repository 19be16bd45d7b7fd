"""A scene as the ray tracer reads it. Lengths are metres, and y is up.

A part is a unit cube, cut by a quadric and placed in a shape. A shape, such as a chair, is a run of parts that fills a
unit cube in its turn. An instance places a shape in a scene.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

MOST_INSTANCES = 72
SLOTS = 3
"""Materials of an instance."""


class Label(IntEnum):
    GROUND = 0
    WALL = 1
    SKY = 2
    FURNITURE = 3
    PLANT = 4
    THING = 5


def _record(floats: str, integers: str = "", **arrays: tuple[int, ...]) -> np.dtype[np.void]:
    fields: list[Any] = [(name, "f4", shape) for name, shape in arrays.items()]
    fields += [(name, "f4") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields, align=True)


# `to_unit` maps an offset from `centre` into the unit cube, and `radius` bounds that cube.
# A part is solid where quadric · (x², y², z²) + taper · y ≤ 1, and where its `outline`, if it has one, is.
PART = _record("radius taper", "outline slot", centre=(3,), to_unit=(3, 3), quadric=(3,))
# `slats` is how many there are across and down, and `duty` how much of each period is solid.
INSTANCE = _record("radius duty", "first last label", centre=(3,), to_unit=(3, 3), half=(3,), slats=(2,))
# A material with a `cell` size is laid in tiles. They are alike, unless `shuffle` moves the texture or `tone` varies.
MATERIAL = _record(
    "contrast cosine sine offset grain grain_size grout grout_tone stagger shuffle tone "
    "gloss shininess mirror roughness glow softness",
    "texture noise",
    colour=(3,),
    texel=(2,),
    cell=(2,),
)
# `axes` are the camera's right, down and forward. The right view's rows are out by `drift` · (1, column).
SCENE = _record(
    "focal cx cy baseline gamma ambient occlusion lamp_power lamp_reach lamp_size shadow mottle mottle_size "
    "mottle_edge relit clouds dot_power dot_scale dot_angle dot_warp dot_place",
    "instances smooth dots",
    origin=(3,),
    axes=(3, 3),
    drift=(2,),
    lamp=(3,),
    daylight=(3,),
    sky=(3,),
    horizon=(3,),
)


def rotations(angles: Any) -> NDArray[np.float64]:
    """Matrices from yaw, pitch and roll."""
    return np.asarray(Rotation.from_euler("YXZ", angles).as_matrix())


def place_cubes(records: NDArray[np.void], centres: Any, axes: NDArray[np.float64]) -> None:
    """The columns of `axes` [N, 3, 3] lead from each cube's centre to its faces."""
    records["centre"], records["to_unit"] = centres, np.linalg.inv(axes)
    corners = axes @ np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, 1, -1]])
    records["radius"] = np.linalg.norm(corners, axis=1).max(1)
