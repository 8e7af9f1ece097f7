"""The timeline's keys and mouse. It knows no code, so it shows a bare trace too."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType

from ikp_wb.tui.look.ink import Ink, Line, clip, crop
from ikp_wb.tui.timeline.picture import Picture
from ikp_wb.tui.timeline.viewport import Viewport
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.model.timeline.model import Span
from ikp_wb.workbench.support.figures import format_duration

ZOOM_KEYS = "+/- zoom  a fit  0 all  Space next"
KEYS_HELP = {
    "h l ← →": "Move the cursor in time; with Shift and an arrow, ten cells",
    "+ = -": "Zoom in and out, around the cursor",
    "a 0": "Fit the visit under the cursor; show the whole launch",
    "Space": "Go to this warp's next visit",
    "] [": "The next launch, and the previous",
}


class TimelineView(RowView):
    """Call `open` before it is mounted."""

    DEFAULT_CSS = "TimelineView { overflow-y: scroll; }"  # A scrollbar that came and went would move the axis.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,equals_sign", "zoom(2)", id="zoom_in"),
        Binding("minus", "zoom(0.5)", id="zoom_out"),
        Binding("0", "whole", id="whole_launch"),
        Binding("a", "fit", id="fit_visit"),
        Binding("space", "next_visit", id="next_visit"),
        Binding("shift+left", "sideways(-10)", id="far_left"),
        Binding("shift+right", "sideways(10)", id="far_right"),
        Binding("right_square_bracket", "launch(1)", id="next_launch"),
        Binding("left_square_bracket", "launch(-1)", id="previous_launch"),
    ]

    def open(self, launches: Sequence[LaunchTiming]) -> None:
        self.launches = launches
        self._choose(len(launches) - 1)

    def _choose(self, index: int) -> None:
        self.launch_index = index
        self.picture = Picture(self.launches[index])
        self.viewport = Viewport.whole(self.launches[index].length_ns)
        self._heading: tuple[object, list[Line]] = None, []

    @property
    def cell_count(self) -> int:
        return max(self.columns - 1 - self.picture.margin, 1)

    @property
    def visit(self) -> Span | None:
        """The visit under the cursor, or else the nearest in its row."""
        if self.row is None or not self.picture.tracks:
            return None
        return self.picture.visit(self.row, self.viewport, self.cell_count)

    def row_count(self) -> int:
        return len(self.picture.tracks)

    def row_line(self, row: int) -> Line:
        line = self.picture.row(row, self.viewport, self.cell_count)
        return self._with_cursor(line, "┃") if row == self.row else line

    def heading(self) -> list[Line]:
        state = self.viewport, self.row, self.cell_count
        if self._heading[0] != state:
            picture, view, count = self.picture, self.viewport, self.cell_count
            counters = [picture.counter(track, view, count) for track in picture.launch.timeline.counters]
            axis = self._with_cursor(picture.axis(view, count), "▼")
            self._heading = state, [picture.legend(), self._under_cursor(), axis, *counters]
        return self._heading[1]

    def _with_cursor(self, line: Line, glyph: str) -> Line:
        x = self.picture.margin + self.viewport.cell_of_cursor(self.cell_count)
        return [*crop(line, 0, x), (glyph, Ink.ACCENT), *crop(line, x + 1, self.picture.margin + self.cell_count)]

    def _under_cursor(self) -> Line:
        if (visit := self.visit) is None:
            return [("No visit was recorded here.", Ink.DIM)]
        facts = [
            f"{format_duration(visit.duration)} from {format_duration(visit.start)}",
            *([] if visit.lanes is None else [f"{visit.lanes} lanes"]),
            *self.picture.counter_readings(self.viewport.cursor),
        ]
        return [(clip(visit.region, 24), self.picture.inks[visit.region]), ("  " + ", ".join(facts), Ink.TEXT)]

    def look(self, viewport: Viewport) -> None:
        self.viewport = viewport
        self.repaint()
        if self.row is not None:
            self.moved(self.row)

    def action_sideways(self, direction: int) -> None:
        view, count = self.viewport, self.cell_count
        self.look(view.at(view.middle_of(view.cell_of_cursor(count) + direction, count)))

    def action_zoom(self, factor: float) -> None:
        self.look(self.viewport.zoomed(factor))

    def action_whole(self) -> None:
        self.look(Viewport.whole(self.viewport.length, self.viewport.cursor))

    def action_fit(self) -> None:
        if visit := self.visit:
            self.look(self.viewport.around(visit.start, visit.end))

    def action_next_visit(self) -> None:
        if self.row is None or not (piece := self.picture.next_piece(self.row, self.viewport.cursor)):
            return
        view = self.viewport.at((piece.start + piece.end) / 2)
        # A piece that is narrower than a cell would hide behind its neighbours.
        too_thin = piece.duration * self.cell_count < 2 * view.width
        self.look(view.zoomed(4 * view.width / piece.duration / self.cell_count) if too_thin else view)

    def action_launch(self, direction: int) -> None:
        self._choose((self.launch_index + direction) % len(self.launches))
        self.move(self.row or 0)

    def on_click(self, event: events.Click) -> None:
        """Move the cursor in time; RowView's handler then moves it to the row."""
        inside = event.get_content_offset(self)
        if inside is not None and 0 <= (cell := inside.x - 1 - self.picture.margin) < self.cell_count:
            self.look(self.viewport.at(self.viewport.middle_of(cell, self.cell_count)))
