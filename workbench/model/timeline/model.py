"""When each warp of one launch was inside each region, whichever tool timed it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

Dim3 = tuple[int, int, int]

DRAM_READ, DRAM_WRITE = "DRAM read", "DRAM write"  # The names of the counter tracks.


class Span(NamedTuple):
    """One visit of a warp to a region, from its first lane in to its last lane out. A launch has up to millions."""

    start: int  # Nanoseconds since the launch's first event.
    end: int
    region: str
    lanes: int | None = None  # How many lanes took part, where that was recorded.

    @property
    def duration(self) -> int:
        return self.end - self.start


@dataclass(frozen=True, slots=True)
class WarpTrack:
    block: int  # x + grid.x * (y + grid.y * z)
    warp: int  # Within the block.
    sm: int | None
    spans: tuple[Span, ...]  # By start; of two that start together, the outer first.
    dropped: int = 0  # Events that did not fit in the warp's log.


class CounterSample(NamedTuple):
    start: int  # On the spans' axis.
    end: int
    value: float  # What was counted between the two.


class CounterTrack(Struct, frozen=True):
    """A hardware counter of the whole device, sampled while the launch ran."""

    name: str
    unit: str
    samples: tuple[CounterSample, ...]


class TimedDevice(Struct, frozen=True):
    name: str
    sm: int  # The compute capability: 90 for Hopper.
    multiprocessors: int
    clock_khz: int
    memory_clock_khz: int
    memory_bus_bits: int


@dataclass(frozen=True, slots=True)
class Timeline:
    """One timed launch. Whatever its tool does not record is None."""

    tool: str  # "ikp-wb" or "IKP trace".
    warps: tuple[WarpTrack, ...]  # By block, then warp.
    launch: int | None = None  # Which launch of the kernel this was, from 1.
    grid: Dim3 | None = None
    block: Dim3 | None = None
    wall_ns: int | None = None  # The launch by the host's clock, launch latency included.
    start_ns: int | None = None  # Its first event by the host's clock, since the epoch.
    resolution_ns: int | None = None  # The timer's step.
    resolution_measured: bool = False  # By a probe on the device; otherwise inferred from the timestamps.
    unmatched: int = 0  # Begins that no end closed, and ends that no begin opened.
    device: TimedDevice | None = None
    counters: tuple[CounterTrack, ...] = ()
    region_ids: Mapping[str, int] = field(default_factory=dict)  # IKP's number for each name.
    process: str | None = None  # Tells apart the ranks or processes of one recording.
    caveats: tuple[str, ...] = ()

    @property
    def dropped(self) -> int:
        return sum(track.dropped for track in self.warps)

    @property
    def grid_blocks(self) -> int | None:
        return None if self.grid is None else self.grid[0] * self.grid[1] * self.grid[2]

    def block_label(self, block: int) -> str:
        """Return the block's index as the kernel sees it: `7` in a flat grid, else `(1,3,0)`."""
        if self.grid is None or self.grid[1:] == (1, 1):
            return str(block)
        rest, x = divmod(block, self.grid[0])
        z, y = divmod(rest, self.grid[1])
        return f"({x},{y},{z})"
