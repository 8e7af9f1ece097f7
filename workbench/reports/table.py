"""One table for every view: aligned in the text report, and raw in CSV and pandas frames."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto

from msgspec import Struct

from ikp_wb.workbench.reports.wrapping import MAX_WIDTH, shortened
from ikp_wb.workbench.support.figures import NOT_MEASURED, format_count, format_duration, format_share
from ikp_wb.workbench.support.text import printable

Cell = str | int | float | None  # None is "not measured".

_WIDEST = MAX_WIDTH - 4  # A section may indent its table.
_NARROWEST = 16
_GAP = 2


class Kind(Enum):
    TEXT = auto()
    COUNT = auto()
    OFFSET = auto()
    SHARE = auto()  # From 0 to 1, shown as a percentage.
    NUMBER = auto()
    DURATION = auto()  # In nanoseconds.


class Column(Struct, frozen=True):
    key: str  # Its name in CSV and frames.
    kind: Kind = Kind.COUNT
    heading: str | None = None  # In text, where the key with spaces will not do.

    @property
    def title(self) -> str:
        return self.key.replace("_", " ") if self.heading is None else self.heading

    def show(self, cell: Cell) -> str:
        if cell is None:
            return NOT_MEASURED
        return printable(cell) if isinstance(cell, str) else _FORMATS[self.kind](cell)


class Table(Struct, frozen=True):
    """Its columns are the same whatever was measured, so that the tables of several functions stack."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]


def table_of(columns: Sequence[Column], records: Iterable[object]) -> Table:
    return Table(columns, [row_of(columns, record) for record in records])


def row_of(columns: Sequence[Column], record: object) -> list[Cell]:
    """Return the attributes that the columns' keys name."""
    return [_cell(getattr(record, column.key)) for column in columns]


def _cell(value: Cell | tuple[str, ...]) -> Cell:
    """A tuple is a path, as of nested regions."""
    return "/".join(value) if isinstance(value, tuple) else str(value) if isinstance(value, Enum) else value


_FORMATS: dict[Kind, Callable[[float], str]] = {
    Kind.TEXT: str,
    Kind.COUNT: format_count,
    Kind.OFFSET: lambda offset: f"{int(offset):#06x}",
    Kind.SHARE: format_share,
    Kind.NUMBER: lambda number: f"{number:,.1f}",
    Kind.DURATION: format_duration,
}


def format_table(table: Table, limit: int | None = None) -> list[str]:
    """Return the heading and the first `limit` rows, indented and aligned, without the columns that hold nothing."""
    rows = table.rows[:limit]
    shown = [
        (column, [column.title, *(column.show(row[index]) for row in rows)])
        for index, column in enumerate(table.columns)
        if any(row[index] not in (None, "") for row in rows)
    ]
    widths = _narrowed([max(map(len, cells)) for _, cells in shown])
    columns = [_padded(column, cells, width) for (column, cells), width in zip(shown, widths, strict=True)]
    lines = [("  " + "  ".join(cells)).rstrip() for cells in zip(*columns, strict=True)]
    if hidden := len(table.rows) - len(rows):
        lines.append(f"  ... and {hidden:,} more (--full)")
    return lines


def _narrowed(widths: list[int]) -> list[int]:
    """Return the widths, with the widest cut down until a row fits."""
    room = _WIDEST - _GAP * len(widths)
    most = next((most for most in range(room, _NARROWEST, -1) if sum(min(w, most) for w in widths) <= room), _NARROWEST)
    return [min(width, most) for width in widths]


def _padded(column: Column, cells: list[str], width: int) -> Iterable[str]:
    pad = str.ljust if column.kind in (Kind.TEXT, Kind.OFFSET) else str.rjust
    return (pad(shortened(cell, width), width) for cell in cells)
