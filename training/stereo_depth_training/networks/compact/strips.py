"""Finds plain strips across a textured background. Each may be paint on the wall, or a rail or pole far before it.

`grey` is the left view at half its size, [B, 1, h, w].
"""

import torch
from torch import Tensor
from torch.nn import functional

_LENGTH, _REACH = 17, 12
"""Pieces of 8 px along a strip that are averaged, and steps of 2 px that are searched on both its sides."""
_RATIO, _NOISE = 2.7, 0.3
_BEFORE = 1.5
"""Pixels of disparity by which a pole that was found stands before its background."""


def rail_mask(grey: Tensor) -> Tensor:
    """[B, 1, h, w / 4]: 1 where a row has far less texture than rows on both its sides. It matches at any disparity."""
    grey = functional.pad(grey, (1, 1, 0, 0), mode="replicate")
    texture = functional.avg_pool2d((grey[..., 2:] - grey[..., :-2]).abs(), (1, 4))
    texture = functional.avg_pool2d(texture, (1, _LENGTH), 1, (0, _LENGTH // 2), count_include_pad=False)
    most = functional.max_pool2d(functional.pad(texture, (0, 0, _REACH, _REACH)), (_REACH, 1), 1)
    excess = torch.minimum(most[:, :, : -_REACH - 1], most[:, :, _REACH + 1 :]) - _RATIO * (texture + _NOISE)
    # The strip's blurred edges have some of the background's texture.
    return (functional.max_pool2d(excess, (3, 1), 1, (1, 0)) > 0).float()


def missed_pole_mask(grey: Tensor, disparity: Tensor) -> Tensor:
    """[B, 1, h / 4, w]: 1 on an upright strip that has the disparity of its background. `disparity` is [B, 1, h, w].

    A network that matches at half the size overlooks a thin pole of the background's tone.
    """
    own = disparity[:, :, 2::4].mT
    behind = -functional.max_pool2d(-own, (_REACH + 1, 1), 1, (_REACH // 2, 0))
    return (rail_mask(grey.mT) * (own < behind + _BEFORE)).mT
