"""Single random numbers, for laying out scenes."""

import math
import random
from collections.abc import Mapping
from typing import TypeVar

Item = TypeVar("Item")


class Rng(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def around(self, spread: float) -> float:
        return self.uniform(-spread, spread)

    def sometimes(self, probability: float, value: float) -> float:
        return value if self.chance(probability) else 0.0

    def weighted(self, weights: Mapping[Item, float]) -> Item:
        return self.choices(list(weights), list(weights.values()))[0]
