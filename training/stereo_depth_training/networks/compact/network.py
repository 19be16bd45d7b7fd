"""Features, cost volume, aggregation, estimator and two refinements."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereo_depth_ros.errors import SettingsError
from stereo_depth_training.batch import Batch
from stereo_depth_training.estimators import Estimator, extremes, full_band, single_modal
from stereo_depth_training.losses import Loss
from stereo_depth_training.networks.base import Prediction, StereoNetwork
from stereo_depth_training.networks.compact import objective
from stereo_depth_training.networks.compact.aggregation import GuidedUpsampling, Hourglass
from stereo_depth_training.networks.compact.candidates import support, voted_surfaces
from stereo_depth_training.networks.compact.features import Encoder, Features, LeanEncoder
from stereo_depth_training.networks.compact.layers import (
    Residual,
    conv2d,
    conv3d,
    damped,
    doubled,
    halved,
    residual2d,
    zeroed,
)
from stereo_depth_training.networks.compact.masks import unmasked, veil_mask
from stereo_depth_training.networks.compact.refinement import (
    Choice,
    Coarse,
    PhantomCosts,
    Refinement,
    upsample_surfaces,
)
from stereo_depth_training.networks.compact.tolerance import Tolerance
from stereo_depth_training.networks.compact.volume import PARTS, correlate, unfold_cells
from stereo_depth_training.networks.layers import scaled

_OWN_SUPPORT = 9 + 4
"""Among `support`'s channels: the second candidate's, from the cell itself."""
_CLUES = "certainty.weight"
_PHANTOM_COSTS: dict[int, PhantomCosts] = {1: (7.5, 6.25, 5.0), 2: (3.0, 2.5, 2.0)}
"""By revision. The first counts in whole pixels; the second in shares of the depth, and it sees further."""


class _Volume(NamedTuple):
    logits: Tensor
    probability: Tensor
    evidence: Tensor
    """What the volume holds at the likely disparities: whether a match was seen there, or only inferred."""


class _Stages(NamedTuple):
    volume: _Volume
    estimate: Tensor
    """The estimator's disparity for each cell."""
    first: Choice
    refined: Tensor
    """The first refinement's disparity."""
    second: Choice


