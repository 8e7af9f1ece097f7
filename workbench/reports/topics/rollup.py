"""The tables of regions, loops and source lines. All three have the same columns of figures."""

from collections.abc import Collection, Mapping

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space
from ikp_wb.workbench.analysis.code.regions import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED, METRICS, SAMPLES
from ikp_wb.workbench.model.stalls import ISSUED
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table

_SPACES = (Space.GLOBAL, Space.SHARED, Space.LOCAL, Space.GENERIC)
_FIGURES = (
    Column("instruction_count"),
    *(Column(metric.key) for metric in METRICS),
    Column("blamed_samples"),
    Column("sample_share", Kind.SHARE),
    Column("blamed_share", Kind.SHARE),
    Column("issue_share", Kind.SHARE),
    Column("top_stall", Kind.TEXT),
    Column("top_blamed_stall", Kind.TEXT),
    Column("lanes", Kind.NUMBER),
    Column("coalescing", Kind.NUMBER),
    Column("bank_conflicts", Kind.NUMBER),
    *(Column(f"{space}_bytes") for space in _SPACES),
    Column("flops"),
    Column("tensor_flops"),
    Column("flops_per_byte", Kind.NUMBER),
    Column("mix_of", Kind.TEXT),
    *(Column(f"mix_{pipe}") for pipe in Pipe),
)
_REGION = (Column("name", Kind.TEXT), Column("origin", Kind.TEXT), Column("parent", Kind.TEXT), Column("depth"))
_PARTS = tuple(
    Column(f"{part}_{key}") for part in ("own", "uncertain") for key in ("instruction_count", "executed", "samples")
)
_LOOP = (Column("name", Kind.TEXT), Column("header", Kind.OFFSET), Column("depth"), Column("parent", Kind.TEXT))
_LINE = (Column("file", Kind.TEXT), Column("line"), Column("source", Kind.TEXT))


def regions_table(analysis: FunctionAnalysis) -> Table:
    rows = [
        (region.name, region.origin.value, region.parent, region.depth, *_region_figures(analysis, region))
        for region in analysis.regions
    ]
    return Table((*_REGION, *_FIGURES, *_PARTS), rows)


def loops_table(analysis: FunctionAnalysis) -> Table:
    rows = [
        (region.name, loop.header, loop.depth, region.parent, *_figures(analysis, region.offsets))
        for loop, region in zip(analysis.code.loops, analysis.regions.loops, strict=True)
    ]
    return Table((*_LOOP, *_FIGURES), rows)


def lines_table(analysis: FunctionAnalysis) -> Table:
    """The last row has no file if some measured code has no line, so that the columns add up to the function's."""
    rows: list[tuple[Cell, ...]] = [
        (file, line, source_text(analysis, file, line), *_figures(analysis, offsets))
        for (file, line), offsets in analysis.by_line.items()
    ]
    if (
        rows
        and analysis.measured.values
        and (rest := [at for at in analysis.code.index_of if not analysis.user_line(at)])
    ):
        rows.append((None, None, None, *_figures(analysis, rest)))
    return Table((*_LINE, *_FIGURES), rows)


def source_text(analysis: FunctionAnalysis, file: str, line: int) -> str | None:
    text = analysis.sources.text(file, line)
    return None if text is None else " ".join(text.split())


def top_stall(stalls: Mapping[str, int] | None) -> str | None:
    """Return the commonest reason to wait, from totals that have the largest first."""
    return next((reason for reason in stalls or () if reason != ISSUED), None)


def _region_figures(analysis: FunctionAnalysis, region: Region) -> list[Cell]:
    cells = list(_figures(analysis, region.offsets))
    for part in (region.own, region.possible):
        cells += len(part), analysis.measured.total(EXECUTED, part), analysis.measured.total(SAMPLES, part)
    return cells


def _figures(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> tuple[Cell, ...]:
    totals, figures = analysis.totals(offsets), analysis.measure(offsets)
    return (
        len(offsets),
        *map(totals.get, METRICS),
        totals.blamed_samples,
        figures.sample_share,
        figures.blamed_share,
        figures.issue_share,
        top_stall(figures.stalls),
        top_stall(figures.blamed_stalls),
        figures.lanes,
        figures.coalescing,
        figures.bank_conflicts,
        *map(figures.bytes_in, _SPACES),
        figures.flops,
        figures.tensor_flops,
        figures.flops_per_byte,
        "issues" if figures.mix_is_counted else "instructions",
        *(figures.mix.get(pipe, 0) for pipe in Pipe),
    )
