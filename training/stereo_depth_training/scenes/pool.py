"""The newest scenes of one size, rendered when they are first asked for."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from stereo_depth_training.batch import Crop
from stereo_depth_training.scenes.layout import Layout
from stereo_depth_training.scenes.render import Renderer, Views

_GPU_GROUP = 32


class ScenePool:
    """A ring that holds any `in_use` consecutive scenes.

    With `workers`, scenes come in groups, and the next group is laid out while a GPU trains on this one.
    """

    def __init__(
        self,
        size: Crop,
        in_use: int,
        renderer: Renderer,
        task: Callable[[range], partial[list[Layout]]],
        workers: Executor | None,
    ) -> None:
        self._size, self._renderer, self._task, self._workers = size, renderer, task, workers
        self._group = _GPU_GROUP if workers else 1
        self._held = np.full(-(-in_use // self._group) + 1, -1)
        self._ahead: dict[int, Future[list[Layout]]] = {}
        self.views = renderer.empty(len(self._held) * self._group, size.height, size.width, torch.float16)

    def slots(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where in `views` these scenes are."""
        for group in np.unique(numbers // self._group).tolist():
            place = group % len(self._held)
            if self._held[place] != group:
                rendered: Views = self._renderer(self._layouts(group), self._size.height, self._size.width)
                for kept, new in zip(self.views, rendered, strict=True):
                    kept[place * self._group : (place + 1) * self._group] = new
                self._held[place] = group
        return numbers % len(self.views.images)

    def _layouts(self, group: int) -> list[Layout]:
        this, following = (self._task(range(n * self._group, (n + 1) * self._group)) for n in (group, group + 1))
        ahead = self._ahead.pop(group, None)
        if self._workers and group + 1 not in self._held:
            self._ahead[group + 1] = self._workers.submit(following)
        return ahead.result() if ahead else this()
