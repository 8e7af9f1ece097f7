"""The source file of the cursor's line."""

import posixpath
from collections.abc import Sequence

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.explain import Explanation
from ikp_wb.tui.explain.code import explain_line
from ikp_wb.tui.look.ink import Ink, Line, wrap
from ikp_wb.tui.look.syntax import source_line
from ikp_wb.tui.panes.code_text import CodeText
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.workbench.analysis.analyses import NO_LINE_INFO
from ikp_wb.workbench.analysis.code.libraries import library_of
from ikp_wb.workbench.targets.sources import Freshness, is_library


class SourcePane(CodeText):
    KEYS_HINT = "Enter to its code  c/C inline chain  h/l scroll  / search"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._file = self._why_missing = ""
        self._lines: Sequence[str] = ()
        self._numbers: Sequence[int] = ()  # With no file, only the lines that made code.

    def locate(self) -> int | None:
        frame = self.session.frame
        if frame is None:
            return None
        if frame.file != self._file:
            self._open(frame.file)
        return self._numbers.index(frame.line) if frame.line in self._numbers else None

    def _open(self, file: str) -> None:
        sources = self.session.analysis.sources
        self._file, self._lines = file, sources.lines(file) or ()
        if not self._lines:
            self._why_missing = next(sources.warnings([file]), f"the toolkit's {file} is not on this machine")
        compiled = sorted(self.session.index.lines_of(file))
        whole = self._lines and max(compiled, default=0) <= len(self._lines)
        self._numbers = range(1, len(self._lines) + 1) if whole else compiled

    def status(self) -> str:
        source = self.session.analysis.sources.find(self._file)
        stale = {Freshness.CHANGED: ": CHANGED since the build", Freshness.TOUCHED: ": saved since the build"}
        return posixpath.basename(self._file) + (stale.get(source.freshness, "") if source else "")

    def heading(self) -> list[Line]:
        if self._lines:
            return []
        return wrap([(self._why_missing if self._file else self._why_no_line(), Ink.WARN)], self.columns - 2)

    def _why_no_line(self) -> str:
        analysis = self.session.analysis
        if self.session.index.by_frame:
            return "This instruction has no source line"
        if analysis.measured.launch_groups and (library := library_of(analysis.entry.name, None)):
            return f"This kernel is {library}'s, and was built with no line info. Press 6 for its SASS"
        return NO_LINE_INFO

    def row_count(self) -> int:
        return len(self._numbers)

    def number(self, row: int) -> int:
        return self._numbers[row]

    def text(self, row: int) -> Line:
        number = self.number(row)
        return source_line(self._lines[number - 1], self._file) if 0 < number <= len(self._lines) else []

    def offsets(self, row: int) -> frozenset[Offset]:
        return self.session.index.by_frame.get((self._file, self.number(row)), frozenset())

    def peak(self) -> int:
        return self.session.heatmap.source_peak

    def mark(self, row: int) -> str:
        own = self.session.analysis.by_line.get((self._file, self.number(row)), ())
        return "+" if not is_library(self._file) and len(self.offsets(row)) > len(own) else " "

    def is_lit(self, row: int) -> bool:
        selection = self.session.selection
        return selection is not None and bool(selection.label) and super().is_lit(row)

    def moved(self, row: int) -> None:
        offsets = self.offsets(row)
        goal = self.session.heat.hottest(offsets) if offsets else self.session.offset
        self.session.move(goal, Selection("", offsets), self.session.link_at(goal, self._file, self.number(row)))

    def explain(self) -> Explanation:
        if self.row is None:
            return super().explain()
        return explain_line(self.session, Frame(self._file, self.number(self.row)))
