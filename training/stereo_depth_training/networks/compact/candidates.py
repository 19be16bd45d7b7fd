"""The surfaces that a pixel may lie on besides its own: one farther and one nearer. Each is [B, 1, h, w]."""

import torch
from torch import Tensor
from torch.nn import functional

_APART = 3.0
"""Pixels of disparity between a cell's own surface and another."""
_FEWEST_VOTES = 0.002


def voted_surfaces(
    probability: Tensor, bins: Tensor, own: Tensor, otherwise: tuple[Tensor, Tensor] | None = None
) -> tuple[Tensor, Tensor]:
    """What the 5×5 cells around vote for. Votes are squared probabilities, so an unsure cell has little say.

    A side that gets next to no votes takes its disparity from `otherwise`, if that is given.
    """
    # A GPU keeps a plain square in FP32, lest it underflow. Where the fewest votes do not count, FP16 will do.
    votes = functional.avg_pool2d(probability * (probability if otherwise is None else probability.abs()), 5, 1, 2)
    ramp = bins.view(1, -1, 1, 1)

    def winner(side: Tensor, default: Tensor | None) -> Tensor:
        # A CPU runtime's argmax takes three times as long as this.
        counted = torch.where(side, votes, 0.0)
        most = counted.amax(1, keepdim=True)
        peak = torch.where(counted >= most, ramp, bins[-1:]).amin(1, keepdim=True) / 2
        places = torch.cat([peak - 1, peak, peak + 1], 1)
        inside = places.clamp(min=0.0).minimum(bins[-1:] / 2)
        weights = (votes.gather(1, inside.long()) + 1e-12).sqrt()
        found = 2 * (weights * inside).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
        return found if default is None else torch.where(most > _FEWEST_VOTES, found, default)

    far, near = map(winner, (ramp < own - _APART, ramp > own + _APART), otherwise or (None, None))
    return far.minimum(own), near.maximum(own)


def support(probability: Tensor, candidates: Tensor) -> Tensor:
    """[B, 9 K, h, w]: the probability that each of the 3×3 cells around gives to each of a cell's K candidates."""
    batch, count, height, width = probability.shape
    steps = torch.arange(-1, 2, device=probability.device).view(3, 1)
    rows, columns = ((torch.arange(size, device=steps.device) + steps).clamp(0, size - 1) for size in (height, width))
    places = rows.view(3, 1, -1, 1) * width + columns.view(3, 1, -1)
    lower = (candidates / 2).clamp(max=count - 2.0).long()[:, :, None, None] * (height * width)
    index, flat = (lower + places).flatten(1), probability.flatten(1)
    return (flat.gather(1, index) + flat.gather(1, index + height * width)).reshape(batch, -1, height, width)
