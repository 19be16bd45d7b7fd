"""What every source of data gives the trainer."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

NO_LABEL = 255


@dataclass(frozen=True)
class Crop:
    height: int
    width: int
    disparity_range: int


class Batch(NamedTuple):
    """Rectified crops of one size."""

    left: Tensor
    """[B, 3, H, W] float32 RGB, 0 to 255."""
    right: Tensor
    truth: Tensor
    """[B, 1, H, W] float32, x_left - x_right in pixels. NaN: unknown. Infinity: the pair has no right answer there."""
    labels: Tensor
    """[B, 1, H, W] int64 classes, NO_LABEL where unknown."""
    disparity_range: int
    """Disparities from 0 up to this are searched. The truth may exceed it."""

    def to(self, device: torch.device) -> "Batch":
        left, right, truth, labels = (upload(tensor, device) for tensor in self[:4])
        return Batch(left, right, truth, labels, self.disparity_range)


def upload(array: NDArray[Any] | Tensor, device: torch.device) -> Tensor:
    """Through pinned memory, so that the host does not wait for a GPU."""
    tensor = array if isinstance(array, Tensor) else torch.from_numpy(np.ascontiguousarray(array))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
