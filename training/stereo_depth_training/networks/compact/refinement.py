"""Doubles a disparity map's size by choosing between surfaces, never by blending them.

Each new pixel has three candidates: a farther surface nearby, its own and a nearer one. Both images are compared at
each, and a small network corrects and rates them. Everything is computed at the coarse size, with a cell's four new
pixels in a dimension of their own: candidates are [B, 3, 4, h, w].
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereo_depth_training.networks.compact.layers import conv2d, damped
from stereo_depth_training.networks.compact.tolerance import Tolerance

SAME_SURFACE = 1.0
"""A candidate within this many pixels of the pixel's own, times the tolerance's scale, is no other surface."""
PhantomCosts = tuple[float, float, float]
"""In wrong pixels, from far to near. A misplaced outline harms a map less than a phantom, and too near is the safer."""
_CLUES = 3 * 4 + 3 * 4 + 4 + 4


class Choice(NamedTuple):
    candidates: Tensor
    right: Tensor
    """Logits of being the pixel's truth."""
    phantom: Tensor
    """Logits of lying at a depth edge, and on none of its surfaces."""
    hidden: Tensor

    def full_band(self) -> tuple[Tensor, Tensor]:
        """The mean of the candidates and of their confidence, by that confidence. Each is [B, 1, 2h, 2w]."""
        confidence = torch.sigmoid(self.right)
        share = (confidence + 1e-6) / (confidence + 1e-6).sum(1, keepdim=True)
        return _unfolded((share * self.candidates).sum(1)), _unfolded((share * confidence).sum(1))

    def single_modal(self, tolerance: Tolerance, costs: PhantomCosts) -> tuple[Tensor, Tensor]:
        """The candidate that is worth most, and its confidence. Each is [B, 1, 2h, 2w]."""
        confidence = torch.sigmoid(self.right)
        far, own, near = self.candidates.unbind(1)
        ratings = zip(confidence.unbind(1), torch.sigmoid(self.phantom).unbind(1), costs, strict=True)
        far_worth, own_worth, near_worth = (right - cost * phantom for right, phantom, cost in ratings)
        apart = SAME_SURFACE * tolerance.scale(own)
        to_far = (own - far > apart) & (far_worth > own_worth)
        to_near = (near - own > apart) & (near_worth > torch.where(to_far, far_worth, own_worth))

        def chosen(far: Tensor, own: Tensor, near: Tensor) -> Tensor:
            return _unfolded(torch.where(to_near, near, torch.where(to_far, far, own)))

        return chosen(far, own, near), chosen(*confidence.unbind(1))


def _unfolded(cells: Tensor) -> Tensor:
    return functional.pixel_shuffle(cells, 2)


def upsample_surfaces(disparity: Tensor) -> Tensor:
    """[B, 1, h, w] to [B, 4, h, w]: along the gentler one-sided slope, so planes stay planes and edges edges."""
    padded = functional.pad(disparity, (1, 1, 1, 1), mode="replicate")

    def step(before: Tensor, after: Tensor) -> Tensor:
        back, on = disparity - before, after - disparity
        low, high = torch.minimum(back, on), torch.maximum(back, on)
        return (low.clamp(min=0.0) + high.clamp(max=0.0)).clamp(-2.0, 2.0) / 4

    across, down = (
        step(padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]),
        step(padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]),
    )
    above, below = disparity - down, disparity + down
    return torch.cat([above - across, above + across, below - across, below + across], 1)


class Coarse(NamedTuple):
    """Each is [B, 1, h, w]."""

    own: Tensor
    confidence: Tensor
    far: Tensor
    near: Tensor
    scale: Tensor
    """The tolerance's."""


class Refinement(nn.Module):
    def __init__(self, scale: int, correction: float, guide: int, channels: int, body: nn.Module) -> None:
        """A new pixel is `scale` px wide. Candidates move by up to `correction` px."""
        super().__init__()
        self.scale, self.correction = scale, correction
        self.enter = conv2d(_CLUES, channels, 1)
        self.guide = conv2d(guide, channels, 1)
        self.body = body
        # Three layers, because OpenVINO is five times slower at reordering an output of 16 to 64 channels.
        self.moves, self.right, self.phantom = (damped(conv2d(channels, 3 * 4, 1)) for _ in range(3))

    def forward(self, coarse: Coarse, views: list[Tensor], guide: Tensor, earlier: Tensor) -> Choice:
        """`views` holds both views' features at the new size; `guide` and `earlier` are at the coarse one."""
        disparity, confidence, far, near, scale = coarse
        own = upsample_surfaces(disparity)
        candidates = torch.stack([far.expand_as(own), own, near.expand_as(own)], 1)

        bump = functional.avg_pool2d(disparity, 3, 1, 1, count_include_pad=False) - disparity
        gaps = torch.log(1 + torch.cat([disparity - far, near - disparity], 1) / scale) / 2
        shape = [gaps, (2 * bump / scale).clamp(-2.0, 2.0), 2 - 2 * confidence]
        clues = torch.cat([*self._compare(views[0], views[1], candidates), *shape], 1)
        hidden = self.body(self.enter(clues).add_(self.guide(guide)).add_(earlier).relu_())
        heads = self.moves, self.right, self.phantom
        moves, right, phantom = (head(hidden).contiguous().reshape(candidates.shape).float() for head in heads)
        return Choice(candidates + self.correction * torch.tanh(moves / self.correction), right, phantom, hidden)

    def _compare(self, left: Tensor, right: Tensor, candidates: Tensor) -> list[Tensor]:
        """How unlike the views are at each candidate, which way a better match lies, and how much texture there is."""
        batch, _, _, height, width = candidates.shape
        centres = (torch.arange(2, device=left.device).float() + 0.5).expand(2, 2)
        columns = torch.arange(width, device=left.device).float().view(-1) * 2 + centres.reshape(4, 1, 1)
        rows = torch.arange(height, device=left.device).float().view(-1, 1) * 2 + centres.t().reshape(4, 1, 1)
        x = (columns - candidates / self.scale) / width - 1
        grid = torch.stack([x, (rows / height - 1).expand_as(x)], 1).reshape(batch, 2, -1, width).permute(0, 2, 3, 1)
        warped = functional.grid_sample(right, grid, align_corners=False).reshape(batch, -1, 3, 4, height * width)

        def parts(image: Tensor) -> Tensor:
            return functional.pixel_unshuffle(image, 2).reshape(batch, -1, 1, 4, height * width)

        def total(channels: Tensor) -> Tensor:
            return channels.squeeze(1) if left.shape[1] == 1 else channels.sum(1)

        slope = parts(functional.pad(left[..., 2:] - left[..., :-2], (1, 1))).detach()
        error = warped - parts(left)
        texture = total(slope * slope)
        unlike = torch.sqrt(total(error * error) + 0.01)
        pull = 3 * total(error * slope) / (texture + 0.5)
        return [clue.reshape(batch, -1, height, width) for clue in (2 * unlike - 1, pull, torch.sqrt(texture + 0.01))]
