"""What is counted of every request, stream by stream."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Flags, Ints, counted, firsts, new_in_row, rows_by, scrambled
from ikp_wb.workbench.analysis.locality.banks import wavefronts
from ikp_wb.workbench.analysis.locality.patterns import KINDS, Shapes
from ikp_wb.workbench.analysis.locality.requests import Requests, StreamKey
from ikp_wb.workbench.model.locality import SECTOR_BYTES, Atomics, Pattern, Reuse, Scope, Stream

_PATTERNS_KEPT = 16
_LAYOUTS_KEPT = 256
_ADDRESSES_KEPT = 1 << 16
_BUSIEST = 4
_LANE_SALT = scrambled(np.arange(64)) | np.uint64(1)
_WORD = 4
_IDLE = -1

Shape = tuple[int, ...]  # A row of `Shapes`.
Lanes = tuple[int, ...]  # Each lane's address, or _IDLE. In a layout, a `cp.async`'s 32 sources follow.


@dataclass(slots=True)
class AddressCounts:
    """Operations on each address. Past a limit, only the busier addresses are kept."""

    addresses: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    most_seen: int = 0
    most_in_a_warp: int = 0

    def add(self, addresses: Ints, active: Flags) -> None:
        ordered = np.sort(np.where(active, addresses, _IDLE), axis=1)
        starts = np.flatnonzero(new_in_row(ordered))
        is_real = ordered.ravel()[starts] != _IDLE
        repeats = np.diff(starts, append=ordered.size)[is_real]
        self.most_in_a_warp = max(self.most_in_a_warp, int(repeats.max()))
        every = np.concatenate([self.addresses, ordered.ravel()[starts[is_real]]])
        self.addresses, index = np.unique(every, return_inverse=True)
        self.counts = np.bincount(index, np.concatenate([self.counts, repeats])).astype(np.int64)
        self.most_seen = max(self.most_seen, len(self.addresses))
        if len(self.addresses) > _ADDRESSES_KEPT:
            kept = np.argpartition(self.counts, -_ADDRESSES_KEPT)[-_ADDRESSES_KEPT:]
            self.addresses, self.counts = self.addresses[kept], self.counts[kept]

    def summary(self, base: int) -> Atomics:
        top = np.lexsort((self.addresses, -self.counts))[:_BUSIEST]
        busiest = tuple(zip((self.addresses[top] - base).tolist(), self.counts[top].tolist(), strict=True))
        return Atomics(self.most_seen, self.most_seen <= _ADDRESSES_KEPT, busiest, self.most_in_a_warp)


@dataclass(slots=True)
class Tally:
    requests: int = 0
    lanes: int = 0
    used_bytes: int = 0
    transfers: int = 0
    ideal_transfers: int = 0
    line_uses: int = 0
    low: int = 1 << 63
    high: int = 0
    shapes: Counter[Shape] = field(default_factory=Counter)
    examples: dict[Shape, tuple[int, Lanes]] = field(default_factory=dict)  # The costliest, with its transfers.
    layouts: Counter[Lanes] = field(default_factory=Counter)  # In shared memory: the first distinct requests.
    atomics: AddressCounts = field(default_factory=AddressCounts)

    def stream(self, key: StreamKey, buffer: int | None, reuse: Mapping[Scope, Reuse]) -> Stream:
        site, ((shape, count),) = key.site, self.shapes.most_common(1)
        return Stream(
            offset=site.offset,
            memory=key.memory,
            operation=site.operation,
            width=site.width,
            buffer=buffer,
            requests=self.requests,
            lanes=self.lanes,
            used_bytes=self.used_bytes,
            transfers=self.transfers,
            ideal_transfers=self.ideal_transfers,
            line_uses=self.line_uses,
            low=self.low - key.base,
            high=self.high + site.width - key.base,
            pattern=Pattern(KINDS[shape[0]], count / self.requests, *shape[1:]),
            example=tuple(None if address == _IDLE else address - key.base for address in self.examples[shape][1]),
            reuse=reuse,
            atomics=self.atomics.summary(key.base) if site.operation == "atomic" else None,
        )


class Tallies(defaultdict[int, Tally]):
    def __init__(self) -> None:
        super().__init__(Tally)

    def add(self, requests: Requests, shapes: Shapes) -> None:
        lanes, distinct = counted(requests.active), counted(requests.is_new_address)
        used_bytes = (lanes if requests.memory == "local" else distinct) * requests.width
        by_stream = rows_by(requests.stream)
        transfers, ideal = self._transfers(requests, by_stream, used_bytes)
        sums = {"lanes": lanes, "used_bytes": used_bytes, "transfers": transfers, "ideal_transfers": ideal}
        if requests.memory == "global":
            sums["line_uses"] = counted(requests.is_new_line)
        for number, rows in by_stream:
            tally = self[number]
            tally.requests += len(rows)
            for name, column in sums.items():
                setattr(tally, name, getattr(tally, name) + int(column[rows].sum()))
            tally.low = min(tally.low, int(requests.ordered[rows, 0].min()))
            tally.high = max(tally.high, int(requests.ordered[rows, -1].max()))
            if requests.keys[number].site.operation == "atomic":
                tally.atomics.add(requests.addresses[rows], requests.active[rows])
        self._add_shapes(requests, shapes, transfers * 64 + lanes)

    def _transfers(self, requests: Requests, by_stream: list[tuple[int, Ints]], used_bytes: Ints) -> tuple[Ints, Ints]:
        if requests.memory == "shared":
            taken, ideal = np.zeros_like(used_bytes), np.zeros_like(used_bytes)
            for number, rows in by_stream:
                taken[rows], ideal[rows] = self._wavefronts(requests, number, rows)
            return taken, ideal
        sectors = counted(requests.is_new_sector) if requests.memory == "global" else _local_sectors(requests)
        return sectors, -(-used_bytes // SECTOR_BYTES)

    def _wavefronts(self, requests: Requests, number: int, rows: Ints) -> tuple[Ints, Ints]:
        """Every block lays its shared memory out alike, so few of a stream's requests are distinct."""
        lanes = np.where(requests.active[rows], requests.addresses[rows], _IDLE)
        if (site := requests.keys[number].site).has_source:
            lanes = np.hstack([lanes, requests.sources(rows)])
        digests = lanes.view(np.uint64) @ _LANE_SALT[: lanes.shape[1]]
        _, examples, like, counts = np.unique(digests, return_index=True, return_inverse=True, return_counts=True)
        distinct, layouts = lanes[examples], self[number].layouts
        # In the order of their digests, so that those kept are a fair sample.
        for layout, count in zip(map(tuple, distinct[: 4 * _LAYOUTS_KEPT].tolist()), counts.tolist(), strict=False):
            if layout in layouts or len(layouts) < _LAYOUTS_KEPT:
                layouts[layout] += count
        taken, ideal = wavefronts(distinct[:, :32], distinct[:, :32] != _IDLE, site, distinct[:, 32:])
        return taken[like], ideal[like]

    def _add_shapes(self, requests: Requests, shapes: Shapes, costs: Ints) -> None:
        order = np.lexsort((-costs, *shapes, requests.stream))
        starts = np.flatnonzero(firsts(*(column[order] for column in (requests.stream, *shapes))))
        counts = np.diff(starts, append=len(order))
        # Data can give every request a stride of its own. Each stream's most common shapes are enough.
        for number, groups in rows_by(requests.stream[order[starts]]):
            tally = self[number]
            for group in groups[np.argsort(-counts[groups], kind="stable")[:_PATTERNS_KEPT]].tolist():
                row = order[starts[group]]
                shape = tuple(int(column[row]) for column in shapes)
                tally.shapes[shape] += int(counts[group])
                if shape not in tally.examples or costs[row] > tally.examples[shape][0]:
                    lanes = np.where(requests.active[row], requests.addresses[row], _IDLE)
                    tally.examples[shape] = int(costs[row]), tuple(lanes.tolist())
            for shape, _ in tally.shapes.most_common()[_PATTERNS_KEPT:]:
                del tally.shapes[shape], tally.examples[shape]


def _local_sectors(requests: Requests) -> Ints:
    """Local memory is interleaved by words: one word of all 32 lanes fills a line, eight lanes to a sector."""
    sectors = np.where(requests.active, requests.addresses // _WORD * 4 + np.arange(32) // 8, _IDLE)
    sectors.sort(axis=1)
    count: Ints = (new_in_row(sectors) & (sectors != _IDLE)).sum(axis=1) * np.maximum(requests.width // _WORD, 1)
    return count
