"""Where warps waited and what for: by reason, by source line, and as a table of every blamed wait."""

from collections import Counter
from posixpath import basename
from textwrap import shorten

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.stalls import ISSUED, stall_meaning
from ikp_wb.workbench.queries.hot import HotLine, hot_lines
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table
from ikp_wb.workbench.reports.topics.rollup import source_text
from ikp_wb.workbench.support.figures import format_share

_SMALL_SHARE = 0.03
_SOURCE_WIDTH = 64
_REASON_COLUMNS = (
    Column("reason", Kind.TEXT),
    Column("samples", Kind.SHARE),
    Column("cause", Kind.TEXT, "most blamed"),
    Column("meaning", Kind.TEXT),
)
_LINE_COLUMNS = (
    Column("line", Kind.TEXT),
    Column("blamed", Kind.SHARE),
    Column("waited", Kind.SHARE),
    Column("issues", Kind.SHARE),
    Column("called", Kind.SHARE, "in subroutines"),
    Column("lanes", Kind.NUMBER),
    Column("source", Kind.TEXT),
)
_WAIT_COLUMNS = (
    Column("waiter", Kind.OFFSET),
    Column("waiter_text", Kind.TEXT),
    Column("cause", Kind.OFFSET),
    Column("cause_text", Kind.TEXT),
    Column("file", Kind.TEXT),
    Column("line"),
    Column("reason", Kind.TEXT),
    Column("samples"),
    Column("meaning", Kind.TEXT),
)


def reasons_text(analysis: FunctionAnalysis, limit: int | None) -> list[str]:
    blame = analysis.blame
    if blame is None or not blame.total:
        return []
    rows: list[tuple[Cell, ...]] = []
    for reason, samples in (analysis.totals().stalls or {}).items():
        if limit is None or samples >= _SMALL_SHARE * blame.total:
            causes = Counter({offset: reasons.get(reason, 0) for offset, reasons in blame.stalls.items()})
            cause = _place(analysis, causes.most_common(1)[0][0])
            rows.append((reason, samples / blame.total, cause, stall_meaning(reason)))
    return ["Stalls", *format_table(Table(_REASON_COLUMNS, rows[:limit]))] if rows else []


def reasons_phrase(analysis: FunctionAnalysis) -> str | None:
    stalls = analysis.totals().stalls or {}
    whole = sum(stalls.values())
    common = {reason: samples for reason, samples in stalls.items() if samples >= whole / 10 and reason != ISSUED}
    top = [f"{reason} {format_share(samples / whole)}" for reason, samples in common.items()]
    return "stalls: " + ", ".join(top[:3]) if top else None


def lines_text(analysis: FunctionAnalysis, limit: int | None) -> list[str]:
    rows = [_line_row(analysis, line) for line in hot_lines(analysis) if not limit or line.cost >= _SMALL_SHARE]
    return ["Hot lines", *format_table(Table(_LINE_COLUMNS, rows), limit)] if rows else []


def _line_row(analysis: FunctionAnalysis, hot: HotLine) -> tuple[Cell, ...]:
    shares = hot.figures.blamed_share, hot.figures.sample_share, hot.figures.issue_share
    text = shorten(source_text(analysis, hot.file, hot.line) or "", _SOURCE_WIDTH, placeholder=" ...")
    return f"{basename(hot.file)}:{hot.line}", *shares, hot.called or "", hot.figures.lanes, text


def _place(analysis: FunctionAnalysis, offset: Offset) -> str:
    line = analysis.user_line(offset)
    return f"{analysis.code.at(offset).opcode} at {offset:#x}" + (f", {line}" if line else "")


def waits_table(analysis: FunctionAnalysis) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for wait in analysis.blame.waits if analysis.blame else ():
        place = frame[:2] if (frame := analysis.user_line(wait.cause)) else (None, None)
        pair = wait.waiter, analysis.code.at(wait.waiter).text, wait.cause, analysis.code.at(wait.cause).text
        rows.append((*pair, *place, wait.reason, wait.samples, stall_meaning(wait.reason)))
    return Table(_WAIT_COLUMNS, rows)
