"""Whether an image repeats along its rows, by the difference function of YIN (de Cheveigné and Kawahara, 2002).

A stretch repeats if, moved by some lag, it differs far less from itself than at the shorter lags on average. Lengths
are pixels of the image given.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.networks.compact.layers import slope

BAND, HOP = 16, 64
"""The height and the width of what gets one verdict."""
_LONGEST = 64
_STRETCH = 3 * _LONGEST
"""Three periods, so that two like things are no pattern."""
STRIP = BAND // 2
"""A band's two strips must repeat at the same lag. Those of a tiled floor do not, as its lines converge."""
_NOISE = 2.0
"""Squared grey levels that are added to every difference, so that a blank stretch does not repeat."""
_UNIT = 32.0
"""Grey levels. In this unit the sums of squares stay within FP16."""


def repeats(profiles: Tensor, alike: float) -> Tensor:
    """From grey levels [B, 1, h / STRIP, w] to bools [B, 1, h / BAND, w / HOP rounded up].

    `alike` is the share of the mean difference that a period's may have.
    """
    strips = slope(profiles) / _UNIT
    batch, _, height, width = strips.shape
    centred = torch.arange(0, width, HOP, device=strips.device) - (_STRETCH - HOP) // 2
    starts = (centred - (centred + _STRETCH - width).clamp(min=0)).clamp(min=0)
    places = (starts[:, None] + torch.arange(_STRETCH, device=strips.device)).flatten()
    stretches = functional.pad(strips, (0, _STRETCH)).index_select(3, places)
    samples = stretches.reshape(batch, height, -1, _STRETCH).permute(0, 3, 1, 2)

    # As convolutions: with a matrix product in the graph, TensorRT fuses the network's softmax less well.
    waves, margins = (table.t()[:, :, None, None] for table in _tables(alike, strips.device))
    squares = torch.cat([samples, functional.conv2d(samples, waves)], 1).square()
    margin = functional.conv2d(functional.avg_pool2d(squares, (BAND // STRIP, 1)), margins)
    return margin.amax(1, keepdim=True) > _NOISE / _UNIT**2


def _tables(alike: float, device: torch.device) -> tuple[Tensor, Tensor]:
    """A Fourier basis, and what each squared sample and each squared wave adds to each lag's margin.

    A squared difference is the energy of both parts, less twice their correlation. The spectrum gives that correlation
    in one product, also for lags of half a pixel.
    """
    samples = torch.arange(_STRETCH, device=device).float()[:, None]
    lags = torch.arange(1, 2 * _LONGEST + 1, device=device).float() / 2
    padded = _STRETCH + _LONGEST
    frequencies = (torch.arange(padded // 2, device=device).float() + 0.5) * (2 * math.pi / padded)
    waves = torch.cat([(samples * frequencies).cos(), (samples * frequencies).sin()], 1) * math.sqrt(2 / padded)
    energy = (samples + 1 - lags).clamp(0, 1) + (_STRETCH - samples - lags).clamp(0, 1)
    correlation = (torch.cat([frequencies, frequencies])[:, None] * lags).cos()
    to_margin = alike * (lags[:, None] <= lags).float() / (2 * lags) - (lags[:, None] == lags).float()
    return waves, torch.cat([energy, -2 * correlation]) @ to_margin