class _RefinedNetwork(StereoNetwork):
    """From a distribution per cell to pixels that each lie on one surface. A subclass gives the distribution."""

    range_multiple = 16
    capturable = True

    def __init__(self, revision: int, encoder: nn.Module, first: Refinement, second: Refinement) -> None:
        super().__init__()
        if revision not in _PHANTOM_COSTS:
            raise SettingsError(f"network.revision is {revision}; it must be 1 or 2")
        self.tolerance, self._costs = Tolerance(relative=revision > 1), _PHANTOM_COSTS[revision]
        self.encoder, self.first, self.second = encoder, first, second
        self.certainty = conv2d(3 * 9 + 1 + self.tolerance.relative, first.enter.out_channels, 1)
        self.handover = conv2d(first.enter.out_channels, second.enter.out_channels, 1)

    @abstractmethod
    def _aggregate(self, features: Features, bins: int) -> _Volume: ...

    @abstractmethod
    def _guides(self, features: Features) -> tuple[Tensor, Tensor]:
        """The left view's context for the first refinement, and for the second."""

    @abstractmethod
    def _unmasked(self, left: Tensor, disparity: Tensor) -> Tensor:
        """Of the second refinement's size: 0 where a mask gives no answer, or else 1. `disparity` is at 1/2."""

    def upgraded(self, weights: dict[str, Tensor]) -> dict[str, Tensor]:
        """From revision 1 to 2, new layers and the new clue start with no effect, and reshaped layers start afresh.

        A block that this hourglass no longer ends in is left out.
        """
        own = self.state_dict()
        weights = {name: w for name, w in weights.items() if name in own or not name.startswith("hourglass.up8.1.")}
        if not self.tolerance.relative or any(name.startswith("hourglass.wide.") for name in weights):
            return weights
        kept = {name: w for name, w in weights.items() if name not in own or own[name].shape == w.shape}
        return own | kept | {name: functional.pad(weights[name], (0, 0, 0, 0, 0, 1)) for name in {_CLUES} & {*weights}}

    def predict(self, left: Tensor, right: Tensor, disparities: Tensor, estimator: Estimator) -> Prediction:
        bins = disparities[::2]
        stages = self._run(left, right, bins, estimator)
        disparity, confidence = self._chosen(stages.second, estimator)
        if self.tolerance.relative:
            confidence = confidence * self._unmasked(left, disparity if self.second.scale == 2 else stages.refined)
        if self.second.scale > 1:
            disparity, confidence = functional.pixel_shuffle(upsample_surfaces(disparity), 2), doubled(confidence)
        return Prediction(disparity.clamp(min=0.0), confidence, stages.volume.probability, bins)

    def forward(self, batch: Batch, loss: Loss) -> dict[str, Tensor]:
        bins = torch.arange(0, batch.disparity_range, 2, device=batch.left.device).float()
        volume, estimate, first, _, second = self._run(batch.left, batch.right, bins, single_modal)
        highest = batch.disparity_range - 2
        surfaces = objective.surfaces_nearby(batch.truth, highest)
        return {
            "volume": loss.volume(volume.logits, bins, batch.truth),
            "estimate": 0.4 * objective.estimate_loss(estimate, batch.truth, highest, self.tolerance),
            "first": 0.7 * objective.choice_loss(first, surfaces, highest, self.tolerance),
            "second": 0.7 * objective.choice_loss(second, surfaces, highest, self.tolerance),
        }

    def _run(self, left: Tensor, right: Tensor, bins: Tensor, estimator: Estimator) -> _Stages:
        features = self.encoder(left, right)
        volume = self._aggregate(features, bins.shape[0])
        estimate, mass = estimator(volume.probability, bins)
        first_guide, second_guide = self._guides(features)

        with torch.no_grad():
            own, relative = estimate.detach(), self.tolerance.relative
            # Surfaces that share one mode of the distribution get no votes of their own.
            far, near = voted_surfaces(volume.probability, bins, own, extremes(own, 3) if relative else None)
            supports, scale = support(volume.probability, torch.cat([far, own, near], 1)), self.tolerance.scale(own)
            clues = torch.cat([mass, 2 * supports.sqrt(), *([2 * scale.log()] if relative else [])], 1)
            cells = Coarse(own, supports[:, _OWN_SUPPORT : _OWN_SUPPORT + 1], far, near, scale)
        first = self.first(cells, features.detail, first_guide, volume.evidence + self.certainty(clues))

        with torch.no_grad():
            own, confidence = self._chosen(first, estimator)
            cells = Coarse(own, confidence, *extremes(own, 3), self.tolerance.scale(own))
        second = self.second(cells, features.contrast, second_guide, doubled(self.handover(first.hidden)))
        return _Stages(volume, estimate, first, own, second)

    def _chosen(self, choice: Choice, estimator: Estimator) -> tuple[Tensor, Tensor]:
        return choice.full_band() if estimator is full_band else choice.single_modal(self.tolerance, self._costs)


