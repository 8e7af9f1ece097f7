"""The edges of a layout as glyphs, worked out for one row of cells at a time: the whole canvas is never held."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

from ikp_wb.tui.look.ink import Ink, Span
from ikp_wb.workbench.reports.layout import Point, Route
from ikp_wb.workbench.reports.layout.flow import Way

_NORTH, _EAST, _SOUTH, _WEST = 1, 2, 4, 8
# By the sum of the directions in which a cell is joined. All four is a crossing, never a junction: one passes over.
_LINES = {
    Way.FALL_THROUGH: " ┆╌╰┆┆╭├╌╯╌┴╮┤┬┆",
    Way.TAKEN: " │─╰││╭├─╯─┴╮┤┬│",
    Way.BACK: " ║═╚║║╔╠═╝═╩╗╣╦║",
}
_ARROWS = {(0, 1): "▼", (1, 0): "▶", (-1, 0): "◀"}
WAY_INKS = {Way.FALL_THROUGH: Ink.DIM, Way.TAKEN: Ink.TAKEN, Way.BACK: Ink.BACK}

Run = tuple[int, int]  # From and to, along a row or a column.


class Wires:
    """The routes of one kind."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self.across: dict[int, list[Run]] = defaultdict(list)
        self.arrows: dict[int, dict[int, str]] = defaultdict(dict)
        down: dict[int, list[Run]] = defaultdict(list)
        for route in routes:
            for start, end in pairwise(route.points):
                if start.y == end.y:
                    self.across[start.y].append((min(start.x, end.x), max(start.x, end.x)))
                else:
                    down[start.x].append((min(start.y, end.y), max(start.y, end.y)))
            self._add_arrow(*route.points[-2:])
        self._down = {x: _merged(runs) for x, runs in down.items()}
        self._lanes = sorted(down)

    def _add_arrow(self, before: Point, end: Point) -> None:
        dx, dy = (end.x > before.x) - (end.x < before.x), (end.y > before.y) - (end.y < before.y)
        self.arrows[end.y - dy][end.x - dx] = _ARROWS[dx, dy]

    def joins(self, y: int, left: int, right: int) -> Mapping[int, int]:
        """Return the directions in which each cell of row `y`, from `left` up to `right`, is joined."""
        joins: dict[int, int] = defaultdict(int)
        for start, end in self.across.get(y, ()):
            for x in range(max(start, left), min(end + 1, right)):
                joins[x] |= _WEST * (x > start) | _EAST * (x < end)
        for x in self._lanes[bisect_left(self._lanes, left) : bisect_left(self._lanes, right)]:
            runs = self._down[x]
            start, end = runs[bisect_right(runs, y, key=lambda run: run[0]) - 1]
            if start <= y <= end:
                joins[x] |= _NORTH * (y > start) | _SOUTH * (y < end)
        return joins


def wire_cells(wires: Mapping[Way, Wires], y: int, left: int, right: int) -> dict[int, Span]:
    """Return the glyph of each cell that an edge passes."""
    joined: dict[int, int] = defaultdict(int)
    ways: dict[int, Way] = {}
    for way, some in wires.items():
        for x, joins in some.joins(y, left, right).items():
            if joins & (_NORTH | _SOUTH) or x not in ways:
                ways[x] = way
            joined[x] |= joins
    cells: dict[int, Span] = {x: (_LINES[way][joined[x]], WAY_INKS[way]) for x, way in ways.items()}
    for way, some in wires.items():
        cells.update({x: (arrow, WAY_INKS[way]) for x, arrow in some.arrows.get(y, {}).items()})
    return cells


def _merged(runs: list[Run]) -> list[Run]:
    merged: list[Run] = []
    for start, end in sorted(runs):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
