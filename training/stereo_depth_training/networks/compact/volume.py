"""The cost volume, and its layout: a cell is 8 px wide, high and deep, with its finer parts as channels.

Channels come last, as they do in a CPU's convolutions, so that no copy is made on the way in or out.
"""

import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.networks.compact.layers import unit_length

PARTS = 16
"""In a cell: 2 rows by 2 columns at 1/4 size, by 4 bins of 2 px."""
_TILE = 8


def correlate(left: Tensor, right: Tensor, bins: int, groups: int, rows: int = 2, deep: int = 4) -> Tensor:
    """Group-wise cosines of `Features.left` and `Features.right`, as cells of `rows` by 2 columns by `deep` bins.

    The result is [B, bins / deep, h / rows, w / 2, groups * rows * 2 * deep].

    A tile of left columns is multiplied with the window of right columns that any of them can match. That is one
    matrix product whose work is linear in pixels times range, and the volume is a diagonal band of it.
    """
    batch, channels, height, width = left.shape
    depth, tiles, window = channels // groups, width // _TILE, bins + 2 * _TILE

    def lines(features: Tensor) -> Tensor:
        grouped = features.reshape(batch * height // rows, rows, -1, groups, depth).permute(0, 3, 1, 2, 4)
        return unit_length(grouped, 4).to(features.dtype).flatten(0, 2)

    def cells(products: Tensor) -> Tensor:
        """Of one row of cells in each row."""
        band = products.reshape(-1, window, _TILE).mT.flatten(1)[:, 2 * _TILE - 1 : -1]
        band = band.reshape(-1, _TILE, window - 2)[:, :, :bins]
        parts = band.reshape(-1, groups * rows, width // 2, 2, bins // deep, deep).permute(0, 4, 2, 1, 3, 5)
        return parts.flatten(1)

    # The right view's two phases in turn, from right to left: the order of rising disparity.
    leftwards = torch.arange(width - 1, -1, -1, device=left.device)
    right = right.permute(0, 2, 3, 1).index_select(2, torch.stack([leftwards + width, leftwards], 1).flatten())
    blocks = functional.pad(lines(right), (0, 0, 0, bins)).reshape(batch * groups * height, -1, _TILE * depth)
    first_block = 2 * torch.arange(tiles - 1, -1, -1, device=left.device)
    chosen = first_block[:, None] + torch.arange(window // _TILE, device=left.device)
    windows = blocks.index_select(1, chosen.flatten()).reshape(-1, window, depth)
    products = windows @ lines(left.permute(0, 2, 3, 1)).reshape(-1, _TILE, depth).mT
    products = products.reshape(batch * height // rows, -1)
    if torch.onnx.is_in_onnx_export():
        # A runtime gathers once in two thirds of the time of these moves. Training keeps the plain moves.
        moved = products.index_select(1, cells(torch.arange(products.shape[1]))[0])
    else:
        moved = cells(products)
    planes = moved.reshape(batch, height // rows, bins // deep, -1).transpose(1, 2)
    return planes.reshape(batch, bins // deep, height // rows, width // 2, groups * rows * 2 * deep)


def unfold_cells(cells: Tensor) -> Tensor:
    """[B, D, h, w, PARTS] to [B, 2h, 2w, 4D]."""
    batch, depth, height, width, _ = cells.shape
    rows = cells.reshape(batch, depth, height, width, 2, 2, 4).permute(0, 2, 4, 3, 5, 1, 6)
    return rows.reshape(batch, 2 * height, 2 * width, -1)
