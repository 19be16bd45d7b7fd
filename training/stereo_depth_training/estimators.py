"""From a distribution over disparity to one disparity.

Each estimator takes probabilities [B, D, H, W] and the bins' disparities [D], and gives the disparity and the
probability that it rests on, both [B, 1, H, W]. They use only operators that every TensorRT version parses.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Estimator = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def full_band(probability: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the whole distribution, which at a depth edge lies between the surfaces."""
    return _mean(probability, bins)


def single_modal(probability: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the first highest mode: from its peak, both ways, for as long as the probability does not rise."""
    ramp = bins.view(1, -1, 1, 1)
    before, after = bins[:1].view(1, 1, 1, 1) - 1, bins[-1:].view(1, 1, 1, 1) + 1
    peak = torch.where(probability >= probability.amax(1, keepdim=True), ramp, after).amin(1, keepdim=True)
    step = probability[:, 1:] - probability[:, :-1]
    lower, upper = ramp[:, :-1], ramp[:, 1:]
    low = torch.where((step < 0) & (lower < peak), lower, before).amax(1, keepdim=True)
    high = torch.where((step > 0) & (upper > peak), upper, after).amin(1, keepdim=True)
    return _mean(torch.where((ramp > low) & (ramp < high), probability, 0.0), bins)


def extremes(disparity: Tensor, window: int, known: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The lowest and the highest disparity in the window around each pixel, among the `known` ones."""
    signed = torch.cat([-disparity, disparity], 1)
    if known is None:
        highest = functional.max_pool2d(signed, window, 1, window // 2)
    else:
        # This is the truth, at full size. A CPU takes four times as long to pool it.
        highest = functional.pad(torch.where(known, signed, -1e4), (window // 2,) * 4, value=-1e4)
        for axis in (2, 3):
            highest = highest.unfold(axis, disparity.shape[axis], 1).amax(axis).movedim(-1, axis)
    return -highest[:, :1], highest[:, 1:]


def _mean(weights: Tensor, bins: Tensor) -> tuple[Tensor, Tensor]:
    mass = weights.sum(1, keepdim=True)
    return (weights * bins.view(1, -1, 1, 1)).sum(1, keepdim=True) / mass, mass


ESTIMATORS: dict[str, Estimator] = {"single-modal": single_modal, "full-band": full_band}
