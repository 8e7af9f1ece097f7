"""The app: it opens on the most interesting function or, where there are many, on the picker."""

from collections.abc import Iterable, Sequence
from functools import partial

from textual.app import SystemCommand
from textual.screen import Screen

from ikp_wb.tui.catalog import Catalog, OpenFunction
from ikp_wb.tui.overview.screen import OverviewScreen
from ikp_wb.tui.runtime.base_app import BaseApp
from ikp_wb.tui.screens.function import FunctionScreen
from ikp_wb.tui.screens.loading import LoadingScreen, describe_failure
from ikp_wb.tui.screens.picker import PickerScreen
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.analyses import by_interest
from ikp_wb.workbench.queries.overview import opens_on_overview


class WorkbenchApp(BaseApp):
    TITLE = "ikp-wb"

    def __init__(self, program: Program, entries: Sequence[Entry], ascii_only: bool = False, preface: str = "") -> None:
        super().__init__(ascii_only)
        self._catalog = Catalog(program, entries)
        self._preface = preface
        self._surveying = False
        self._floor = 1  # The screens that stay under every function: Textual's blank one, and a run's overview.

    def on_mount(self) -> None:
        catalog, program = self._catalog, self._catalog.program
        # Where -k left one function, the picker is still the way to the others.
        choices = catalog.entries if len(catalog.entries) > 1 else by_interest(program, program.entries)
        self._picker = PickerScreen(program, choices)
        self.install_screen(self._picker, "picker")
        if program.run:
            self.install_screen(OverviewScreen(catalog, self._preface), "overview")
        if opens_on_overview(program, catalog.entries):
            self._floor += 1
            self.push_screen("overview")
        elif catalog.is_few:
            self.on_open_function(OpenFunction(catalog.tour[0]))
        else:
            self.push_screen(self._picker)

    def on_open_function(self, request: OpenFunction) -> None:
        if not isinstance(self.screen, LoadingScreen):
            self.push_screen(LoadingScreen(self._catalog, request.entry), partial(self._loaded, request))

    def _loaded(self, request: OpenFunction, outcome: Session | Exception | None) -> None:
        if isinstance(outcome, Session):
            while not request.over and len(self.screen_stack) > self._floor:
                self.pop_screen()
            self.push_screen(FunctionScreen(outcome, self._catalog, request.finding))
            if self._catalog.unsurveyed and not self._surveying:
                self._surveying = True
                self.run_worker(self._survey())
        elif isinstance(self.screen, PickerScreen | FunctionScreen | OverviewScreen):
            self.screen.say(describe_failure(outcome) if outcome else "Cancelled")
        elif outcome and len(self._catalog.entries) > 1:
            self.push_screen(self._picker)
            self._picker.say(describe_failure(outcome))
        else:
            self.failure = outcome
            self.exit()

    async def _survey(self) -> None:
        await self._catalog.survey()
        for screen in self.screen_stack:
            if isinstance(screen, FunctionScreen):
                screen.take_survey()

    def action_overview(self) -> None:
        if not self._catalog.program.run:
            if isinstance(self.screen, FunctionScreen):
                self.screen.say("There is no run to show: open a recording, or pass --profile")
        elif (screen := self.get_screen("overview")) in self.screen_stack:
            while self.screen is not screen:
                self.pop_screen()
        else:
            self.push_screen(screen)

    async def action_pick(self) -> None:
        await self.push_screen(self._picker)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        if isinstance(screen, FunctionScreen):
            return screen.palette_commands()
        return [
            SystemCommand("Switch between the dark and light themes", "", self.action_switch_theme),
            SystemCommand("Quit", "", self.exit),
        ]
