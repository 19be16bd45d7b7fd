"""A town street from between its cars. Their paint and glass mirror the houses and trees all around."""

import math

from stereo_depth_training.scenes.interior import thing_label
from stereo_depth_training.scenes.layout import Scene
from stereo_depth_training.scenes.materials import Look
from stereo_depth_training.scenes.records import Label


def traffic(scene: Scene) -> None:
    rng, height = scene.rng, scene.rng.uniform(0.6, 1.9)
    scene.indoors = False
    scene.cy = scene.size.height / 2 - scene.focal * (height - rng.uniform(0.5, 1.6)) / rng.uniform(4, 14)
    scene.aim(height, (rng.gauss(0, 0.25), rng.gauss(0, 0.02), rng.gauss(0, 0.015)))
    scene.hang_lamp((rng.around(300), rng.uniform(120, 400), rng.around(300)), 900)
    scene.put(scene.shape("box"), (0, -0.5, 0), (200, 0.5, 200), label=Label.GROUND, look=Look.FLOOR, distance=8)
    for side in (-1, 1):
        lane, z = rng.uniform(2.2, 5), rng.uniform(4.5, 8)
        for _ in range(rng.randint(2, 6)):
            z += _car(scene, side * lane, z, rng.sometimes(0.2, rng.around(1.6))) + rng.log_uniform(0.5, 6)
        _pavement(scene, side, lane + rng.uniform(1, 2))
    for _ in range(rng.randint(0, 2)):
        _car(scene, rng.around(1.2), rng.log_uniform(6, 30), rng.sometimes(0.3, rng.around(math.pi)))
    for z in (-rng.uniform(15, 40), rng.uniform(50, 120)):
        half = 150, rng.uniform(2, 12), 1
        scene.put(scene.shape("box"), (0, half[1], z), half, label=Label.WALL, look=Look.TEXTURED)
    scene.set_baseline(min(3, scene.nearest_ground()), scene.top_disparity(0.1))


def _car(scene: Scene, x: float, z: float, yaw: float) -> float:
    """Gives its length."""
    shape = scene.shape("sleek_car")
    scene.put(shape, (x, shape.half[1], z), shape.half, (yaw + scene.rng.gauss(0, 0.05), 0, 0), look=Look.POLISHED)
    return 2 * shape.half[2]


def _pavement(scene: Scene, side: int, kerb: float) -> None:
    """With the houses behind it, and the trees and posts on it."""
    rng, box, width = scene.rng, scene.shape("box"), scene.rng.uniform(1.5, 6)
    scene.put(box, (side * (kerb + 20), 0, 0), (20, 0.1, 120), label=Label.GROUND, look=Look.FLOOR, distance=12)
    z = -20.0
    for _ in range(rng.randint(2, 5)):
        half = 5, rng.log_uniform(1.5, 10), rng.uniform(5, 12)
        centre = side * (kerb + width + rng.uniform(0, 2) + half[0]), half[1], z + half[2]
        scene.put(box, centre, half, label=Label.WALL, look=rng.choice([Look.TEXTURED, Look.FLOOR]), distance=25)
        z += 2 * half[2] + rng.sometimes(0.5, rng.uniform(0, 8))
    for _ in range(rng.randint(2, 12)):
        name, look = ("tree", Look.TEXTURED) if rng.chance(0.45) else ("sign", Look.ANY)
        shape = scene.shape(name)
        centre = side * (kerb + rng.uniform(0, width)), shape.half[1], rng.log_uniform(4, 50)
        scene.put(shape, centre, shape.half, (rng.around(math.pi), 0, 0), thing_label(name), look)
