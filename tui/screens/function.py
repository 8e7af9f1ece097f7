"""One function: its panes on one cursor, and what each command does."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult, SystemCommand
from textual.binding import BindingType
from textual.screen import Screen

from ikp_wb.tui.catalog import Catalog, OpenFunction
from ikp_wb.tui.graph.pane import GraphPane
from ikp_wb.tui.look.ink import Ink, Line, width_of
from ikp_wb.tui.navigation import NowhereError
from ikp_wb.tui.navigation.destinations import DESTINATIONS, Destinations
from ikp_wb.tui.navigation.typed import go_to
from ikp_wb.tui.navigation.walks import WALKS, walk_inline_chain
from ikp_wb.tui.panes.branches import BranchesPane
from ikp_wb.tui.panes.findings import FindingsPane
from ikp_wb.tui.panes.listing import ListingPane
from ikp_wb.tui.panes.memory import MemoryPane
from ikp_wb.tui.panes.pane import RowPane
from ikp_wb.tui.panes.ptx import PtxPane
from ikp_wb.tui.panes.regions import RegionsPane
from ikp_wb.tui.panes.source import SourcePane
from ikp_wb.tui.panes.spills import SpillsPane
from ikp_wb.tui.panes.ttgir import TtgirPane
from ikp_wb.tui.runtime import garbage
from ikp_wb.tui.runtime.background import in_background
from ikp_wb.tui.screens.choice import Choice
from ikp_wb.tui.screens.commands import COMMANDS, bindings
from ikp_wb.tui.screens.export import default_name, write_lines
from ikp_wb.tui.screens.headline import headline, heat_caption
from ikp_wb.tui.screens.help import HelpScreen, function_help
from ikp_wb.tui.screens.prompt import Prompt
from ikp_wb.tui.screens.workspace import Workspace
from ikp_wb.tui.state.session import Session, View
from ikp_wb.tui.timeline import TimelinePane
from ikp_wb.tui.widgets.bars import Bar, Footer, key_hints
from ikp_wb.tui.widgets.text_view import TextView
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.support.figures import plural


class FunctionScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = bindings()
    AUTO_FOCUS = ""

    def __init__(self, session: Session, catalog: Catalog, finding: Finding | None = None) -> None:
        super().__init__()
        self.session, self._catalog = session, catalog
        self._graph, self._listing = GraphPane(session), ListingPane(session)
        self._findings = FindingsPane(session, catalog, finding)
        self.panes: dict[View, RowPane | GraphPane] = {
            View.FINDINGS: self._findings,
            View.REGIONS: RegionsPane(session),
            View.SPILLS: SpillsPane(session),
            View.BRANCHES: BranchesPane(session),
            View.GRAPH: self._graph,
            View.SASS: self._listing,
            View.SOURCE: SourcePane(session),
            View.PTX: PtxPane(session),
        }
        if session.analysis.timing:
            self.panes[View.TIMELINE] = TimelinePane(session)
        if session.ttgir:
            self.panes[View.TTGIR] = TtgirPane(session, session.ttgir)
        if session.analysis.memory:
            self.panes[View.MEMORY] = MemoryPane(session, session.analysis.memory)
        has = {View.SOURCE: session.analysis.by_line, View.PTX: session.analysis.code.ptx}
        self._detail = TextView()
        self._workspace = Workspace(self.panes, self._detail, [view for view, content in has.items() if not content])
        self._head = Bar(partial(headline, session.analysis, catalog.tour if catalog.is_few else ()))
        self._foot = Footer(self._paint_foot)
        self._code_view = View.GRAPH
        self._wanted = ""

    def compose(self) -> ComposeResult:
        self._detail.border_title, self._detail.more_hint = "Detail", "i for the rest"
        yield from (self._head, self._workspace, self._foot)

    def on_mount(self) -> None:
        self._findings.moved(self._findings.row or 0)
        self.session.on_change, self.session.on_jump, self.session.say = self._sync, self._jumped, self.say
        self.session.follow = partial(self.action_go, "callee_or_target")
        self.action_show(View.FINDINGS)
        self.call_after_refresh(self.run_worker, self._prepare)

    async def _prepare(self) -> None:
        garbage.after_loading()
        await in_background(self.session.prepare)
        garbage.after_loading()

    def on_resize(self) -> None:
        self._rearrange()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        view = next((view for view, pane in self.panes.items() if pane is event.widget), None)
        if view and view != self._workspace.current and event.widget.has_focus:
            self.action_show(view)
        self._foot.repaint()

    def on_workspace_tab_clicked(self, event: Workspace.TabClicked) -> None:
        self.action_show(event.view)

    def say(self, message: str) -> None:
        """Show a message in the footer until the next change."""
        self._foot.say(message)

    def take_survey(self) -> None:
        """Show what has been found in the other functions."""
        self._findings.reload()
        if self.is_mounted:
            self._rearrange()

    def palette_commands(self) -> Iterator[SystemCommand]:
        for command in (command for group in COMMANDS.values() for command in group):
            yield SystemCommand(f"{command.title}  ({command.shown_keys})", "", partial(self._run, command.action))

    async def _run(self, action: str) -> None:
        await self.run_action(action)

    @property
    def _pane(self) -> RowPane | GraphPane:
        return self.panes[self._workspace.current]

    def _paint_foot(self, width: int) -> tuple[Line, Line]:
        right = [
            *heat_caption(self.session, width),
            ("  ?", Ink.ACCENT),
            (" help  ", Ink.DIM),
            ("q", Ink.ACCENT),
            (" quit", Ink.DIM),
        ]
        hints = "j/k scroll  i leave" if self._detail.has_focus else self._pane.KEYS_HINT
        return key_hints(f"{hints}  m heat  o open", width - width_of(right)), right

    def _sync(self) -> None:
        for view in self._workspace.shown:
            pane = self.panes[view]
            pane.sync()
            pane.set_status(pane.status())
        self._detail.explain(self._pane.explain())
        self.say("")

    def _rearrange(self) -> None:
        self._workspace.place_panes()
        self.set_focus(self._detail if self._workspace.reading else self._pane, scroll_visible=False)
        self._sync()

    def _jumped(self, view: View | None) -> None:
        if (view or self._code_view) != self._workspace.current:
            self.action_show(view or self._code_view)

    def action_show(self, name: str) -> None:
        view = View(name)
        if view not in self.panes:
            if view is View.TTGIR:
                self.say("No TTGIR: open a Triton kernel in its cache, or record it with --embed-source")
            elif view is View.MEMORY:
                self.say("No address trace: capture a launch, and run `ikp-wb replay --trace-memory`")
            elif self.session.analysis.marker_code:
                self.say("This is a timing build, and no launch of it was timed: run it under `ikp-wb record`")
            else:
                self.say("No timings: build with -DIKP_WB_TIMING and record, or pass an IKP trace with --profile")
            return
        if view in (View.GRAPH, View.SASS):
            self._code_view = view
        self.session.view, self._workspace.reading = view, False
        self._workspace.bring_forward(view)
        self._rearrange()

    def action_next_pane(self, direction: int) -> None:
        views = list(self.panes) if self._workspace.is_tabbed else self._workspace.shown
        self.action_show(views[(views.index(self._workspace.current) + direction) % len(views)])

    def action_detail(self) -> None:
        self._workspace.reading = not self._workspace.reading
        self._rearrange()

    def action_fill(self) -> None:
        self._workspace.filled = not self._workspace.filled
        self._rearrange()

    def action_cycle_heat(self) -> None:
        self.session.cycle_measure()

    def action_switch_blame(self) -> None:
        if self.session.analysis.blame is None:
            self.say("Nothing was sampled: `ikp-wb record` takes samples, and --profile reads them")
        else:
            self.session.switch_blame()

    async def action_choose_frame(self, direction: int) -> None:
        analysis = self.session.analysis
        choices = analysis.attribution.choices
        if len(choices) == 1:
            self.say("Nothing is inlined in this function")
            return
        current = analysis.attribution.choice  # --frame may name a depth that this function does not offer.
        place = (choices.index(current) + direction) % len(choices) if current in choices else 0
        other = analysis.with_frames(choices[place])
        await in_background(lambda: (other.findings, other.warnings, list(other.regions)))
        self.session.attribute_to(other)
        for pane in self.panes.values():
            pane.reload()
        self._rearrange()
        self.say(f"Frame {place + 1} of {len(choices)}, {choices[place].name}: {self.session.frame or 'no line'}")

    def action_control_bits(self) -> None:
        self._listing.shows_control = not self._listing.shows_control
        self.action_show(View.SASS)

    async def action_graph(self, action: str) -> None:
        if not self._graph.has_focus:
            self.action_show(View.GRAPH)
        await self._graph.run_action(action)

    def action_deselect(self) -> None:
        if self._workspace.reading:
            self.action_detail()
        else:
            self.session.select(None)

    def action_back(self) -> None:
        if self.session.back():
            return
        if len(self.app.screen_stack) > 2:  # Under the first lies only Textual's blank screen.
            self.dismiss()
        elif not self._catalog.is_few:
            self.call_later(self._run, "app.pick")
        else:
            self.say("Nowhere to go back to")

    def action_inline_chain(self, direction: int) -> None:
        if self._attempt(partial(walk_inline_chain, self.session, direction)) and (
            View.SOURCE not in self._workspace.shown
        ):
            self.action_show(View.SOURCE)

    def action_walk(self, name: str, direction: int) -> None:
        self._attempt(partial(WALKS[name], self.session, direction))

    def action_go(self, name: str) -> None:
        self._attempt(lambda: self._choose(DESTINATIONS[name](self.session)))

    async def action_go_to(self) -> None:
        def go(text: str | None) -> None:
            if text:
                self._attempt(partial(go_to, self.session, text))

        await self.app.push_screen(Prompt("Go to", "0x1a0, B12, 41, gemm.cu:41 or ptx:120"), go)

    async def action_search(self) -> None:
        def search(text: str | None) -> None:
            if text:
                self._wanted = text
                self.action_search_again(1)

        await self.app.push_screen(Prompt("Search"), search)

    def action_search_again(self, direction: int) -> None:
        if not self._wanted:
            self.say("/ starts a search")
        elif not self._pane.find(self._wanted, direction):
            self.say(f"'{self._wanted}' is not in {self._workspace.current}")

    def action_copy(self) -> None:
        text = self._pane.copied()
        self.app.copy_to_clipboard(text)
        # OSC 52 is never acknowledged, and tmux drops it unless `set-clipboard` is on.
        self.say(f"Sent {plural(len(text.splitlines()), 'line')} to the clipboard. If none came, Y writes a file")

    async def action_write(self) -> None:
        def write(name: str | None) -> None:
            if name:
                self.say(write_lines(name, self._pane.whole_text()))

        view = self._workspace.current
        await self.app.push_screen(Prompt(f"Write {view} to", value=default_name(self.session, view)), write)

    def action_next_function(self, direction: int) -> None:
        tour, entry = self._catalog.tour, self.session.analysis.entry
        following = tour[(tour.index(entry) + direction) % len(tour) if entry in tour else 0]
        if following is entry:
            self.say("There is no other kernel. o lists every function")
        else:
            self.app.post_message(OpenFunction(following))

    def action_help(self) -> None:
        self.app.push_screen(HelpScreen(function_help()))

    def _attempt(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except NowhereError as reason:
            self.say(str(reason))
            return False
        return True

    def _choose(self, found: Destinations | str) -> None:
        if isinstance(found, str):
            self._open_callee(found)
        elif len(found.places) == 1:
            self.session.jump(found.places[0].offset)
        else:

            def go(index: int | None) -> None:
                if index is not None:
                    self.session.jump(found.places[index].offset)

            self.app.push_screen(Choice(found.title, len(found.places), partial(found.line, self.session)), go)

    def _open_callee(self, name: str) -> None:
        if (callee := self._catalog.callee(self.session.analysis.entry, name)) is None:
            raise NowhereError(f"{name} is not in {self._catalog.program.path.name}")
        self.app.post_message(OpenFunction(callee, over=True))
