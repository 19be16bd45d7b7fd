"""The kinds of scene: furnished rooms, streets, and heaps of things in the air."""

import math

import numpy as np
from numpy.typing import NDArray

from stereo_depth_training.scenes.layout import Scene
from stereo_depth_training.scenes.materials import Look
from stereo_depth_training.scenes.parts import Triple
from stereo_depth_training.scenes.records import Label

_FURNITURE = {"table": 4, "chair": 6, "sofa": 3, "shelf": 2, "cabinet": 2, "lamp": 2, "railing": 1, "stairs": 0.8}
_ON_FLOORS = _FURNITURE | {"plant": 1.5, "heap": 2, "machine": 1.5, "solid": 2}
_ON_TABLES = {"vessel": 6, "solid": 2, "plant": 1, "heap": 1, "machine": 1, "lamp": 1}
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
    scene.hang_lamp(
        [rng.uniform(a + 0.3, b - 0.3) for a, b in zip((low[0], 1.3, low[2]), high, strict=True)], rng.uniform(1, 4)
    )

    def meet(ray: NDArray[np.float64]) -> tuple[float, int]:
        depths = (np.where(ray > 0, high, low) - scene.origin) / np.where(ray == 0, -1e-9, ray)
        return float(depths.min()), int(depths.argmin())

    typical = meet(scene.ray(scene.size.width / 2, scene.size.height / 2))[0]
    _walls(scene, low, high, typical)
    nearest = min(meet(ray)[0] for ray in scene.corner_rays())
    clear = min(nearest, rng.log_uniform(0.6, 2))

    for _ in range(rng.randint(2, 16)):
        ray = scene.any_ray(0.2)
        name, limit = rng.weighted(_ON_FLOORS), meet(ray * [1, 0, 1] if ray[1] > 0 else ray)[0]
        yaw = rng.around(math.pi) if rng.chance(0.5) else math.pi / 2 * rng.randrange(4)
        top = _stand(scene, name, ray, rng.uniform(0.4, 1) * limit, clear, yaw)
        if top and name in ("table", "cabinet"):
            for _ in range(rng.randint(0, 4)):
                item, size = rng.weighted(_ON_TABLES), rng.uniform(0.05, 0.22)
                shape = scene.shape(item)
                half: Triple = [side * size / max(shape.half) for side in shape.half]
                centre = top[0] + rng.around(0.25), top[1] + half[1], top[2] + rng.around(0.25)
                scene.put(shape, centre, half, (rng.around(math.pi), 0, 0), _label(item))
    for _ in range(rng.randint(0, 7)):
        ray = scene.any_ray()
        depth, axis = meet(ray)
        _hang(scene, (scene.origin + depth * ray).tolist(), axis, depth)
    for _ in range(rng.choice([0, 0, 1, 2])):
        # A pillar, a partition or a door that stands open.
        ray, half = scene.any_ray(0.3), (rng.log_uniform(0.06, 0.9), high[1] / 2, rng.log_uniform(0.02, 0.3))
        x, _, z = ray * max(meet(ray)[0] * rng.uniform(0.4, 1), clear + half[0])
        scene.put(
            scene.shape("box"), (x, half[1], z), half, (rng.choice([0, math.pi / 2]), 0, 0), Label.WALL, Look.WALL
        )
    scene.set_baseline(min(nearest, 1.25 * clear), _top_disparity(scene, 0.55))


def _walls(scene: Scene, low: NDArray[np.float64], high: NDArray[np.float64], typical: float) -> None:
    rng, box = scene.rng, scene.shape("box")
    skirting = rng.sometimes(0.7, rng.choice([0.04, 0.07, 0.07, 0.5]))
    for axis, side in ((2, 1), (1, -1), (0, 1), (0, -1), (1, 1), (2, -1)):
        centre, half = (low + high) / 2, (high - low) / 2 + 0.1
        centre[axis], half[axis] = (high if side > 0 else low)[axis] + 0.1 * side, 0.1
        label, look = (Label.GROUND, Look.FLOOR) if (axis, side) == (1, -1) else (Label.WALL, Look.WALL)
        scene.put(box, centre.tolist(), half.tolist(), label=label, look=look, distance=min(typical, 4))
        if skirting and axis != 1 and (axis, side) != (2, -1):
            centre[1], half[1], half[axis] = skirting, skirting, 0.118
            scene.put(box, centre.tolist(), half.tolist(), label=Label.WALL, distance=typical)


def _hang(scene: Scene, point: Triple, axis: int, depth: float) -> None:
    """On a wall a picture, a window, blinds or a curtain; on the floor a rug, and from the ceiling a lamp."""
    rng, yaw = scene.rng, math.pi / 2 * (axis == 0)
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


def _stand(scene: Scene, name: str, ray: NDArray[np.float64], depth: float, clear: float, yaw: float) -> Triple:
    """Stands a shape on the ground below a ray, at least `clear` away. Gives the middle of its top."""
    rng, shape = scene.rng, scene.shape(name)
    half = [side * rng.uniform(0.85, 1.2) for side in shape.half]
    x, _, z = ray * max(depth, clear + 1.2 * math.hypot(half[0], half[2]))
    look = Look.GLOSSY if name == "car" else Look.TEXTURED if name == "tree" else Look.ANY
    scene.put(shape, (x, half[1], z), half, (yaw, 0, 0), _label(name), look)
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
    steepest = max(-ray[1] for ray in scene.corner_rays())
    clear = rng.uniform(2, 7)
    for _ in range(rng.randint(4, 28)):
        yaw = rng.around(math.pi) if rng.chance(0.25) else rng.gauss(0, 0.05)
        _stand(scene, rng.weighted(_IN_STREETS), scene.any_ray(0.2), rng.log_uniform(5, 70), clear, yaw)
    scene.set_baseline(min(clear + 1, height / max(steepest, 0.01)), _top_disparity(scene, 0.25))


def clutter(scene: Scene) -> None:
    rng, size, box = scene.rng, scene.size, scene.shape("box")
    top = _top_disparity(scene, 0.15)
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
        scene.put(shape, (scene.any_ray() * max(depth, 1 + 0.6 * radius)).tolist(), half, angles, _label(name))


def _top_disparity(scene: Scene, small: float) -> float:
    """The largest disparity: often that of a small camera, whatever the range."""
    rng = scene.rng
    return rng.log_uniform(14, 64) if rng.chance(small) else scene.size.disparity_range * rng.uniform(0.4, 1)


def _label(name: str) -> Label:
    return Label.FURNITURE if name in _FURNITURE else Label.PLANT if name in ("plant", "tree") else Label.THING
