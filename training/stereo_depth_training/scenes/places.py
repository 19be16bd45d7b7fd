"""The kinds of scene: furnished rooms, streets, and heaps of things in the air."""

import math

import numpy as np
from numpy.typing import NDArray

from stereo_depth_training.scenes.interior import FURNITURE, Interior, hang, lay_table, thing_label
from stereo_depth_training.scenes.layout import Scene
from stereo_depth_training.scenes.materials import Look
from stereo_depth_training.scenes.parts import Triple
from stereo_depth_training.scenes.records import Label

_ON_FLOORS = FURNITURE | {"plant": 1.5, "heap": 2, "machine": 1.5, "solid": 2}
_IN_STREETS = {"car": 5, "tree": 4, "sign": 3, "railing": 1, "heap": 1, "machine": 0.5}
_IN_THE_AIR = _ON_FLOORS | {"solid": 16, "cut_out": 12, "vessel": 4, "heap": 6, "machine": 8, "cable": 4, "plant": 4}


def room(scene: Scene) -> None:
    rng = scene.rng
    height = rng.uniform(0.15, 1.7)
    pitch = rng.uniform(-0.15, 0.15) + height * rng.uniform(0, 0.35)
    if rng.chance(0.75):
        # The window is on the furniture, and not on a wall above it.
        downwards = math.atan2(height - rng.uniform(0.1, 0.9), rng.uniform(1.5, 3.5))
        scene.cy = scene.size.height / 2 - scene.focal * math.tan(downwards - pitch)
    scene.aim(height, (rng.sometimes(0.8, rng.around(0.8)), pitch, rng.sometimes(0.6, rng.gauss(0, 0.05))))
    scene.blank_share = rng.uniform(0.2, 0.9)
    low = np.array([-rng.uniform(0.7, 4), 0, -rng.uniform(1, 3)])
    high = np.array([rng.uniform(0.7, 4), rng.uniform(2.3, 3.2), rng.log_uniform(2.2, 8)])
    inside = Interior(scene, low, high)
    clear = min(inside.nearest, rng.log_uniform(0.6, 2))

    for _ in range(rng.randint(2, 16)):
        ray = scene.any_ray(0.2)
        name, limit = rng.weighted(_ON_FLOORS), inside.meet(ray * [1, 0, 1] if ray[1] > 0 else ray)[0]
        yaw = rng.around(math.pi) if rng.chance(0.5) else math.pi / 2 * rng.randrange(4)
        lay_table(scene, name, _stand(scene, name, ray, rng.uniform(0.4, 1) * limit, clear, yaw))
    for _ in range(rng.randint(0, 7)):
        hang(scene, inside)
    for _ in range(rng.choice([0, 0, 1, 2])):
        inside.partition(clear)
    scene.set_baseline(min(inside.nearest, 1.25 * clear), scene.top_disparity(0.55))


def _stand(scene: Scene, name: str, ray: NDArray[np.float64], depth: float, clear: float, yaw: float) -> Triple:
    """Stands a shape on the ground below a ray, at least `clear` away. Gives the middle of its top."""
    rng, shape = scene.rng, scene.shape(name)
    half = [side * rng.uniform(0.85, 1.2) for side in shape.half]
    x, _, z = ray * max(depth, clear + 1.2 * math.hypot(half[0], half[2]))
    look = Look.GLOSSY if name == "car" else Look.TEXTURED if name == "tree" else Look.ANY
    scene.put(shape, (x, half[1], z), half, (yaw, 0, 0), thing_label(name), look)
    return x, 2 * half[1], z


