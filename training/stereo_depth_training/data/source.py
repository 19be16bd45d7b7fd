"""Batches of real pairs. A step's batch depends on the seed and the step alone, so a run resumes exactly."""

import math
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_ros.evaluation.datasets import Sample
from stereo_depth_training.batch import NO_LABEL, Batch, Crop, upload
from stereo_depth_training.data.obstacles import add_obstacles
from stereo_depth_training.data.reflections import add_reflections
from stereo_depth_training.scenes.camera import photograph

_STEPS_AHEAD = 4
_PAIRS_KEPT = 16
_ORDER, _CROP, _CAMERA = range(3)


class PairSource:
    """Each epoch shows every pair once, shared out among the processes. Steps take the `crops` in turn."""

    def __init__(
        self,
        samples: Sequence[Sample],
        crops: Sequence[Crop],
        batch_size: int,
        seed: int,
        device: torch.device,
        augment: bool = True,
        rank: int = 0,
        processes: int = 1,
        reflections: float = 0.0,
        obstacles: float = 0.0,
    ) -> None:
        self._count, self._crops, self._batch_size = len(samples), crops, batch_size
        self._seed, self._device, self._augment = seed, device, augment
        self._rank, self._processes, self._reflections, self._obstacles = rank, processes, reflections, obstacles
        self._load = lru_cache(_PAIRS_KEPT)(lambda index: samples[index].load())
        self._order = lru_cache(4)(lambda epoch: np.random.default_rng([seed, _ORDER, epoch]).permutation(len(samples)))
        self._pool = ThreadPoolExecutor(8)
        self._pending: dict[int, list[Future[tuple[Tensor, Tensor, Tensor]]]] = {}

    def batch(self, step: int) -> Batch:
        self._pending = {
            coming: self._pending.get(coming) or self._request(coming) for coming in range(step, step + _STEPS_AHEAD)
        }
        cut = [future.result() for future in self._pending[step]]
        pairs, truth, labels = (upload(torch.stack(parts), self._device) for parts in zip(*cut, strict=True))
        pairs, rng = pairs.float(), np.random.default_rng([self._seed, _CAMERA, step, self._rank])
        disparity_range = self._crops[step % len(self._crops)].disparity_range
        if self._obstacles:
            pairs, truth, pasted = add_obstacles(rng, pairs / 255, truth, disparity_range, self._obstacles)
            pairs, labels = (255 * pairs).clamp(max=255), labels.masked_fill(pasted, NO_LABEL)
        if self._augment:
            pairs, _ = photograph(rng, pairs / 255)
        return Batch(pairs[:, 0].contiguous(), pairs[:, 1].contiguous(), truth, labels.long(), disparity_range)

    def _request(self, step: int) -> list[Future[tuple[Tensor, Tensor, Tensor]]]:
        first = (step * self._processes + self._rank) * self._batch_size
        crop = self._crops[step % len(self._crops)]
        return [self._pool.submit(self._cut, drawn, crop) for drawn in range(first, first + self._batch_size)]

    def _cut(self, drawn: int, crop: Crop) -> tuple[Tensor, Tensor, Tensor]:
        """The run's `drawn`-th crop: both views [2, 3, H, W], truth and labels [1, H, W]. Small images are padded."""
        epoch, position = divmod(drawn, self._count)
        pair = self._load(int(self._order(epoch)[position]))
        assert pair.truth is not None
        rng = np.random.default_rng([self._seed, _CROP, drawn])
        height, width = pair.truth.shape
        top, left = (rng.integers(max(spare, 0) + 1) for spare in (height - crop.height, width - crop.width))
        window = np.s_[top : top + crop.height, left : left + crop.width]
        images = np.stack([pair.left[window], pair.right[window]])
        if self._augment and rng.random() < 0.3:
            _erase(images[1], rng)
        if self._reflections and rng.random() < self._reflections:
            add_reflections(images, pair.truth[window], pair.left, crop.disparity_range, rng)
        labels = np.full(images.shape[1:3], NO_LABEL, np.uint8) if pair.labels is None else pair.labels[window]
        padding = (0, crop.width - images.shape[2], 0, crop.height - images.shape[1])
        return (
            functional.pad(torch.from_numpy(images).permute(0, 3, 1, 2), padding),
            functional.pad(torch.tensor(pair.truth[window])[None], padding, value=math.nan),
            functional.pad(torch.tensor(labels)[None], padding, value=NO_LABEL),
        )


def _erase(image: np.ndarray, rng: np.random.Generator) -> None:
    """Hides a patch of the right view, as an object near one lens would."""
    size = np.array(image.shape[:2])
    (top, left), (height, width) = rng.integers(size), rng.integers(size // 8, size // 3 + 1)
    image[top : top + height, left : left + width] = image.mean((0, 1))