class CompactNetwork(_RefinedNetwork):
    """A distribution at 1/4, refined to 1/2 and to the full size."""

    def __init__(self, width: float = 1.0, revision: int = 1, blocks: int = 2) -> None:
        if blocks not in (1, 2):
            raise SettingsError(f"network.blocks is {blocks}; it must be 1 or 2")
        c16, c32, c48, c64 = _scaled(width, 16, 32, 48, 64)
        super().__init__(
            revision,
            Encoder([c16, c32, c48, c64]),
            Refinement(2, 3.0, c32, c48, nn.Sequential(residual2d(c48), residual2d(c48, 2))),
            Refinement(1, 1.0, c16, c32, Residual(conv2d(c32, c16), conv2d(c16, c32))),
        )
        self.hourglass = Hourglass(2 * PARTS, [c32, c48, c64], [c48, c64], wide=revision > 1, blocks=blocks)
        self.logits = damped(conv3d(c32, PARTS, 1))
        self.guided = GuidedUpsampling(c32, c32, c48)
        self.sharpness = nn.Parameter(torch.ones(()))
        self.seen = conv3d(c32, c16 // 2, 1)
        self.evidence = conv2d(c16 // 2, c48, 1)
        self.outlook = conv2d(c48, c48, 1)
        self.surroundings = None
        if revision > 1:
            layers = conv2d(c48, c48, dilation=2), nn.ReLU(), residual2d(c48, 4), zeroed(conv2d(c48, c48, 1))
            self.surroundings = nn.Sequential(*layers)

    def _aggregate(self, features: Features, bins: int) -> _Volume:
        cells = correlate(features.left, features.right, bins, groups=2)
        volume = self.hourglass(2 * cells, features.eighth, features.sixteenth)
        likeness = sum(torch.split(cells, PARTS, 4))
        logits = unfold_cells(3 * self.logits(volume).permute(0, 2, 3, 4, 1).float() + self.sharpness * likeness)
        logits = (logits + self.guided(volume, features.quarter, features.eighth)).permute(0, 3, 1, 2).contiguous()
        probability = logits.softmax(1)
        seen = _expected(self.seen(volume), functional.avg_pool2d(probability.detach(), 2))
        evidence = self.evidence(seen) + self.outlook(features.eighth)
        if self.surroundings is not None:
            evidence = evidence + self.surroundings(evidence)
        return _Volume(logits, probability, doubled(evidence))

    def _guides(self, features: Features) -> tuple[Tensor, Tensor]:
        return features.quarter, features.half

    def _unmasked(self, left: Tensor, disparity: Tensor) -> Tensor:
        return unmasked(functional.avg_pool2d(left.mean(1, keepdim=True), 2), disparity, 1)


class LeanNetwork(_RefinedNetwork):
    """A fifth of the work: fewer channels, and a distribution at 1/8, refined to 1/4 and to 1/2."""

    def __init__(self, width: float = 1.0, revision: int = 1) -> None:
        c16, c24, c32 = _scaled(width, 16, 24, 32)
        # The second revision halves the volume: it matches two rows as one, and its cells are twice as deep.
        matched, rows, deep = (c24, 2, 8) if revision > 1 else (c16, 1, 4)
        super().__init__(
            revision,
            LeanEncoder([c24, c32, c32], matched, c16 // 4, rows),
            Refinement(4, 3.0, c32, c32, nn.Sequential(residual2d(c32), residual2d(c32, 2))),
            Refinement(2, 2.0, c24, c16, residual2d(c16)),
        )
        self._rows, self._deep = 2 // rows, deep
        self.hourglass = Hourglass(self._rows * 2 * deep, [c16, c24, c32], [c32, c32], True, revision > 1, deep)
        self.logits = damped(conv3d(c16, deep, 1))
        self.sharpness = nn.Parameter(torch.ones(()))
        self.seen = conv3d(c16, c16 // 2, 1)
        self.evidence = conv2d(c16 // 2, c32, 1)

    def _aggregate(self, features: Features, bins: int) -> _Volume:
        cells = correlate(features.left, features.right, bins, 1, self._rows, self._deep)
        volume = self.hourglass(2 * cells, features.eighth, features.sixteenth)
        likeness = sum(torch.split(cells, self._deep, 4))
        logits = 6 * self.logits(volume).permute(0, 2, 3, 4, 1).float() + self.sharpness * likeness
        logits = logits.permute(0, 1, 4, 2, 3).flatten(1, 2)
        probability = logits.softmax(1)
        seen = _expected(self.seen(volume), probability.detach(), self._deep)
        return _Volume(logits, probability, self.evidence(seen))

    def _guides(self, features: Features) -> tuple[Tensor, Tensor]:
        return features.eighth, features.quarter

    def _unmasked(self, left: Tensor, disparity: Tensor) -> Tensor:
        grey = halved(left).mean(1, keepdim=True)  # the encoder's own, which a runtime computes once
        return unmasked(grey, disparity, 2) * (1 - veil_mask(disparity))


def _expected(cells: Tensor, probability: Tensor, deep: int = 4) -> Tensor:
    """The mean of [B, C, D, h, w] over disparity, by [B, deep * D, h, w]."""
    batch, _, depth, height, width = cells.shape
    return (cells.contiguous() * probability.reshape(batch, 1, depth, deep, height, width).sum(3)).sum(2)


def _scaled(width: float, *channels: int) -> list[int]:
    return [scaled(count, width, least=8, multiple=4) for count in channels]
