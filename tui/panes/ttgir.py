"""A Triton kernel's GPU IR, which shows the layouts, the copies and the pipelining that Triton chose."""

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Explanation, entry
from ikp_wb.tui.explain.code import explain_group
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.look.syntax import ttgir_line
from ikp_wb.tui.panes.code_text import CodeText
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.analysis.code.triton_ir import TritonIr
from ikp_wb.workbench.queries.triton import layouts_of, telling_line


class TtgirPane(CodeText):
    KEYS_HINT = "Enter to its code  h/l scroll  / search"

    def __init__(self, session: Session, ir: TritonIr) -> None:
        super().__init__(session)
        self._ir = ir
        self._rows = {line.number: row for row, line in enumerate(ir.lines)}

    def locate(self) -> int | None:
        """Of the operations of the cursor's source line, stay on the one that the user chose."""
        if self.has_focus and self.row is not None and self.session.offset in self.offsets(self.row):
            return self.row
        line = telling_line(self.session.analysis, self._ir, self.session.offset)
        return self._rows[line.number] if line else None

    def row_count(self) -> int:
        return len(self._ir.lines)

    def number(self, row: int) -> int:
        return self._ir.lines[row].number

    def text(self, row: int) -> Line:
        return ttgir_line(self._ir.lines[row].text)

    def offsets(self, row: int) -> frozenset[Offset]:
        return self._ir.offsets_of(self._ir.lines[row])

    def has_figure(self, row: int) -> bool:
        """Operations of one source line share its figure, which would read as each one's own if it were repeated."""
        return bool(self.offsets(row)) and (row == 0 or self.offsets(row) != self.offsets(row - 1))

    def peak(self) -> int:
        return self.session.heatmap.source_peak

    def status(self) -> str:
        return "a figure is its whole source line's"

    def explain(self) -> Explanation:
        if self.row is None:
            return super().explain()
        line = self._ir.lines[self.row]
        source = f"  from {' inlined at '.join(map(str, line.source))}" if line.source else ""
        return [
            (None, [(f"TTGIR line {line.number}", Ink.STRONG), (source, Ink.DIM)]),
            (None, ttgir_line(line.text.strip())),
            *(entry(name, layout) for name, layout in layouts_of(self._ir, line).items()),
            *explain_group(self.session, self.offsets(self.row)),
        ]
