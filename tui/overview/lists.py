"""The overview's two lists: what is worth fixing, and the kernels, alone or under whoever launched them."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ikp_wb.tui.look.ink import Ink, Line, bar, clip_middle, heat_ink, width_of
from ikp_wb.tui.look.marks import short_place
from ikp_wb.tui.widgets.columns import Column, Columns
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.queries.findings import Found, saving_figure
from ikp_wb.workbench.queries.launchers import UNNAMED, Grouping, Launcher, launchers
from ikp_wb.workbench.queries.overview import Kernel, Overview
from ikp_wb.workbench.queries.overview_cells import Cells, cells
from ikp_wb.workbench.support.figures import NOT_MEASURED, format_count, format_duration, format_share

Row = TypeVar("Row")
_SHORTEST_NAME = 20
_USEFUL_NAME = 30


class TimeRow(NamedTuple):
    """A kernel, a launcher, or a kernel's part under a launcher."""

    cells: Cells
    share: float | None
    kernel: Kernel | None = None
    launcher: Launcher | None = None


class ChoiceList(RowView, Generic[Row]):
    """It tells the screen which row is chosen, and which is opened."""

    def __init__(self, chosen: Callable[[Row], None], opened: Callable[[Row], None]) -> None:
        super().__init__()
        self._chosen, self._opened = chosen, opened
        self.items: Sequence[Row] = ()

    def row_count(self) -> int:
        return len(self.items)

    def moved(self, row: int) -> None:
        self._chosen(self.items[row])

    def entered(self, row: int) -> None:
        self._opened(self.items[row])

    def fill(self, items: Sequence[Row], row: int | None) -> None:
        self.items = items
        self.show(row or 0)
        if self.has_focus:
            self.on_focus()

    def on_focus(self) -> None:
        self.repaint()
        if self.row is not None and self.items:
            self.moved(self.row)

    def on_blur(self) -> None:
        self.repaint()


class FindingList(ChoiceList[Found[Entry]]):
    when_empty = ""

    def heading(self) -> list[Line]:
        return [] if self.items else [[(self.when_empty, Ink.DIM)]]

    def row_line(self, row: int) -> Line:
        found = self.items[row]
        finding = found.finding
        worth = finding.severity if found.run_saving is None else saving_figure(finding.saving, found.run_saving)
        library = f" [{found.library}]" if found.library else ""
        line: Line = [
            (f"{worth:>6} ", Ink.DIM if library else Ink.GOOD),
            (finding.rule, Ink.TEXT if library else Ink.STRONG),
        ]
        # The kernel's name matters more than the file's, which the detail pane has too.
        spare = self.columns - 1 - width_of(line) - len(library) - min(len(found.function.display_name), _USEFUL_NAME)
        places = (finding.source, short_place(finding.source), f"line {finding.source.line}") if finding.source else ()
        joins = (f" at {place} in " for place in places)
        line.append((next((join for join in joins if len(join) <= spare), " in "), Ink.TEXT))
        room = max(self.columns - 1 - width_of(line) - len(library), _SHORTEST_NAME)
        return [*line, (_clip_name(found.function.display_name, room, bool(library)), Ink.TEXT), (library, Ink.DIM)]


class TimeList(ChoiceList[TimeRow]):
    _layout_for: tuple[int, Columns[TimeRow]] | None = None

    def fill(self, items: Sequence[TimeRow], row: int | None) -> None:
        self._layout_for = None
        super().fill(items, row)

    def heading(self) -> list[Line]:
        return [self._columns().heading()]

    def row_line(self, row: int) -> Line:
        return self._columns().line(self.items[row])

    def _columns(self) -> Columns[TimeRow]:
        if self._layout_for is None or self._layout_for[0] != self.columns:
            self._layout_for = self.columns, Columns(self._all_columns(), self.columns - 2)
        return self._layout_for[1]

    def _all_columns(self) -> list[Column[TimeRow]]:
        """Long names, as a framework's are, push the other columns out before they lose over half of the width."""
        longest = max((len(row.cells.name) + len(row.cells.library or "") + 5 for row in self.items), default=0)
        return [
            Column("share", 5, partial(_cell, "share"), right=True),
            Column("", 6, _share_bar, spare=7),
            Column("time", 8, partial(_cell, "time"), right=True),
            Column("launches", 8, partial(_cell, "launches"), right=True, spare=2),
            Column("a launch", 8, partial(_cell, "typical"), right=True, spare=3),
            Column("spread", 6, partial(_cell, "spread"), right=True, spare=6),
            Column("warps", 5, partial(_cell, "warps"), right=True, spare=4),
            Column("grid x block", 17, partial(_cell, "shape"), spare=5),
            Column("kernel", max(min(longest, self.columns // 2), _SHORTEST_NAME), self._describe, stretches=True),
            Column(
                "top finding",
                36 if self.columns >= 100 else 25,
                lambda row: [(row.cells.finding or "", Ink.WARN)],
                spare=1,
            ),
        ]

    def _describe(self, row: TimeRow) -> Line:
        indent = "  " if row.kernel and row.launcher else ""
        library = f" [{row.cells.library}]" if row.cells.library else ""
        name = _clip_name(row.cells.name, self._columns().stretched - len(indent + library), bool(library))
        ink = Ink.ACCENT if not row.kernel else Ink.TEXT if library else Ink.STRONG
        return [(indent + name, ink), (library, Ink.DIM)]


def time_rows(overview: Overview, by: Grouping) -> list[TimeRow]:
    if by is Grouping.KERNEL:
        return [TimeRow(cells(overview, kernel), kernel.share, kernel) for kernel in overview.kernels]
    rows = []
    for launcher in launchers(overview, by):
        figures = _figures(launcher.share, launcher.time_ns, launcher.launches)
        rows.append(TimeRow(figures._replace(name=launcher.label or UNNAMED[by]), launcher.share, None, launcher))
        for part in launcher.parts:
            share, own = part.time_ns / (overview.times.kernel_ns or 1), cells(overview, part.kernel)
            figures = _figures(share, part.time_ns, part.launches)
            named = figures._replace(name=own.name, library=own.library, finding=own.finding)
            rows.append(TimeRow(named, share, part.kernel, launcher))
    return rows


def _clip_name(name: str, width: int, has_library: bool) -> str:
    """Beside [PyTorch], `at::native::` says nothing more, so it is the first to go."""
    return clip_middle(re.sub(r"\b\w+::", "", name) if has_library and len(name) > width else name, width)


def _figures(share: float, time_ns: float, launches: int) -> Cells:
    return Cells(format_share(share), format_duration(time_ns), format_count(launches), "", "", "", "", "", None, None)


def _cell(field: str, row: TimeRow) -> str:
    text: str | None = getattr(row.cells, field)
    return NOT_MEASURED if text is None else text


def _share_bar(row: TimeRow) -> Line:
    return [(bar(row.share or 0, 6), heat_ink(2 * (row.share or 0)))]
