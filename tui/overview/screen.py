"""The overview's screen. Times show at once, and findings follow as the kernels that hold the time are analysed."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import clamp
from textual.screen import Screen

from ikp_wb.tui.catalog import Catalog, OpenFunction
from ikp_wb.tui.explain import entries, entry
from ikp_wb.tui.look.ink import Ink, Line, clip
from ikp_wb.tui.overview.lists import FindingList, TimeList, TimeRow, time_rows
from ikp_wb.tui.screens.help import HelpScreen
from ikp_wb.tui.widgets.bars import Bar, Footer, key_hints
from ikp_wb.tui.widgets.text_view import TextView
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.queries.findings import Found, finding_facts, found_in
from ikp_wb.workbench.queries.kernel_facts import kernel_facts, launcher_facts
from ikp_wb.workbench.queries.launchers import TITLES, Grouping, groupings
from ikp_wb.workbench.queries.overview import Overview, opens_on_overview, overview, worth_analysing
from ikp_wb.workbench.support.figures import plural

_BORDERS = _BARS = 2  # Rows: one above, and one below.
_HINTS = "Enter open  Tab pane  v group  o find  i summary  ? help  q quit"
_HELP = {
    "The run": {
        "j k ↓ ↑": "Down and up",
        "Enter": "Open the kernel, or the finding at its place; b comes back",
        "Tab": "Go to the next pane",
        "v": "Group the kernels by launch site, by NVTX range, or not at all",
        "o /": "Find a function by name",
        "i !": "Read the whole summary, and the warnings",
    },
    "Columns": {
        "share": "Of the time of all kernels. In the findings, what a fix would save of that time",
        "a launch": "The median, or the mean where times are estimated",
        "spread": "80% of the launches lie this near the median",
        "warps": "Warps on an SM while the kernel runs; with <=, the most that its grid allows",
        "grid x block": "The launch shape with most time; +N counts the others",
        "~ -": "A predicted saving, or a time estimated from samples; not measured",
        "[PyTorch]": "A library's kernel: change how it is called",
    },
}


class OverviewScreen(Screen[None]):
    DEFAULT_CSS = """
    OverviewScreen .pane {
        border: round $border-blurred; border-title-color: $foreground; border-subtitle-color: $foreground;
    }
    OverviewScreen .pane:focus { border: heavy $border; }
    OverviewScreen TimeList { height: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b,backspace,escape", "back"),
        Binding("enter", "open_explained", priority=True),
        Binding("v", "regroup"),
        Binding("o,slash", "app.pick", priority=True),
        Binding("i,exclamation_mark", "summary"),
        Binding("question_mark", "help"),
        Binding("T", "app.switch_theme"),
        Binding("q", "app.quit"),
    ]
    AUTO_FOCUS = "TimeList"

    def __init__(self, catalog: Catalog, preface: str = "") -> None:
        super().__init__()
        self._preface = [entry(None, preface, Ink.GOOD)] if preface else []
        self._catalog, self._grouping = catalog, Grouping.KERNEL
        self._found: list[Found[Entry]] = []
        self._only = catalog.entries if opens_on_overview(catalog.program, catalog.entries) else None
        self._waiting = worth_analysing(catalog.program, self._only)
        self._overview = self._ask()
        self._open_explained: Callable[[], None] = lambda: None

    def compose(self) -> ComposeResult:
        self._summary, self._detail = TextView([*self._preface, *entries(self._overview.facts)]), TextView()
        self._summary.can_focus = False
        self._findings = FindingList(self._explain_finding, self._open_finding)
        self._times = TimeList(self._explain_row, self._open_row)
        self._foot = Footer(lambda width: (key_hints(_HINTS, width), []))
        panes = self._findings, self._times, self._detail
        self._findings.border_title = "Worth fixing, by the share of the run that a fix would save"
        self._detail.more_hint = "Tab, then j, for more"
        yield from (Bar(self._paint_head), self._summary, *(pane.add_class("pane") for pane in panes), self._foot)

    def on_mount(self) -> None:
        self._fill(row=0)
        self.run_worker(self._survey())

    def on_resize(self) -> None:
        self.call_after_refresh(self._share_out_rows)

    def say(self, message: str) -> None:
        self._foot.say(message)

    def action_back(self) -> None:
        if len(self.app.screen_stack) > 2:  # Under the first lies only Textual's blank screen.
            self.app.pop_screen()

    def check_action(self, action: str, _parameters: tuple[object, ...]) -> bool:
        return action != "open_explained" or self._detail.has_focus

    def action_open_explained(self) -> None:
        self._open_explained()

    def action_regroup(self) -> None:
        offered = groupings(self._overview)
        if len(offered) == 1:
            self.say("This profile has no launch sites and no NVTX ranges")
            return
        self._grouping = offered[(offered.index(self._grouping) + 1) % len(offered)]
        self._times.focus()
        self._fill(row=0)

    def action_summary(self) -> None:
        sections = {"The run": {fact.label or "": fact.body for fact in self._overview.facts}}
        if warnings := self._catalog.program.warnings:
            sections["Warnings"] = {f"{number}.": text for number, text in enumerate(warnings, start=1)}
        self.app.push_screen(HelpScreen(sections, "Summary"))

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(_HELP))

    def _ask(self) -> Overview:
        answer = overview(self._catalog.program, self._found, self._only)
        assert answer, "the app opens this screen only on a run"
        return answer

    async def _survey(self) -> None:
        """A function that fails says why when it is opened."""
        while self._waiting:
            with suppress(Exception):
                self._found += await self._catalog.work_on(self._waiting[0], lambda each: found_in(each, each.entry))
            del self._waiting[0]
            self._overview = self._ask()
            self._fill(self._times.row)

    def _fill(self, row: int | None) -> None:
        run, findings = self._overview, self._findings
        findings.when_empty = "Looking..." if self._waiting else run.without_top_findings
        findings.border_subtitle = f"{plural(len(self._waiting), 'kernel')} to go" if self._waiting else ""
        findings.fill(run.top_findings(most=len(run.findings), of_libraries=len(run.findings)), findings.row)
        findings.can_focus = bool(findings.items)
        self._times.border_title = f"Time by {TITLES[self._grouping]}"
        self._times.fill(time_rows(run, self._grouping), row)
        self._share_out_rows()

    def _share_out_rows(self) -> None:
        height = self.app.size.height
        summary = clamp(self._summary.row_count(), 1, height // 6)
        findings = clamp(len(self._findings.items), 1, max(height // 8, 2)) + _BORDERS
        times = 1 + len(self._times.items) + _BORDERS
        spare = height - _BARS - summary - findings - times
        self._summary.styles.height, self._findings.styles.height = summary, findings
        self._detail.styles.height = max(clamp(height // 4, 4, 14), spare)

    def _paint_head(self, width: int) -> tuple[Line, Line]:
        program = self._catalog.program
        warnings = f"{plural(len(program.warnings), 'warning')} (!)  " if program.warnings else ""
        return [(clip(program.path.name, width // 2), Ink.STRONG)], [(warnings, Ink.WARN), ("ikp-wb", Ink.DIM)]

    def _explain_finding(self, found: Found[Entry]) -> None:
        finding, self._open_explained = found.finding, partial(self._open_finding, found)
        self._detail.explain([entry(None, finding.message, Ink.STRONG), *entries(finding_facts(finding))])

    def _explain_row(self, row: TimeRow) -> None:
        self.say("")
        self._open_explained = partial(self._open_row, row)
        if row.kernel:
            self._detail.explain([entry(None, row.kernel.name, Ink.STRONG), *entries(kernel_facts(row.kernel))])
        elif row.launcher:
            self._detail.explain([entry(None, row.cells.name, Ink.STRONG), *entries(launcher_facts(row.launcher))])

    def _open_finding(self, found: Found[Entry]) -> None:
        self.app.post_message(OpenFunction(found.function, finding=found.finding))

    def _open_row(self, row: TimeRow) -> None:
        kernel = row.kernel or (row.launcher.parts[0].kernel if row.launcher else None)
        if kernel and kernel.entry:
            self.app.post_message(OpenFunction(kernel.entry))
        else:
            self.say("The target does not hold this kernel's code")
