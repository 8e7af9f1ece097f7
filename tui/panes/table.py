"""A table whose rows stand for sets of instructions: moving lights them in every pane, and Enter goes there."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar, Generic

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Explanation, plain_lines
from ikp_wb.tui.look.ink import Line, text_of
from ikp_wb.tui.panes.pane import RowPane
from ikp_wb.tui.state.session import Selection, Session, View
from ikp_wb.tui.widgets.columns import Column, Columns, Row

_FEW_ROWS = 8


class TablePane(RowPane, Generic[Row]):
    EVIDENCE: ClassVar[View] = View.SASS
    SHOWS_HEAT: ClassVar[bool] = False  # Rows are painted once for each width and, with this, for each heat.

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._followed = session.offset
        self.reload()

    @abstractmethod
    def make_rows(self) -> Sequence[Row]: ...

    @abstractmethod
    def make_columns(self) -> Sequence[Column[Row]]: ...

    @abstractmethod
    def selection_of(self, item: Row) -> Selection | None: ...

    @abstractmethod
    def item_at_cursor(self) -> Row | None: ...

    @abstractmethod
    def explain_row(self, item: Row) -> Explanation: ...

    def goal_of(self, item: Row, selection: Selection) -> Offset:
        return self.session.heatmap.hottest(selection.offsets)

    def _selection(self, row: int) -> Selection | None:
        if row not in self._selections:
            self._selections[row] = self.selection_of(self.items[row])
        return self._selections[row]

    def sync(self) -> None:
        """Follow the shared cursor to its row, unless the table's own row holds it already."""
        if self._followed != self.session.offset:
            self._followed = self.session.offset
            if not self._holds_cursor(self.row) and (item := self.item_at_cursor()) is not None:
                self.row = self._rows[id(item)]
        self.show(self.row)

    def _holds_cursor(self, row: int | None) -> bool:
        selection = self._selection(row) if row is not None and self.items else None
        return selection is not None and self.session.offset in selection.offsets

    def reload(self) -> None:
        self.items = self.make_rows()
        self.row = min(self.row or 0, max(len(self.items) - 1, 0))
        self._rows = {id(item): row for row, item in enumerate(self.items)}
        self._selections: dict[int, Selection | None] = {}
        self._layouts: dict[object, Columns[Row]] = {}
        self._lines: dict[tuple[Columns[Row], int], Line] = {}

    def wanted_rows(self) -> int:
        """Return how many rows the table could fill."""
        return len(self.items)

    def status(self) -> str:
        return f"{(self.row or 0) + 1:,} of {len(self.items):,}" if len(self.items) > _FEW_ROWS else ""

    def row_count(self) -> int:
        return len(self.items)

    def heading(self) -> list[Line]:
        return [self._layout().heading()]

    def row_line(self, row: int) -> Line:
        key = self._layout(), row
        if key not in self._lines:
            self._lines[key] = self._layout().line(self.items[row])
        return self._lines[key]

    def _layout(self) -> Columns[Row]:
        key = self.columns, self.SHOWS_HEAT and (self.session.heat, self.session.blamed)
        if key not in self._layouts:
            self._layouts[key] = Columns(self.make_columns(), self.columns - 1)
        return self._layouts[key]

    def row_text(self, row: int) -> str:
        return "  ".join(text_of(column.spans(self.items[row])) for column in self._layout().every)

    def is_lit(self, row: int) -> bool:
        return not self.has_focus and self._holds_cursor(row)

    def moved(self, row: int) -> None:
        if selection := self._selection(row):
            self.session.move(self.goal_of(self.items[row], selection), selection)
        else:
            self.session.select(None)

    def entered(self, row: int) -> None:
        if selection := self._selection(row):
            self.session.jump(self.goal_of(self.items[row], selection), selection, self.EVIDENCE)
        else:
            self.session.jump(self.session.offset, view=View.GRAPH)

    def explain(self) -> Explanation:
        return super().explain() if self.row is None else self.explain_row(self.items[self.row])

    def copied(self) -> str:
        return "\n".join(plain_lines(self.explain()))

    def whole_text(self) -> Iterable[str]:
        for item in self.items:
            yield from (*plain_lines(self.explain_row(item)), "")
