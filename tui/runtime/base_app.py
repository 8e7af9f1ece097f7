"""What the apps share: themes that suit the terminal, `--ascii`, and no animation."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

from textual import constants
from textual.app import App
from textual.binding import Binding, BindingType
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES

from ikp_wb.tui.look.ascii import AsciiFilter
from ikp_wb.tui.look.palette import Depth, themes_for

_LIGHT_BACKGROUNDS = ("7", "15")
_ENDINGS = (signal.SIGHUP, signal.SIGTERM)


def terminal_depth() -> Depth:
    if os.environ.get("NO_COLOR"):
        return Depth.NONE
    hints = (constants.COLOR_SYSTEM or "auto").replace("auto", "") or " ".join(
        os.environ.get(name, "") for name in ("TERM", "COLORTERM")
    )
    return Depth.FULL if any(word in hints for word in ("256", "truecolor", "24bit", "kitty")) else Depth.SIXTEEN


def first_theme() -> str:
    """Return the theme that IKP_WB_THEME names, else the one for the background that the terminal announces."""
    named = os.environ.get("IKP_WB_THEME")
    if named in ("dark", "light"):
        return named
    return "light" if os.environ.get("COLORFGBG", "").rpartition(";")[2] in _LIGHT_BACKGROUNDS else "dark"


@contextmanager
def _stderr_on_the_terminal() -> Iterator[None]:
    """Textual paints on standard error. After `2>log` the screen would stay blank, so it borrows standard output."""
    redirected = os.dup(2)
    os.dup2(1, 2)
    try:
        yield
    finally:
        os.dup2(redirected, 2)
        os.close(redirected)


class BaseApp(App[None]):
    # Dragging is left to the terminal's own selection (with Shift), which also works over SSH.
    ALLOW_SELECT = False
    # The icon is an emoji, which many terminals draw at the wrong width. Textual marks the rest by colour alone.
    CSS = """
    SearchIcon { display: none; }
    CommandList:nocolor > .option-list--option { text-style: none; }
    CommandList:nocolor > .option-list--option-highlighted { text-style: bold underline; }
    Input:nocolor > .input--cursor { text-style: reverse; }
    Input:nocolor > .input--selection { text-style: underline; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    def __init__(self, ascii_only: bool = False) -> None:
        self.color_depth = terminal_depth()
        super().__init__(ansi_color=self.color_depth is not Depth.FULL)
        self.failure: Exception | None = None  # Why the app gave up, for `run_or_raise`.
        self._ended_by = 0  # A signal's number.
        self._ascii_filters = [AsciiFilter()] if ascii_only else []
        self.animation_level = "none"  # Every frame of an animation crosses the SSH link.
        for theme in themes_for(self.color_depth):
            self.register_theme(theme)
        self.theme = first_theme()
        for name in BUILTIN_THEMES:
            self.unregister_theme(name)

    def run_or_raise(self) -> None:
        """Run, and leave any failure to the caller, once the terminal is restored."""
        before = {number: signal.signal(number, self._end_on) for number in _ENDINGS}
        try:
            with _stderr_on_the_terminal():
                self.run()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._ended_by:
            raise SystemExit(128 + self._ended_by)
        if failure := self._exception or self.failure:
            raise failure

    def _end_on(self, number: int, _frame: object) -> None:
        """Leave as `q` does, so that a dropped SSH link leaves no tool running and no temporary file."""
        self._ended_by = number
        if self._loop:
            self._loop.call_soon_threadsafe(self.exit)

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback here, with every local variable."""

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii_filters]

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.current_theme.dark else "dark"
