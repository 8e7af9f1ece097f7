"""A summary of many times. A recording stores it as it is, so its field names are keys of the file and must stay."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Durations:
    """How long some launches, copies or gaps took. The sum, least and most are exact."""

    count: int = 0
    total_ns: int = 0
    min_ns: int = 0
    max_ns: int = 0
    histogram: Mapping[int, int] = field(default_factory=dict)  # How many took each time, rounded to within 1%.

    def __post_init__(self) -> None:
        if min(self.count, self.total_ns, self.min_ns, self.max_ns, *self.histogram, *self.histogram.values()) < 0:
            raise ValueError("a duration is negative")

    @classmethod
    def of(cls, nanoseconds: Collection[int]) -> "Durations":
        least, most = min(nanoseconds, default=0), max(nanoseconds, default=0)
        return cls(len(nanoseconds), sum(nanoseconds), least, most, dict(Counter(nanoseconds)))

    def __bool__(self) -> bool:
        return self.count > 0

    def __add__(self, other: "Durations") -> "Durations":
        if not (self.count and other.count):
            return self if self.count else other
        histogram = Counter(self.histogram) + Counter(other.histogram)
        return Durations(
            self.count + other.count,
            self.total_ns + other.total_ns,
            min(self.min_ns, other.min_ns),
            max(self.max_ns, other.max_ns),
            dict(sorted(histogram.items())),
        )

    @property
    def mean_ns(self) -> float | None:
        return self.total_ns / self.count if self.count else None

    def quantile_ns(self, share: float) -> int | None:
        """Return the time that this share of them took at most, so the median for 0.5; None if there are none."""
        seen = 0
        for time_ns, count in sorted(self.histogram.items()):
            seen += count
            if seen >= share * self.count:
                return min(max(time_ns, self.min_ns), self.max_ns)
        return None
