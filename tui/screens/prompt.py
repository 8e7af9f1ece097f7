"""One line of input at the foot of the screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Input, Label

from ikp_wb.tui.screens.dialog import Dialog


class Prompt(Dialog[str | None]):
    DEFAULT_CSS = """
    Prompt, Prompt:ansi { align: left bottom; }
    Prompt Horizontal { height: 1; background: $panel; }
    Prompt Label { color: $accent; text-style: bold; padding: 0 1; }
    Prompt Input { width: 1fr; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, label: str, example: str = "", value: str = "") -> None:
        super().__init__()
        self._label, self._example, self._value = label, example, value

    def compose(self) -> ComposeResult:
        with Horizontal():
            yield Label(self._label, markup=False)
            yield Input(self._value, placeholder=self._example, compact=True)

    def on_mount(self) -> None:
        self.set_focus(self.query_one(Input))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip() or None)
