"""Shares a time limit out among the stages. Labelling shows how fast the machine is, and the rest is scaled by that."""

from dataclasses import dataclass

from stereo_depth_ros.evaluation.verdict import FEWEST_PAIRS
from stereo_depth_training.adaptation.preparation import Prepared

_LABELLING, _COMPARING, _LEAST_TRAINING = 0.15, 0.08, 0.25
"""Shares of the limit."""
_START_UP, _EXPORT, _INT8 = 5.0, 40.0, 12.0
"""Seconds on a machine of the usual pace. Little of this work gains from more cores."""
_USUAL_PACE = 2.5
"""Seconds to label a megapixel."""
_COMPARISON = 1.3
"""Comparing the models on a pair takes this many times as long as labelling it."""


@dataclass(frozen=True)
class Budget:
    """Everything is in seconds."""

    limit: float
    int8: bool

    @property
    def labelling(self) -> float:
        return _LABELLING * self.limit

    def training(self, spent: float, prepared: Prepared) -> float:
        """What is left after `spent` and before the end's work, but never next to nothing."""
        pairs = min(_COMPARING * self.limit / self.comparing(prepared, 1), len(prepared.held_out))
        end = (_EXPORT + _INT8 * self.int8) * _slowness(prepared) + self.comparing(prepared, max(pairs, FEWEST_PAIRS))
        return max(self.limit - spent - self.start_up(prepared) - end, _LEAST_TRAINING * self.limit)

    @staticmethod
    def start_up(prepared: Prepared) -> float:
        return _START_UP * _slowness(prepared)

    @staticmethod
    def comparing(prepared: Prepared, pairs: float) -> float:
        return pairs * _COMPARISON * prepared.pair_seconds


def _slowness(prepared: Prepared) -> float:
    return min(max(prepared.pair_seconds / prepared.megapixels / _USUAL_PACE, 1.0), 4.0)
