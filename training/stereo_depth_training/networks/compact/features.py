"""What is matched in both images, and the left image's context that guides the matching."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereo_depth_training.networks.compact.layers import conv2d, damped, doubled, halved, residual2d, unit_length

_LEAK = 0.1


class Features(NamedTuple):
    contrast: list[Tensor]
    """Both views, grey and locally normalised, for the second refinement."""
    detail: list[Tensor]
    """Both views at half that size, unit length, for the first refinement."""
    left: Tensor
    """At 1/4, for the cost volume."""
    right: Tensor
    """At 1/4, and beside it the same for the image moved by 2 px, so that the cost volume has a bin every 2 px."""
    half: Tensor
    """This and the following are the left view's context, each at that size."""
    quarter: Tensor
    eighth: Tensor
    sixteenth: Tensor


class _Pyramid(nn.Module):
    """Everything from 1/4 down."""

    def __init__(self, quarter_size: nn.Module, channels: list[int], matched: int, rows: int = 1) -> None:
        """`rows` at 1/4 are matched as one."""
        super().__init__()
        c4, c8, c16 = channels
        self.quarter_size = quarter_size
        self.matching = conv2d(c4, matched, 1) if rows == 1 else nn.Conv2d(c4, matched, (rows, 1), (rows, 1))
        # Leaky, because training drives most plain rectifiers at these sizes to zero for good.
        self.eighth = nn.Sequential(conv2d(c4, c8, 3, 2), nn.LeakyReLU(_LEAK))
        self.sixteenth = nn.Sequential(
            conv2d(c8, c16, 3, 2), nn.LeakyReLU(_LEAK), conv2d(c16, c16), nn.LeakyReLU(_LEAK)
        )
        self.up = damped(conv2d(c16, c8, 1))
        self.merge = nn.Sequential(conv2d(c8, c8), nn.LeakyReLU(_LEAK))

    def _quarters(self, left: Tensor, right: Tensor) -> list[Tensor]:
        moved = torch.cat([right[..., 1:], right[..., -1:]], 3)
        return [self.quarter_size(half) for half in (left, right, moved)]

    def _features(self, contrast: list[Tensor], detail: list[Tensor], half: Tensor, quarters: list[Tensor]) -> Features:
        eighth = self.eighth(quarters[0])
        sixteenth = self.sixteenth(eighth)
        eighth = self.merge(eighth + doubled(self.up(sixteenth)))
        left, *phases = (self.matching(quarter) for quarter in quarters)
        detail = [unit_length(view.contiguous().float(), 1) for view in detail]
        return Features(contrast, detail, left, torch.cat(phases, 3), half, quarters[0], eighth, sixteenth)


class Encoder(_Pyramid):
    def __init__(self, channels: list[int]) -> None:
        """`channels` are those at 1/2, 1/4, 1/8 and 1/16."""
        c2, c4 = channels[:2]
        super().__init__(_rectified(conv2d(c2, c4, 4, 2)).append(residual2d(c4)), channels[1:], c4)
        self.half_size = _rectified(conv2d(16, c2), conv2d(c2, c2))
        self.detail = conv2d(c2, c2 // 2, 1)

    def forward(self, left: Tensor, right: Tensor) -> Features:
        inputs, contrast = zip(_normalised(left), _normalised(right), strict=True)
        half = [self.half_size(functional.pixel_unshuffle(view, 2)) for view in inputs]
        return self._features(list(contrast), [self.detail(view) for view in half], half[0], self._quarters(*half))


class LeanEncoder(_Pyramid):
    """Starts from images of half the size."""

    def __init__(self, channels: list[int], matched: int, detail: int, rows: int) -> None:
        """`channels` are those at 1/4, 1/8 and 1/16."""
        c4 = channels[0]
        super().__init__(_rectified(conv2d(4, c4, 4, 2), conv2d(c4, c4)), channels, matched, rows)
        self.detail = conv2d(c4, detail, 1)

    def forward(self, left: Tensor, right: Tensor) -> Features:
        half, contrast = zip(_normalised(halved(left)), _normalised(halved(right)), strict=True)
        quarters = self._quarters(*half)
        return self._features(list(contrast), [self.detail(view) for view in quarters[:2]], half[0], quarters)


def _rectified(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU(inplace=True))))


def _normalised(image: Tensor) -> tuple[Tensor, Tensor]:
    """Colour and local contrast, and the contrast alone, which exposure, gain and vignetting do not change."""

    def smooth(x: Tensor) -> Tensor:
        coarse = functional.avg_pool2d(functional.avg_pool2d(x, 4), 3, 1, 1, count_include_pad=False)
        return _four_times_taller(_four_times_taller(coarse.mT).mT)

    grey = image.mean(1, keepdim=True)
    detail = grey - smooth(grey)
    contrast = detail / (smooth(detail.abs()) + 2)
    colour = 4 * torch.sqrt((image + 4) / (image.mean((2, 3), keepdim=True) + 4)) - 4
    return torch.cat([colour, contrast], 1), contrast


def _four_times_taller(x: Tensor) -> Tensor:
    """Linear interpolation, written out because a CPU runtime's own is ten times slower on a single channel."""
    padded = functional.pad(x, (0, 0, 1, 1), mode="replicate").unsqueeze(3)
    above, own, below = padded[:, :, :-2], padded[:, :, 1:-1], padded[:, :, 2:]
    offset = torch.arange(4, device=x.device).view(4, 1) / 4 - 0.375
    return (own + (above - own) * (-offset).relu() + (below - own) * offset.relu()).flatten(2, 3)
