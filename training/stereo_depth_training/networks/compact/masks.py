"""Fixed rules for the pixels that a network gets wrong with confidence. A mask is 1 where there is no answer.

`grey` and `disparity` are the left view's at half its size, [B, 1, h, w]. Disparities are in pixels of the full size.
"""

import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.networks.compact.layers import slope
from stereo_depth_training.networks.compact.periodicity import BAND, HOP, STRIP, repeats

_LENGTH, _REACH = 17, 12
"""Pieces of 8 px along a strip that are averaged, and steps of 2 px that are searched on both its sides."""
_RATIO, _NOISE = 2.7, 0.3
_BEFORE = 1.5
"""Pixels of disparity by which a pole that was found stands before its background."""
_SLATS, _ROW = 5, 65
"""So many strips in so many steps of 8 px are a row. The four legs of a table are not."""
_SLAT_LENGTH, _SLAT_REACH = 5, 40
_SLAT_TONE = 2.5
"""Grey levels, so few that it takes several slats to rise above a stretch's noise."""
_ALIKE_TONES, _ALIKE_SLATS = 0.1, 0.25
_CLEAR = 0.006
"""Sky's texture is less than this share of its tone. In a dim image, the noise alone is more."""
_ASTRAY = 0.03
"""The share of a disparity by which it is on neither of two surfaces."""
_LOPSIDED, _ROUGH = 1.5, 0.4
"""On a steep plane, one gap may be this many times the other, and these pixels more."""


def unmasked(grey: Tensor, disparity: Tensor, scale: int) -> Tensor:
    """At 1 / `scale` of the full size: 0 on rails, doubtful poles, sky and repeating patterns, and 1 elsewhere."""

    def outside(mask: Tensor, taller: int, wider: int) -> Tensor:
        return functional.interpolate(1 - mask, scale_factor=(taller / scale, wider / scale))

    wide = functional.interpolate(torch.maximum(sky_mask(grey), pattern_mask(grey)), scale_factor=(4.0, 1.0))
    return outside(torch.maximum(wide, rail_mask(grey)), 2, 8) * outside(pole_mask(grey, disparity), 8, 2)


def rail_mask(grey: Tensor) -> Tensor:
    """[B, 1, h, w / 4]: a plain level strip across a textured background. That may be paint, or a rail far before."""
    return _plain_strips(grey, _LENGTH, _REACH)


def pole_mask(grey: Tensor, disparity: Tensor) -> Tensor:
    """[B, 1, h / 4, w]: such a strip upright, in two cases.

    With its background's disparity, it may be a missed pole. As one of a row, it may be matched with its neighbour.
    """
    strips, own = rail_mask(grey.mT).mT, disparity[:, :, 2::4]
    behind = -functional.max_pool2d(-own, (1, _REACH + 1), 1, (0, _REACH // 2))
    # A strip's two edges add 1 to the texture.
    window = (1, _ROW), (1, 1), (0, _ROW // 2)
    most = functional.max_pool2d(functional.avg_pool2d(_texture(strips), *window), *window)
    in_row = functional.interpolate(_ROW * most, scale_factor=(1.0, 4.0)) > _SLATS - 0.5
    return strips * ((own < behind + _BEFORE) | in_row)


def sky_mask(grey: Tensor) -> Tensor:
    """[B, 1, h / 4, w / 4]: blank from the image's top down. It would take the skyline's disparity."""
    texture, tone = functional.avg_pool2d(_texture(grey), (4, 1)), functional.avg_pool2d(grey, 4)
    rows = torch.arange(texture.shape[2], device=grey.device).float().view(-1, 1)
    skyline = torch.where(texture > _CLEAR * tone, rows, rows[-1:] + 1).amin(2, keepdim=True)
    # The cells that the skyline crosses are partly sky.
    return functional.max_pool2d((rows < skyline).float(), 3, 1, 1)


def pattern_mask(grey: Tensor) -> Tensor:
    """[B, 1, h / 4, w / 4]: a pattern with no end in sight. It matches just as well one period off."""
    tiled = repeats(functional.avg_pool2d(grey, (STRIP // 2, 1), (STRIP, 1)), _ALIKE_TONES).float()
    columns = torch.arange(grey.shape[3] // 4, device=grey.device) // (HOP // 4)
    found = torch.maximum(tiled, _fenced(grey)).index_select(3, columns)
    return functional.interpolate(found, scale_factor=(BAND / 4, 1.0))


def _fenced(grey: Tensor) -> Tensor:
    """Before a textured background the tones do not repeat, but the places of plain slats do, even of low ones."""
    slats = _plain_strips(grey.mT, _SLAT_LENGTH, _SLAT_REACH, STRIP // 4)
    profiles = _SLAT_TONE * functional.avg_pool2d(slats, (5, 1), 1, (2, 0)).mT
    # Slats are not found at their ends, nor where a rail crosses them.
    return functional.max_pool2d(repeats(profiles, _ALIKE_SLATS).float(), (3, 1), 1, (1, 0))


def veil_mask(disparity: Tensor) -> Tensor:
    """[B, 1, h, w]: between the farthest and the nearest surface around, but not in the middle, where a plane's is."""
    signed = torch.cat([-disparity, disparity], 1)
    highest = functional.max_pool2d(functional.max_pool2d(signed, (7, 1), 1, (3, 0)), (1, 7), 1, (0, 3))
    gaps = torch.split(highest - signed, 1, 1)
    least, most = torch.minimum(*gaps), torch.maximum(*gaps)
    return (torch.minimum(least - _ASTRAY * disparity, most - _LOPSIDED * least - _ROUGH) > 0).float()


def _plain_strips(grey: Tensor, length: int, reach: int, stride: int = 1) -> Tensor:
    """[B, 1, h, w / 4 / stride]: rows with far less texture than rows on both sides."""
    texture = functional.avg_pool2d(_texture(grey), (1, length), (1, stride), (0, length // 2), count_include_pad=False)
    most = functional.max_pool2d(functional.pad(texture, (0, 0, reach, reach)), (reach, 1), 1)
    excess = torch.minimum(most[:, :, : -reach - 1], most[:, :, reach + 1 :]) - _RATIO * (texture + _NOISE)
    # The strip's blurred edges have some of the background's texture.
    return (functional.max_pool2d(excess, (3, 1), 1, (1, 0)) > 0).float()


def _texture(grey: Tensor) -> Tensor:
    """[B, 1, h, w / 4]: what there is to match along a row."""
    return functional.avg_pool2d(slope(grey).abs(), (1, 4))
