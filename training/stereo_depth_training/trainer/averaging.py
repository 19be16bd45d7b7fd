"""A moving average of the weights. It has far less of the last batches' noise, so a run is usable before it ends."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

MOMENT = "latest"
"""A checkpoint's weights are the average. Those that training goes on from are kept as this moment of the optimizer."""


class WeightAverage:
    def __init__(self, weights: Mapping[str, Tensor], horizon: int) -> None:
        """It reaches back about `horizon` steps, or a third of the run so far. With 0 it does nothing."""
        self._horizon, self._steps = horizon, 0
        self._weights = {name: weight.detach() for name, weight in weights.items() if horizon}
        self._means = {name: weight.clone() for name, weight in self._weights.items()}

    def update(self) -> None:
        self._steps += 1
        if self._horizon:
            share = 1 / min(self._horizon, 1 + self._steps / 3)
            torch._foreach_lerp_(list(self._means.values()), list(self._weights.values()), share)

    @contextmanager
    def applied(self) -> Iterator[dict[str, Tensor]]:
        """Meanwhile the network has the average. Gives the latest weights, named as moments."""
        latest = {name: weight.clone() for name, weight in self._weights.items()}
        self._assign(self._means)
        try:
            yield {f"{name}.{MOMENT}": weight for name, weight in latest.items()}
        finally:
            self._assign(latest)

    def resume(self, step: int, moments: Mapping[str, Tensor]) -> None:
        """Call this when the network has the checkpoint's weights."""
        self._steps, self._means = step, {name: weight.clone() for name, weight in self._weights.items()}
        self._assign({name: moments[f"{name}.{MOMENT}"] for name in self._weights})

    def _assign(self, values: Mapping[str, Tensor]) -> None:
        for name, weight in self._weights.items():
            weight.copy_(values[name])
