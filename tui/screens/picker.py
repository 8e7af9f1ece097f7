"""The fuzzy picker. It reads only what the ELF says, so nothing is disassembled until it is opened."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from ikp_wb.tui.catalog import OpenFunction
from ikp_wb.tui.look.ink import Ink, Line, clip, clip_middle
from ikp_wb.tui.screens.fuzzy import rank
from ikp_wb.tui.widgets.bars import Bar, Footer, key_hints
from ikp_wb.tui.widgets.columns import Column, Columns
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.tui.widgets.text_view import TextView
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.support.figures import format_count, plural

_HINTS = "Enter open  ↑↓ choose  Esc clear, then leave  ^c quit"


class EntryList(RowView, can_focus=False):
    def __init__(self, program: Program, entries: Sequence[Entry], about: TextView) -> None:
        super().__init__()
        self._program, self._about = program, about
        self.entries = self.matches = entries
        self._layouts: dict[int, Columns[Entry]] = {}

    @cached_property
    def _names(self) -> list[str]:
        return [f"{entry.display_name} {entry.arch}".casefold() for entry in self.entries]

    @cached_property
    def _symbols(self) -> list[str]:
        return [entry.name.casefold() for entry in self.entries]

    def filter(self, query: str) -> None:
        self.matches = [self.entries[index] for index in rank(query, self._names, self._symbols)]
        self.show(0)

    def show(self, row: int | None) -> None:
        """A library's names are too long for the table, so the chosen one is spelled out."""
        super().show(row)
        chosen = [] if self.row is None else [self.matches[self.row]]
        self._about.explain([(None, [(e.display_name, Ink.STRONG), (f"  in {e.origin}", Ink.DIM)]) for e in chosen])

    def _columns(self) -> Columns[Entry]:
        if self.columns not in self._layouts:
            self._layouts[self.columns] = Columns(self._all_columns(), self.columns - 2)
        return self._layouts[self.columns]

    def _all_columns(self) -> list[Column[Entry]]:
        def spills(entry: Entry) -> Line:
            return [(format_count(entry.spill_sites), Ink.WARN if entry.spill_sites else Ink.DIM)]

        def profile(entry: Entry) -> Line:
            return [("measured", Ink.GOOD)] if self._program.is_measured(entry) else [("-", Ink.DIM)]

        columns: list[Column[Entry]] = [
            Column("function", 34, self._describe, stretches=True),
            Column("arch", 7, lambda entry: entry.arch),
            Column("instr", 6, lambda entry: format_count(entry.instruction_count), right=True, spare=1),
            Column("regs", 4, lambda entry: format_count(entry.info.registers), right=True),
            Column("spills", 6, spills, right=True),
            Column("stack B", 8, lambda entry: format_count(entry.info.stack_bytes), right=True, spare=3),
            Column("shared B", 9, lambda entry: format_count(entry.shared_bytes), right=True, spare=4),
        ]
        if self._program.is_measured(self.entries[0]):
            columns.append(Column(" profile", 9, lambda entry: [(" ", Ink.TEXT), *profile(entry)], spare=2))
        return columns

    def _describe(self, entry: Entry) -> Line:
        kind = " (device)" * (entry.info.kind != "kernel")
        return [(clip_middle(entry.display_name, self._columns().stretched - len(kind)), Ink.TEXT), (kind, Ink.DIM)]

    def heading(self) -> list[Line]:
        return [self._columns().heading() if self.matches else [("No function matches", Ink.WARN)]]

    def row_count(self) -> int:
        return len(self.matches)

    def row_line(self, row: int) -> Line:
        return self._columns().line(self.matches[row])

    def entered(self, row: int) -> None:
        self.app.post_message(OpenFunction(self.matches[row]))

    @property
    def is_active(self) -> bool:
        return True  # The keys go to the input, which passes them on.


class PickerScreen(Screen[None]):
    DEFAULT_CSS = """
    PickerScreen Input, PickerScreen Input:focus {
        border: round $border; background: $background; background-tint: transparent; padding: 0 1;
    }
    PickerScreen TextView { height: 3; overflow-y: hidden; }
    PickerScreen EntryList { height: 1fr; border: round $border-blurred; border-subtitle-color: $foreground; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,ctrl+n", "step(1)"),
        Binding("up", "step(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("pageup", "page(-1)"),
        Binding("escape", "escape"),
    ]

    def __init__(self, program: Program, entries: Sequence[Entry]) -> None:
        super().__init__()
        self._program, self._entries = program, entries
        self._foot = Footer(lambda width: (key_hints(_HINTS, width), []), next(iter(program.warnings), ""))

    def compose(self) -> ComposeResult:
        self._input = Input(placeholder="Type a few letters of a name, or an architecture")
        about = TextView()
        about.can_focus = False
        self._list = EntryList(self._program, self._entries, about)
        yield from (Bar(self._paint_head), self._input, self._list, about, self._foot)

    def _paint_head(self, width: int) -> tuple[Line, Line]:
        name = clip(self._program.path.name, width // 2)
        return [(name, Ink.STRONG), (f"  {plural(len(self._entries), 'function')}", Ink.DIM)], [("ikp-wb", Ink.DIM)]

    def say(self, message: str) -> None:
        self._foot.say(message)

    def on_screen_resume(self) -> None:
        self._input.select_all()

    def on_input_changed(self, event: Input.Changed) -> None:
        self._list.filter(event.value)
        self._list.border_subtitle = Content(f"{len(self._list.matches):,} of {len(self._entries):,}")
        if event.value:
            self.say("")

    def on_input_submitted(self) -> None:
        self._list.action_enter()

    def action_step(self, rows: int) -> None:
        self._list.action_step(rows)

    def action_page(self, pages: int) -> None:
        self._list.action_page(pages)

    def action_escape(self) -> None:
        if self._input.value:
            self._input.clear()
        elif len(self.app.screen_stack) > 2:  # Under the first lies only Textual's blank screen.
            self.app.pop_screen()
        else:
            self.app.exit()
