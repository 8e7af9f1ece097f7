"""A short list to choose from: branch targets, definitions, uses."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size

from ikp_wb.tui.look.ink import Line
from ikp_wb.tui.screens.dialog import Dialog
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.workbench.support.text import printable

_TALLEST = 0.7  # Of the screen.


class _Choices(RowView):
    def __init__(self, count: int, paint: Callable[[int], Line], choose: Callable[[int], object]) -> None:
        super().__init__()
        self._count, self._paint, self._choose = count, paint, choose
        self.virtual_size = Size(0, count)

    def row_count(self) -> int:
        return self._count

    def row_line(self, row: int) -> Line:
        return self._paint(row)

    def entered(self, row: int) -> None:
        self._choose(row)


class Choice(Dialog[int | None]):
    DEFAULT_CSS = """
    Choice RowView { width: 90; max-width: 96%; border: heavy $border; background: $surface; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,backspace", "dismiss")]

    def __init__(self, title: str, count: int, paint: Callable[[int], Line]) -> None:
        super().__init__()
        self._choices = _Choices(count, paint, self.dismiss)
        self._choices.border_title = Content(printable(title))
        self._choices.border_subtitle = "Enter goes, Esc stays"
        self._choices.styles.height = count + 2
        self._choices.styles.max_height = f"{_TALLEST:.0%}"

    def compose(self) -> ComposeResult:
        if self._choices.row_count() + 2 > self.app.size.height * _TALLEST:
            self._choices.styles.overflow_y = "scroll"  # Finding that out would cost Textual a second layout.
        yield self._choices
