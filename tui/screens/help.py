"""The keys, and what the marks mean."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ikp_wb.tui.explain import Entry, entry
from ikp_wb.tui.look.ink import Ink
from ikp_wb.tui.screens.commands import COMMANDS
from ikp_wb.tui.screens.dialog import Dialog
from ikp_wb.tui.state.session import View
from ikp_wb.tui.timeline.view import KEYS_HELP
from ikp_wb.tui.widgets.text_view import TextView

_MOVING = {
    "j k ↓ ↑": "Down and up; in the graph, along the code",
    "h l ← →": "Scroll sideways; in the graph, the previous and the next box",
    "H J K L": "Pan the graph (or drag it)",
    "PgDn PgUp": "A page; ^d and ^u, half a page",
    "g G": "The first row, and the last",
    "Enter": "Go to the evidence; follow a branch or a call; open a fold (or click twice)",
    "1 to 9, 0, A": f"{', '.join(View)} (or click a tab)",
    "^p": "The command palette: every command, by name",
}
_MARKS = {
    "▸ •": "The cursor, and what is selected or comes from the same source line",
    "↓ ↑": "A spill store, and a reload",
    "┆ │ ║": "Graph edges: fall-through, taken, and back. A box's foot has their counts",
    "┌│└": "Beside the code: a convergence region, from BSSY to BSYNC",
    "╔║╚": "Beside the code: a loop",
    "+": "Beside a source line: its figures include the code inlined there",
    "~ -": "An estimate, and a figure that was not measured",
}


Sections = Mapping[str, Mapping[str, str]]  # By title, the meaning of each key or mark.


def function_help() -> Sections:
    views = {view.key for view in View}  # They share one row.
    keys = {
        group: {command.shown_keys: command.title for command in commands if command.keys not in views}
        for group, commands in COMMANDS.items()
    }
    return {"Moving": _MOVING, **keys, "Timeline": KEYS_HELP, "Marks": _MARKS}


def _entries(sections: Sections) -> Iterator[Entry]:
    for title, rows in sections.items():
        yield None, [(title, Ink.ACCENT)]
        yield from (entry(f"  {keys}", meaning) for keys, meaning in rows.items())
        yield None, []


class HelpScreen(Dialog[None]):
    DEFAULT_CSS = """
    HelpScreen TextView { width: 100; max-width: 100%; height: 100%; border: heavy $border; background: $surface; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark", "dismiss")]

    def __init__(self, sections: Sections, title: str = "Help") -> None:
        super().__init__()
        self._sections, self._heading = sections, title

    def compose(self) -> ComposeResult:
        view = TextView(list(_entries(self._sections))[:-1], label_ink=Ink.STRONG)
        view.border_title, view.border_subtitle = self._heading, "j k scroll, Esc closes"
        yield view
