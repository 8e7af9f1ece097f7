"""Reuse distances: how many other lines were used between two uses of a line."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Ints, firsts
from ikp_wb.workbench.model.locality import Reuse, Scope

FIRST_USE = -1
_BINS = 40
_VALUE_BITS = 32


def distances_within(lines: Ints, owners: Ints | None = None) -> Ints:
    """Return each use's distance among the uses of its owner, such as its warp, or FIRST_USE.

    Between a use and the last one of its line lie `gap` others. Each of those whose own last use also lies in between
    repeats a line, so the distance is the gap less their number. In `A B C B A`, the last A has a gap of 3, in which
    the second B is a repeat: its distance is 2.
    """
    by_owner = np.arange(len(lines)) if owners is None else np.argsort(owners, kind="stable")
    lines = lines[by_owner]
    by_line = np.argsort(lines, kind="stable")
    columns = [lines[by_line]] if owners is None else [lines[by_line], owners[by_owner[by_line]]]
    is_again = ~firsts(*columns)[1:]
    previous = np.full(len(lines), FIRST_USE)
    previous[by_line[1:][is_again]] = by_line[:-1][is_again]

    again = np.flatnonzero(previous != FIRST_USE)
    earlier = previous[again]
    is_used_again = np.zeros(len(lines), bool)
    is_used_again[earlier] = True
    repeats = _larger_before((np.cumsum(is_used_again) - 1)[earlier])
    distances = np.full(len(lines), FIRST_USE)
    distances[by_owner[again]] = again - earlier - 1 - repeats
    return distances


def _larger_before(permutation: Ints) -> Ints:
    """For each value of a permutation of 0 to n - 1, count the larger values that come before it.

    This is a radix sort from the top bit. When a group is split by one bit, each value with a 0 there is smaller than
    every value with a 1, so it counts those that are ahead of it. A cell holds its value below its count.
    """
    bits = max(len(permutation) - 1, 1).bit_length()
    cells = np.concatenate([permutation, np.arange(len(permutation), 1 << bits)]).astype(np.int64)
    for bit in reversed(range(bits)):
        half = 1 << bit
        is_one = (cells & half).astype(bool)
        zeros = np.flatnonzero(~is_one)
        # Every group holds `half` of each, so the nth 0 of a group at place p has p - n ones ahead of it.
        ahead = (zeros & 2 * half - 1) - (np.arange(len(zeros)) & half - 1)
        halves = cells[zeros] + (ahead << _VALUE_BITS), cells[np.flatnonzero(is_one)]
        cells = np.concatenate([part.reshape(-1, half) for part in halves], axis=1).ravel()
    counts: Ints = (cells >> _VALUE_BITS)[permutation]
    return counts


class Histograms:
    """Each stream's distances, scaled from a sample up to the uses that the stream is known to have."""

    def __init__(self, line_uses: Sequence[int]) -> None:
        self._line_uses = line_uses
        self._found: defaultdict[int, dict[Scope, Reuse]] = defaultdict(dict)

    def of(self, stream: int) -> dict[Scope, Reuse]:
        return {scope: self._found[stream][scope] for scope in Scope if scope in self._found[stream]}

    def add_blocks(self, scope: Scope, streams: Ints, distances: Ints, line_rate: float) -> None:
        """The sampled blocks stand for all. A stream that none of them ran gets no histogram."""
        for stream, counts in enumerate(self._binned(streams, distances, line_rate)):
            if counts.any():
                self._keep(stream, scope, counts * (self._line_uses[stream] / counts.sum()))

    def add_lines(self, scope: Scope, streams: Ints, distances: Ints, rate: float) -> None:
        """A sample of lines misses, or overweighs, the few lines that are used very often.

        Their distances are short, so what the scaled sample lacks or has too much of is put right at the short end.
        """
        for stream, counts in enumerate(self._binned(streams, distances, rate)):
            if total := self._line_uses[stream]:
                from_far_end = np.cumsum(np.concatenate([counts[:1], counts[:0:-1]]) / rate)
                capped = np.diff(np.minimum(from_far_end, total), prepend=0)
                scaled = np.concatenate([capped[:1], capped[:0:-1]])
                if counts.any() and counts[0] == counts.sum() and total < 2 * scaled.sum():  # No line is used twice.
                    scaled[0] = total
                scaled[1] += total - scaled.sum()
                self._keep(stream, scope, scaled)

    def _binned(self, streams: Ints, distances: Ints, rate: float) -> Ints:
        """Column 0 counts first uses, and column n + 1 the distances of n bits. A sampled line stands for 1 / rate."""
        bits = np.frexp(distances / rate)[1]
        bins = np.where(distances == FIRST_USE, 0, np.minimum(bits + 1, _BINS - 1))
        cells = np.bincount(streams.astype(np.int64) * _BINS + bins, minlength=len(self._line_uses) * _BINS)
        return cells.reshape(-1, _BINS)

    def _keep(self, stream: int, scope: Scope, counts: Ints) -> None:
        first, *bins = np.diff(np.rint(np.cumsum(counts)), prepend=0).astype(np.int64).tolist()
        while bins and not bins[-1]:
            bins.pop()
        self._found[stream][scope] = Reuse(first, tuple(bins))
