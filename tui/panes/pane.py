"""What the function screen asks of each view."""

from collections.abc import Iterable
from typing import ClassVar

from ikp_wb.tui.explain import Explanation
from ikp_wb.tui.explain.code import explain_instruction
from ikp_wb.tui.look.ink import text_of
from ikp_wb.tui.state.session import Session
from ikp_wb.tui.widgets.row_view import RowView
from ikp_wb.workbench.support.text import printable


class Pane:
    """A mixin. The defaults suit a view of instructions."""

    KEYS_HINT: ClassVar[str] = ""  # "key meaning" pairs, two spaces apart.
    session: Session

    def sync(self) -> None:
        """Show the session's state. It is called on every change, while the pane is visible."""
        raise NotImplementedError

    def reload(self) -> None:
        """Drop whatever was kept of the session's analysis, which has been replaced."""

    def status(self) -> str:
        """Return a few words for the bottom border."""
        return ""

    def explain(self) -> Explanation:
        """Return what the detail pane says while this one has the keys."""
        return explain_instruction(self.session)

    def find(self, wanted: str, direction: int) -> bool:
        """Go to the next place that holds the text, in any case, and return whether there is one."""
        code = self.session.analysis.code
        for index in around(code.index_of[self.session.offset], len(code.instructions), direction):
            if wanted.casefold() in code.instructions[index].text.casefold():
                self.session.jump(code.instructions[index].offset)
                return True
        return False

    def copied(self) -> str:
        """Return what the copy key takes: the selected instructions, or the cursor's."""
        session = self.session
        selected = session.selection.offsets if session.selection else ()
        offsets = sorted(selected) if session.offset in selected else [session.offset]
        return "\n".join(f"/*{offset:04x}*/ {printable(session.analysis.code.at(offset).text)}" for offset in offsets)

    def whole_text(self) -> Iterable[str]:
        """Return every line of the view, for a file."""
        raise NotImplementedError


class RowPane(Pane, RowView):
    SHIFTS_WHOLE_ROWS = False

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def row_text(self, row: int) -> str:
        """Return what a search looks in, and what the copy key takes."""
        return text_of(self.row_line(row)).strip()

    def find(self, wanted: str, direction: int) -> bool:
        for row in around(self.row or 0, self.row_count(), direction):
            if wanted.casefold() in self.row_text(row).casefold():
                self.move(row)
                return True
        return False

    def copied(self) -> str:
        return "" if self.row is None else self.row_text(self.row)

    def whole_text(self) -> Iterable[str]:
        yield from (text_of(line).rstrip() for line in self.heading())
        yield from (text_of(self.row_line(row)).rstrip() for row in range(self.row_count()))


def around(start: int, count: int, direction: int) -> Iterable[int]:
    """Yield every index once, from the one after `start` round to `start` itself."""
    return ((start + step * direction) % count for step in range(1, count + 1))
