"""Measurements rolled up by region, loop and source line, with warp roles and notable instructions."""

from collections.abc import Iterator, Sequence

from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.code.roles import Role
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.queries.group import describe_features, describe_mix
from ikp_wb.workbench.queries.hot import share_basis, share_of
from ikp_wb.workbench.queries.outline import Item, outline, structure
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table
from ikp_wb.workbench.reports.topics import rollup, stalls
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.figures import format_share, plural

_LINES_SHOWN = 5
_REASONS_SHOWN = 4
_BRIEF_REGIONS = 12
_COST_COLUMNS = (
    Column("region", Kind.TEXT),
    Column("instructions", heading="instr"),
    Column("issues", Kind.SHARE),
    Column("waited", Kind.SHARE),
    Column("blamed", Kind.SHARE),
    Column("own", Kind.SHARE),
    Column("uncertain", Kind.SHARE),
    Column("lanes", Kind.NUMBER),
    Column("stall", Kind.TEXT, "top stall"),
    Column("mix", Kind.TEXT),
)
_WORK_COLUMNS = (
    Column("region", Kind.TEXT),
    *(Column(space, heading=f"{space} B") for space in (Space.GLOBAL, Space.SHARED, Space.LOCAL)),
    Column("coalescing", Kind.NUMBER, "sectors/ideal"),
    Column("bank_conflicts", Kind.NUMBER, "bank ways"),
    Column("flops", heading="FLOPs"),
    Column("tensor_flops", heading="tensor"),
    Column("flops_per_byte", Kind.NUMBER, "FLOP/B"),
)
_WHOLE = "whole function"


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    if detail is Detail.BRIEF:
        return _brief(analysis)
    full = detail is Detail.FULL
    regions = outline(analysis, everything=True) if full else structure(analysis)
    sections = (
        _cost_text(analysis, regions),
        _work_text(analysis, regions),
        _features_text(analysis),
        stalls.reasons_text(analysis, None if full else _REASONS_SHOWN),
        stalls.lines_text(analysis, None if full else _LINES_SHOWN),
    )
    return [line for section in sections if section for line in ("", *section)][1:]


def _brief(analysis: FunctionAnalysis) -> list[str]:
    phrases = []
    if analysis.measured.values and (loops := analysis.regions.loops):
        hottest = max(loops, key=lambda loop: share_of(analysis, loop.own))
        if share := share_of(analysis, hottest.offsets):
            phrases.append(f"{hottest.name} has {format_share(share)} of the {share_basis(analysis)}")
    phrases += filter(None, [stalls.reasons_phrase(analysis)])
    lines = ["   " + "; ".join(phrases)] if phrases else []
    if used := describe_features(analysis):
        lines.append("   uses " + ", ".join(used))
    if analysis.roles:
        lines.append("   roles: " + ", ".join(role.name + _budget_phrase(role) for role in analysis.roles))
    if user := analysis.regions.user:
        rows = [_cost_row(analysis, Item(region, region.depth, region.name)) for region in user]
        lines += [" " + line for line in format_table(Table(_COST_COLUMNS, rows), _BRIEF_REGIONS)]
    return lines


def _cost_text(analysis: FunctionAnalysis, regions: Sequence[Item]) -> list[str]:
    if not regions:
        return []
    rows = [_cost_row(analysis, item) for item in regions]
    lines = ["Regions and loops", *format_table(Table(_COST_COLUMNS, rows))]
    if any(item.region.own != item.region.offsets for item in regions):
        lines.append(f"  own: the share of the {share_basis(analysis)} that lies in no inner region")
    if any(item.region.possible for item in regions):
        lines.append(f"  uncertain: the share of the {share_basis(analysis)} that may be another region's")
    if hidden := len(set(analysis.regions.loops) - {item.region for item in regions}):
        lines.append(f"  ... and {plural(hidden, 'lighter loop')} (--full)")
    return lines


def _cost_row(analysis: FunctionAnalysis, item: Item) -> tuple[Cell, ...]:
    region = item.region
    figures = analysis.measure(region.offsets)
    return (
        _indented(item),
        len(region.offsets),
        figures.issue_share,
        figures.sample_share,
        figures.blamed_share,
        share_of(analysis, region.own) if region.own != region.offsets else "",
        share_of(analysis, region.possible) if region.possible else "",
        figures.lanes,
        rollup.top_stall(figures.stalls),
        describe_mix(figures.mix, 2 if analysis.measured.values else 4),
    )


def _indented(item: Item) -> str:
    return "  " * item.depth + item.label + (" (mainloop)" if item.is_mainloop else "")


def _work_text(analysis: FunctionAnalysis, regions: Sequence[Item]) -> list[str]:
    if not analysis.is_counted:
        return []
    rows = [_work_row(_WHOLE, analysis.measure())]
    rows += [_work_row(_indented(item), analysis.measure(item.region.offsets)) for item in regions]
    # A column of zeros says nothing, and a dash would say that it was not measured.
    kept = [index for index in range(len(_WORK_COLUMNS)) if any(row[index] for row in rows)]
    rows = [tuple(row[index] for index in kept) for row in rows if any(row[1:])]
    launches = analysis.measured.counts and analysis.measured.counts.launches
    heading = "Work in " + (plural(launches, "launch", "launches") if launches else "the counted launches")
    return [heading, *format_table(Table([_WORK_COLUMNS[index] for index in kept], rows))] if rows else []


def _work_row(name: str, figures: RegionMetrics) -> tuple[Cell, ...]:
    moved = map(figures.bytes_in, (Space.GLOBAL, Space.SHARED, Space.LOCAL))
    ratios = figures.coalescing, figures.bank_conflicts
    return name, *moved, *ratios, figures.flops, figures.tensor_flops, figures.flops_per_byte


def _features_text(analysis: FunctionAnalysis) -> list[str]:
    lines = []
    if used := describe_features(analysis):
        lines += ["Notable instructions", *(f"  {each}" for each in used)]
    if analysis.roles:
        if lines:
            lines.append("")
        lines += ["Warp roles", *_role_lines(analysis.roles)]
    return lines


def _budget_phrase(role: Role) -> str:
    return f" ({role.budget} registers)" if role.budget else ""


def _role_lines(roles: Sequence[Role]) -> Iterator[str]:
    columns = Column("role", Kind.TEXT), Column("setmaxnreg"), Column("peak_registers"), Column("spill_sites")
    rows = [(role.name, role.budget, role.peak_registers, role.spill_sites) for role in roles]
    yield from format_table(Table(columns, rows))


TOPIC = Topic(
    text=_text,
    tables={
        "regions": rollup.regions_table,
        "loops": rollup.loops_table,
        "lines": rollup.lines_table,
        "waits": stalls.waits_table,
    },
)
