"""Batches of generated scenes. A step's batch depends on the seed and the step alone, so a run resumes exactly."""

import math
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from stereo_depth_training.batch import Batch, Crop, upload
from stereo_depth_training.data.obstacles import add_obstacles
from stereo_depth_training.scenes.atlas import make_atlas
from stereo_depth_training.scenes.camera import add_borders, photograph
from stereo_depth_training.scenes.layout import Layout
from stereo_depth_training.scenes.mixture import Mixture
from stereo_depth_training.scenes.parts import make_stock
from stereo_depth_training.scenes.pool import ScenePool
from stereo_depth_training.scenes.records import Label
from stereo_depth_training.scenes.render import Renderer, Views
from stereo_depth_training.scenes.shapes import SHAPES

_MARGIN = 16
_CROPS_A_SCENE = {"cpu": 8, "cuda": 4}
_SCENES_IN_USE = {"cpu": 128, "cuda": 512}


class SceneSource:
    """Steps take the `crops` in turn. Rendering is dear, so each of the newest scenes gives several crops."""

    def __init__(
        self,
        crops: list[Crop],
        batch_size: int,
        seed: int,
        device: torch.device,
        pictures: Path | None = None,
        tiles: int = 384,
        unanswerable: float = 0.05,
        intruders_from: int = 0,
        extra_traps: float = 0.0,
        homes: float = 0.0,
        traffic: float = 0.0,
        obstacles: float = 0.0,
        whole_scenes: bool = False,
    ) -> None:
        """`unanswerable` of the crops have no answer. From a step on, five times as many have an intruder."""
        self._crops, self._batch_size, self._seed, self._device = crops, batch_size, seed, device
        self._unanswerable, self._intruders_from, self._obstacles = unanswerable, intruders_from, obstacles
        atlas, planes = make_atlas(tiles, pictures, seed)
        stock, parts = make_stock(SHAPES, max(2, tiles // 4), atlas.outlines, seed)
        self._mixture = Mixture(seed, atlas, stock, extra_traps, homes, traffic, whole_scenes)
        renderer = Renderer(parts, planes, device)
        self._in_use = _SCENES_IN_USE[device.type]
        workers = ProcessPoolExecutor(2, get_context("spawn")) if device.type == "cuda" else None
        self._pools = {
            crop: ScenePool(_with_margin(crop), self._in_use, renderer, partial(self._task, crop), workers)
            for crop in dict.fromkeys(crops)
        }

    def batch(self, step: int) -> Batch:
        crop = self._crops[step % len(self._crops)]
        newest, pool = self._newest(crop, step), self._pools[crop]
        rng = np.random.default_rng([self._seed, step])
        numbers = rng.integers(max(0, newest - self._in_use), newest, self._batch_size)
        pairs, truth, labels = self._cut(rng, crop, pool.views, pool.slots(numbers))
        if self._obstacles:
            pairs, truth, pasted = add_obstacles(rng, pairs, truth, crop.disparity_range, self._obstacles)
            labels = labels.masked_fill(pasted, Label.THING)
        pairs, blind = photograph(rng, pairs, self._unanswerable / 2, meters=True)
        pairs, border = add_borders(rng, pairs, 2 * self._unanswerable)
        truth.masked_fill_(blind | border, math.inf)
        return Batch(pairs[:, 0].contiguous(), pairs[:, 1].contiguous(), truth, labels.long(), crop.disparity_range)

    def _newest(self, crop: Crop, step: int) -> int:
        """How many scenes of this size there are at a step."""
        rounds, turn = divmod(step, len(self._crops))
        steps = rounds * self._crops.count(crop) + self._crops[: turn + 1].count(crop)
        return steps * self._batch_size // _CROPS_A_SCENE[self._device.type] + 8

    def _task(self, crop: Crop, numbers: range) -> partial[list[Layout]]:
        calm = self._intruders_from and numbers.start < self._newest(crop, self._intruders_from)
        return partial(self._mixture.lay_out, _with_margin(crop), numbers, 0 if calm else 5 * self._unanswerable)

    def _cut(self, rng: Generator, crop: Crop, pool: Views, slots: NDArray[np.int64]) -> tuple[Tensor, Tensor, Tensor]:
        """Pairs [B, 2, 3, H, W], and their truth and labels. A few get swapped, unrelated or too near views."""
        count, (height, width) = len(slots), pool.images.shape[-2:]
        fault = np.where(rng.random(count) < self._unanswerable / 2, rng.integers(1, 4, count), 0)
        swapped, unrelated, too_near = fault == 1, (fault == 2) & (slots != slots[::-1]), fault == 3
        # In a mirror, the right camera is the left one.
        mirrored, upside_down = rng.random(count) < 0.5, rng.random(count) < 0.05
        views = np.arange(2) ^ (mirrored ^ swapped)[:, None]
        scenes = np.stack([slots, np.where(unrelated, slots[::-1], slots)], 1)
        top, left = rng.integers(_MARGIN + 1, size=(2, count, 1))
        rows = top + np.arange(crop.height)
        columns = (left + np.arange(crop.width))[:, None].repeat(2, 1)
        columns[:, 1] += (too_near * crop.disparity_range * rng.uniform(1, 1.5, count)).astype(int)[:, None]
        columns = np.abs(np.where(columns < width, columns, 2 * width - 1 - columns)) % width
        rows = np.where(upside_down[:, None], height - 1 - rows, rows)
        columns = np.where(mirrored[:, None, None], width - 1 - columns, columns)

        def gathered(images: Tensor, both: int) -> Tensor:
            channels = torch.arange(images.shape[2], device=self._device).view(-1, 1, 1)
            return images.flatten(0, 1)[which[:, :both], channels, y, x[:, :both]]

        which = upload((2 * scenes + views)[:, :, None, None, None], self._device)
        y, x = upload(rows[:, None, None, :, None], self._device), upload(columns[:, :, None, None], self._device)
        faults = upload(np.stack([swapped, unrelated | too_near])[..., None, None, None], self._device)
        truth = gathered(pool.disparity, 1)[:, 0]
        # Swapped views of something far away look the same as the right ones.
        truth = torch.where(faults[0], torch.where(truth > 1.5, math.inf, math.nan), truth)
        return gathered(pool.images, 2), truth.masked_fill_(faults[1], math.inf), gathered(pool.labels, 1)[:, 0]


def _with_margin(crop: Crop) -> Crop:
    return Crop(crop.height + _MARGIN, crop.width + _MARGIN, crop.disparity_range)
