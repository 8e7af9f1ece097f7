"""One laid-out graph, indexed so that any row of cells can be painted alone."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import cast

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.drawing.wires import Wires, wire_cells
from ikp_wb.tui.look.ink import Ink, Line, crop
from ikp_wb.workbench.reports.layout import Box, Layout, Route
from ikp_wb.workbench.reports.layout.flow import Flow, Way

_STRIP = 64  # Rows of cells whose edges are worked out together.
_KEPT_STRIPS = 16


class Scene:
    def __init__(self, flow: Flow, layout: Layout) -> None:
        self.flow, self.layout = flow, layout
        self.folds = flow.folds
        self.width, self.height = layout.width, layout.height
        # A layout knows its nodes as plain numbers.
        self.boxes = cast(Mapping[Offset, Box], layout.boxes)
        self.leaving = cast(Mapping[Offset, Sequence[Offset]], layout.grid.targets)
        self.entering = cast(Mapping[Offset, Sequence[Offset]], layout.grid.sources)
        self._bands = cast(Sequence[Sequence[Offset]], layout.grid.in_row)
        self._wires = lru_cache(_KEPT_STRIPS)(self._wires_of_strip)

    @cached_property
    def reading_order(self) -> list[Offset]:
        return sorted(self.boxes, key=lambda start: ((box := self.boxes[start]).y, box.x))

    def node_at(self, x: int, y: int) -> Offset | None:
        return next((start for start in self._band(y) if self.boxes[start].contains(x, y)), None)

    def nodes_between(self, top: int, bottom: int) -> list[Offset]:
        """Return the nodes that have a row from `top` up to `bottom`."""
        boxes, bands = self.boxes, self._bands[self.layout.row_at(top) : self.layout.row_at(bottom) + 1]
        ends = (start for band in (*bands[:1], *bands[1:][-1:]) for start in band)
        partly = (start for start in ends if top - (box := boxes[start]).height < box.y < bottom)
        return [*partly, *chain.from_iterable(bands[1:-1])]

    def nearest(self, x: int, y: int) -> Offset:
        return min(self.boxes, key=lambda start: _distance(self.boxes[start], x, y))

    def line(self, y: int, left: int, right: int, box_line: Callable[[Offset, int], Line]) -> Line:
        """Return the cells of row `y` from `left` up to `right`; `box_line` paints one row of a node's box."""
        cells = wire_cells(self._wires(y // _STRIP), y, left, right)
        line: Line = []
        x = left

        def wires_until(end: int) -> None:
            blank_from = x
            for at in sorted(at for at in cells if x <= at < end):
                line.extend(((" " * (at - blank_from), Ink.TEXT), cells[at]))
                blank_from = at + 1
            line.append((" " * (end - blank_from), Ink.TEXT))

        for start in self._band(y):
            box = self.boxes[start]
            if box.y <= y <= box.bottom and box.right >= left and box.x < right:
                wires_until(box.x)
                line.extend(crop(box_line(start, y - box.y), left - box.x, right - box.x))
                x = box.right + 1
        wires_until(right)
        return line

    def _band(self, y: int) -> Sequence[Offset]:
        """Return the nodes in that row of the layout, from the left."""
        return sorted(self._bands[self.layout.row_at(y)], key=self.boxes.__getitem__)

    def _wires_of_strip(self, strip: int) -> Mapping[Way, Wires]:
        by_way: dict[Way, list[Route]] = {way: [] for way in Way}
        for source, target in self.layout.links_between(strip * _STRIP, (strip + 1) * _STRIP):
            by_way[self.flow.arcs[Offset(source), Offset(target)].way].append(self.layout.route((source, target)))
        return {way: Wires(routes) for way, routes in by_way.items()}


def _distance(box: Box, x: int, y: int) -> int:
    return max(box.x - x, 0, x - box.right) + 2 * max(box.y - y, 0, y - box.bottom)
