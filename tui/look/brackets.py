"""Brackets beside the listing, for loops and convergence regions."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.layout.lanes import assign_lanes

_MOST_LANES = 8  # Of brackets nested deeper, the outermost are left out.


class Bracket(NamedTuple):
    first: int
    last: int
    glyphs: str  # Its top, its side, its bottom, and all three in one.
    ink: Ink


class Brackets:
    def __init__(self, brackets: Sequence[Bracket]) -> None:
        lanes = assign_lanes({index: bracket[:2] for index, bracket in enumerate(brackets)})
        self.width = min(max(lanes.values(), default=-1) + 1, _MOST_LANES)
        self._lanes: list[list[Bracket]] = [[] for _ in range(self.width)]
        for index in sorted(lanes, key=lambda index: brackets[index].first):
            if lanes[index] < self.width:
                self._lanes[-1 - lanes[index]].append(brackets[index])

    def cells(self, position: float) -> Line:
        """Return the gutter at an offset; just before one, for a row between instructions."""
        line: Line = []
        for lane in self._lanes:
            first, last, glyphs, ink = lane[bisect_right(lane, position, key=lambda bracket: bracket.first) - 1]
            shape = 3 if first == last else 0 if position == first else 2 if position == last else 1
            line.append((glyphs[shape] if first <= position <= last else " ", ink))
        return line


def convergence_brackets(analysis: FunctionAnalysis) -> list[Bracket]:
    ends = (sorted((region.start, region.join)) for region in analysis.reconvergence.regions)
    return [Bracket(first, last, "┌│└╶", Ink.ACCENT) for first, last in ends]


def loop_brackets(analysis: FunctionAnalysis) -> list[Bracket]:
    """Each runs from the loop's header to its last branch back. Cold blocks of the loop may lie beyond that."""
    blocks = analysis.code.cfg.by_start
    brackets = []
    for loop in analysis.code.loops:
        first, last = sorted((loop.header, blocks[loop.latches[-1]].last.offset))
        brackets.append(Bracket(first, last, "╔║╚═", Ink.BACK))
    return brackets
