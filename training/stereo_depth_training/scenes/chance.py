"""Random numbers, singly or as arrays."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.random import Generator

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


@dataclass(frozen=True)
class ArrayRng:
    """Every draw is an array of this shape."""

    generator: Generator
    shape: tuple[int, ...]

    def uniform(self, low: float, high: float) -> Any:
        return self.generator.uniform(low, high, self.shape)

    def log_uniform(self, low: float, high: float) -> Any:
        return low * (high / low) ** self.generator.random(self.shape)

    def chance(self, probability: Any) -> Any:
        return self.generator.random(self.shape) < probability