def street(scene: Scene) -> None:
    rng, box = scene.rng, scene.shape("box")
    height = rng.uniform(0.4, 2)
    scene.indoors = False
    scene.cy = scene.size.height * rng.uniform(-0.1, 0.9)
    scene.aim(height, (rng.gauss(0, 0.2), rng.gauss(0, 0.03), rng.gauss(0, 0.02)))
    scene.hang_lamp((rng.around(300), rng.uniform(80, 300), rng.around(300)), 600)
    scene.put(box, (0, -0.5, 100), (200, 0.5, 200), label=Label.GROUND, look=Look.FLOOR, distance=4 * height)
    for side in (-1, 1):
        kerb, z = rng.uniform(2, 9), rng.uniform(0, 15)
        scene.put(box, (side * (kerb + 20), 0, 60), (20, 0.1, 80), label=Label.GROUND, look=Look.FLOOR, distance=12)
        line = rng.uniform(0.05, 0.15), 0.002, rng.log_uniform(1, 40)
        scene.put(box, (side * rng.uniform(0.5, kerb), 0, z + 4), line, label=Label.GROUND, distance=8)
        for _ in range(rng.randint(0, 4)):
            half = rng.uniform(3, 8), rng.log_uniform(0.5, 9), rng.uniform(3, 12)
            centre = side * (kerb + rng.uniform(1, 6) + half[0]), half[1], z + half[2]
            scene.put(box, centre, half, label=Label.WALL, look=rng.choice([Look.WALL, Look.TEXTURED, Look.FLOOR]))
            z += 2 * half[2] + rng.uniform(0, 8)
    if rng.chance(0.6):
        half = 150, rng.uniform(2, 14), 1
        scene.put(box, (0, half[1], rng.uniform(50, 150)), half, label=Label.WALL, look=Look.TEXTURED)
    clear = rng.uniform(2, 7)
    for _ in range(rng.randint(4, 28)):
        yaw = rng.around(math.pi) if rng.chance(0.25) else rng.gauss(0, 0.05)
        _stand(scene, rng.weighted(_IN_STREETS), scene.any_ray(0.2), rng.log_uniform(5, 70), clear, yaw)
    scene.set_baseline(min(clear + 1, scene.nearest_ground()), scene.top_disparity(0.25))


def clutter(scene: Scene) -> None:
    rng, size, box = scene.rng, scene.size, scene.shape("box")
    top = scene.top_disparity(0.15)
    scene.set_baseline(1.0, top)
    farthest = top * (0.04 + 0.6 * rng.random() ** 1.5)
    far = scene.depth(farthest)
    scene.hang_lamp((rng.around(1.5), rng.uniform(0, 1.5), rng.uniform(-1, 0.8)), rng.uniform(1, 4) * math.sqrt(far))
    middle = scene.ray(size.width / 2, size.height / 2)
    angles = rng.gauss(0, 0.3), rng.gauss(0, 0.12), rng.sometimes(0.4, rng.around(math.pi))
    scene.put(box, (middle * far).tolist(), (6 * far, 6 * far, 0.01), angles, Label.WALL, Look.WALL)
    if rng.chance(0.6):
        edge = scene.ray(size.width / 2, size.height) * rng.uniform(1.1, max(1.2, 0.6 * far))
        pitch = -math.atan(middle[1]) - rng.uniform(0.05, 0.6)
        half: Triple = 4 * far, 0.002, 4 * far
        scene.put(box, edge.tolist(), half, (0, pitch, rng.gauss(0, 0.06)), Label.GROUND, Look.FLOOR, 1.3 * edge[2])
    upright = rng.random()
    for _ in range(round(rng.uniform(2, 20) * max(1, math.sqrt(size.width * size.height) / 200))):
        name, depth = rng.weighted(_IN_THE_AIR), scene.depth(rng.uniform(farthest, 0.9 * top))
        shape = scene.shape(name)
        radius = rng.log_uniform(25, 220) * depth / scene.focal
        half = [side * radius / max(shape.half) * rng.uniform(0.7, 1) for side in shape.half]
        tilt = 0.1 if rng.chance(upright) else math.pi
        angles = rng.around(1 if name == "cut_out" else math.pi), rng.around(min(tilt, 1)), rng.around(tilt)
        scene.put(shape, (scene.any_ray() * max(depth, 1 + 0.6 * radius)).tolist(), half, angles, thing_label(name))
