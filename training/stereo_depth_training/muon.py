"""Muon (Jordan et al., 2024): momentum whose matrix is orthogonalised, so that all its directions learn alike."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Treats a convolution's kernel as a matrix, and gives biases Adam's step. Its rates are on the scale of Adam's.

    All weights are stepped together, in a few hundred operations however many they are. `lr` may be a tensor.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float = 0.0, momentum: float = 0.92) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self._flat: _Flat | None = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        weights = sorted((weight for weight in group["params"] if weight.grad is not None), key=lambda w: w.ndim > 1)
        if self._flat is None or list(map(id, weights)) != list(map(id, self._flat.weights)):
            self._flat = _Flat(weights, self.state)
        flat, rate, momentum = self._flat, group["lr"], group["momentum"]

        torch._foreach_copy_(flat.views, [weight.grad for weight in weights])
        biases = flat.values[: len(flat.square)]
        spread = flat.square.lerp_(biases.square(), 0.01).sqrt()
        flat.values.lerp_(flat.mean.lerp_(flat.values, 1 - momentum), momentum)
        biases.div_(spread + 1e-10)
        for places, gains in flat.stacks:
            flat.values[places] = _orthogonalised(flat.values[places]) * gains
        flat.values.mul_(rate)
        if matrices := [weight for weight in weights if weight.ndim > 1]:
            torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
        torch._foreach_sub_(weights, flat.views)


class _Flat:
    """One value for each entry of each weight, biases first, and a last 0 that pads the matrices of a stack."""

    def __init__(self, weights: list[Tensor], state: dict[Tensor, Any]) -> None:
        self.weights = weights
        count = sum(weight.numel() for weight in weights)
        self.values, self.mean = weights[0].new_zeros(count + 1), weights[0].new_zeros(count + 1)
        self.square = weights[0].new_zeros(sum(weight.numel() for weight in weights if weight.ndim < 2))
        self.views: list[Tensor] = []
        alike: dict[tuple[int, int], list[Tensor]] = defaultdict(list)
        start = 0
        for weight in weights:
            assert weight.grad is not None
            layout = weight.shape, weight.stride(), start
            self.views.append(self.values.as_strided(*layout))
            moments = state[weight]
            moments["mean"] = self.mean.as_strided(*layout).copy_(moments.get("mean", 0))
            if weight.ndim < 2:
                moments["square"] = self.square.as_strided(*layout).copy_(moments.get("square", weight.grad.square()))
            else:
                places = torch.arange(start, start + weight.numel()).view(len(weight), -1)
                places = places.T if places.shape[0] > places.shape[1] else places
                alike[_power_above(places.shape[0], 32, 2), _power_above(places.shape[1], 128, 4)].append(places)
            start += weight.numel()

        self.stacks: list[tuple[Tensor, Tensor]] = []
        for matrices in alike.values():
            rows, columns = (max(matrix.shape[axis] for matrix in matrices) for axis in (0, 1))
            stack = torch.full((len(matrices), rows, columns), count)
            for padded, matrix in zip(stack, matrices, strict=True):
                padded[: matrix.shape[0], : matrix.shape[1]] = matrix
            gains = torch.tensor([0.2 * matrix.shape[1] ** 0.5 for matrix in matrices]).view(-1, 1, 1)
            self.stacks.append((stack.to(self.values.device), gains.to(self.values.device)))


def _power_above(size: int, least: int, base: int) -> int:
    return least if size <= least else _power_above(size, least * base, base)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value near 1. They run on the small Gram matrices alone."""
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    gram = matrices.bmm(matrices.mT)
    total = identity = torch.eye(gram.shape[1], device=gram.device).expand_as(gram)
    for _ in range(5):
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315).add_(identity, alpha=3.4445)
        total, gram = factor.bmm(total), factor.bmm(gram).bmm(factor)
    return total.bmm(matrices)
