"""A scene while it is laid out: its camera, its light and what stands in it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stereo_depth_training.batch import Crop
from stereo_depth_training.scenes.atlas import Atlas
from stereo_depth_training.scenes.chance import Rng
from stereo_depth_training.scenes.materials import Look, make_materials
from stereo_depth_training.scenes.parts import UPRIGHT, Shape, Stock, Triple
from stereo_depth_training.scenes.records import (
    INSTANCE,
    MATERIAL,
    MOST_INSTANCES,
    SCENE,
    SLOTS,
    Label,
    place_cubes,
    rotations,
)


class Layout(NamedTuple):
    scene: NDArray[np.void]
    instances: NDArray[np.void]
    materials: NDArray[np.void]


@dataclass
class Placed:
    shape: Shape
    centre: Triple
    half: Triple
    angles: Triple
    label: Label
    look: Look
    distance: float
    """Where its texture is about as fine as the pixels."""
    faces_camera: bool = False
    """Its angles count from the camera's axes, not the scene's."""
    slats: tuple[float, float, float] = (0, 0, 0)
    """How many across and down, and the solid share of each period."""


class Scene:
    """Unless it is the `whole_view`, the image is a window of a larger one, so its principal point may lie anywhere."""

    def __init__(self, rng: Rng, stock: Stock, atlas: Atlas, size: Crop, whole_view: bool = False) -> None:
        self.rng, self.size, self._stock, self._atlas = rng, size, stock, atlas
        self.frame(size.width if whole_view else rng.log_uniform(max(size.width, 600), max(size.width, 1300)))
        self.baseline = 0.1
        self.placed: list[Placed] = []
        self.record = np.zeros((), SCENE)
        self.blank_share, self.flat_light, self.indoors = rng.uniform(0, 0.7), False, True
        self.soft_light = False
        self.aim(0, UPRIGHT)

    def frame(self, whole: float) -> None:
        """Draws a lens, and the window's place in an image that is `whole` pixels wide."""
        rng, size = self.rng, self.size
        self.focal = whole * rng.uniform(0.5, 0.95)
        self.cx = size.width / 2 + rng.around((whole - size.width) / 2)
        self.cy = size.height / 2 + rng.around(max(0.6 * whole - size.height, 0) / 2)

    def aim(self, height: float, angles: Triple) -> None:
        """With no angles the camera looks along z. A positive pitch looks down."""
        self.origin = np.array([0, height, 0], float)
        self.rotation = rotations(angles)
        self.axes = self.rotation.T * [[-1], [-1], [1]]

    def ray(self, column: float, line: float) -> NDArray[np.float64]:
        """1 m deep."""
        return np.asarray([(column - self.cx) / self.focal, (line - self.cy) / self.focal, 1] @ self.axes)

    def any_ray(self, margin: float = 0.1) -> NDArray[np.float64]:
        across, down = (self.rng.uniform(-margin, 1 + margin) for _ in range(2))
        return self.ray(across * self.size.width, down * self.size.height)

    def corner_rays(self) -> list[NDArray[np.float64]]:
        return [self.ray(column, line) for column in (0, self.size.width) for line in (0, self.size.height)]

    def nearest_ground(self) -> float:
        """The depth from which level ground is in view."""
        steepest = max(-ray[1] for ray in self.corner_rays())
        return float(self.origin[1] / max(steepest, 0.01))

    def set_baseline(self, nearest: float, disparity: float) -> None:
        self.baseline = min(disparity, 0.97 * self.size.disparity_range) * nearest / self.focal

    def top_disparity(self, small: float) -> float:
        """Draws the largest disparity. With the chance `small` it is a small camera's, whatever the range."""
        rng = self.rng
        return rng.log_uniform(14, 64) if rng.chance(small) else self.size.disparity_range * rng.uniform(0.4, 1)

    def depth(self, disparity: float) -> float:
        return self.focal * self.baseline / disparity

    def shape(self, name: str) -> Shape:
        return self.rng.choice(self._stock[name])

    def put(
        self,
        shape: Shape,
        centre: Triple,
        half: Triple,
        angles: Triple = UPRIGHT,
        label: Label = Label.THING,
        look: Look = Look.ANY,
        distance: float | None = None,
    ) -> Placed:
        placed = Placed(shape, centre, half, angles, label, look, distance or math.dist(centre, self.origin))
        self.placed.append(placed)
        return placed

    def finish(self) -> Layout:
        placed, rng = self.placed[:MOST_INSTANCES], self.rng
        instances, materials = np.zeros(MOST_INSTANCES, INSTANCE), np.zeros((MOST_INSTANCES, SLOTS), MATERIAL)
        used = instances[: len(placed)]
        turns, halves = rotations([one.angles for one in placed]), np.array([one.half for one in placed])
        facing = [one.faces_camera for one in placed]
        turns[facing] = self.rotation @ turns[facing]
        place_cubes(used, [one.centre for one in placed], turns * halves[:, None])
        used["half"] = halves
        used["slats"], used["duty"] = [one.slats[:2] for one in placed], [one.slats[2] for one in placed]
        used["first"], used["last"], used["label"] = np.array([(*one.shape[:2], one.label) for one in placed]).T
        looks, distances = np.array([one.look for one in placed]), np.array([one.distance for one in placed])
        materials[: len(placed)] = make_materials(
            np.random.default_rng(rng.getrandbits(64)),
            self._atlas,
            looks,
            distances / self.focal,
            self.blank_share,
            matte=self.flat_light or rng.chance(0.25),
        )
        self._describe(instances=len(placed), origin=self.origin, axes=self.axes)
        self._describe(focal=self.focal, cx=self.cx, cy=self.cy, baseline=self.baseline)
        drift = rng.weighted({0.05: 0.55, 0.2: 0.3, 0.55: 0.15})
        offset, roll = rng.gauss(0, drift), rng.gauss(0, drift)
        self._describe(drift=(offset - roll / 2, roll / self.size.width))
        self._light(float(np.median(distances)))
        return Layout(self.record, instances, materials)

    def _describe(self, **fields: object) -> None:
        for name, value in fields.items():
            self.record[name] = value

    def _light(self, distance: float) -> None:
        rng, shaded = self.rng, float(not self.flat_light)
        sky = rng.choice([(0.2, 0.4, 0.9), (0.6, 0.7, 0.9), (0.8, 0.8, 0.8), (1, 1, 1)])
        glare = rng.log_uniform(0.3, 8)
        self._describe(
            gamma=0.5,
            ambient=rng.log_uniform(0.12, 1),
            daylight=[shaded * rng.around(0.4) for _ in range(3)],
            occlusion=shaded * rng.sometimes(0.85, rng.uniform(0.4, 1)),
            lamp_power=shaded * rng.log_uniform(0.15, 2),
            shadow=rng.sometimes(0.8, rng.uniform(0.4, 1)),
            smooth=rng.choice(self._atlas.smooth),
            mottle=shaded * rng.uniform(0, 0.85) * rng.random(),
            mottle_size=distance * rng.log_uniform(1, 6),
            mottle_edge=rng.log_uniform(0.3, 2) if rng.chance(0.7) else rng.log_uniform(2, 15),
            relit=rng.sometimes(0.06, rng.uniform(-0.8, 1.5)),
            sky=[glare * channel for channel in sky],
            horizon=[glare * (channel + rng.sometimes(shaded, 0.7 * (1 - channel))) for channel in sky],
            clouds=rng.sometimes(0.4, glare * rng.uniform(0.2, 2)),
        )
        if self.soft_light:
            # No shadow has an edge that could be matched, and it is dark under the furniture.
            self._describe(occlusion=rng.uniform(0.7, 1), shadow=0, mottle_edge=rng.log_uniform(0.2, 1), relit=0)
            self._describe(lamp_power=self.record["ambient"] * rng.log_uniform(0.2, 2.5))
        if self.indoors and rng.chance(0.25):
            self._describe(
                gamma=rng.uniform(0.5, 0.9),
                dots=rng.choice(self._atlas.dots),
                dot_power=rng.log_uniform(0.12, 3) * distance**1.5 * self.record["ambient"],
                dot_scale=rng.log_uniform(0.7, 1.5),
                dot_angle=rng.choice([0, rng.around(0.05), rng.around(math.pi)]),
                dot_warp=rng.sometimes(0.7, rng.around(0.2)),
                dot_place=rng.around(0.5),
            )

    def hang_lamp(self, place: Triple, reach: float) -> None:
        size = self.rng.sometimes(0.8, self.rng.log_uniform(0.003, 0.12)) * reach
        self._describe(lamp=place, lamp_reach=reach, lamp_size=size if self.indoors else 0.1 * size)
