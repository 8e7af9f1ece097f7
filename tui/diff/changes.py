"""The ranked changes of every function that has any."""

from collections.abc import Callable
from typing import NamedTuple

from ikp_wb.tui.look.ink import Ink, Line, clip, wrap
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.workbench.analysis.diff import Change, Place, Trend
from ikp_wb.workbench.build_diff import BuildDiff
from ikp_wb.workbench.reports.text.diff import basis_note

_TREND_INKS = {Trend.WORSE: Ink.BAD, Trend.BETTER: Ink.GOOD, Trend.NEUTRAL: Ink.DIM}
_INDENT = 9


class _Row(NamedTuple):
    function: int
    place: Place
    line: Line
    continues: bool = False


class ChangeList(RowView):
    def __init__(self, diff: BuildDiff, chosen: Callable[[int, Place], None]) -> None:
        super().__init__()
        self.border_title = "Changes"
        self._diff = diff
        self._chosen = chosen
        self._rows = self._laid_out(80)

    def _laid_out(self, width: int) -> list[_Row]:
        rows = []
        for index, function in enumerate(self._diff.functions):
            if function.changes:
                name = clip(function.title, width - 30)
                title: Line = [(name, Ink.STRONG), (f"  {function.arch}, {function.status}", Ink.DIM)]
                rows.append(_Row(index, function.changes[0].place, title))
            for change in function.changes:
                lines = _lines(change, width)
                rows += [_Row(index, change.place, line, number > 0) for number, line in enumerate(lines)]
        return rows

    def choose_first(self) -> None:
        self.move(1)

    def on_resize(self) -> None:
        starts_before = sum(not row.continues for row in self._rows[: (self.row or 0) + 1])
        self._rows = self._laid_out(max(self.size.width - 2, 30))
        starts = [number for number, row in enumerate(self._rows) if not row.continues]
        self.show(starts[starts_before - 1] if starts else None)

    def row_count(self) -> int:
        return len(self._rows)

    def row_line(self, row: int) -> Line:
        return self._rows[row].line

    def action_step(self, rows: int) -> None:
        row = (self.row or 0) + rows
        while 0 < row < len(self._rows) - 1 and self._rows[row].continues:
            row += 1 if rows > 0 else -1
        self.move(row)

    def moved(self, row: int) -> None:
        self._chosen(self._rows[row].function, self._rows[row].place)

    def entered(self, row: int) -> None:
        self.screen.focus_next()


def _lines(change: Change, width: int) -> list[Line]:
    place = f"{change.place.name}: " if change.place.name else ""
    text: Line = [(place, Ink.ACCENT), (change.what, Ink.TEXT), (basis_note(change), Ink.DIM)]
    trend = "" if change.trend is Trend.NEUTRAL else change.trend
    return [
        [(f" {'' if number else trend}".ljust(_INDENT - 1), _TREND_INKS[change.trend]), *line]
        for number, line in enumerate(wrap(text, width - _INDENT))
    ]
