"""A kernel's launches, grouped by shape, and how long they took."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import prod

from ikp_wb.workbench.model.durations import Durations

_SIMILAR_GRIDS = 4  # Grids within this factor of each other are taken to run the same paths.


@dataclass(frozen=True, slots=True)
class LaunchShape:
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    dynamic_shared_bytes: int
    launches: int  # How many launches had this shape.

    def __str__(self) -> str:
        grid, block = ("x".join(f"{n:,}" for n in _significant(size)) for size in (self.grid, self.block))
        shared = f" with {self.dynamic_shared_bytes:,} B of dynamic shared memory" if self.dynamic_shared_bytes else ""
        return f"{grid} block{'s' * (self.blocks != 1)} of {block} thread{'s' * (self.threads != 1)}{shared}"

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
class LaunchGroup:
    """The launches of one kernel that had one shape."""

    shape: LaunchShape
    durations: Durations = field(default_factory=Durations)  # Of those that were timed, which may be fewer than all.
    counted: int = 0  # How many of them have exact counts.
    mixed: bool = False  # The kernel had too many shapes, and these are all the rest; `shape` is one of theirs.


def add_shapes(shapes: Iterable[LaunchShape]) -> tuple[LaunchShape, ...]:
    """Return each distinct shape once, the most launched first."""
    launches: Counter[LaunchShape] = Counter()
    for shape in shapes:
        launches[shape.key] += shape.launches
    return tuple(replace(shape, launches=count) for shape, count in launches.most_common())


def _significant(size: tuple[int, ...]) -> tuple[int, ...]:
    return _significant(size[:-1]) if len(size) > 1 and size[-1] == 1 else size
