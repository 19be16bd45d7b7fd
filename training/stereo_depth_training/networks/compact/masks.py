"""Fixed rules for the pixels that a network gets wrong with confidence. A mask is 1 where there is no answer.

`grey` and `disparity` are the left view's at half its size, [B, 1, h, w]. Disparities are in pixels of the full size.
"""

import torch
from torch import Tensor
from torch.nn import functional

_LENGTH, _REACH = 17, 12
"""Pieces of 8 px along a strip that are averaged, and steps of 2 px that are searched on both its sides."""
_RATIO, _NOISE = 2.7, 0.3
_BEFORE = 1.5
"""Pixels of disparity by which a pole that was found stands before its background."""
_ASTRAY = 0.03
"""The share of a disparity by which it is on neither of two surfaces."""
_LOPSIDED, _ROUGH = 1.5, 0.4
"""On a steep plane, one gap may be this many times the other, and these pixels more."""


def rail_mask(grey: Tensor) -> Tensor:
    """[B, 1, h, w / 4]: rows with far less texture than rows on both sides. That may be paint, or a rail far before."""
    grey = functional.pad(grey, (1, 1, 0, 0), mode="replicate")
    texture = functional.avg_pool2d((grey[..., 2:] - grey[..., :-2]).abs(), (1, 4))
    texture = functional.avg_pool2d(texture, (1, _LENGTH), 1, (0, _LENGTH // 2), count_include_pad=False)
    most = functional.max_pool2d(functional.pad(texture, (0, 0, _REACH, _REACH)), (_REACH, 1), 1)
    excess = torch.minimum(most[:, :, : -_REACH - 1], most[:, :, _REACH + 1 :]) - _RATIO * (texture + _NOISE)
    # The strip's blurred edges have some of the background's texture.
    return (functional.max_pool2d(excess, (3, 1), 1, (1, 0)) > 0).float()


def missed_pole_mask(grey: Tensor, disparity: Tensor) -> Tensor:
    """[B, 1, h / 4, w]: such a strip upright, with the disparity of its background. It may be a pole of that tone."""
    own = disparity[:, :, 2::4].mT
    behind = -functional.max_pool2d(-own, (_REACH + 1, 1), 1, (_REACH // 2, 0))
    return (rail_mask(grey.mT) * (own < behind + _BEFORE)).mT


def veil_mask(disparity: Tensor) -> Tensor:
    """[B, 1, h, w]: between the farthest and the nearest surface around, but not in the middle, where a plane's is."""
    signed = torch.cat([-disparity, disparity], 1)
    highest = functional.max_pool2d(functional.max_pool2d(signed, (7, 1), 1, (3, 0)), (1, 7), 1, (0, 3))
    gaps = torch.split(highest - signed, 1, 1)
    least, most = torch.minimum(*gaps), torch.maximum(*gaps)
    return (torch.minimum(least - _ASTRAY * disparity, most - _LOPSIDED * least - _ROUGH) > 0).float()
