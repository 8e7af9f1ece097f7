"""Summaries of a region's durations, all in nanoseconds."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Generic, TypeVar

from msgspec import Struct

Place = TypeVar("Place")


class Distribution(Struct, frozen=True):
    """Every duration, exactly. The timer's steps leave few distinct ones."""

    values: tuple[int, ...]  # Ascending, and never empty.
    counts: tuple[int, ...]

    @classmethod
    def of(cls, durations: Iterable[int]) -> "Distribution":
        values, counts = zip(*sorted(Counter(durations).items()), strict=True)
        return cls(values, counts)

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def total(self) -> int:
        return sum(value * count for value, count in zip(self.values, self.counts, strict=True))

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def minimum(self) -> int:
        return self.values[0]

    @property
    def maximum(self) -> int:
        return self.values[-1]

    @property
    def deviation(self) -> float | None:
        """Return the sample standard deviation; one duration has none."""
        if self.count < 2:
            return None
        mean = self.mean
        squares = sum(count * (value - mean) ** 2 for value, count in zip(self.values, self.counts, strict=True))
        return math.sqrt(squares / (self.count - 1))

    def percentile(self, percent: int) -> int:
        """Return the smallest duration that at least `percent` of them do not exceed."""
        rank = -(-percent * self.count // 100)
        return self.values[bisect_left(list(accumulate(self.counts)), rank)]

    def histogram(self, bins: int, width: int | None = None) -> list[int]:
        """Count the durations in equal bins from the minimum on: `width` wide, or else up to the maximum."""
        reach = bins * width if width else self.maximum - self.minimum or 1
        heights = [0] * bins
        for value, count in zip(self.values, self.counts, strict=True):
            heights[min((value - self.minimum) * bins // reach, bins - 1)] += count
        return heights

    def step_histogram(self, step: int | None, most_bins: int) -> list[int]:
        """Count them from the minimum to the maximum, in bins of whole timer steps, which leave no false gaps."""
        step = step or 1
        steps = (self.maximum - self.minimum) // step + 1
        steps_in_bin = -(-steps // most_bins)
        return self.histogram(-(-steps // steps_in_bin), steps_in_bin * step)


@dataclass(frozen=True, slots=True)
class Spread(Generic[Place]):
    """How a region's mean duration differs from one warp, or one SM, to another."""

    count: int
    fastest: Place
    fastest_mean: float
    median_mean: float
    slowest: Place
    slowest_mean: float


def spread_over(durations: Mapping[Place, list[int]]) -> Spread[Place]:
    means = sorted(((sum(found) / len(found), place) for place, found in durations.items()), key=lambda pair: pair[0])
    median = (means[(len(means) - 1) // 2][0] + means[len(means) // 2][0]) / 2
    return Spread(len(means), means[0][1], means[0][0], median, means[-1][1], means[-1][0])
