"""An explanation, wrapped to the width at hand, that scrolls and has no cursor."""

from ikp_wb.tui.explain import Explanation
from ikp_wb.tui.look.ink import Ink, Line, width_of, wrap
from ikp_wb.tui.widgets.row_view import RowView


class TextView(RowView):
    row = None
    more_hint = _hint = ""  # The first is for the bottom border, while some lines do not fit.

    def __init__(self, explanation: Explanation = (), label_ink: Ink = Ink.DIM) -> None:
        super().__init__()
        self._label_ink = label_ink
        self.explanation = explanation
        self._lines: list[Line] = []
        self._wrapped_for = 0  # The width that `_lines` fit.

    def explain(self, explanation: Explanation) -> None:
        if explanation != self.explanation:
            self.explanation = explanation
            self.scroll_to(y=0, animate=False, force=True)
            self.on_resize()

    def on_resize(self) -> None:
        self._wrap()
        self.show(None)
        hint = self.more_hint if len(self._lines) > self.size.height and not self.has_focus else ""
        if self.more_hint and hint != self._hint:
            self._hint = self.border_subtitle = hint

    def line(self, y: int) -> Line:
        if self._wrapped_for != self.size.width:  # Textual paints at a new size before it announces it.
            self._wrap()
        return super().line(y)

    def _wrap(self) -> None:
        self._wrapped_for = self.size.width
        width = max(self.size.width - 2, 20)  # Less the margin and a scroll bar, whether or not there is one.
        labels = max((width_of([(label, Ink.DIM)]) + 1 for label, _ in self.explanation if label), default=0)
        self._lines = []
        for label, text in self.explanation:
            if label is None:
                self._lines += wrap(text, width)
                continue
            for index, line in enumerate(wrap(text, max(width - labels, 10))):
                self._lines.append([(("" if index else label).ljust(labels), self._label_ink), *line])

    def row_count(self) -> int:
        return len(self._lines)

    def row_line(self, row: int) -> Line:
        return self._lines[row]

    def move(self, row: int) -> None:
        """There is no cursor to move."""

    def action_step(self, rows: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + rows, animate=False, force=True)

    def action_page(self, pages: float) -> None:
        self.action_step(int(pages * self.page_rows))

    def action_edge(self, end: int) -> None:
        self.scroll_to(y=self.max_scroll_y if end else 0, animate=False, force=True)
