"""A kernel's launches, grouped by shape, and how long they took."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import prod

_SIMILAR_GRIDS = 4  # Grids within this factor of each other are taken to run the same paths.


@dataclass(frozen=True, slots=True)
class LaunchShape:
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    dynamic_shared_bytes: int
    launches: int  # How many launches had this shape.

    @property
    def blocks(self) -> int:
        return prod(self.grid)

    @property
    def threads(self) -> int:
        """Of one block."""
        return prod(self.block)

    @property
    def grid_threads(self) -> int:
        """Of one launch: the best guess at its work where no time is known."""
        return self.blocks * self.threads

    @property
    def key(self) -> "LaunchShape":
        """The shape alone, to compare and group by."""
        return replace(self, launches=0)

    def resembles(self, other: "LaunchShape") -> bool:
        fewer, more = sorted((self.blocks, other.blocks))
        return self.threads == other.threads and more <= fewer * _SIMILAR_GRIDS


@dataclass(frozen=True, slots=True)
class Durations:
    """How long some launches, at least one, took with no instrumentation."""

    histogram: Mapping[int, int]  # Launches by nanoseconds. A key may stand for a narrow bucket of times.
    total_ns: int

    @classmethod
    def of(cls, nanoseconds: Iterable[int]) -> "Durations":
        histogram = Counter(nanoseconds)
        return cls(dict(histogram), sum(time * launches for time, launches in histogram.items()))

    def __add__(self, other: "Durations") -> "Durations":
        return Durations(dict(Counter(self.histogram) + Counter(other.histogram)), self.total_ns + other.total_ns)

    @property
    def launches(self) -> int:
        return sum(self.histogram.values())

    @property
    def mean_ns(self) -> float:
        return self.total_ns / self.launches

    @property
    def median_ns(self) -> int:
        return self.quantile_ns(0.5)

    def quantile_ns(self, part: float) -> int:
        """Return the least time that `part` of the launches stayed within."""
        left = part * self.launches
        for time in sorted(self.histogram):
            left -= self.histogram[time]
            if left <= 0:
                return time
        return max(self.histogram)


@dataclass(frozen=True, slots=True)
class LaunchGroup:
    """The launches of one kernel that had one shape."""

    shape: LaunchShape
    durations: Durations | None = None  # Of those that were timed, which may be fewer than all.
    counted: int = 0  # How many of them have exact counts.


def add_shapes(shapes: Iterable[LaunchShape]) -> tuple[LaunchShape, ...]:
    """Return each distinct shape once, the most launched first."""
    launches: Counter[LaunchShape] = Counter()
    for shape in shapes:
        launches[shape.key] += shape.launches
    return tuple(replace(shape, launches=count) for shape, count in launches.most_common())


def add_durations(parts: Iterable[Durations | None]) -> Durations | None:
    known = [part for part in parts if part]
    return sum(known[1:], known[0]) if known else None


def add_groups(groups: Iterable[LaunchGroup]) -> tuple[LaunchGroup, ...]:
    """Return one group for each distinct shape, the most launched first."""
    by_shape: dict[LaunchShape, list[LaunchGroup]] = {}
    for group in groups:
        by_shape.setdefault(group.shape.key, []).append(group)
    return tuple(
        LaunchGroup(
            shape,
            add_durations(group.durations for group in by_shape[shape.key]),
            sum(group.counted for group in by_shape[shape.key]),
        )
        for shape in add_shapes(group.shape for alike in by_shape.values() for group in alike)
    )
