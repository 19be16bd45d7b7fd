"""A recipe's schedule: how long a run is, and its learning rate on the way."""

import math
from dataclasses import dataclass

from stereo_depth_training.recipe import Schedule


@dataclass(frozen=True)
class Scheduler:
    """First the semantic head alone, if the schedule says so, then everything. Each phase warms up and decays."""

    schedule: Schedule
    segmentation_epoch: float = 1.0
    """Steps in an epoch of the first phase, which sees only the labelled pairs."""
    epoch: float = 1.0

    @property
    def segmentation_steps(self) -> int:
        return self._steps(self.schedule.segmentation, self.segmentation_epoch)

    @property
    def steps(self) -> int:
        """0 for a schedule in minutes."""
        return self.segmentation_steps + self._steps(self.schedule.steps or self.schedule.epochs or 0, self.epoch)

    def progress(self, step: int, seconds: float) -> float:
        """1 or more once the run is complete."""
        return seconds / (60 * self.schedule.minutes) if self.schedule.minutes else step / self.steps

    def lr_factor(self, step: int, seconds: float = 0.0) -> float:
        """Of the optimizer's learning rate, at a step counted from 0, after this much training."""
        plan, first = self.schedule, self.segmentation_steps
        start, end, epoch = (0, first, self.segmentation_epoch) if step < first else (first, self.steps, self.epoch)
        drops = sum(step - start >= self._steps(drop, epoch) for drop in plan.drops)
        if plan.minutes:
            decay = (1 - self.progress(step, seconds)) / plan.decay_share
        else:
            decay = (end - step) / max(plan.decay, 1)
        return min(1.0, (step - start + 1) / max(plan.warmup, 1), decay) * plan.drop_factor**drops

    def _steps(self, length: int, epoch: float) -> int:
        return math.ceil(length * epoch) if self.schedule.epochs else length
