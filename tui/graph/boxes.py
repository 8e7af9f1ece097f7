"""What a node of the graph looks like at each zoom."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.flow.spin_waits import SpinWait
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Pipe, describe
from ikp_wb.tui.drawing.scene import Scene
from ikp_wb.tui.drawing.scenes import Zoom
from ikp_wb.tui.drawing.wires import WAY_INKS
from ikp_wb.tui.look import marks
from ikp_wb.tui.look.brackets import Brackets
from ikp_wb.tui.look.ink import Ink, Line, Span, clip, fit, heat_ink, under, width_of
from ikp_wb.tui.look.syntax import sass_line, source_line
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.analysis.code.reconvergence import Verdict
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.queries.outline import mainloop_region
from ikp_wb.workbench.reports.layout.flow import Node, Way
from ikp_wb.workbench.support.figures import format_count, plural

_BORDERS = {False: "╭╮╰╯─│┬┤├", True: "┏┓┗┛━┃┯┨┠"}  # The cursor's box is heavy.
_WAY_WORDS = {Way.FALL_THROUGH: "fall", Way.TAKEN: "taken", Way.BACK: "back"}


@dataclass(frozen=True, eq=False)
class Face:
    """One node under one heat metric. Each part is worked out when the node first comes into view."""

    session: Session
    scene: Scene
    node: Node
    zoom: Zoom
    brackets: Brackets
    heat: int
    peak: int

    @cached_property
    def offsets(self) -> frozenset[Offset]:
        return self.session.index.offsets_of(self.node.blocks)

    @cached_property
    def stops(self) -> Sequence[Offset]:
        """The instructions that have a row of their own; in a summary, the hottest and the last."""
        offsets = self.node.blocks[0].offsets
        if self.node.fold or self.zoom is Zoom.LINE:
            return [self.session.heatmap.hottest(self.offsets)]
        if self.zoom is Zoom.FULL:
            return offsets
        rows = self.scene.boxes[self.node.start].height - 3 - bool(self.session.analysis.by_line)
        return [*sorted(nlargest(rows - 1, offsets[:-1], key=self._interest)), offsets[-1]]

    def _interest(self, offset: Offset) -> tuple[int, bool, bool]:
        heat, pipe = self.session.heat, describe(self.session.analysis.code.at(offset).opcode).pipe
        return 0 if heat.is_even else heat.at(offset), pipe is Pipe.TENSOR, pipe in (Pipe.MEMORY, Pipe.CONTROL)

    @property
    def _lit(self) -> frozenset[Offset]:
        return self.session.selection.offsets if self.session.selection else frozenset()

    @property
    def begins_lit_loop(self) -> bool:
        return bool(self._loop and not self.node.fold and self._lit.issuperset(self._loop.blocks))

    @property
    def has_rows(self) -> bool:
        return self.zoom is not Zoom.LINE and not self.node.fold

    def shown(self) -> Sequence[Offset]:
        """Return `stops`; in a summary, the cursor's instruction takes the place of the one nearest to it."""
        cursor = self.session.offset
        if self.zoom is Zoom.FULL or cursor in self.stops or cursor not in self.offsets:
            return self.stops
        nearest = min(self.stops[:-1] or self.stops, key=lambda stop: abs(stop - cursor))
        return [cursor if stop == nearest else stop for stop in self.stops]

    @property
    def first_row(self) -> int:
        """The row of the first instruction, counted from the top border."""
        return self.scene.boxes[self.node.start].height - 1 - len(self.stops) if self.has_rows else 0

    def line(self, row: int, backing: Ink) -> Line:
        """Return one row of the box. The cursor's row lies on `backing`."""
        box = self.scene.boxes[self.node.start]
        current, width = self.session.offset in self.offsets, box.width
        lit = not self.offsets.isdisjoint(self._lit)
        if self.zoom is Zoom.LINE:
            mark = "▸" if current else "•" if lit else " "
            inside: Line = [(mark, Ink.ACCENT), *self._heading(width - 3, " ")]
            return under([("[", Ink.FRAME), *inside, ("]", Ink.FRAME)], backing if current else Ink.PANEL)
        glyphs, ink = _BORDERS[current], self._border_ink(current)
        if row == 0:
            heading = self._heading(width - 3, glyphs[4], ink)
            heading = under(heading, backing if current and not self.has_rows else None)
            return [
                (glyphs[0], ink),
                ("•" if lit else glyphs[4], Ink.ACCENT if lit else ink),
                *heading,
                (glyphs[1], ink),
            ]
        if row == box.height - 1:
            return [(glyphs[2], ink), *self._foot(glyphs, ink), (glyphs[3], ink)]
        left, right = (
            glyphs[port if (x, box.y + row) in self._ports else 5] for x, port in ((box.x, 7), (box.right, 8))
        )
        return [(left, ink), *self._inside(row, width - 2, backing), (right, ink)]

    def _border_ink(self, current: bool) -> Ink:
        ink = heat_ink(self.session.heat.warmth(self.heat, self.peak))
        return Ink.ACCENT if current else Ink.FRAME if ink is Ink.COOL else ink

    @cached_property
    def _ports(self) -> set[tuple[int, int]]:
        start = self.node.start
        return {self.scene.layout.route((start, target)).points[0] for target in self.scene.leaving[start]}

    def _heading(self, width: int, rule: str, ink: Ink = Ink.TEXT) -> Line:
        figure = marks.heat_figure(self.session.heat, self.heat, self.peak, 2 if width < 30 else 4)
        bar, bar_ink = figure[-1][0].rstrip(), figure[-1][1]
        figure[-1:] = [(bar, bar_ink), (rule * (len(figure[-1][0]) - len(bar)), ink)]
        title, room = self._title, width - width_of(figure)
        wait = self._wait if width_of(title) > room else None
        if wait:  # Its caller is on the row below.
            title = [title[0], (f"{wait.awaited} wait", Ink.STRONG)]
        if self._source and (wait or not self.node.fold):
            forms = str(self._source), marks.short_place(self._source), f":{self._source.line}"
            places = ([(f" {clip(text, 60)}", Ink.DIM)] for text in forms)
            title = next((title + place for place in places if width_of(title + place) <= room), title)
        gap = " " if width_of(title) < room else ""
        return [*fit([*title, (gap, Ink.TEXT)], room, (rule, ink)), *figure]

    @cached_property
    def _title(self) -> Line:
        analysis, block = self.session.analysis, self.node.blocks[0]
        space = "" if self.zoom is Zoom.LINE else " "
        if self.node.fold:
            return [(f"{space}+ ", Ink.ACCENT), (clip(self.node.fold.label, 200), Ink.STRONG)]
        title: Line = [(f"{space}B{block.number}", Ink.STRONG)]
        if (loop := analysis.code.loops.innermost(block.start)) and block.start in loop.entries:
            title.append((f" {marks.loop_word(analysis, loop)}", Ink.BACK))
        title += [(f" {word}", ink) for word, ink in self._convergence()]
        if regions := analysis.regions.at(self.session.heat.hottest(block.offsets)):
            title.append((f" {clip(marks.region_name(regions[-1]), 40)}", Ink.GOOD))
        return title

    def _convergence(self) -> Iterator[tuple[str, Ink]]:
        reconvergence, block = self.session.analysis.reconvergence, self.node.blocks[0]
        if not self.session.index.joins.isdisjoint(self.offsets):
            yield "join", Ink.ACCENT
        branch = reconvergence.branch_at(block.last.offset)
        if branch and branch.splits and branch.verdict is not Verdict.EXITS:
            late = branch.verdict is Verdict.LATE
            yield "split, late" if late else "split", Ink.BAD if late else Ink.WARN

    @property
    def _source(self) -> Frame | None:
        """The loop statement, for a loop's fold or its first block. Otherwise the line with most of the heat."""
        analysis = self.session.analysis
        statement = analysis.loop_line(self._loop) if self._loop else None
        return statement or self.session.heatmap.main_line(self.offsets)

    @cached_property
    def _loop(self) -> Loop | None:
        code, starts = self.session.analysis.code, {block.start for block in self.node.blocks}
        if self.node.fold:
            loop = next((loop for loop in code.loops if starts == set(loop.blocks)), None)
        else:
            loop = code.loops.innermost(self.node.start)
        return loop if loop and loop.header in starts and loop not in code.spin_waits else None

    @cached_property
    def _wait(self) -> SpinWait | None:
        """The spin-wait that this is the fold of."""
        fold = self.node.fold
        waits = (region for region in self.session.analysis.regions.loops if region.wait)
        return next((region.wait for region in waits if region.name == fold.label), None) if fold else None

    def _inside(self, row: int, width: int, backing: Ink) -> Line:
        if self.has_rows and row >= self.first_row:
            return self._instruction(self.shown()[row - self.first_row], width, backing)
        last = self.first_row - 1 if self.has_rows else self.scene.boxes[self.node.start].height - 2
        return fit([(" ", Ink.TEXT), *(self._facts if row == last else self._source_text)], width)

    @cached_property
    def _source_text(self) -> Line:
        text = self._source and self.session.analysis.sources.text(self._source.file, self._source.line)
        return (
            source_line(text.strip(), self._source.file)
            if text and self._source
            else [(clip(str(self._source or ""), 200), Ink.DIM)]
        )

    @cached_property
    def _facts(self) -> Line:
        analysis, start = self.session.analysis, self.node.start
        facts: list[Span] = [(f"{len(self.offsets):,} instr", Ink.DIM)]
        if self.node.fold:
            facts.insert(0, (plural(len(self.node.blocks), "block"), Ink.DIM))
            if loops := sum(loop.header in self.offsets for loop in analysis.code.loops):
                facts.append((plural(loops, "loop"), Ink.BACK))
            mainloop = mainloop_region(analysis)
            if mainloop and mainloop.offsets <= self.offsets and self._loop is not analysis.mainloop:
                facts.insert(0, ("has the mainloop", Ink.ACCENT))
        elif (issues := analysis.measured.at(EXECUTED, start)) is not None:
            unrun = analysis.never_ran(self.node.blocks[0].offsets)
            facts.append(("never ran" if unrun else f"×{format_count(issues)}", Ink.DIM))
        if spills := sum(self.session.index.spills_in(self.offsets)):
            facts.append((f"{spills:,} spill ops", Ink.BAD))
        if (lanes := self.session.index.totals_of(self.offsets).lanes) is not None:
            (figure,) = marks.lanes_cell(lanes)
            facts.append((f"{figure[0]} lane{'s' * (lanes != 1)}", figure[1]))
        return [span for fact in facts for span in ((" · ", Ink.FRAME), fact)][1:]

    def _instruction(self, offset: Offset, width: int, backing: Ink) -> Line:
        session = self.session
        current, lit = offset == session.offset, offset in self._lit
        bracket = next((cell for cell in reversed(self.brackets.cells(offset)) if cell[0] != " "), (" ", Ink.TEXT))
        line: Line = [("▸" if current else "•" if lit else " ", Ink.ACCENT), (f"{offset:04x}", Ink.DIM), bracket]
        line += [marks.spill_mark(session.analysis, offset), *sass_line(session.analysis.code.at(offset))]
        value = session.heat.at(offset)
        heat = (
            marks.heat_figure(session.heat, value, session.heat.peak, 2) if value and not session.heat.is_even else []
        )
        return under([*fit(line, width - width_of(heat)), *heat], backing if current else Ink.LIT if lit else None)

    def _foot(self, glyphs: str, ink: Ink) -> Line:
        """Return the bottom border: the ports, and between them each edge's kind, target and count."""
        box = self.scene.boxes[self.node.start]
        rule = "".join(glyphs[6 if (x, box.bottom) in self._ports else 4] for x in range(box.x + 1, box.right))
        gap = max(rule.split(glyphs[6]), key=len)
        start = rule.index(gap) + 1
        labels = next((labels for labels in self._labels if width_of(labels) < len(gap)), [])
        return [(rule[:start], ink), *labels, (rule[start + width_of(labels) :], ink)]

    @cached_property
    def _labels(self) -> list[Line]:
        """The labels of the edges that leave, in ever fewer words."""
        flow, start = self.scene.flow, self.node.start
        forms: list[Line] = [[], []]
        for target in self.scene.leaving[start]:
            arc, name = flow.arcs[start, target], f" B{flow.nodes[target].blocks[0].number}"
            count = "" if arc.count is None else f" {format_count(arc.count)}"
            forms[0].append((f" {_WAY_WORDS[arc.way]}{name}{count} ", WAY_INKS[arc.way]))
            forms[1].append((f"{name}{count} ", WAY_INKS[arc.way]))
        return [*forms, [(f" {len(forms[0])} ways ", Ink.DIM)]]
