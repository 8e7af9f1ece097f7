"""The timeline by itself, for a trace that comes with no code."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from ikp_wb.tui.runtime.base_app import BaseApp
from ikp_wb.tui.timeline.view import ZOOM_KEYS, TimelineView
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.reports.topics.timing_text import headline


class TraceApp(BaseApp):
    CSS = "TimelineView { border: round $border; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "quit")]
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, launch: LaunchTiming, ascii_only: bool = False) -> None:
        super().__init__(ascii_only)
        self._launch = launch

    def compose(self) -> ComposeResult:
        view = TimelineView()
        view.open([self._launch])
        view.border_title = Content(headline(self._launch))
        view.border_subtitle = Content(f"{ZOOM_KEYS}  q quit")
        yield view
