"""The app of `ikp-wb diff`: the changes, ranked, over the two builds' code side by side."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ikp_wb.tui.diff.changes import ChangeList
from ikp_wb.tui.diff.code import SideBySide
from ikp_wb.tui.look.ink import Ink, Line, clip
from ikp_wb.tui.runtime.base_app import BaseApp
from ikp_wb.tui.screens.help import HelpScreen
from ikp_wb.tui.widgets.bars import Bar, key_hints
from ikp_wb.workbench.analysis.diff import Comparison, Place
from ikp_wb.workbench.build_diff import BuildDiff
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.reports.text.diff import verdict
from ikp_wb.workbench.reports.text.run_change import headline

_HINTS = "q quit  ? help  Tab pane  n/N difference  z fold  Enter code  h/l sideways"
_HELP = {
    "Keys": {
        "Tab": "Between the changes and the code",
        "j k ↓ ↑": "Down and up; a change shows its code",
        "h l ← →": "Scroll both sides' instructions sideways",
        "PgDn PgUp g G": "A page; the first row, and the last",
        "Enter": "From a change to its code; open a fold",
        "n N": "The next difference in the code, and the previous",
        "z": "Fold or show the instructions that are the same",
        "T": "Switch between the dark and light themes",
        "q": "Quit",
    },
    "Marks": {
        "- +": "Only in the old build, and only in the new",
        "!": "Another constant, modifier or kind of operand",
        "*": "The same operation on other inputs, to another target, or at another point",
        "~": "Scheduling only: in another order, or with other waits",
        "↓ ↑": "A spill store, and a reload",
        "%": "Beside an instruction: its share of the samples, by what warps waited for",
    },
}


class DiffApp(BaseApp):
    TITLE = "ikp-wb diff"
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    ChangeList, SideBySide { border: round $border-blurred; }
    ChangeList:focus, SideBySide:focus { border: heavy $border; }
    ChangeList { height: 2fr; }
    SideBySide { height: 3fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit"),
        Binding("question_mark", "help"),
        Binding("T", "switch_theme"),
        Binding("n", "next_difference(1)"),
        Binding("N", "next_difference(-1)"),
        Binding("z", "fold"),
    ]

    def __init__(self, old: Program, new: Program, diff: BuildDiff, ascii_only: bool = False) -> None:
        super().__init__(ascii_only)
        self._programs = old, new
        self._diff = diff
        self._wanted: tuple[int, Place] | None = None  # A function's place in the diff, and a place in its code.
        self._loaded: int | None = None
        self.changes = ChangeList(diff, self._show)
        self.code = SideBySide()

    def compose(self) -> ComposeResult:
        yield Bar(self._title)
        if time := self._diff.time:
            yield Bar(lambda width: ([(clip(headline(time), width), Ink.STRONG)], []))
        yield self.changes
        yield self.code
        yield Bar(lambda width: (key_hints(_HINTS, width), []))

    def on_mount(self) -> None:
        self.changes.focus()
        self.changes.choose_first()

    def _title(self, width: int) -> tuple[Line, Line]:
        summary = clip(verdict(self._diff), width // 2)
        room = (width - len(summary) - 5) // 2
        old, new = (path if len(path) <= room else "…" + path[1 - room :] for path in (self._diff.old, self._diff.new))
        return [(clip(old, room), Ink.STRONG), (" → ", Ink.DIM), (clip(new, room), Ink.STRONG)], [(summary, Ink.TEXT)]

    def _show(self, function: int, place: Place) -> None:
        waiting = self._wanted is not None and self._wanted[0] == function
        self._wanted = function, place
        if function == self._loaded:
            self.code.go_to(place)
        elif not waiting:
            self._loaded = None
            self.code.say("Comparing…")
            self.run_worker(partial(self._load, function), thread=True, exclusive=True)

    def _load(self, function: int) -> None:
        outcome: Comparison | str = f"{self._diff.functions[function].side.display_name} is in only one of the builds."
        old, new = self._diff.entries[function]
        try:
            if old and new:
                outcome = Comparison(self._programs[0].analyze(old), self._programs[1].analyze(new))
                SideBySide.prepare(outcome)
        except USER_ERRORS as error:
            outcome = str(error)
        if self.is_running:
            self.call_from_thread(self._arrived, function, outcome)

    def _arrived(self, function: int, outcome: Comparison | str) -> None:
        if self._wanted is None or self._wanted[0] != function:
            return
        if isinstance(outcome, str):
            self.code.say(outcome)
        else:
            self._loaded = function
            self.code.compare(outcome)
            self.code.go_to(self._wanted[1])

    def action_next_difference(self, direction: int) -> None:
        self.code.focus()
        self.code.next_difference(direction)

    def action_fold(self) -> None:
        self.code.toggle_folding()

    def action_help(self) -> None:
        self.push_screen(HelpScreen(_HELP))
