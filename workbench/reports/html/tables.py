"""The reports' tables and stacked bars."""

import posixpath
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.reports.html.links import Links
from ikp_wb.workbench.reports.html.markup import Content, Html, element, join, notes
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table
from ikp_wb.workbench.support.figures import format_share

SERIES = 8  # The colours that the style sheet has. The last is grey, for all the rest.
_MOST_ROWS = 100
_REST = "other"


def pick(table: Table, keys: Mapping[str, str | None]) -> Table:
    """Return some columns, under other headings where one is given. `file` becomes `file:line`."""
    places = {column.key: place for place, column in enumerate(table.columns)}

    def cell(row: Sequence[Cell], key: str) -> Cell:
        value = row[places[key]]
        return f"{posixpath.basename(str(value))}:{row[places['line']]}" if key == "file" and value else value

    columns = [table.columns[places[key]] for key in keys]
    renamed = [Column(column.key, column.kind, keys[column.key] or column.heading) for column in columns]
    return Table(renamed, [[cell(row, key) for key in keys] for row in table.rows])


def table_html(
    table: Table, links: Links | None = None, first: Callable[[int, str], Content] | None = None, most: int = _MOST_ROWS
) -> Html:
    """Columns that hold nothing are left out. Offsets become links; `first` dresses a row's first cell."""
    rows = table.rows[:most]
    kept = [
        (place, column)
        for place, column in enumerate(table.columns)
        if any(row[place] not in (None, "") for row in rows)
    ]

    def cell(number: int, place: int, column: Column) -> Html:
        value = rows[number][place]
        content: Content = column.show(value)
        if first and not place:
            content = first(number, column.show(value))
        elif links and column.kind is Kind.OFFSET and isinstance(value, int):
            content = links.to([Offset(value)], content)
        share = f"--share:{min(value, 1):.1%}" if column.kind is Kind.SHARE and isinstance(value, float) else None
        return element(f"td.{column.kind.name.lower()}", content, style=share)

    head = element("tr", (element(f"th.{column.kind.name.lower()}", column.title) for _, column in kept))
    body = (element("tr", (cell(number, *each) for each in kept)) for number in range(len(rows)))
    hidden = len(table.rows) - len(rows)
    whole = element("div.table", element("table", element("thead", head), element("tbody", body)))
    return join(whole, notes([f"{hidden:,} more rows are left out."] if hidden else [])) if rows else join()


def stacked_bars(title: str, bars: Sequence[tuple[Content, Mapping[str, int]]], explain: Callable[[str], str]) -> Html:
    """Return one bar for each label, to the scale of the first."""
    totals: Counter[str] = Counter(bars[0][1])
    if not totals.total():
        return join()
    named = Counter({name: count for name, count in totals.items() if name != _REST})  # A pipe has that name too.
    series = [name for name, count in named.most_common(SERIES - 1) if count >= totals.total() / 200]

    def bar(label: Content, parts: Mapping[str, int]) -> Html:
        amounts = [*((name, parts.get(name, 0)) for name in series)]
        amounts.append((_REST, sum(parts.values()) - sum(amount for _, amount in amounts)))
        pieces = (
            element(
                f"span.s{place if place < len(series) else SERIES - 1}",
                style=f"width:{amount / totals.total():.2%}",
                title=f"{name}: {format_share(amount / totals.total())}",
            )
            for place, (name, amount) in enumerate(amounts)
            if amount
        )
        share = element("span.total", format_share(sum(parts.values()) / totals.total()))
        return join(element("span.label", label), element("span.bar", pieces), share)

    keys = [(place, name, explain(name)) for place, name in enumerate(series)]
    keys += [(SERIES - 1, _REST, "")] * (len(series) < len(totals))
    chart = element("div.bars", (bar(*each) for each in bars))
    return element("figure", element("figcaption", title), chart, legend(keys))


def legend(keys: Sequence[tuple[int, str, str]]) -> Html:
    """Each key is a colour, a name and what it means."""
    items = (
        element("span", element(f"span.swatch.s{colour}"), name, title=meaning or None)
        for colour, name, meaning in keys
    )
    return element("div.legend", items)
