"""A chunk of the trace, sorted into the three memories and into streams."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Flags, Ints, firsts, new_in_row
from ikp_wb.workbench.model.accesses import Site, Trace
from ikp_wb.workbench.model.locality import Memory

LINE_BITS, SECTOR_BITS = 7, 5
# A shared or local address counts from the start of a 16 MB window. Above it is the window, or a block's rank.
_WINDOW_BITS = 24
_WINDOW = (1 << _WINDOW_BITS) - 1


class StreamKey(NamedTuple):
    site: Site
    memory: Memory
    span: int | None  # In `Trace.spans`.
    base: int  # Where that begins.


@dataclass(frozen=True)
class Requests:
    """Requests to one memory, a row each, in the order of the trace."""

    memory: Memory
    keys: list[StreamKey]  # Of every stream so far.
    stream: Ints
    block: Ints
    warp: Ints
    sm: Ints
    active: Flags  # A column for each lane.
    addresses: Ints  # An idle lane repeats the first active one's, so that it adds nothing distinct.
    width: Ints
    given: Ints  # The addresses as the trace has them.

    def sources(self, rows: Ints) -> Ints:
        """Return where the lanes of `cp.async` requests read, from the start of the first lane's line."""
        sources, active = self.given[rows] >> _WINDOW_BITS, self.active[rows]
        first = sources[np.arange(len(rows)), active.argmax(axis=1)]
        return np.where(active, sources - (first >> LINE_BITS << LINE_BITS)[:, None], 0)

    @cached_property
    def ordered(self) -> Ints:
        return np.sort(self.addresses, axis=1)

    @cached_property
    def is_new_address(self) -> Flags:
        return new_in_row(self.ordered)

    @cached_property
    def is_new_sector(self) -> Flags:
        return new_in_row(self.ordered >> SECTOR_BITS)

    @cached_property
    def is_new_line(self) -> Flags:
        return new_in_row(self.ordered >> LINE_BITS)


@dataclass(frozen=True)
class Uses:
    """Uses of lines of global memory, in the order of the trace: one for each distinct line of each request."""

    line: Ints
    sectors: Ints  # A bit for each of the line's four.
    used_bytes: Ints
    stream: Ints
    block: Ints
    warp: Ints
    sm: Ints
    opens_request: Flags

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Uses":
        return Uses(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: list[Self]) -> "Uses":
        columns = ([getattr(part, field.name) for part in parts] or [np.zeros(0, np.int64)] for field in fields(cls))
        return Uses(*map(np.concatenate, columns))

    @property
    def warp_ids(self) -> Ints:
        """Distinct across the grid."""
        ids: Ints = self.block.astype(np.int64) << 16 | self.warp
        return ids


class Splitter:
    """Numbers the streams as they first appear."""

    def __init__(self, trace: Trace) -> None:
        self.keys: list[StreamKey] = []
        self._numbers: dict[tuple[Memory, int], int] = {}
        self._trace = trace
        self._width = np.array([site.width for site in trace.sites], np.int64)
        self._lanes = np.array([(1 << site.lanes) - 1 for site in trace.sites], np.uint32)
        self._memory = {name: np.array([site.memory == name for site in trace.sites]) for name in ("shared", "local")}
        # A last, empty span stands for every address that is in none.
        self._starts = np.array([*(span.start for span in trace.spans), 0], np.int64)
        self._ends = np.array([*(span.end for span in trace.spans), 0], np.int64)

    def split(self, chunk: Ints) -> Iterator[Requests]:
        """A generic access whose lanes go to several memories is a request to each."""
        lanes = chunk["lanes"] & self._lanes[chunk["site"]]
        shared = np.where(self._memory["shared"][chunk["site"]], lanes, chunk["shared_lanes"] & lanes)
        local = np.where(self._memory["local"][chunk["site"]], lanes, chunk["local_lanes"] & lanes)
        masks: dict[Memory, Ints] = {"global": lanes & ~(shared | local), "shared": shared, "local": local}
        for memory, mask in masks.items():
            if len(rows := np.flatnonzero(mask)):
                yield self._requests(memory, chunk if len(rows) == len(chunk) else chunk.take(rows), mask[rows])

    def _requests(self, memory: Memory, rows: Ints, mask: Ints) -> Requests:
        active = np.unpackbits(mask.view(np.uint8), bitorder="little").view(bool).reshape(-1, 32)
        addresses = rows["addresses"] if memory == "global" else rows["addresses"] & _WINDOW
        first = addresses[np.arange(len(rows)), active.argmax(axis=1)]
        span = self._span_of(first) if memory == "global" else np.full(len(rows), len(self._trace.spans))
        pairs, pair_of_row = np.unique(rows["site"].astype(np.int64) * len(self._starts) + span, return_inverse=True)
        stream = np.array([self._number(memory, pair) for pair in pairs.tolist()], np.int32)[pair_of_row]
        places = rows["block"], rows["warp"], rows["sm"]
        filled = addresses if active.all() else np.where(active, addresses, first[:, None])
        return Requests(
            memory, self.keys, stream, *places, active, filled, self._width[rows["site"]], rows["addresses"]
        )

    def _span_of(self, addresses: Ints) -> Ints:
        span = np.searchsorted(self._starts[:-1], addresses, side="right") - 1
        return np.where((span >= 0) & (addresses < self._ends[span]), span, len(self._trace.spans))

    def _number(self, memory: Memory, pair: int) -> int:
        if (memory, pair) not in self._numbers:
            site, span = divmod(pair, len(self._starts))
            self._numbers[memory, pair] = len(self.keys)
            known = span if span < len(self._trace.spans) else None
            self.keys.append(StreamKey(self._trace.sites[site], memory, known, int(self._starts[span])))
        return self._numbers[memory, pair]


def line_uses(requests: Requests) -> Uses:
    """The lines of one request are used in the order of their addresses."""
    starts = np.flatnonzero(requests.is_new_line)
    row, ordered = starts // 32, requests.ordered.ravel()
    sector_bits = np.uint8(1) << (ordered.astype(np.uint8) >> SECTOR_BITS & 3)
    addresses = np.add.reduceat(requests.is_new_address.ravel().view(np.uint8), starts, dtype=np.uint8)
    return Uses(
        ordered[starts] >> LINE_BITS,
        np.bitwise_or.reduceat(sector_bits, starts),
        addresses * requests.width.astype(np.uint8)[row],
        requests.stream[row],
        requests.block[row],
        requests.warp[row],
        requests.sm[row],
        opens_request=firsts(row),
    )
