"""Pastes flat obstacles before a pair: things, poles and fences. Each is new, where a rendered scene serves many crops.

As in `scenes/camera.py`, the settings are drawn on the host, so the number of operations does not grow with the batch.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.batch import upload
from stereo_depth_training.scenes.chance import ArrayRng

_THING, _POLES, _FENCE, _RIBS = range(4)
_SHARES = 0.42, 0.3, 0.21, 0.07
_ENDLESS = 3000.0


class _Settings(NamedTuple):
    """One value for each pair. Lengths are pixels."""

    shown: Any
    x: Any
    y: Any
    cosine: Any
    sine: Any
    half_width: Any
    half_height: Any
    corner: Any
    """The radius of the outline's corners."""
    period: Any
    half_slat: Any
    ribs: Any
    """How much the tone swings in each period."""
    nearness: Any
    """From 0, just before all else in its rows, to 1 at the end of the range. Above 1 it is nearer than the range."""
    lean: Any
    brightness: Any
    """The logarithm of its tone, as a multiple of the crop's."""
    contrast: Any
    gloss: Any
    mirrored: Any
    """The disparity of what it reflects, as a share of its own."""
    ambiguous: Any


def add_obstacles(
    rng: Generator, pairs: Tensor, truth: Tensor, disparity_range: int, share: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Takes and gives pairs [B, 2, 3, H, W] from 0 to about 1, and their truth. Also gives the obstacles' pixels."""
    count, _, _, height, width = pairs.shape
    table = np.stack(_draw(ArrayRng(rng, (count,)), height, width, disparity_range, share))
    drawn = _Settings(*upload(table.astype(np.float32), pairs.device)[..., None, None, None])
    hue = upload(rng.normal(0, 0.2, (count, 3, 1, 1)).astype(np.float32), pairs.device)
    columns = torch.arange(width, device=pairs.device) - drawn.x
    rows = torch.arange(height, device=pairs.device)[:, None] - drawn.y

    level = rows.abs() < drawn.half_height + drawn.half_width * drawn.sine.abs()
    behind = torch.where(level & (truth < disparity_range), truth, 0.0).amax((2, 3), keepdim=True) + 1
    gap = (disparity_range - 3 - behind).clamp(min=1) * drawn.nearness * (1 + drawn.lean * rows / height)
    disparity = torch.where(drawn.nearness > 1, drawn.nearness * disparity_range, behind + gap)
    # What is nearer than the range would hide it.
    shown = drawn.shown * (torch.where(level, truth.nan_to_num(0, 0) - disparity, 0.0).amax((2, 3), keepdim=True) <= 0)
    shifts = functional.pad(disparity, (0, 0, 0, 0, 1, 0))

    across = drawn.cosine * (columns + shifts) + drawn.sine * rows
    along = drawn.cosine * rows - drawn.sine * (columns + shifts)
    x, y = across.abs() - (drawn.half_width - drawn.corner), along.abs() - (drawn.half_height - drawn.corner)
    inside = drawn.corner - torch.hypot(x.relu(), y.relu()) - torch.maximum(x, y).clamp(max=0)
    phase = (across / drawn.period + 0.5) % 1 - 0.5
    cover = shown * (torch.minimum(inside, drawn.half_slat - phase.abs() * drawn.period) + 0.5).clamp(0, 1)

    # Its texture is another crop's, and what it reflects is its own crop's. Both are upside down, so nothing repeats.
    pictures = pairs[:, 0].float().clamp(max=1).flip(2)
    tone = pictures.mean((2, 3), keepdim=True)
    colour = tone * (drawn.brightness * (1 + hue)).exp()
    look = _shifted(colour + drawn.contrast * (pictures - tone).roll(1, 0), shifts)
    look = look * (1 + drawn.ribs * torch.sin(2 * torch.pi * phase))[:, :, None]
    glass = drawn.gloss * (inside / 4 - 1).clamp(0, 1)
    look = torch.lerp(look, _shifted(pictures, drawn.mirrored * shifts), glass[:, :, None])

    solid = cover[:, :1] > 0.5
    truth = torch.where(solid, torch.where(drawn.ambiguous > 0, torch.inf, disparity), truth)
    return torch.lerp(pairs.float(), look.relu(), cover[:, :, None]), truth, solid


def _draw(rng: ArrayRng, height: int, width: int, disparity_range: int, share: float) -> _Settings:
    kind = rng.generator.choice(len(_SHARES), rng.shape, p=_SHARES)
    thing, pole, ribbed = kind == _THING, kind == _POLES, kind == _RIBS
    # A plain pattern that repeats within the range matches just as well one period off, so it has no answer.
    repeats = ~thing & ~pole
    alone = thing | (pole & rng.chance(0.5))
    period = np.where(repeats, rng.log_uniform(8, min(disparity_range, 110)), disparity_range * rng.uniform(1.1, 3))
    half_pole, duty = rng.log_uniform(1.5, 9), rng.uniform(0.12, 0.75)
    half_row = np.where(rng.chance(0.5), _ENDLESS, np.maximum(rng.log_uniform(40, 200), 1.4 * period))
    half_width = np.select([thing, alone], [rng.log_uniform(12, 120), half_pole], half_row)
    half_height = np.where(thing | rng.chance(0.4), rng.log_uniform(20, 100), _ENDLESS)
    angle = rng.generator.normal(0, np.where(repeats, 0.08, 0.4)) * rng.chance(0.4)
    too_near = alone & rng.chance(0.2)
    return _Settings(
        shown=rng.chance(share),
        x=rng.uniform(0.1 * width, width),
        y=rng.uniform(0, height),
        cosine=np.cos(angle),
        sine=np.sin(angle),
        half_width=half_width,
        half_height=half_height,
        corner=thing * np.minimum(half_width, half_height) * rng.uniform(-0.3, 1.2).clip(0, 1),
        period=np.where(alone, _ENDLESS, period),
        half_slat=np.select([alone | ribbed, pole], [_ENDLESS, half_pole], duty * period / 2),
        ribs=ribbed * rng.log_uniform(0.08, 0.7),
        nearness=np.where(too_near, 1.05 * 2.5 ** rng.uniform(0, 1) ** 2, rng.log_uniform(0.04, 0.95)),
        lean=rng.uniform(-0.4, 0.4) * rng.chance(0.3) * ~repeats,
        brightness=rng.uniform(0.15, 1) * np.where(rng.chance(0.5), 0.9, -1.3) * rng.chance(np.where(pole, 0.6, 0.9)),
        contrast=rng.log_uniform(0.05, 1) * rng.chance(np.select([thing, pole], [0.85, 0.3])),
        gloss=thing * rng.chance(0.45) * rng.uniform(0.2, 0.75),
        mirrored=rng.uniform(0, 0.9),
        ambiguous=repeats,
    )


def _shifted(pictures: Tensor, shifts: Tensor) -> Tensor:
    """[B, 3, H, W] moved to the left by each of `shifts` [B, 2, H, 1], as [B, 2, 3, H, W]."""
    count, _, height, width = pictures.shape
    # Both views lie between pixels, so that neither is the sharper.
    x = (2 * (torch.arange(width, device=shifts.device) + shifts) + 1.5) / width - 1
    y = (2 * torch.arange(height, device=shifts.device)[:, None] + 1) / height - 1
    grid = torch.stack([x, y.expand_as(x)], -1).flatten(1, 2)
    seen = functional.grid_sample(pictures, grid, padding_mode="reflection", align_corners=False)
    return seen.view(count, 3, 2, height, width).transpose(1, 2)
