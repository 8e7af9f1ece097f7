"""The lines at the top and the foot of a screen."""

from collections.abc import Callable, Iterable

from ikp_wb.tui.look.ink import Ink, Line, fit, width_of, wrap
from ikp_wb.tui.widgets.canvas import Canvas


class Bar(Canvas, can_focus=False):
    """Its painter is given the width, and returns what goes at the left and at the right."""

    DEFAULT_CSS = "Bar { height: 1; background: $panel; }"

    def __init__(self, paint: Callable[[int], tuple[Line, Line]]) -> None:
        super().__init__()
        self._paint = paint

    def line(self, y: int) -> Line:
        left, right = self._paint(self.columns - 2)
        return [(" ", Ink.TEXT), *fit(left, self.columns - 2 - width_of(right)), *right]


def as_many_as_fit(parts: Iterable[Line], width: int) -> Line:
    line: Line = []
    for part in parts:
        if width_of(line) + width_of(part) <= width:
            line += part
    return line


def key_hints(hints: str, width: int) -> Line:
    """Paint "key meaning" pairs that stand two spaces apart."""
    pairs = (hint.partition(" ") for hint in hints.split("  ") if hint)
    return as_many_as_fit(([(key, Ink.ACCENT), (f" {meaning}  ", Ink.DIM)] for key, _, meaning in pairs), width)


class Footer(Bar):
    """A bar that gives way to a message, and grows to hold all of it: what to do is said at the end."""

    def __init__(self, paint: Callable[[int], tuple[Line, Line]], message: str = "") -> None:
        super().__init__(paint)
        self._message = message
        self._lines: list[Line] = []

    def say(self, message: str) -> None:
        self._message = message
        self.on_resize()

    def on_resize(self) -> None:
        width, height = self.app.size
        lines = wrap([(self._message, Ink.WARN)], width - 2)[: max(height // 2, 1)] if self._message else []
        if max(len(lines), 1) != max(len(self._lines), 1):
            self.styles.height = max(len(lines), 1)
        self._lines = lines
        self.repaint()

    def line(self, y: int) -> Line:
        if not self._lines:
            return super().line(y)
        return [(" ", Ink.TEXT), *self._lines[y]] if y < len(self._lines) else []
