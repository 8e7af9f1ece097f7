"""The small marks that several panes put beside code."""

import posixpath
import re

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Control, Offset
from ikp_wb.tui.look.ink import Ink, Line, Span, bar, clip_middle, crop, heat_ink, width_of
from ikp_wb.tui.look.syntax import sass_line
from ikp_wb.workbench.analysis.code.reconvergence import Branch, Verdict
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.branches import verdict_label
from ikp_wb.workbench.queries.heat import Heat

HEAT_WIDTH = 10
VERDICT_INKS = {Verdict.LATE: Ink.BAD, Verdict.NEVER: Ink.WARN}
_GAUGE = 5
_FILE_NAME = 24
PRESSURE_WIDTH = 4 + _GAUGE
_FEW_LANES = 24
_NEAR_THE_CAP = 0.9


def heat_figure(heat: Heat, value: int, peak: int, bar_width: int, single: bool = False) -> Line:
    """Return a figure and a bar scaled to `peak`, so that heat never rests on colour alone."""
    if not value:
        return [(" 0 ", Ink.FRAME), (" " * bar_width, Ink.FRAME)]
    fraction = value / max(peak, value)
    ink = heat_ink(heat.warmth(value, peak))
    return [
        (f" {heat.show(value, single=single)} ", Ink.DIM if ink is Ink.COOL else ink),
        (bar(fraction, bar_width), ink),
    ]


def heat_cells(heat: Heat, value: int, peak: int, width: int = HEAT_WIDTH, single: bool = False) -> Line:
    """Return the same, set right in a column."""
    figure: Line = [(" " * width, Ink.TEXT), *heat_figure(heat, value, peak, width - 7, single)]
    end = width_of(figure)
    return list(crop(figure, end - width, end))


def spill_mark(analysis: FunctionAnalysis, offset: Offset) -> Span:
    site = analysis.spills.site_at(offset)
    return (" " if site is None else "↓" if site.op == "store" else "↑"), Ink.BAD


def pressure_cells(analysis: FunctionAnalysis, offset: Offset) -> Line:
    """Return the live registers, and a gauge that is full at the function's peak and warm near the cap."""
    pressure = analysis.pressure
    live, cap = pressure.at(offset), pressure.cap_at(offset).registers - pressure.reserved
    fraction = live / max(min(cap, pressure.peak), 1)
    ink = Ink.WARM if live >= cap * _NEAR_THE_CAP else Ink.COOL
    halves = min(int(fraction * 2 * _GAUGE), 2 * _GAUGE)
    gauge = "━" * (halves // 2) + "╸" * (halves % 2)
    return [(f"{live:>3} ", Ink.DIM), (gauge, ink), ("·" * (_GAUGE - len(gauge)), Ink.FRAME)]


def lanes_cell(lanes: float | None) -> Line:
    if lanes is None:
        return [("-", Ink.FRAME)]
    return [(f"{lanes:.1f}".removesuffix(".0"), Ink.WARN if lanes < _FEW_LANES else Ink.DIM)]


def control_text(control: Control) -> str:
    """Return the stall count, then the scoreboards that are set for the write and the read, and those waited for."""
    write, read = ("-" if board is None else board for board in (control.write_scoreboard, control.read_scoreboard))
    return f"{control.stall:>2} {write} {read} {''.join(map(str, control.waits_on)) or '-'}"


def verdict_span(branch: Branch) -> Span:
    return verdict_label(branch), VERDICT_INKS.get(branch.verdict, Ink.TEXT) if branch.splits else Ink.DIM


def region_name(name: str) -> str:
    """Return a region's name; one that has only IKP's number would read as a figure."""
    return f"region {name}" if name.isdigit() else name


def loop_word(analysis: FunctionAnalysis, loop: Loop) -> str:
    if loop in analysis.code.spin_waits:
        return "wait"
    return "mainloop" if loop is analysis.mainloop and len(analysis.code.loops) > 1 else "loop"


def short_place(frame: Frame) -> str:
    """Return a file and line in few columns. CUTLASS's file names run to 45 characters."""
    return f"{clip_middle(posixpath.basename(frame.file), _FILE_NAME)}:{frame.line}"


def name_beside(name: str, other: str, width: int) -> str:
    """Cut a name so that it cannot be taken for `other`: the words that both start with are the first to go."""
    shared = re.sub(r"[A-Za-z0-9]*$", "", posixpath.commonprefix([name, other]))
    if len(name) > width and len(shared) > 1:
        name = "…" + name.removeprefix(shared)
    return clip_middle(name, width)


def instruction_line(analysis: FunctionAnalysis, offset: Offset) -> Line:
    """Return an instruction as it is named away from the listing: offset, text and source line."""
    where = short_place(line) if (line := analysis.user_line(offset)) else None
    return [(f"{offset:04x} ", Ink.DIM), *sass_line(analysis.code.at(offset)), (f"  {where}" if where else "", Ink.DIM)]
