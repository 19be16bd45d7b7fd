"""What every room has: walls, a lamp, and things on the walls and on the tables."""

import math

import numpy as np
from numpy.typing import NDArray

from stereo_depth_training.scenes.layout import Scene
from stereo_depth_training.scenes.materials import Look
from stereo_depth_training.scenes.parts import Triple
from stereo_depth_training.scenes.records import Label

FURNITURE = {"table": 4, "chair": 6, "sofa": 3, "shelf": 2, "cabinet": 2, "lamp": 2, "railing": 1, "stairs": 0.8}
_ON_TABLES = {"vessel": 6, "solid": 2, "plant": 1, "heap": 1, "machine": 1, "lamp": 1}


class Interior:
    """Puts a lit, empty room with the corners `low` and `high` around the scene's camera."""

    def __init__(self, scene: Scene, low: NDArray[np.float64], high: NDArray[np.float64]) -> None:
        self._scene, self._low, self._high = scene, low, high
        place = [scene.rng.uniform(a + 0.3, b - 0.3) for a, b in zip((low[0], 1.3, low[2]), high, strict=True)]
        scene.hang_lamp(place, scene.rng.uniform(1, 4))
        self._walls(self.meet(scene.ray(scene.size.width / 2, scene.size.height / 2))[0])
        self.nearest = min(self.meet(ray)[0] for ray in scene.corner_rays())

    def meet(self, ray: NDArray[np.float64]) -> tuple[float, int]:
        """At what depth a ray leaves the room, and along which axis."""
        depths = (np.where(ray > 0, self._high, self._low) - self._scene.origin) / np.where(ray == 0, -1e-9, ray)
        return float(depths.min()), int(depths.argmin())

    def partition(self, clear: float) -> None:
        """Or a pillar, or a door that stands open, at least `clear` away."""
        scene, rng = self._scene, self._scene.rng
        ray, half = scene.any_ray(0.3), (rng.log_uniform(0.06, 0.9), self._high[1] / 2, rng.log_uniform(0.02, 0.3))
        x, _, z = ray * max(self.meet(ray)[0] * rng.uniform(0.4, 1), clear + half[0])
        box = scene.shape("box")
        scene.put(box, (x, half[1], z), half, (rng.choice([0, math.pi / 2]), 0, 0), Label.WALL, Look.WALL)

    def _walls(self, typical: float) -> None:
        scene, low, high = self._scene, self._low, self._high
        box = scene.shape("box")
        skirting = scene.rng.sometimes(0.7, scene.rng.choice([0.04, 0.07, 0.07, 0.5]))
        for axis, side in ((2, 1), (1, -1), (0, 1), (0, -1), (1, 1), (2, -1)):
            centre, half = (low + high) / 2, (high - low) / 2 + 0.1
            centre[axis], half[axis] = (high if side > 0 else low)[axis] + 0.1 * side, 0.1
            label, look = (Label.GROUND, Look.FLOOR) if (axis, side) == (1, -1) else (Label.WALL, Look.WALL)
            scene.put(box, centre.tolist(), half.tolist(), label=label, look=look, distance=min(typical, 4))
            if skirting and axis != 1 and (axis, side) != (2, -1):
                centre[1], half[1], half[axis] = skirting, skirting, 0.118
                scene.put(box, centre.tolist(), half.tolist(), label=Label.WALL, distance=typical)


def hang(scene: Scene, inside: Interior) -> None:
    """On a wall a picture, a window, blinds or a curtain; on the floor a rug, and from the ceiling a lamp."""
    rng, ray = scene.rng, scene.any_ray()
    depth, axis = inside.meet(ray)
    point, yaw = (scene.origin + depth * ray).tolist(), math.pi / 2 * (axis == 0)
    if axis == 1 and point[1] < 1:
        half = rng.uniform(0.2, 1), rng.uniform(0.003, 0.015), rng.uniform(0.2, 1)
        scene.put(scene.shape("box"), point, half, (rng.around(1), 0, 0), Label.GROUND)
        return
    shape = scene.shape("lamp" if axis == 1 else rng.weighted({"panel": 6, "curtain": 1, "shelf": 1}))
    look = rng.weighted({Look.TEXTURED: 3, Look.ANY: 3, Look.GLOWING: 2})
    scene.put(shape, point, shape.half, (yaw, 0, math.pi * (axis == 1)), Label.WALL, look, depth)
    if look == Look.GLOWING and axis != 1 and rng.chance(0.3):
        blinds = scene.put(scene.shape("box"), point, (*shape.half[:2], 0.06), (yaw, 0, 0), Label.WALL)
        blinds.slats = 0, shape.half[1] / rng.uniform(0.015, 0.05), rng.uniform(0.3, 0.8)


def lay_table(scene: Scene, name: str, top: Triple) -> None:
    """Small things around the middle of a piece's top, if it is a piece that has one."""
    rng = scene.rng
    for _ in range(rng.randint(0, 4) if name in ("table", "cabinet") else 0):
        item, size = rng.weighted(_ON_TABLES), rng.uniform(0.05, 0.22)
        shape = scene.shape(item)
        half: Triple = [side * size / max(shape.half) for side in shape.half]
        centre = top[0] + rng.around(0.25), top[1] + half[1], top[2] + rng.around(0.25)
        scene.put(shape, centre, half, (rng.around(math.pi), 0, 0), thing_label(item))


def thing_label(name: str) -> Label:
    return Label.FURNITURE if name in FURNITURE else Label.PLANT if name in ("plant", "tree") else Label.THING
