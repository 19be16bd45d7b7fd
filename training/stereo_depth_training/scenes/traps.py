"""What misleads a matcher: things that repeat, that have no texture along the rows, or that are nearer than the range.

Where the images cannot tell, the network must learn to say so. Sizes here are in pixels.
"""

import math

from stereo_depth_training.scenes.layout import Placed, Scene
from stereo_depth_training.scenes.materials import Look
from stereo_depth_training.scenes.records import Label

_ENDLESS = 2500.0


def bare(scene: Scene) -> None:
    """Traps before one wall, or before the sky, and often in perfectly even light."""
    rng, size = scene.rng, scene.size
    scene.flat_light = rng.chance(0.6)
    scene.set_baseline(1.0, size.disparity_range)
    scene.hang_lamp((rng.around(2), rng.uniform(0, 2), -1), 10)
    look = rng.weighted({Look.TEXTURED: 10, Look.PERIODIC: 4, Look.WALL: 3, Look.PLAIN: 1})
    top = min(size.disparity_range, rng.choice([64, 256]))
    behind = rng.uniform(2, 0.9 * top) if look == Look.PERIODIC or rng.chance(0.2) else rng.log_uniform(1.5, 0.4 * top)
    if rng.chance(0.12):
        # The horizon, or a skyline of blocks.
        scene.indoors = False
        line = size.height * rng.uniform(0.3, 0.9)
        _sheet(scene, size.width / 2, line + 400, (_ENDLESS, 400), behind, Look.TEXTURED).label = Label.WALL
        for _ in range(rng.randint(0, 4)):
            half = rng.log_uniform(10, 150), rng.log_uniform(10, 150)
            _sheet(scene, rng.uniform(0, size.width), line, half, behind * rng.uniform(1, 2), Look.ANY)
    else:
        wall = _sheet(scene, size.width / 2, size.height / 2, (_ENDLESS, _ENDLESS), behind, look)
        wall.label = Label.WALL
        wall.angles = rng.sometimes(0.4, rng.around(0.7)), rng.sometimes(0.3, rng.around(0.7)), 0
    for _ in range(rng.choice([0, 0, 1] if look == Look.PERIODIC else [0, 1, 1, 1, 1, 2, 2])):
        add_trap(scene, behind + 1, top)


def add_trap(scene: Scene, lowest: float, highest: float) -> None:
    rng = scene.rng
    add = rng.weighted({_fence: 3, _rails: 3, _poles: 3, _tiles: 1})
    add(scene, rng.uniform(min(lowest, 0.9 * highest), 0.97 * highest))


def add_intruder(scene: Scene) -> None:
    """A pole, a hand or the like that is nearer than the range. It has no match, just like an occluded background."""
    rng, size = scene.rng, scene.size
    disparity = size.disparity_range * 3 ** (rng.random() ** 2)
    half_width = rng.log_uniform(3, 90)
    half = half_width, rng.choice([_ENDLESS, half_width + rng.uniform(0, 150)])
    column, line = rng.uniform(0, size.width + disparity / 2), rng.uniform(0, size.height)
    shape = "cut_out" if half_width > 20 and half[1] < _ENDLESS and rng.chance(0.5) else "box"
    intruder = _sheet(scene, column, line, half, disparity, rng.choice([Look.PLAIN, Look.ANY, Look.TEXTURED]), shape)
    intruder.angles = 0, 0, rng.choice([0, rng.gauss(0, 0.03), rng.gauss(0, 0.8)])


def _fence(scene: Scene, disparity: float) -> None:
    rng = scene.rng
    fence = _patch(scene, disparity, rng.weighted({Look.PLAIN: 5, Look.ANY: 3, Look.TEXTURED: 2}))
    period = rng.log_uniform(8, 100) * fence.distance / scene.focal
    across, down = rng.weighted({(1, 0): 7, (1, 1): 2, (0, 1): 1})
    fence.slats = across * 2 * fence.half[0] / period, down * 2 * fence.half[1] / period, rng.uniform(0.12, 0.75)


def _tiles(scene: Scene, disparity: float) -> None:
    _patch(scene, disparity, Look.PERIODIC)


def _patch(scene: Scene, disparity: float, look: Look) -> Placed:
    rng, size = scene.rng, scene.size
    half = [_ENDLESS if rng.chance(0.55) else side * rng.uniform(0.15, 0.6) for side in (size.width, size.height)]
    column, line = size.width * rng.uniform(0.2, 0.8), size.height * rng.uniform(0.2, 0.8)
    patch = _sheet(scene, column, line, (half[0], half[1]), disparity, look)
    patch.angles = rng.sometimes(0.3, rng.around(0.4)), 0, rng.sometimes(0.3, rng.gauss(0, 0.1))
    return patch


def _rails(scene: Scene, disparity: float) -> None:
    rng, size = scene.rng, scene.size
    length = _ENDLESS if rng.chance(0.6) else rng.uniform(40, size.width / 2)
    roll, look = rng.sometimes(0.3, rng.gauss(0, 0.03)), rng.weighted({Look.PLAIN: 3, Look.ANY: 1})
    for _ in range(rng.randint(1, 4)):
        half = length, rng.log_uniform(1.5, 22)
        rail = _sheet(scene, size.width * rng.uniform(0.3, 0.7), rng.uniform(0, size.height), half, disparity, look)
        rail.angles = 0, 0, roll


def _poles(scene: Scene, disparity: float) -> None:
    rng, size = scene.rng, scene.size
    look, alike = rng.weighted({Look.PLAIN: 3, Look.ANY: 1}), rng.chance(0.5)
    for _ in range(rng.randint(1, 6)):
        half = rng.log_uniform(1.2, 10), _ENDLESS if rng.chance(0.6) else rng.uniform(30, size.height)
        own = disparity if alike else disparity * rng.uniform(0.6, 1)
        shape = "cylinder" if rng.chance(0.3) else "box"
        pole = _sheet(scene, rng.uniform(0, size.width), rng.uniform(0, size.height), half, own, look, shape)
        pole.angles = 0, 0, rng.sometimes(0.3, rng.around(math.pi / 4))


def _sheet(
    scene: Scene,
    column: float,
    line: float,
    half: tuple[float, float],
    disparity: float,
    look: Look,
    shape: str = "box",
) -> Placed:
    """Faces the camera, at a place in the left image."""
    depth = scene.depth(disparity)
    pixel = depth / scene.focal
    centre = scene.origin + depth * scene.ray(column - disparity / 2, line)
    size = half[0] * pixel, half[1] * pixel, (half[0] if shape == "cylinder" else 0.2) * pixel
    sheet = scene.put(scene.shape(shape), centre.tolist(), size, look=look, distance=depth)
    sheet.faces_camera = True
    return sheet
