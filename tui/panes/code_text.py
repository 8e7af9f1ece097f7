"""What the source, TTGIR and PTX panes share: numbered lines, each with its heat and its instructions."""

from abc import abstractmethod

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.look.ink import Ink, Line, text_of
from ikp_wb.tui.look.marks import HEAT_WIDTH, heat_cells
from ikp_wb.tui.panes.pane import RowPane
from ikp_wb.tui.state.session import Selection, Session


class CodeText(RowPane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._followed: object = None

    @abstractmethod
    def number(self, row: int) -> int: ...

    @abstractmethod
    def text(self, row: int) -> Line: ...

    @abstractmethod
    def offsets(self, row: int) -> frozenset[Offset]: ...

    @abstractmethod
    def peak(self) -> int:
        """Return the heat of the hottest line."""

    @abstractmethod
    def locate(self) -> int | None:
        """Return the row of the session's cursor."""

    def has_figure(self, row: int) -> bool:
        return bool(self.offsets(row))

    def mark(self, row: int) -> str:
        return " "

    def sync(self) -> None:
        # On a line that made no code, the pane's cursor is ahead of the session's, and stays so until that moves.
        place = self.session.offset, self.session.frame
        moved, self._followed = place != self._followed, place
        self.show(self.locate() if moved else self.row)

    def row_line(self, row: int) -> Line:
        offsets, heat = self.offsets(row), self.session.heat
        gutter = (
            heat_cells(heat, self.session.heatmap.of(offsets), self.peak())
            if self.has_figure(row)
            else [(" " * HEAT_WIDTH, Ink.TEXT)]
        )
        digits = len(str(self.number(self.row_count() - 1)))
        number = f"{self.number(row):>{digits}}", Ink.TEXT if offsets else Ink.FRAME
        return [
            *gutter,
            (" ", Ink.TEXT),
            number,
            (self.mark(row), Ink.DIM),
            *self.scrolled(self.text(row)),
        ]

    def row_text(self, row: int) -> str:
        return text_of(self.text(row))

    def is_lit(self, row: int) -> bool:
        return not self.offsets(row).isdisjoint(self.session.lit)

    def moved(self, row: int) -> None:
        offsets = self.offsets(row)
        if offsets:
            self.session.move(self.session.heat.hottest(offsets), Selection("", offsets))
        else:
            self.session.select(Selection("", offsets))

    def entered(self, row: int) -> None:
        if self.offsets(row):
            self.session.jump(self.session.offset, self.session.selection, frame=self.session.frame)
        else:
            self.session.say("This line made no instruction")
