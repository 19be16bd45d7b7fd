"""The refinements' loss terms. The truth is [B, 1, H, W], as in `Batch`."""

import torch
from torch import Tensor
from torch.nn import functional

from stereo_depth_training.estimators import extremes
from stereo_depth_training.losses import masked_mean
from stereo_depth_training.networks.compact.refinement import Choice
from stereo_depth_training.networks.compact.tolerance import Tolerance

_CORRECTABLE = 4.0
_EDGE = 3.0
_ASTRAY = 2.0
_ASTRAY_SHARE = 0.6
"""Makes that 4 % of a small disparity."""
_HIDDEN = 0.4
"""How much of a phantom a point is that lies behind every surface, where it blocks no path."""
_DENSE = 0.7
_NO_ANSWER_WEIGHT = 4.0


def surfaces_nearby(truth: Tensor, highest: float) -> Tensor:
    """[B, 3, H, W]: the truth, and the farthest and the nearest truth within 5×5.

    The last two are NaN where the truth is too sparse to show an edge, as a lidar's is.
    """
    usable = (truth >= 0) & (truth <= highest)
    known = functional.avg_pool2d(1 - truth.isnan().float(), 5, 1, 2, count_include_pad=False)
    return torch.cat([truth, torch.where(known > _DENSE, torch.cat(extremes(truth, 5, usable), 1), torch.nan)], 1)


def _reduced(maps: Tensor, factor: int, tolerance: Tolerance) -> Tensor:
    """The mean of each square where that lies on one surface, and otherwise its middle pixel."""
    middle = slice((factor - 1) // 2, None, factor)
    one, mean = maps[..., middle, middle], functional.avg_pool2d(maps, factor)
    return torch.where((mean - one).abs() < 0.5 * tolerance.scale(one), mean, one)


def estimate_loss(estimate: Tensor, truth: Tensor, highest: float, tolerance: Tolerance) -> Tensor:
    """Sharpens the volume's own estimate where it is nearly right. The cross-entropy hardly sees a tenth of a bin."""
    truth = _reduced(truth, truth.shape[-1] // estimate.shape[-1], tolerance)
    truth = torch.where((truth >= 0) & (truth <= highest), truth, -100.0)
    error = (estimate - truth).abs()
    return masked_mean(torch.log1p(2 * error / tolerance.scale(truth)), error < _CORRECTABLE / 2)


def choice_loss(choice: Choice, surfaces: Tensor, highest: float, tolerance: Tolerance) -> Tensor:
    """Corrects the pixel's own candidate and its best one, and teaches how likely each is to be right, or a phantom.

    A truth above `highest` has no answer, like an obstacle nearer than the range. Trusting it costs the most.
    """
    if (factor := surfaces.shape[-1] // (2 * choice.candidates.shape[-1])) > 1:
        surfaces = _reduced(surfaces, factor, tolerance)
    truth, far, near = torch.unflatten(functional.pixel_unshuffle(surfaces, 2), 1, (3, 4)).chunk(3, 1)
    usable = (truth >= 0) & (truth <= highest)
    target = torch.where(usable, truth, -100.0)
    error, scale = (choice.candidates - target).abs(), tolerance.scale(target)
    with torch.no_grad():
        own = torch.arange(3, device=error.device).view(3, 1, 1, 1) == 1
        corrected = (own | (error <= error.amin(1, keepdim=True))) & (error < _CORRECTABLE)
        astray = error.minimum((choice.candidates - far).abs()).minimum((choice.candidates - near).abs())
        astray /= _ASTRAY * tolerance.scale(target, _ASTRAY_SHARE)
        phantom = torch.where(near - far > _EDGE * tolerance.scale(far), (astray - 0.5).clamp(0, 1), 0.0)
        phantom *= torch.where(choice.candidates < far, _HIDDEN, 1.0)
        weight = torch.where(usable, 1.0, torch.where(truth > 0, _NO_ANSWER_WEIGHT, 0.0))
    entropy = functional.binary_cross_entropy_with_logits
    terms: Tensor = torch.log1p(2 * error / scale) * corrected
    terms = terms + 0.5 * weight * entropy(choice.right, tolerance.is_right(error, target).float(), reduction="none")
    terms = terms + 0.5 * (usable & ~far.isnan()) * entropy(choice.phantom, phantom, reduction="none")
    return terms.sum() / (weight > 0).sum().clamp(min=1)
