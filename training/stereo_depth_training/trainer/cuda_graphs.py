"""A training step as one CUDA graph for each size of batch. The networks are small, so launches would set the pace."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from stereo_depth_training.batch import Batch

_PLAIN_STEPS = 2
"""Before a capture, so that kernels are chosen and the optimizer has its state."""


class _Captured(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch
    terms: dict[str, Tensor]


class StepGraphs:
    def __init__(self, step: Callable[[Batch], dict[str, Tensor]]) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._pool = torch.cuda.graph_pool_handle()
        self._seen: Counter[tuple[int, ...]] = Counter()
        self._captured: dict[tuple[int, ...], _Captured] = {}
        self.warming_up = True

    def __call__(self, batch: Batch) -> dict[str, Tensor]:
        size = (*batch.left.shape, batch.disparity_range)
        self._seen[size] += 1
        self.warming_up = size not in self._captured
        if self._seen[size] <= _PLAIN_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                terms = self._step(batch)
            torch.cuda.synchronize()
            return terms
        if self.warming_up:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
                self._captured[size] = _Captured(graph, batch, self._step(batch))
        graph, inputs, terms = self._captured[size]
        for kept, new in zip(inputs[:4], batch[:4], strict=True):
            kept.copy_(new)
        graph.replay()
        return {name: term.clone() for name, term in terms.items()}
