"""The code itself: routines, calls, and with --full every block and instruction."""

from collections.abc import Iterator

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.names.display import demangle
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED, METRICS, SAMPLES
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.figures import format_count

_METRIC_COLUMNS = tuple(Column(metric.key) for metric in METRICS)
_INSTRUCTION_COLUMNS = (
    Column("offset", Kind.OFFSET),
    Column("text", Kind.TEXT),
    Column("opcode", Kind.TEXT),
    Column("block", Kind.OFFSET),
    Column("loop_depth"),
    Column("file", Kind.TEXT),
    Column("line"),
    Column("ptx_line"),
    Column("regions", Kind.TEXT),
    Column("possible_regions", Kind.TEXT),
    *_METRIC_COLUMNS,
    Column("blamed_samples"),
    Column("top_stall", Kind.TEXT),
)
_BLOCK_COLUMNS = (
    Column("start", Kind.OFFSET),
    Column("end", Kind.OFFSET),
    Column("successors", Kind.TEXT),
    Column("instruction_count"),
    Column("loop_depth"),
    *_METRIC_COLUMNS,
    Column("blamed_samples"),
)
_LISTING_COLUMNS = (
    Column("offset", Kind.OFFSET),
    Column("instruction", Kind.TEXT),
    Column("executed"),
    Column("lanes", Kind.NUMBER),
    Column("samples"),
    Column("blamed"),
    Column("line", Kind.TEXT),
    Column("regions", Kind.TEXT),
)


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    return ["Code", *_listing(analysis)] if detail is Detail.FULL else []


def _listing(analysis: FunctionAnalysis) -> Iterator[str]:
    code = analysis.code
    rows = [_listing_row(analysis, instruction) for instruction in code.instructions]
    heading, *lines = format_table(Table(_LISTING_COLUMNS, rows))
    yield "  " + heading
    routines = {routine.start: routine for routine in code.routines[1:]}
    for block in code.cfg.blocks:
        if routine := routines.get(block.start):
            yield f"  subroutine {demangle(routine.name)}"
        yield "  " + _block_heading(analysis, block)
        first = code.index_of[block.start]
        yield from ("  " + line for line in lines[first : first + len(block.instructions)])


def _listing_row(analysis: FunctionAnalysis, instruction: Instruction) -> tuple[Cell, ...]:
    offset, regions = instruction.offset, analysis.regions
    totals = analysis.totals((offset,))
    names = " ".join(("/".join(regions.at(offset)), *(f"{name}?" for name in regions.possible_at(offset)))).strip()
    line = str(analysis.user_line(offset) or "")
    return (
        offset,
        instruction.text,
        totals.get(EXECUTED),
        totals.lanes,
        totals.get(SAMPLES),
        totals.blamed_samples,
        line,
        names,
    )


def _block_heading(analysis: FunctionAnalysis, block: Block) -> str:
    code = analysis.code
    parts = [f"B{block.number} -> " + (", ".join(f"B{code.cfg.by_start[s].number}" for s in block.successors) or "end")]
    if depth := code.loop_depth(block.start):
        parts.append(f"loop depth {depth}")
    if samples := analysis.measured.total(SAMPLES, block.offsets):
        parts.append(f"{format_count(samples)} samples")
    return "  ".join(parts)


def _instructions(analysis: FunctionAnalysis) -> Table:
    return Table(_INSTRUCTION_COLUMNS, [_instruction_row(analysis, each) for each in analysis.code.instructions])


def _instruction_row(analysis: FunctionAnalysis, instruction: Instruction) -> tuple[Cell, ...]:
    code, measured, offset = analysis.code, analysis.measured, instruction.offset
    frame = analysis.user_line(offset)
    stalls = measured.stalls.get(offset)
    return (
        offset,
        instruction.text,
        instruction.opcode,
        code.cfg.block_at(offset).start,
        code.loop_depth(offset),
        *(frame[:2] if frame else (None, None)),
        code.ptx_line(offset),
        "/".join(analysis.regions.at(offset)),
        " ".join(analysis.regions.possible_at(offset)),
        *(measured.at(metric, offset) for metric in METRICS),
        analysis.blame.samples.get(offset, 0) if analysis.blame else None,
        max(stalls, key=stalls.__getitem__) if stalls else None,
    )


def _blocks(analysis: FunctionAnalysis) -> Table:
    rows = [
        (
            block.start,
            block.end,
            " ".join(map(str, block.successors)),
            len(block.instructions),
            analysis.code.loop_depth(block.start),
            *(analysis.measured.total(metric, block.offsets) for metric in METRICS),
            analysis.totals(block.offsets).blamed_samples,
        )
        for block in analysis.code.cfg.blocks
    ]
    return Table(_BLOCK_COLUMNS, rows)


TOPIC = Topic(_text, {"instructions": _instructions, "blocks": _blocks})
