"""How many pixels of disparity make an error, an edge or another surface."""

from dataclasses import dataclass

import torch
from torch import Tensor

RIGHT_WITHIN = 1.5
"""Pixels. Confidence is the probability that the error is below this, times the scale."""
_SHARE = 0.05
_LEAST_SCALE = 0.2


@dataclass(frozen=True)
class Tolerance:
    """Limits are written in pixels. Relative ones shrink with the disparity, so that they hold in metres.

    A small camera sees a chair and the wall behind it only two pixels apart.
    """

    relative: bool

    def scale(self, disparity: Tensor, share: float = 1.0) -> Tensor:
        """What a limit is multiplied by: 1 from 30 px / `share` upwards, and less below."""
        if not self.relative:
            return torch.ones_like(disparity)
        return (disparity * (share * _SHARE / RIGHT_WITHIN)).clamp(_LEAST_SCALE, 1.0)

    def is_right(self, error: Tensor, truth: Tensor) -> Tensor:
        return error < ((_SHARE * truth).clamp(max=RIGHT_WITHIN) if self.relative else RIGHT_WITHIN)
