"""Disassembly and analysis, off the UI's thread, with progress and a way out."""

import os
from collections.abc import Callable
from operator import attrgetter
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from ikp_wb.tui.catalog import Catalog
from ikp_wb.tui.look.ink import Ink, bar, clip_middle
from ikp_wb.tui.runtime import garbage
from ikp_wb.tui.screens.dialog import Dialog
from ikp_wb.tui.state.session import Session
from ikp_wb.tui.widgets.text_view import TextView
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.model.entry import Entry

Result = TypeVar("Result")

# Each is a lazy property of the analysis; asking for it here keeps it off the UI's thread.
STAGES = {
    "code": "Disassembling",
    "regions.loops": "Finding loops and regions",
    "regions.inlined": "Finding inlined functions",
    "mainloop": "Finding the mainloop",
    "spills": "Tracing spills",
    "pressure.peak_offset": "Following registers",
    "reconvergence.branches": "Checking reconvergence",
    "blame": "Blaming stalls",
    "timing": "Reading timings",
    "findings": "Ranking findings",
    "code.ptx": "Reading the PTX",
    "warnings": "Reading sources",
}
_STEPS = len(STAGES) + 1
_BAR_WIDTH = 40


class LoadingScreen(Dialog[Session | Exception | None]):
    """Its result is None if the user cancels."""

    DEFAULT_CSS = """
    LoadingScreen TextView { width: 60; height: 7; border: heavy $border; background: $surface; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "cancel", priority=True), Binding("q", "app.quit")]

    def __init__(self, catalog: Catalog, entry: Entry) -> None:
        super().__init__()
        self._catalog, self._entry = catalog, entry
        self._view = TextView()

    def compose(self) -> ComposeResult:
        self._view.border_subtitle = "Esc cancels, q quits"
        yield self._view

    def on_mount(self) -> None:
        self._worker = self.run_worker(self._load())

    def action_cancel(self) -> None:
        self._worker.cancel()
        self.dismiss(None)

    async def _load(self) -> None:
        garbage.before_loading()
        try:
            for step, (name, doing) in enumerate(STAGES.items()):
                await self._step(step, doing, attrgetter(name))
            session = await self._step(_STEPS - 1, "Drawing", Session)
        except Exception as error:
            if os.environ.get("IKP_WB_DEBUG") and not isinstance(error, USER_ERRORS):
                raise
            self.dismiss(error)
        else:
            self.dismiss(session)

    async def _step(self, step: int, doing: str, work: Callable[[FunctionAnalysis], Result]) -> Result:
        self._view.explain(
            [
                (
                    None,
                    [
                        (clip_middle(self._entry.display_name, _BAR_WIDTH), Ink.STRONG),
                        (f"  {self._entry.arch}", Ink.DIM),
                    ],
                ),
                (None, []),
                (None, [(bar(step / _STEPS, _BAR_WIDTH).replace(" ", "░"), Ink.ACCENT)]),
                (None, [(f"{doing} ({step + 1} of {_STEPS})", Ink.TEXT)]),
            ]
        )
        return await self._catalog.work_on(self._entry, work)


def describe_failure(error: Exception) -> str:
    if isinstance(error, USER_ERRORS):
        return f"{error}. {error.hint}" if error.hint else str(error)
    return f"Internal error: {error!r}. This is a bug in ikp-wb; IKP_WB_DEBUG=1 shows where."
