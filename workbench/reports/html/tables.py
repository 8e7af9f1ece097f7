"""The reports' tables and stacked bars."""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ikp_wb.workbench.reports.html.places import Link, Places
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table

SERIES = 8  # The colours that the style sheet has. The last is grey, for all the rest.
_MOST_ROWS = 1000


class ShownTable(NamedTuple):
    columns: list[Column]
    rows: list[list[tuple[Cell, Link]]]  # Each cell's value, and how it is shown.
    left_out: int

    def is_sortable(self, place: int) -> bool:
        """Figures that are already in words, such as "50 MB" and "610 MFLOP", have no order."""
        is_worded = self.columns[place].kind is not Kind.TEXT and any(
            isinstance(row[place][0], str) for row in self.rows
        )
        return len(self.rows) > 1 and not is_worded


class Key(NamedTuple):
    colour: int | str  # What follows the `s` of a class in the style sheet.
    name: str
    meaning: str = ""


_REST = Key(SERIES - 1, "other")


class StackedBars(NamedTuple):
    title: str
    bars: list[tuple[Link, float, list[tuple[Key, float]]]]  # A label, its share of the first, and its parts.
    keys: list[Key]


def records(table: Table) -> list[dict[str, Cell]]:
    keys = [column.key for column in table.columns]
    return [dict(zip(keys, row, strict=True)) for row in table.rows]


def pick(table: Table, keys: Mapping[str, str | None]) -> Table:
    """Return some columns, under other headings where one is given. `file` becomes `file:line`."""

    def cell(record: Mapping[str, Cell], key: str) -> Cell:
        value = record[key]
        return f"{posixpath.basename(str(value))}:{record['line']}" if key == "file" and value else value

    columns = {column.key: column for column in table.columns}
    headings = {key: "line" if key == "file" else heading or columns[key].heading for key, heading in keys.items()}
    renamed = [Column(key, columns[key].kind, heading) for key, heading in headings.items()]
    return Table(renamed, [[cell(record, key) for key in keys] for record in records(table)])


def shown_table(
    table: Table, places: Places | None = None, first: Callable[[int, str], Link] | None = None, most: int = _MOST_ROWS
) -> ShownTable:
    """Offsets become links; `first` makes one of a row's first cell."""
    rows = table.rows[:most]

    def cell(number: int, place: int) -> tuple[Cell, Link]:
        column, value = table.columns[place], rows[number][place]
        if first and not place:
            return value, first(number, column.show(value))
        if places and column.kind is Kind.OFFSET and isinstance(value, int):
            return value, places.link_to_offset(value, column.show(value))
        return value, Link(column.show(value))

    cells = [[cell(number, place) for place in range(len(table.columns))] for number in range(len(rows))]
    return worded_table(table.columns, cells, most)._replace(left_out=len(table.rows) - len(rows))


def worded_table(
    columns: Sequence[Column], rows: Sequence[Sequence[tuple[Cell, Link]]], most: int = _MOST_ROWS
) -> ShownTable:
    """Each cell is a value to sort by, and how it is shown. Columns that hold nothing are left out."""
    shown = rows[:most]
    kept = [place for place in range(len(columns)) if any(row[place][0] not in (None, "") for row in shown)]
    cells = [[row[place] for place in kept] for row in shown]
    return ShownTable([columns[place] for place in kept], cells, len(rows) - len(shown))


def stacked_bars(
    title: str, bars: Sequence[tuple[Link, Mapping[str, int]]], explain: Callable[[str], str]
) -> StackedBars | None:
    """Return one bar for each label, to the scale of the first."""
    totals: Counter[str] = Counter(bars[0][1])
    if not (whole := totals.total()):
        return None
    named = Counter({name: count for name, count in totals.items() if name != _REST.name})  # A pipe has that name too.
    series = [name for name, count in named.most_common(SERIES - 1) if count >= whole / 200]
    keys = [Key(colour, name, explain(name)) for colour, name in enumerate(series)]

    def pieces(parts: Mapping[str, int]) -> list[tuple[Key, float]]:
        amounts = {key: parts.get(key.name, 0) for key in keys}
        amounts[_REST] = sum(parts.values()) - sum(amounts.values())
        return [(key, amount / whole) for key, amount in amounts.items() if amount]

    drawn = [(label, sum(parts.values()) / whole, pieces(parts)) for label, parts in bars]
    return StackedBars(title, drawn, [*keys, _REST] if len(keys) < len(totals) else keys)
