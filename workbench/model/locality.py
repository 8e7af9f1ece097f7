"""What an address trace says about one launch: the figures that a recording keeps in place of the trace.

A line is 128 bytes and a sector 32. Reuse, lines and sharing are about global memory alone.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset

LINE_BYTES = 128
SECTOR_BYTES = 32
WINDOWS = (128, 512, 2048)  # Of a working set, in requests.

Memory = Literal["global", "shared", "local"]
Operation = Literal["load", "store", "atomic"]


class Scope(StrEnum):
    """Whose accesses count between two uses of a line."""

    WARP = "warp"
    BLOCK = "block"
    SM = "sm"
    GRID = "grid"


class Reuse(Struct, frozen=True):
    """Uses of a line, by how many other lines the scope has touched since its last use of this one."""

    first: int = 0  # The scope had not used the line before.
    bins: tuple[int, ...] = ()  # Distances of 0, 1, 2 to 3, 4 to 7, and so on.

    @property
    def total(self) -> int:
        return self.first + sum(self.bins)

    def miss_share(self, cache_bytes: int) -> float | None:
        """Return the share that would miss in an LRU cache of a power of two bytes."""
        hits = sum(self.bins[: (cache_bytes // LINE_BYTES).bit_length()])
        return 1 - hits / self.total if self.total else None


@dataclass(frozen=True, slots=True)
class Pattern:
    """How a request's lanes lie: `stride` bytes apart, and in runs of `run` lanes that begin `jump` bytes apart."""

    kind: Literal["one-lane", "strided", "runs", "irregular"]
    share: float  # Of the stream's requests.
    stride: int = 0
    run: int = 0
    jump: int = 0


class Atomics(Struct, frozen=True):
    addresses: int  # Distinct ones. In shared memory, all blocks count as one.
    is_exact: bool  # If not, there were too many to keep: there are at least so many, and counts may be too low.
    busiest: tuple[tuple[int, int], ...]  # Addresses, as in `Stream.low`, each with its operations.
    most_in_a_warp: int  # Lanes of one request on one address.


@dataclass(frozen=True, slots=True)
class Stream:
    """What one instruction did to one buffer, or to shared or local memory. A request is one warp's issue."""

    offset: Offset | None  # None in a separately compiled callee.
    memory: Memory
    operation: Operation
    width: int  # Bytes for each lane.
    buffer: int | None  # In `Locality.buffers`.
    requests: int
    lanes: int
    used_bytes: int  # Distinct within each request.
    # Sectors, or in shared memory wavefronts; and how many of them would do for the same bytes.
    transfers: int
    ideal_transfers: int
    line_uses: int  # Distinct within each request.
    low: int  # The bytes that it spans, from its buffer's start.
    high: int
    pattern: Pattern
    example: tuple[int | None, ...]  # One request of that pattern: each lane's address, or None if it was idle.
    reuse: Mapping[Scope, Reuse] = field(default_factory=dict)
    atomics: Atomics | None = None

    def __post_init__(self) -> None:
        counts = self.width, self.requests, self.transfers, self.ideal_transfers
        if min(counts) < 1 or self.width > SECTOR_BYTES or len(self.example) != 32 or set(self.example) == {None}:
            raise ValueError("a stream has no request, or an impossible one")


class WorkingSet(Struct, frozen=True):
    """The distinct lines in every `window` consecutive requests."""

    window: int
    mean: float
    median: int
    p95: int
    most: int


@dataclass(frozen=True, slots=True)
class Footprint:
    """The figures of some streams of global memory that cannot be had by adding up each one's."""

    streams: tuple[int, ...]  # In `Locality.streams`, in order.
    lines: int
    sectors: int
    error: float  # Of `lines`, at 95% confidence and as a share of it; 0 where they were all counted.
    lines_of_several_warps: float  # As shares of `lines`.
    lines_of_several_blocks: float
    warps_per_line: float
    blocks_per_line: float
    # None if no sampled block has such an access.
    block_bytes: float | None  # The sectors that one block touches, as a mean.
    uses_per_block: float | None  # How often a block uses each of those bytes.
    working_sets: tuple[WorkingSet, ...]
    block_error: float | None = None  # Of `block_bytes`, as `error` is of `lines`. One sampled block cannot tell it.


class Buffer(Struct, frozen=True):
    name: str  # "parameter 2"
    size: int | None  # To the next pointer or the allocation's end, which the array may not reach.


@dataclass(frozen=True, slots=True)
class BankFix:
    """`pad` adds `bytes` after each row. `swizzle` XORs the index of each `bytes`-wide column with that of its row."""

    kind: Literal["pad", "swizzle"]
    row_bytes: int
    bytes: int
    wavefronts: int  # Of the array's streams, had they been laid out so.


class SharedArray(Struct, frozen=True):
    """A stretch of shared memory that has bank conflicts, with every stream that touches it."""

    low: int
    high: int
    streams: tuple[int, ...]
    checked_share: float  # Of their requests, those that the fixes were tried on.
    fixes: tuple[BankFix, ...]  # The best of each kind that removes most of the conflicts.


class Caches(Struct, frozen=True):
    """A prediction, by sectors, from LRU caches of these sizes that are empty at the launch."""

    l1_bytes: int
    l2_bytes: int
    l1_hit_rate: float | None  # Of the loads that may use it.
    l2_hit_rate: float | None
    dram_read_bytes: int


@dataclass(frozen=True, slots=True)
class Sampled:
    """The share of the trace that each kind of figure comes from. Those of `Stream` but its reuse cover all of it."""

    lines: float = 1  # By a hash of the line: footprints, sharing, reuse by SM and grid, and the caches.
    blocks: float = 1  # By a hash of the block: reuse by warp and block, and a block's bytes.
    block_lines: float = 1  # Of those blocks' lines, where one block alone is too much to keep.
    stretches: float = 1  # Evenly spaced runs of requests: working sets.


@dataclass(frozen=True, slots=True)
class Locality:
    tool: str
    blocks: int  # That were traced.
    caveat: str | None  # Why the trace is not of the whole launch.
    buffers: tuple[Buffer, ...]
    streams: tuple[Stream, ...]
    # Of each stream, buffer, source line, loop and region that was known when it was traced, and of all.
    footprints: tuple[Footprint, ...]
    shared_arrays: tuple[SharedArray, ...]
    caches: Caches | None
    sampled: Sampled

    def __post_init__(self) -> None:
        buffers = {stream.buffer for stream in self.streams} - {None}
        streams = {number for array in self.shared_arrays for number in array.streams}
        if not (buffers <= set(range(len(self.buffers))) and streams <= set(range(len(self.streams)))):
            raise ValueError("it refers to a buffer or a stream that it does not have")
        if min(astuple(self.sampled)) <= 0:
            raise ValueError("a sample's rate is not positive")
