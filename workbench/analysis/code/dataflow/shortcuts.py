"""Where to look for the value that a place has on entering a block, without visiting the blocks that leave it alone.

    B0  STL [R1+0x8], R4
    B1  ... 500 blocks that never touch [R1+0x8] ...
    B9  LDL R4, [R1+0x8]            one step leads from B9 to B0

This is the placing of phi functions in SSA form. Values of a place can only merge in the iterated dominance frontier of
the blocks that write it. Any other block inherits from the nearest dominator that writes or merges.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence

from ikp_wb.disasm.function import Function


class Dominance:
    """What all places share. Blocks go by their number."""

    def __init__(self, code: Function) -> None:
        cfg, tree = code.cfg, code.dominators
        number = {block.start: block.number for block in cfg.blocks}
        self.predecessors = [[number[start] for start in block.predecessors] for block in cfg.blocks]
        self.above = [None if (start := tree.immediate(block.start)) is None else number[start] for block in cfg.blocks]
        self.subtrees = [tree.subtree(block.start) for block in cfg.blocks]
        self.frontiers: list[list[int]] = [[] for _ in cfg.blocks]
        self.strays: list[int] = []  # Blocks that unreachable code leads to, which the dominators take no account of.
        for block, predecessors in enumerate(self.predecessors):
            for runner in predecessors:
                self._add_to_frontiers(block, runner)
        self.roots = list(range(len(cfg.blocks)))
        for block in sorted(self.roots, key=lambda each: self.subtrees[each].start):
            if (above := self.above[block]) is not None:
                self.roots[block] = self.roots[above]

    def _add_to_frontiers(self, block: int, predecessor: int) -> None:
        above = self.above[block]
        if above is not None and self.subtrees[predecessor].start not in self.subtrees[above]:
            self.strays.append(block)
            return
        runner: int | None = predecessor
        while runner is not None and runner != above and self.frontiers[runner][-1:] != [block]:
            self.frontiers[runner].append(block)
            runner = self.above[runner]


class Shortcuts:
    """Those of one place."""

    def __init__(self, dominance: Dominance, writing: Iterable[int]) -> None:
        self._dominance = dominance
        self._merging = set(dominance.strays)
        pending = [*(marked := {*writing, *self._merging})]
        while pending:
            for block in dominance.frontiers[pending.pop()]:
                self._merging.add(block)
                if block not in marked:
                    marked.add(block)
                    pending.append(block)
        # The marked blocks' subtrees nest. Cut them into stretches, each with the innermost block that covers it.
        self._starts: list[int] = [0]
        self._covering: list[int | None] = [None]
        around: list[int] = []
        for block in sorted(marked, key=lambda each: dominance.subtrees[each].start):
            self._close(around, dominance.subtrees[block].start)
            around.append(block)
            self._starts.append(dominance.subtrees[block].start)
            self._covering.append(block)
        self._close(around, len(dominance.subtrees) + 1)

    def sources(self, block: int) -> Sequence[int]:
        """Return the blocks at whose ends the place has all the values that it can have at this one's start."""
        dominance = self._dominance
        if block in self._merging or (above := dominance.above[block]) is None:
            return dominance.predecessors[block]
        nearest = self._covering[bisect_right(self._starts, dominance.subtrees[above].start) - 1]
        return (dominance.roots[block] if nearest is None else nearest,)

    def _close(self, around: list[int], before: int) -> None:
        while around and (end := self._dominance.subtrees[around[-1]].stop) <= before:
            around.pop()
            self._starts.append(end)
            self._covering.append(around[-1] if around else None)
