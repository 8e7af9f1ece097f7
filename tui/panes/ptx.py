"""The PTX that the cubin carries, without the lines that ptxas blanked."""

from bisect import bisect_left

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Explanation
from ikp_wb.tui.explain.code import explain_group
from ikp_wb.tui.look.ink import Ink, Line, wrap
from ikp_wb.tui.look.syntax import ptx_line
from ikp_wb.tui.panes.code_text import CodeText
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.support.text import printable

_NO_PTX = "This cubin carries no PTX. Build with nvcc -lineinfo; in Triton, unset TRITON_DISABLE_LINE_INFO"


class PtxPane(CodeText):
    KEYS_HINT = "Enter to its code  h/l scroll  / search"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._lines = session.analysis.code.ptx
        self._numbers = [number for number, text in enumerate(self._lines, start=1) if text.strip()]

    def locate(self) -> int | None:
        number = self.session.index.ptx_line(self.session.offset)
        return None if number is None else bisect_left(self._numbers, number)

    def heading(self) -> list[Line]:
        return [] if self._numbers else wrap([(_NO_PTX, Ink.WARN)], self.columns - 2)

    def row_count(self) -> int:
        return len(self._numbers)

    def number(self, row: int) -> int:
        return self._numbers[row]

    def text(self, row: int) -> Line:
        return ptx_line(self._lines[self.number(row) - 1])

    def row_text(self, row: int) -> str:
        return printable(" ".join(self._lines[self.number(row) - 1].split()))

    def offsets(self, row: int) -> frozenset[Offset]:
        return self.session.index.by_ptx_line.get(self.number(row), frozenset())

    def peak(self) -> int:
        return self.session.heatmap.ptx_peak

    def explain(self) -> Explanation:
        if self.row is None:
            return super().explain()
        title: Line = [(f"PTX line {self.number(self.row)}", Ink.STRONG)]
        return [(None, title), (None, self.text(self.row)), *explain_group(self.session, self.offsets(self.row))]
