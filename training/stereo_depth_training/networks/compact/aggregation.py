"""The 3D hourglass. Volumes are [B, C, D, h, w]."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereo_depth_training.networks.compact.layers import Residual, conv2d, conv3d, damped, zeroed


class Gate(nn.Module):
    """Lets the left image say, for each place, which channels count."""

    def __init__(self, context: int, channels: int) -> None:
        super().__init__()
        self.weights = damped(conv2d(context, channels, 1))

    def forward(self, volume: Tensor, context: Tensor) -> Tensor:
        return volume * (2 * torch.sigmoid(self.weights(context))).unsqueeze(2)


class CrossCheck(nn.Module):
    """Tells each cell of the strongest claims on its left pixel and on its right pixel, over the whole range.

    Convolutions see only nearby disparities. A pixel is occluded when another one, far off in the volume, has taken
    its match. The volume's cells must be as deep as they are wide.
    """

    def __init__(self, channels: int, claims: int = 4) -> None:
        super().__init__()
        self.claims = conv3d(channels, claims, 1)
        self.answer = damped(conv3d(2 * claims, channels, 1))

    def forward(self, volume: Tensor) -> Tensor:
        claims = functional.softplus(self.claims(volume)).transpose(2, 3)
        batch, channels, height, depth, width = claims.shape
        skewed = functional.pad(functional.pad(claims, (0, depth)).flatten(3), (0, depth))
        on_right = skewed.reshape(batch, channels, height, depth, width + depth + 1).amax(3)[..., :width]
        columns = torch.arange(width, device=volume.device) - torch.arange(depth, device=volume.device)[:, None]
        on_right = functional.pad(on_right, (depth, 0), value=-1.0).index_select(3, (columns + depth).flatten())
        rivals = torch.cat([claims.amax(3, keepdim=True) - claims, on_right.reshape(claims.shape) - claims], 1)
        return functional.relu(volume + self.answer(rivals.transpose(2, 3)))


def _separable(channels: int) -> Residual:
    return Residual(conv3d(channels, channels, (1, 3, 3)), conv3d(channels, channels, (3, 1, 1)))


def _full(channels: int) -> Residual:
    return Residual(conv3d(channels, channels), conv3d(channels, channels, (1, 3, 3)))


def _dilated(channels: int, gaps: tuple[int, int, int]) -> Residual:
    return Residual(conv3d(channels, channels, (1, 3, 3), dilation=gaps), zeroed(conv3d(channels, channels, (1, 3, 3))))


class Hourglass(nn.Module):
    def __init__(
        self,
        inputs: int,
        channels: list[int],
        context: list[int],
        lean: bool = False,
        wide: bool = False,
        deep: int = 4,
        blocks: int = 2,
    ) -> None:
        """A `wide` one sees several hundred pixels around. The first cells are `deep` bins deep, and the others 8.

        It ends in `blocks` of the first size, or in one if it is `lean`.
        """
        super().__init__()
        c8, c16, c32 = channels
        self.enter = conv3d(inputs, c8, 1)
        self.down8 = _separable(c8) if lean else nn.Sequential(_separable(c8), CrossCheck(c8))
        self.to16 = conv3d(c8, c16, (8 // deep, 2, 2), (8 // deep, 2, 2))
        self._growth = (8 / deep, 2.0, 2.0)
        self.down16 = nn.Sequential(_full(c16), CrossCheck(c16))
        self.to32 = conv3d(c16, c32, (1, 2, 2), (1, 2, 2))
        self.bottom = _full(c32)
        self.wide = nn.Sequential(*(_dilated(c32, gaps) for gaps in ((1, 2, 2), (1, 2, 4)) if wide))
        self.from32 = conv3d(c32, c16, 1)
        self.up16 = _full(c16)
        self.from16 = conv3d(c16, c8, 1)
        self.up8 = _separable(c8) if lean else nn.Sequential(*(_separable(c8) for _ in range(blocks)))
        self.gates = nn.ModuleList(Gate(context[level], channels[level]) for level in (0, 1, 1, 0))

    def forward(self, cells: Tensor, eighth: Tensor, sixteenth: Tensor) -> Tensor:
        """`cells` are as `correlate` gives them; the others are the left view's context."""
        v8 = self.down8(self.gates[0](functional.relu(self.enter(cells.permute(0, 4, 1, 2, 3))), eighth))
        v16 = self.down16(self.gates[1](functional.relu(self.to16(v8)), sixteenth))
        v32 = self.wide(self.bottom(functional.relu(self.to32(v16))))
        widened = functional.interpolate(self.from32(v32), scale_factor=(1.0, 2.0, 2.0))
        v16 = self.up16(self.gates[2](v16 + widened, sixteenth))
        widened = functional.interpolate(self.from16(v16), scale_factor=self._growth)
        result: Tensor = self.up8(self.gates[3](v8 + widened, eighth))
        return result


class GuidedUpsampling(nn.Module):
    """Logits [B, 2h, 2w, 4D]: each place takes those of the cells around that, by the left image, share its surface."""

    def __init__(self, channels: int, quarter: int, eighth: int) -> None:
        super().__init__()
        self.logits = damped(conv3d(channels, 4, 1))
        self.fine = conv2d(quarter, eighth, 4, 2)
        self.coarse = conv2d(eighth, eighth)
        self.weights = damped(conv2d(eighth, 4 * 9, 1))

    def forward(self, volume: Tensor, quarter: Tensor, eighth: Tensor) -> Tensor:
        batch, _, _, height, width = volume.shape
        # In two moves, of which the first is free. A CPU runtime takes five times as long for both at once.
        cells = self.logits(volume).permute(0, 2, 3, 4, 1).flatten(2, 3).transpose(1, 2)
        cells = functional.pad(cells.reshape(batch, height, width, -1), (0, 0, 1, 1, 1, 1))
        around = torch.cat([cells[:, y : y + height, x : x + width] for y in range(3) for x in range(3)], 3)
        weights = self.weights(functional.relu(self.fine(quarter) + self.coarse(eighth))).permute(0, 2, 3, 1)
        mixed: Tensor = (3 * weights.reshape(-1, 4, 9)).softmax(2) @ around.reshape(batch * height * width, 9, -1)
        rows = mixed.reshape(batch, height, width, 2, -1).transpose(2, 3)
        return 4 * rows.reshape(batch, 2 * height, 2 * width, -1).float()
