"""Where the panes go: side by side in a large window, and as tabs in a small one."""

from collections.abc import Collection, Mapping

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.geometry import Region, clamp
from textual.message import Message
from textual.style import Style

from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import View
from ikp_wb.tui.widgets.canvas import Canvas

TABLES = (View.FINDINGS, View.REGIONS, View.SPILLS, View.BRANCHES, View.MEMORY)
# The views of a slot take turns in one place. Two slots are on the left, and the rest under the detail pane.
_SLOTS = (TABLES, (View.GRAPH, View.SASS, View.TIMELINE), (View.SOURCE,), (View.TTGIR,), (View.PTX,))
_SLOTS_WITHOUT_LINES = (TABLES, (View.GRAPH, View.TIMELINE), (View.SASS, View.SOURCE, View.TTGIR, View.PTX))
_LEAST_FOR_PANES = 130, 32
# By the number of panes under the detail pane: the share of the height that each has. The last has the rest.
_RIGHT_SHARES = {0: (0,), 1: (0.33, 0), 2: (0.4, 0.35, 0), 3: (0.3, 0.26, 0.26, 0)}
_SHORT_NAMES = {View.TIMELINE: "Time", View.TTGIR: "IR", View.MEMORY: " Mem"}


class Workspace(Container):
    DEFAULT_CSS = """
    Workspace { height: 1fr; }
    Workspace > Canvas {
        position: absolute; border: round $border-blurred;
        border-title-color: $foreground; border-subtitle-color: $foreground;
    }
    Workspace > Canvas:focus { border: heavy $border; }
    """

    class TabClicked(Message):
        def __init__(self, view: View) -> None:
            super().__init__()
            self.view = view

    def __init__(self, panes: Mapping[View, Canvas], detail: Canvas, empty: Collection[View]) -> None:
        """The `empty` panes take no room until they are asked for."""
        super().__init__()
        self._panes, self._detail, self._empty = panes, detail, empty
        self._fronts: dict[tuple[View, ...], View] = {
            slot: slot[0] for slot in (_SLOTS_WITHOUT_LINES if len(empty) > 1 else _SLOTS) if slot[0] in panes
        }
        self.current = View.FINDINGS
        self.filled = False  # The current pane has the whole width.
        self.reading = False  # The detail pane has the whole window.

    def compose(self) -> ComposeResult:
        yield from (*self._panes.values(), self._detail)

    @property
    def is_tabbed(self) -> bool:
        width, height = self.app.size
        return self.filled or width < _LEAST_FOR_PANES[0] or height < _LEAST_FOR_PANES[1]

    @property
    def shown(self) -> list[View]:
        if self.is_tabbed:
            return [self.current]
        return [view for view in self._fronts.values() if view == self.current or view not in self._empty]

    def bring_forward(self, view: View) -> None:
        self.current = self._fronts[self._slot_of(view)] = view

    def place_panes(self) -> None:
        width, height = self.app.size
        whole = Region(0, 0, width, height - 2)  # Less the bars above and below.
        places = (
            {self._detail: whole} if self.reading else self._tabbed(whole) if self.is_tabbed else self._tiled(whole)
        )
        for pane in (*self._panes.values(), self._detail):
            pane.display = pane in places
        for pane, place in places.items():
            pane.styles.offset, pane.styles.width, pane.styles.height = place.offset, place.width, place.height
        for view in self.shown:
            self._panes[view].border_title = self._tabs(view)

    def _tabbed(self, whole: Region) -> dict[Canvas, Region]:
        if self.filled or self.current is View.TIMELINE:
            return {self._panes[self.current]: whole}
        # A table's rows are few and their explanations long; with code it is the other way round.
        rows = whole.height * 72 // 100
        if self.current in TABLES:
            rows = clamp(self._table_height(), 4, whole.height // 2)
        above, below = whole.split_horizontal(rows)
        return {self._panes[self.current]: above, self._detail: below}

    def _tiled(self, whole: Region) -> dict[Canvas, Region]:
        tables, code, *texts = (self._panes[view] for view in self.shown)
        left, right = whole.split_vertical(whole.width // 2 if len(self._empty) > 1 else whole.width * 3 // 5)
        top, bottom = left.split_horizontal(clamp(self._table_height(), 6, max(whole.height * 2 // 7, 8)))
        places = {tables: top, code: bottom}
        for pane, rows in zip((self._detail, *texts), _RIGHT_SHARES[len(texts)], strict=True):
            places[pane], right = right.split_horizontal(round(whole.height * rows) if rows else right.height)
        return places

    def _table_height(self) -> int:
        """Return the rows that the table on show could fill, with its heading and borders."""
        table = self._panes[self._fronts[TABLES]]
        return table.wanted_rows() + 3 if isinstance(table, TablePane) else 0

    def _tabs(self, front: View) -> Content:
        views = [view for view in (View if self.is_tabbed else self._slot_of(front)) if view in self._panes]
        tight = sum(len(view) + 4 for view in views) > self.app.size.width - 6
        tabs = []
        for view in views:
            label = f"{view.key}{_SHORT_NAMES.get(view, view)}" if tight else f" {view.key} {view} "
            look = Style(bold=True, reverse=len(views) > 1) if view == front else Style()
            tab = Content(label).stylize(look + Style.from_meta({"view": view.value}))
            tabs.append(tab if view == front else tab.stylize("bold $accent", 0, 1 if tight else 2))
        return Content(" " * tight).join(tabs)

    def on_click(self, event: events.Click) -> None:
        if view := event.style.meta.get("view"):
            self.post_message(self.TabClicked(View(view)))

    def _slot_of(self, view: View) -> tuple[View, ...]:
        return next(slot for slot in self._fronts if view in slot)
