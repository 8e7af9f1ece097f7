"""Table columns that give way, least important first, when the window is narrow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ikp_wb.tui.look.ink import Ink, Line, crop, crop_middle, fit, width_of
from ikp_wb.workbench.support.text import printable

Row = TypeVar("Row")
_ROOM_TO_SPARE = 4  # Columns stand two cells apart only where that leaves this many.


@dataclass(frozen=True, slots=True)
class Column(Generic[Row]):
    title: str
    width: int  # Of the one that stretches, the least.
    cell: Callable[[Row], Line | str]
    right: bool = False
    stretches: bool = False
    spare: int = 0  # The highest is dropped first; 0 never is.
    keeps_end: bool = False  # Cut it at the front: of "long_name.cu:41", the line is what tells rows apart.
    keeps_ends: bool = False  # Cut it in the middle.

    def spans(self, row: Row) -> Line:
        cell = self.cell(row)
        return [(printable(cell), Ink.TEXT)] if isinstance(cell, str) else cell


class Columns(Generic[Row]):
    def __init__(self, columns: Sequence[Column[Row]], width: int) -> None:
        self.every = columns
        kept = list(columns)
        for column in sorted((column for column in columns if column.spare), key=lambda column: -column.spare):
            if _needed(kept) > width:
                kept.remove(column)
        self._gap = 2 if _needed(kept) + len(kept) + _ROOM_TO_SPARE <= width else 1
        slack = max(width - _needed(kept) - (self._gap - 1) * (len(kept) - 1), 0)
        self._widths = [(column, column.width + slack * column.stretches) for column in kept]
        self.stretched = sum(width for column, width in self._widths if column.stretches)
        self._heading = self._joined([[(column.title, Ink.DIM)] for column in kept])

    def heading(self) -> Line:
        return self._heading

    def line(self, row: Row) -> Line:
        return self._joined([column.spans(row) for column, _ in self._widths])

    def _joined(self, cells: Sequence[Line]) -> Line:
        line: Line = []
        for (column, width), cell in zip(self._widths, cells, strict=True):
            if column.keeps_end and (excess := width_of(cell) - width) > 0:
                cell = [("…", Ink.DIM), *crop(cell, excess + 1, excess + width)]
            elif column.keeps_ends:
                cell = crop_middle(cell, width)
            if column.right:
                cell = [(" " * (width - width_of(cell)), Ink.TEXT), *cell]
            line += [*fit(cell, width), (" " * self._gap, Ink.TEXT)]
        return line[:-1]


def _needed(columns: Sequence[Column[Row]]) -> int:
    return sum(column.width + 1 for column in columns) - 1
