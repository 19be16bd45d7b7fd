"""Finds plain level strips across a textured background.

Such a strip matches at every disparity. It may be paint on the wall, or a rail far before it, so it has no answer.
"""

import torch
from torch import Tensor
from torch.nn import functional

_LENGTH, _REACH = 17, 12
"""Columns of 8 px that are averaged, and rows of 2 px that are searched above and below."""
_RATIO, _NOISE = 2.7, 0.3


def rail_mask(image: Tensor) -> Tensor:
    """From RGB [B, 3, H, W] to [B, 1, H / 2, W / 8]: 1 where a row has far less texture than rows on both its sides."""
    grey = functional.pad(functional.avg_pool2d(image.mean(1, keepdim=True), 2), (1, 1, 0, 0), mode="replicate")
    texture = functional.avg_pool2d((grey[..., 2:] - grey[..., :-2]).abs(), (1, 4))
    texture = functional.avg_pool2d(texture, (1, _LENGTH), 1, (0, _LENGTH // 2), count_include_pad=False)
    most = functional.max_pool2d(functional.pad(texture, (0, 0, _REACH, _REACH)), (_REACH, 1), 1)
    excess = torch.minimum(most[:, :, : -_REACH - 1], most[:, :, _REACH + 1 :]) - _RATIO * (texture + _NOISE)
    # The strip's blurred edges have some of the background's texture.
    return (functional.max_pool2d(excess, (3, 1), 1, (1, 0)) > 0).float()
