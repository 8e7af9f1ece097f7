"""A list of rows with a cursor, under a fixed heading, moved by vim keys, arrows and the mouse."""

from abc import abstractmethod
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Size

from ikp_wb.tui.look.ink import Ink, Line, crop, fit, text_of, under, width_of
from ikp_wb.tui.widgets.canvas import Canvas

MOVEMENT: list[BindingType] = [
    Binding("down,j", "step(1)", id="down"),
    Binding("up,k", "step(-1)", id="up"),
    Binding("right,l", "sideways(1)", id="right"),
    Binding("left,h", "sideways(-1)", id="left"),
    Binding("pagedown,ctrl+f", "page(1)", id="page_down"),
    Binding("pageup", "page(-1)", id="page_up"),
    Binding("ctrl+d", "page(0.5)", id="half_page_down"),
    Binding("ctrl+u", "page(-0.5)", id="half_page_up"),
    Binding("home,g", "edge(0)", id="first"),
    Binding("end,G", "edge(-1)", id="last"),
    Binding("enter", "enter", id="enter"),
]
_CONTEXT = 3  # Rows kept in sight around the cursor.
_SIDEWAYS = 12
_THUMB_STEPS = 8  # The places that a scroll bar's thumb can have in one cell.


class RowView(Canvas, can_focus=True):
    """Subclasses give `row_count` and `row_line`; the other hooks are optional."""

    DEFAULT_CSS = "RowView { overflow-y: auto; }"
    BINDINGS: ClassVar[list[BindingType]] = MOVEMENT
    SHIFTS_WHOLE_ROWS: ClassVar[bool] = True  # Else `row_line` applies `shift` to the part that scrolls, if any does.

    row: int | None = 0  # The cursor; None where no row stands for it.
    shift = 0  # Cells scrolled off the left.

    @abstractmethod
    def row_count(self) -> int: ...

    @abstractmethod
    def row_line(self, row: int) -> Line: ...

    def heading(self) -> list[Line]:
        """Return the lines that stay above the rows; with no rows, say here why."""
        return []

    def is_lit(self, row: int) -> bool:
        return False

    def moved(self, row: int) -> None:
        """The user put the cursor on `row`."""

    def entered(self, row: int) -> None:
        """The user pressed Enter on `row`, or clicked it twice."""

    @property
    def is_active(self) -> bool:
        return self.has_focus

    def line(self, y: int) -> Line:
        heading = self.heading()
        row = self.scroll_offset.y + y - len(heading)
        if y < len(heading):
            return fit([(" ", Ink.TEXT), *self._shifted(heading[y])], self.columns)
        if row >= self.row_count():
            return []
        # The marks say without colour what the backgrounds say with it.
        mark, backing = " ", None
        if row == self.row:
            mark, backing = "▸", Ink.CURSOR if self.is_active else Ink.SHADOW
        elif self.is_lit(row):
            mark, backing = "•", Ink.LIT
        return under(fit([(mark, Ink.ACCENT), *self._shifted(self.row_line(row))], self.columns), backing)

    def _shifted(self, line: Line) -> Line:
        return self.scrolled(line) if self.SHIFTS_WHOLE_ROWS else line

    def scrolled(self, line: Line) -> Line:
        return list(crop(line, self.shift, width_of(line))) if self.shift else line

    @property
    def page_rows(self) -> int:
        return max(self.rows - len(self.heading()), 1)

    def show(self, row: int | None) -> None:
        """Put the cursor on `row` and scroll to it, without telling `moved`; call it when the rows change, too."""
        count = self.row_count()
        self.row = None if row is None or not count else max(0, min(row, count - 1))
        height = count + len(self.heading())
        # A new size costs a layout of the whole screen, and changes nothing while all the rows fit.
        if max(height, self.virtual_size.height) > self.rows:
            self.virtual_size = Size(0, height)
        if self.row is not None:
            self._reveal(self.row)
        self.repaint()

    def _reveal(self, row: int) -> None:
        top, page = self.scroll_offset.y, self.page_rows
        context = min(_CONTEXT, (page - 1) // 3)
        if not top - 1 <= row <= top + page:
            top = row - page // 2
        self.scroll_to(y=max(min(top, row - context), row + context + 1 - page, 0), animate=False, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        """Textual would draw the scroll bar again at every step. Beside many rows, its thumb seldom moves."""
        if self.show_vertical_scrollbar:
            bar, least = self.vertical_scrollbar, self.virtual_size.height / (_THUMB_STEPS * max(self.rows, 1))
            if abs(new_value - bar.position) >= least or new_value in (0, self.max_scroll_y):
                bar.position = new_value
        if round(old_value) != round(new_value):
            self.refresh(self.size.region)

    def move(self, row: int) -> None:
        self.show(row)
        if self.row is not None:
            self.moved(self.row)

    def action_step(self, rows: int) -> None:
        self.move(self.scroll_offset.y if self.row is None else self.row + rows)

    def action_page(self, pages: float) -> None:
        rows = int(pages * self.page_rows)
        self.scroll_to(y=self.scroll_offset.y + rows, animate=False, force=True)
        self.action_step(rows)

    def action_edge(self, end: int) -> None:
        self.move(self.row_count() - 1 if end else 0)

    def action_sideways(self, direction: int) -> None:
        """Go right only while something is cut off there."""
        if direction < 0 or any(text_of(self.line(y)).endswith("…") for y in range(self.rows)):
            self.shift = max(self.shift + direction * _SIDEWAYS, 0)
            self.repaint()

    def action_enter(self) -> None:
        if self.row is not None and self.row < self.row_count():
            self.entered(self.row)

    def on_click(self, event: events.Click) -> None:
        inside = event.get_content_offset(self)
        if inside is None or inside.y < len(self.heading()):
            return
        row = self.scroll_offset.y + inside.y - len(self.heading())
        if event.chain > 1:
            self.action_enter()  # The first click may have scrolled another row under the pointer.
        elif row < self.row_count():
            self.move(row)

    def on_resize(self) -> None:
        self.scroll_to(y=max((self.row or 0) - self.page_rows // 2, 0), animate=False, force=True)
        self.show(self.row)
