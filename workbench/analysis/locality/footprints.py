"""The figures of a set of streams that are not sums: distinct lines, sharing and working sets."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Ints, firsts, rows_by
from ikp_wb.workbench.analysis.locality.requests import Uses
from ikp_wb.workbench.analysis.locality.samples import Samples
from ikp_wb.workbench.model.locality import SECTOR_BYTES, WINDOWS, Footprint, WorkingSet

_SIGMAS = 1.96  # For 95% confidence.


class _ByStream:
    """Picks the uses of some streams, in their order, at a cost that follows from how many they are."""

    def __init__(self, uses: Uses) -> None:
        self._uses = uses
        self._rows = dict(rows_by(uses.stream))

    def __getitem__(self, streams: Sequence[int]) -> Uses:
        parts = [self._rows[stream] for stream in streams if stream in self._rows]
        return self._uses[np.sort(np.concatenate(parts), kind="stable") if parts else slice(0)]


class Footprints:
    def __init__(self, samples: Samples) -> None:
        lines, blocks, stretches = samples.by_line.uses(), samples.by_block.uses(), samples.stretches
        self._by_line = _ByStream(lines[np.lexsort((lines.warp_ids, lines.line))])
        self._by_block = _ByStream(blocks[np.lexsort((blocks.line, blocks.block))])
        unbroken = [Uses.joined(stretches.kept)] if stretches.every == 1 else stretches.kept
        self._stretches = list(map(_ByStream, unbroken))
        self._rate, self._block_line_rate = samples.by_line.rate, samples.by_block.line_rate
        self._block_rate = samples.by_block.blocks.rate

    def of(self, streams: tuple[int, ...]) -> Footprint | None:
        """Return None if the streams touch so few lines that the sample holds none of them."""
        uses = self._by_line[streams]
        if not len(uses):
            return None
        starts = np.flatnonzero(firsts(uses.line))
        warps = np.add.reduceat(firsts(uses.line, uses.warp_ids), starts, dtype=np.int64)
        blocks = np.add.reduceat(firsts(uses.line, uses.block), starts, dtype=np.int64)
        block_bytes, uses_per_block, block_error = self._in_a_block(streams)
        return Footprint(
            streams,
            round(len(starts) / self._rate),
            round(int(_sectors(uses, starts).sum(dtype=np.int64)) / self._rate),
            _SIGMAS * sqrt((1 - self._rate) / len(starts)),
            float((warps > 1).mean()),
            float((blocks > 1).mean()),
            float(warps.mean()),
            float(blocks.mean()),
            block_bytes,
            uses_per_block,
            tuple(_working_sets([stretch[streams] for stretch in self._stretches])),
            block_error,
        )

    def _in_a_block(self, streams: tuple[int, ...]) -> tuple[float | None, float | None, float | None]:
        uses = self._by_block[streams]
        if not len(uses):
            return None, None, None
        starts = np.flatnonzero(firsts(uses.block, uses.line))
        blocks = np.flatnonzero(firsts(uses.block[starts]))
        touched = SECTOR_BYTES * np.add.reduceat(_sectors(uses, starts), blocks, dtype=np.int64)
        mean, uses_per_byte = float(touched.mean()), int(uses.used_bytes.sum(dtype=np.int64)) / int(touched.sum())
        error = None
        if len(touched) > 1 or self._block_rate == 1:
            variance = float(touched.var()) / mean**2 * (1 - self._block_rate) / max(len(touched) - 1, 1)
            if self._block_line_rate < 1:
                variance += (1 - self._block_line_rate) / len(np.unique(uses.line))
            error = _SIGMAS * sqrt(variance)
        return mean / self._block_line_rate, uses_per_byte, error


def _sectors(uses: Uses, starts: Ints) -> Ints:
    """Count each line's distinct sectors, given where its uses start."""
    counts: Ints = np.bitwise_count(np.bitwise_or.reduceat(uses.sectors, starts))
    return counts


def _working_sets(stretches: list[Uses]) -> Iterator[WorkingSet]:
    lives = [_lives(uses) for uses in stretches if len(uses)]
    for window in WINDOWS:
        sizes = [_window_sizes(*life, window) for life in lives]
        if len(every := np.sort(np.concatenate(sizes)) if sizes else np.zeros(0)):
            median, p95 = (int(every[int(share * (len(every) - 1))]) for share in (0.5, 0.95))
            yield WorkingSet(window, float(every.mean()), median, p95, int(every[-1]))


def _lives(uses: Uses) -> tuple[Ints, Ints, int]:
    """Return the number of each use's request, that of the next request to use its line, and how many there are."""
    request = np.cumsum(uses.opens_request) - 1
    count, by_line = int(request[-1]) + 1, np.argsort(uses.line, kind="stable")
    request = request[by_line]
    is_last = np.append(firsts(uses.line[by_line])[1:], True)
    return request, np.where(is_last, count, np.roll(request, -1)), count


def _window_sizes(request: Ints, following: Ints, count: int, window: int) -> Ints:
    """A use counts in each window that ends at its request or later, until it leaves the window or its line recurs."""
    ends = np.minimum(following, request + window)
    changes = np.bincount(request, minlength=count + 1) - np.bincount(ends, minlength=count + 1)
    return np.cumsum(changes)[window - 1 : count]
