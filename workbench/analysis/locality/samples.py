"""Three samples of a trace's line uses, each of a bounded size. A short trace is in each of them whole.

Whenever a sample outgrows its room, the quarter of it with the highest hashes goes, and no such hash is let in again.
"""

from abc import ABC, abstractmethod

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Ints, scrambled
from ikp_wb.workbench.analysis.locality.requests import Uses
from ikp_wb.workbench.model.locality import Sampled

KEPT_USES = 1 << 21
_FEWEST_BLOCKS = 8  # Below this many, a sample by block is thinned by line instead.
_KEPT_SHARE = 0.75
_HASHES = 1 << 64


class _Sieve:
    """Passes the values whose hash is below a limit."""

    def __init__(self) -> None:
        self._limit = _HASHES

    @property
    def rate(self) -> float:
        return max(self._limit, 1) / _HASHES

    def sift(self, uses: Uses, values: Ints) -> Uses:
        return uses if self._limit == _HASHES else uses[np.flatnonzero(scrambled(values) < np.uint64(self._limit))]

    def narrow(self, uses: Uses, values: Ints) -> Uses:
        """The limit follows from the uses and not from their distinct values, since one line may have most of them."""
        rank = int(_KEPT_SHARE * len(values))
        self._limit = int(np.partition(scrambled(values), rank)[rank])
        return self.sift(uses, values)


class _Sample(ABC):
    def __init__(self, room: int) -> None:
        self._room = room
        self._parts: list[Uses] = []
        self._size = 0

    def uses(self) -> Uses:
        self._parts = [Uses.joined(self._parts)]
        return self._parts[0]

    def _keep(self, uses: Uses) -> None:
        if len(uses):
            self._parts.append(uses)
            self._size += len(uses)
        while self._size > self._room:
            self._parts = [self._thinned(self.uses())]
            self._size = len(self._parts[0])

    @abstractmethod
    def _thinned(self, uses: Uses) -> Uses: ...


class ByLine(_Sample):
    """Every use of some of the lines."""

    def __init__(self, room: int) -> None:
        super().__init__(room)
        self._lines = _Sieve()

    @property
    def rate(self) -> float:
        return self._lines.rate

    def add(self, uses: Uses) -> None:
        self._keep(self._lines.sift(uses, uses.line))

    def _thinned(self, uses: Uses) -> Uses:
        return self._lines.narrow(uses, uses.line)


class ByBlock(_Sample):
    """Every use by some of the blocks; of some of their lines, if a few blocks are already too much."""

    def __init__(self, room: int) -> None:
        super().__init__(room)
        self.blocks, self._lines = _Sieve(), _Sieve()

    @property
    def line_rate(self) -> float:
        return self._lines.rate

    def add(self, uses: Uses) -> None:
        uses = self.blocks.sift(uses, uses.block)
        self._keep(self._lines.sift(uses, uses.line))

    def _thinned(self, uses: Uses) -> Uses:
        if len(np.unique(uses.block)) > _FEWEST_BLOCKS:
            return self.blocks.narrow(uses, uses.block)
        return self._lines.narrow(uses, uses.line)


class Stretches:
    """Every nth chunk of the trace, whole."""

    def __init__(self, room: int) -> None:
        self._room = room
        self.kept: list[Uses] = []
        self.every = 1
        self._seen = 0

    def add(self, uses: Uses) -> None:
        if self._seen % self.every == 0:
            self.kept.append(uses)
            while len(self.kept) > 1 and sum(map(len, self.kept)) > self._room:
                self.kept, self.every = self.kept[::2], 2 * self.every
        self._seen += 1

    @property
    def rate(self) -> float:
        return len(self.kept) / self._seen if self._seen else 1


class Samples:
    def __init__(self, kept_uses: int) -> None:
        self.by_line, self.by_block, self.stretches = (
            ByLine(kept_uses),
            ByBlock(kept_uses // 2),
            Stretches(kept_uses // 2),
        )
        self._is_traced = np.zeros(0, np.uint8)  # A bit for each block.

    def add(self, uses: Uses) -> None:
        for sample in self.by_line, self.by_block, self.stretches:
            sample.add(uses)

    def note_blocks(self, blocks: Ints) -> None:
        blocks = np.unique(blocks)
        if len(blocks) and (needed := int(blocks[-1]) // 8 + 1) > len(self._is_traced):
            grown = np.zeros(2 * needed, np.uint8)  # Pages that are never touched take no memory.
            marked = np.flatnonzero(self._is_traced)
            grown[marked] = self._is_traced[marked]
            self._is_traced = grown
        np.bitwise_or.at(self._is_traced, blocks // 8, (1 << blocks % 8).astype(np.uint8))

    @property
    def blocks(self) -> int:
        """How many made any request."""
        return int(np.bitwise_count(self._is_traced[np.flatnonzero(self._is_traced)]).sum())

    @property
    def rates(self) -> Sampled:
        return Sampled(self.by_line.rate, self.by_block.blocks.rate, self.by_block.line_rate, self.stretches.rate)
