"""What each surface looks like."""

from enum import IntEnum

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from stereo_depth_training.scenes.atlas import Atlas
from stereo_depth_training.scenes.chance import ArrayRng
from stereo_depth_training.scenes.records import MATERIAL, SLOTS


class Look(IntEnum):
    ANY = 0
    WALL = 1
    FLOOR = 2
    TEXTURED = 3
    PLAIN = 4
    """No texture at all."""
    PERIODIC = 5
    """Tiles or ribs that are all alike."""
    GLOSSY = 6
    GLOWING = 7
    POLISHED = 8
    """Glossy, and what it mirrors can outshine it."""


def make_materials(
    rng: Generator, atlas: Atlas, looks: NDArray[np.int64], pixel: NDArray[np.float64], blank_share: float, matte: bool
) -> NDArray[np.void]:
    """[N, SLOTS]. `pixel` [N] is the size in metres of a pixel at each instance. The first instance is the backdrop."""
    shape = (len(looks), SLOTS)
    look, pixel = np.repeat(looks[:, None], SLOTS, 1), pixel[:, None]
    look[:, 1:] = np.where(np.isin(look[:, 1:], (Look.GLOSSY, Look.POLISHED)), look[:, 1:], Look.ANY)
    wall, floor, textured, plain, periodic, glossy, glowing, polished = (look == kind for kind in range(1, len(Look)))
    glossy |= polished
    draws = ArrayRng(rng, shape)
    uniform, log_uniform, chance = draws.uniform, draws.log_uniform, draws.chance

    made = np.zeros(shape, MATERIAL)
    blank_wall = min(0.9, blank_share + 0.2)
    blank = chance(np.select([wall, floor, textured | periodic, glossy], [blank_wall, 0.15, 0, 0.9], blank_share))
    tint = rng.normal(size=(*shape, 3)) * log_uniform(0.02, 0.45)[..., None]
    made["colour"] = (uniform(0.1, 0.85)[..., None] * np.exp(tint)).clip(max=0.95)
    made["texture"] = rng.choice(atlas.textures, shape)
    made["contrast"] = np.where(blank, log_uniform(0.01, 0.15) * chance(0.5), log_uniform(0.25, 1.4))
    made["contrast"] *= ~(plain | glowing)
    texel = pixel * log_uniform(0.5, 2.5)
    made["texel"] = np.stack([texel, texel * np.where(chance(0.15), log_uniform(0.15, 6), log_uniform(0.7, 1.4))], -1)
    angle = np.where(chance(0.75) | periodic, np.pi / 2 * rng.integers(4, size=shape), uniform(0, 2 * np.pi))
    made["cosine"], made["sine"], made["offset"] = np.cos(angle), np.sin(angle), uniform(0, 256)
    made["noise"] = np.where(chance(0.85), rng.choice(atlas.grains, shape), rng.choice(atlas.smooth, shape))
    made["grain"] = log_uniform(0.004, 0.05) * chance(np.where(periodic, 0.4, 0.85)) * ~(plain | glowing)
    made["grain_size"] = pixel * log_uniform(0.8, 5)

    tiled = chance(np.select([periodic, floor, wall, plain | glowing], [1, 0.6, 0.2, 0], 0.06))
    period = pixel * np.where(periodic, log_uniform(6, 80), log_uniform(12, 160))
    cell = np.stack([period, period * np.where(chance(0.5), 1, log_uniform(0.12, 8))], -1)
    ribbed = periodic & chance(0.4)
    cell[ribbed, 1], made["texel"][ribbed, 1] = 1e3, 1e4
    made["cosine"][ribbed], made["sine"][ribbed] = 1, 0
    made["cell"] = cell * tiled[..., None]
    made["grout"] = cell.min(-1) * log_uniform(0.015, 0.4) * chance(0.75) * np.where(periodic, 1, 0.4)
    made["grout_tone"] = np.where(chance(0.7), uniform(0.25, 0.9), uniform(1.1, 1.6))
    made["stagger"] = rng.choice([0, 0, 0.5, 0.37], shape) * ~ribbed
    varied = chance(0.65) & ~periodic
    made["shuffle"], made["tone"] = 999 * varied, uniform(0, 0.5) * varied

    shiny = (glossy | chance(np.where(floor, 0.45, 0.2))) & ~plain & (not matte)
    made["gloss"], made["shininess"] = shiny * log_uniform(0.04, 1), log_uniform(4, 200)
    mirrors = shiny & (glossy | chance(0.5))
    made["mirror"] = mirrors * np.where(glossy, log_uniform(0.02, 0.15), log_uniform(0.004, 0.07))
    made["roughness"] = np.where(glossy, log_uniform(0.001, 0.02), log_uniform(0.005, 0.15))
    made["mirror"][polished] *= 2.5
    made["roughness"][polished] *= 0.3
    made["glow"] = glowing * log_uniform(2, 30)
    made["softness"] = chance(0.6) * ~(wall | floor) * log_uniform(0.05, 1)

    # Not every depth edge is an edge in the picture: an object may be all one material, or look like the backdrop.
    alike = (rng.random(len(looks)) < 0.3) & (looks != Look.GLOWING)
    made[alike, 1:] = made[alike, :1]
    copies = chance(np.where(wall, 0.7, rng.uniform(0, 0.2))) & (wall | (look == Look.ANY))
    for name in ("colour", "texture", "contrast", "grain", "cell"):
        made[name][copies] = made[name][0, 0]
    return made
