"""A tidy room as a robot sees it: open floor, furniture in groups a few metres off, and blank walls behind it."""

import math

import numpy as np

from stereo_depth_training.scenes.interior import Interior, hang, lay_table, thing_label
from stereo_depth_training.scenes.layout import Scene
from stereo_depth_training.scenes.parts import Shape
from stereo_depth_training.scenes.records import Label

_ALONE = {"chair": 3, "sofa": 3, "lamp": 2, "table": 2, "railing": 1, "plant": 1, "machine": 0.5}
_AT_WALLS = {"cabinet": 3, "shelf": 2, "sofa": 3, "table": 3, "chair": 2, "lamp": 2, "stairs": 2, "plant": 1}


def home(scene: Scene) -> None:
    rng = scene.rng
    scene.frame(rng.log_uniform(max(scene.size.width, 420), max(scene.size.width, 760)))
    height = rng.uniform(0.2, 1.4)
    pitch = rng.uniform(-0.08, 0.08) + height * rng.uniform(0, 0.25)
    downwards = math.atan2(height - rng.uniform(0.2, 1.1), rng.uniform(2, 4))
    scene.cy = scene.size.height / 2 - scene.focal * math.tan(downwards - pitch)
    scene.aim(height, (rng.sometimes(0.85, rng.around(0.8)), pitch, rng.sometimes(0.5, rng.gauss(0, 0.03))))
    scene.blank_share = rng.uniform(0.5, 0.9)
    low = np.array([-rng.uniform(1.2, 4), 0, -rng.uniform(1, 3)])
    inside = Interior(scene, low, np.array([rng.uniform(1.2, 4), rng.uniform(2.4, 3.4), rng.uniform(2.5, 6)]))
    clear = rng.uniform(0.8, 2)

    for _ in range(rng.randint(1, 3)):
        ray = scene.any_ray(0.05) * [1, 0, 1]
        x, _, z = ray * max(rng.uniform(0.5, 0.85) * inside.meet(ray)[0], clear + 0.9)
        yaw = rng.around(math.pi) if rng.chance(0.3) else math.pi / 2 * rng.randrange(4)
        rng.weighted({_dining_set: 4, _lounge: 2, _single: 3})(scene, x, z, yaw)
    for _ in range(rng.randint(0, 4)):
        ray = scene.any_ray(0.15) * [1, 0, 1]
        (depth, axis), name = inside.meet(ray), rng.weighted(_AT_WALLS)
        shape, point = scene.shape(name), ray * depth
        point[axis] -= math.copysign(shape.half[2] + rng.log_uniform(0.02, 0.4), ray[axis])
        _stand(scene, name, shape, point[0], point[2], math.copysign(math.pi / 2, ray[0]) * (axis == 0))
    for _ in range(rng.randint(0, 4)):
        hang(scene, inside)
    if rng.chance(0.25):
        inside.partition(clear)
    scene.set_baseline(min(inside.nearest, 1.25 * clear), scene.top_disparity(0.8))
    scene.soft_light = rng.chance(0.75)


def _dining_set(scene: Scene, x: float, z: float, yaw: float) -> None:
    rng, table, chair = scene.rng, scene.shape("table"), scene.shape("chair")
    _stand(scene, "table", table, x, z, yaw)
    across, _, along = table.half
    seats = [(side * across / 2, end * along, math.pi * (end < 0)) for side in (-1, 1) for end in (-1, 1)]
    seats += [(side * across, 0, side * math.pi / 2) for side in (-1, 1)]
    for right, ahead, turn in rng.sample(seats, rng.randint(1, 6)):
        out = rng.uniform(0, 0.35)
        place = _turned(right + out * math.sin(turn), ahead + out * math.cos(turn), yaw)
        _stand(scene, "chair", chair, x + place[0], z + place[1], yaw + turn + rng.gauss(0, 0.25))


def _lounge(scene: Scene, x: float, z: float, yaw: float) -> None:
    rng = scene.rng
    _stand(scene, "table", scene.shape("table"), x, z, yaw, rng.uniform(0.5, 0.8))
    if rng.chance(0.6):
        scene.put(scene.shape("box"), (x, 0, z), (rng.uniform(0.6, 1.2), 0.01, 0.7), (yaw, 0, 0), Label.GROUND)
    for turn in rng.sample([0, math.pi / 2, -math.pi / 2], rng.randint(1, 2)):
        right, ahead = _turned(0, rng.uniform(1, 1.5), yaw + turn)
        _stand(scene, "sofa", scene.shape("sofa"), x + right, z + ahead, yaw + turn)


def _single(scene: Scene, x: float, z: float, yaw: float) -> None:
    name = scene.rng.weighted(_ALONE)
    _stand(scene, name, scene.shape(name), x, z, yaw)


def _stand(scene: Scene, name: str, shape: Shape, x: float, z: float, yaw: float, size: float = 1.0) -> None:
    """Unless it would touch the camera."""
    half = [size * side for side in shape.half]
    if math.hypot(x, z) > math.hypot(half[0], half[2]) + 0.5:
        scene.put(shape, (x, half[1], z), half, (yaw, 0, 0), thing_label(name))
        lay_table(scene, name, (x, 2 * half[1], z))


def _turned(right: float, ahead: float, yaw: float) -> tuple[float, float]:
    return right * math.cos(yaw) + ahead * math.sin(yaw), ahead * math.cos(yaw) - right * math.sin(yaw)
