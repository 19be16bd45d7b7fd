"""Which kind of scene each number is."""

from dataclasses import dataclass

from stereo_depth_training.batch import Crop
from stereo_depth_training.scenes import places, traps
from stereo_depth_training.scenes.atlas import Atlas
from stereo_depth_training.scenes.chance import Rng
from stereo_depth_training.scenes.homes import home
from stereo_depth_training.scenes.layout import Layout, Scene
from stereo_depth_training.scenes.parts import Stock
from stereo_depth_training.scenes.traffic import traffic

_KINDS = {places.room: 0.41, places.clutter: 0.33, places.street: 0.11, traps.bare: 0.15}
_PLACES = {places.room: 0.6, places.street: 0.4}


@dataclass(frozen=True)
class Mixture:
    seed: int
    atlas: Atlas
    stock: Stock
    extra_traps: float = 0.0
    """The share of the scenes that are bare traps, whatever their turn."""
    homes: float = 0.0
    """The share of the rooms and the clutter that become tidy homes."""
    traffic: float = 0.0
    """The share of the scenes that are streets full of cars, whatever their turn."""
    whole_scenes: bool = False
    """Only rooms and streets, and the camera's whole view of them: a small window seldom shows what a thing is."""

    def lay_out(self, size: Crop, numbers: range, intruder_share: float) -> list[Layout]:
        layouts = []
        for number in numbers:
            rng = Rng(f"{self.seed} {size.height} {size.width} {size.disparity_range} {number}")
            scene = Scene(rng, self.stock, self.atlas, size, self.whole_scenes)
            kind = rng.weighted(_PLACES if self.whole_scenes else _KINDS)
            if self.homes and kind in (places.room, places.clutter) and rng.chance(self.homes):
                kind = home
            if self.traffic and rng.chance(self.traffic):
                kind = traffic
            if self.extra_traps and rng.chance(self.extra_traps):
                kind = traps.bare
            kind(scene)
            if kind is not traps.bare and rng.chance(0.08):
                traps.add_trap(scene, 0.2 * size.disparity_range, size.disparity_range)
            if rng.chance(intruder_share):
                traps.add_intruder(scene)
            layouts.append(scene.finish())
        return layouts
