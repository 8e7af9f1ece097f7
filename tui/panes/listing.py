"""The instructions in order, block by block, with their figures, register pressure and brackets."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.tui.look import marks
from ikp_wb.tui.look.brackets import Brackets, convergence_brackets, loop_brackets
from ikp_wb.tui.look.ink import Ink, Line, clip, fit, text_of, width_of
from ikp_wb.tui.look.syntax import sass_line
from ikp_wb.tui.panes.pane import Pane, RowPane
from ikp_wb.tui.state.session import Session
from ikp_wb.tui.widgets.columns import Column, Columns
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.queries.outline import wait_at
from ikp_wb.workbench.support.figures import format_count

_LEAST_CODE = 48  # With its brackets and notes.
_ORIGINS_SHOWN = 4
_FILE_WIDTH = 150


class ListingPane(RowPane):
    """Each block has a row for its label, on which the cursor never rests."""

    KEYS_HINT = "Enter follow  b back  x hot  s spill  d branch  v history  r def  u use"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.shows_control = False
        self._code = session.analysis.code
        self._layouts: dict[tuple[int, bool], Columns[Instruction]] = {}

    @cached_property
    def _label_rows(self) -> list[int]:
        return [self._code.index_of[block.start] + block.number for block in self._code.cfg.blocks]

    @cached_property
    def _brackets(self) -> Brackets:
        return Brackets([*loop_brackets(self.session.analysis), *convergence_brackets(self.session.analysis)])

    def _at(self, row: int) -> Instruction | Block:
        number = bisect_right(self._label_rows, row) - 1
        block = self._code.cfg.blocks[number]
        return block if row == self._label_rows[number] else block.instructions[row - self._label_rows[number] - 1]

    def sync(self) -> None:
        offset = self.session.offset
        self.show(self._code.index_of[offset] + self._code.cfg.block_at(offset).number + 1)

    def status(self) -> str:
        return self.session.selection.label if self.session.selection else ""

    def row_count(self) -> int:
        return len(self._code.instructions) + len(self._code.cfg.blocks)

    def move(self, row: int) -> None:
        row = max(1, min(row, self.row_count() - 1))
        if isinstance(self._at(row), Block):
            row += -1 if self.row is not None and row < self.row else 1
        if isinstance(instruction := self._at(row), Instruction):
            self.session.move(instruction.offset)

    def entered(self, row: int) -> None:
        self.session.follow()

    def is_lit(self, row: int) -> bool:
        return isinstance(item := self._at(row), Instruction) and item.offset in self.session.lit

    def find(self, wanted: str, direction: int) -> bool:
        return Pane.find(self, wanted, direction)

    def copied(self) -> str:
        return Pane.copied(self)

    def whole_text(self) -> Iterable[str]:
        yield text_of(self._columns(_FILE_WIDTH).heading()).rstrip()
        yield from (text_of(self._line(row, _FILE_WIDTH)).rstrip() for row in range(self.row_count()))

    def heading(self) -> list[Line]:
        return [self._columns(self.columns - 1).heading()]

    def row_line(self, row: int) -> Line:
        return self._line(row, self.columns - 1)

    def _line(self, row: int, width: int) -> Line:
        columns, item = self._columns(width), self._at(row)
        if isinstance(item, Instruction):
            return columns.line(item)
        margin = " " * (width - columns.stretched)
        return [(margin, Ink.TEXT), *self._brackets.cells(item.start - 0.5), *self._label(item)]

    def _columns(self, width: int) -> Columns[Instruction]:
        key = width, self.shows_control
        if key not in self._layouts:
            self._layouts[key] = Columns(self._all_columns(), width)
        return self._layouts[key]

    def _all_columns(self) -> list[Column[Instruction]]:
        session, analysis = self.session, self.session.analysis

        def heat(instruction: Instruction) -> Line:
            return marks.heat_cells(session.heat, session.heat.at(instruction.offset), session.heat.peak, single=True)

        def issues(instruction: Instruction) -> Line:
            return [(format_count(analysis.measured.at(EXECUTED, instruction.offset)), Ink.DIM)]

        columns: list[Column[Instruction]] = [Column("  heat", marks.HEAT_WIDTH, heat)]
        if analysis.is_counted:
            columns += [
                Column("issues", 6, issues, right=True, spare=2),
                Column("lanes", 5, lambda at: marks.lanes_cell(analysis.totals([at.offset]).lanes), True, spare=3),
            ]
        columns.append(
            Column("live regs", marks.PRESSURE_WIDTH, lambda at: marks.pressure_cells(analysis, at.offset), spare=1)
        )
        if self.shows_control and self._code.has_control_bits:
            columns.append(Column("st W R waits", 13, lambda at: [(marks.control_text(at.control), Ink.NUMBER)]))
        digits = max(len(f"{self._code.instructions[-1].offset:x}"), 4)
        return [
            *columns,
            Column("at", digits, lambda at: [(f"{at.offset:0{digits}x}", Ink.DIM)]),
            Column("", _LEAST_CODE, self._code_cell, stretches=True),
        ]

    def _code_cell(self, instruction: Instruction) -> Line:
        text, note = sass_line(instruction), self._note(instruction)
        if note:
            text = [*fit(text, max(width_of(text) + 2, 32)), *note]
        mark = marks.spill_mark(self.session.analysis, instruction.offset)
        return [*self._brackets.cells(instruction.offset), mark, *self.scrolled(text)]

    def _note(self, instruction: Instruction) -> Line:
        analysis = self.session.analysis
        if site := analysis.spills.traffic_at(instruction.offset):
            if analysis.spills.site_at(site.offset):
                return [("spill" if site.op == "store" else "reload", Ink.BAD)]
            return [(str(site.kind), Ink.DIM)]
        branch = analysis.reconvergence.branch_at(instruction.offset)
        return [marks.verdict_span(branch)] if branch else []

    def _label(self, block: Block) -> Line:
        analysis, cfg = self.session.analysis, self._code.cfg
        words = []
        if (routine := self._code.routine_of(block.start)).start == block.start and block.number:
            (name,) = short_names([routine.symbol]).values()
            words.append(f"subroutine {name}")
        if (loop := self._code.loops.innermost(block.start)) and loop.header == block.start:
            words.append(self._loop_label(loop))
        elif where := analysis.user_line(block.start):
            words.append(marks.short_place(where))
        if regions := analysis.regions.at(block.start):
            words.append(f"in {marks.region_name(regions[-1])}")
        if block.predecessors:
            origins = " ".join(f"B{cfg.by_start[start].number}" for start in block.predecessors[:_ORIGINS_SHOWN])
            words.append(f"from {origins} …" if len(block.predecessors) > _ORIGINS_SHOWN else f"from {origins}")
        return [(f"B{block.number}", Ink.STRONG), (clip("".join(f" · {word}" for word in words), 200), Ink.DIM)]

    def _loop_label(self, loop: Loop) -> str:
        analysis = self.session.analysis
        if loop in self._code.spin_waits and (wait := wait_at(analysis, loop.header)):
            return wait.name
        line = analysis.loop_line(loop)
        return f"{marks.loop_word(analysis, loop)} at {marks.short_place(line) if line else hex(loop.header)}"
