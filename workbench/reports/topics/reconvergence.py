"""Branches with their verdicts, convergence regions, and the census."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, fields

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.reconvergence import Branch, ConvergenceRegion, Lanes, Level, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.census import CENSUS, add_up
from ikp_wb.workbench.analysis.code.reconvergence.wording import describe_lanes
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.branches import branch_summary, ranked_branches
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table
from ikp_wb.workbench.reports.topics.topic import Detail, Json, Topic
from ikp_wb.workbench.support.text import printable

_BRANCHES_SHOWN = 5
_PLACE_COLUMNS = (Column("file", Kind.TEXT), Column("line"))
_LANE_COLUMNS = (
    Column("lanes_before", Kind.NUMBER),
    Column("lanes_inside", Kind.NUMBER, "inside"),
    Column("lanes_after", Kind.NUMBER, "after"),
    Column("ways", Kind.NUMBER),
    Column("splits"),
    Column("lost_issues"),
    Column("late_issues"),
)
_VERDICT_COLUMNS = (
    Column("offset", Kind.OFFSET, "branch"),
    Column("verdict", Kind.TEXT),
    Column("post_dominator", Kind.OFFSET, "post-dom"),
    Column("joins_at", Kind.OFFSET),
)
_BRANCH_COLUMNS = (
    *_VERDICT_COLUMNS,
    Column("uniformity", Kind.TEXT),
    Column("depends_on", Kind.TEXT),
    *_PLACE_COLUMNS,
    Column("gap_instructions"),
    *_LANE_COLUMNS,
)
_EXTENT_COLUMNS = (
    Column("start", Kind.OFFSET),
    Column("join", Kind.OFFSET),
    Column("kind", Kind.TEXT),
    Column("barrier", Kind.TEXT),
    Column("depth"),
    Column("instruction_count", heading="instructions"),
)
_REGION_COLUMNS = (*_EXTENT_COLUMNS, Column("parent", Kind.OFFSET), *_PLACE_COLUMNS, *_LANE_COLUMNS[:-1])


def census_by_arch(censuses: Iterable[tuple[str, Mapping[str, int]]]) -> list[str]:
    """Return the architectures side by side, from each function's architecture and census; nothing for only one."""
    totals = add_up(censuses)
    if len(totals) < 2:
        return []
    keys = [key for key in ("functions", *CENSUS) if any(total[key] for total in totals.values())]
    rows: list[list[Cell]] = [[key.replace("_", " "), *(total[key] for total in totals.values())] for key in keys]
    columns = [Column("count", Kind.TEXT, ""), *(Column(arch, heading=arch) for arch in totals)]
    return ["", "Census by architecture", *format_table(Table(columns, rows))]


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    splitting = [branch for branch in ranked_branches(analysis) if branch.verdict is not Verdict.UNIFORM]
    if detail is Detail.BRIEF:
        lines = [branch_summary(analysis), *_measured_worst(analysis, splitting)] if splitting else []
    else:
        lines = [branch_summary(analysis), *_report(analysis, splitting, detail is Detail.FULL)]
    return ["Reconvergence", *("  " + printable(line) for line in lines)] if lines else []


def _measured_worst(analysis: FunctionAnalysis, splitting: Sequence[Branch]) -> Iterator[str]:
    if (lanes := analysis.reconvergence.lanes(worst := splitting[0])) and lanes.lost_issues:
        yield f"{analysis.reconvergence.wording.place(worst.offset)}, {worst.verdict}: {describe_lanes(lanes)}"


def _report(analysis: FunctionAnalysis, splitting: Sequence[Branch], full: bool) -> Iterator[str]:
    reconvergence = analysis.reconvergence
    shown = reconvergence.branches if full else splitting
    if shown:
        columns = (*_VERDICT_COLUMNS, Column("source", Kind.TEXT), *_LANE_COLUMNS[:-1], Column("depends_on", Kind.TEXT))
        rows = [_text_row(analysis, branch) for branch in shown]
        yield from format_table(Table(columns, rows), None if full else _BRANCHES_SHOWN)
    late = [branch for branch in splitting if branch.verdict is Verdict.LATE]
    for branch in (late if full else late[:1]) or splitting[:1]:
        first, *rest = reconvergence.explain(branch)
        yield from (f"{branch.offset:#x}: {first}", *("  " + sentence for sentence in rest))
    if full and reconvergence.regions:
        rows = [(*_extent_cells(each), *_lane_cells(analysis, each)[:-1]) for each in reconvergence.regions]
        yield from ("convergence regions", *format_table(Table((*_EXTENT_COLUMNS, *_LANE_COLUMNS[:-1]), rows)))


def _text_row(analysis: FunctionAnalysis, branch: Branch) -> tuple[Cell, ...]:
    cause, line = analysis.uniformity.cause(branch.offset), analysis.user_line(branch.offset)
    source = f"{cause.source}{' (likely uniform)' if branch.level is Level.LIKELY else ''}" if cause else ""
    return *_verdict_cells(branch), str(line) if line else None, *_lane_cells(analysis, branch)[:-1], source


def _json(analysis: FunctionAnalysis, _full: bool) -> Json:
    reconvergence = analysis.reconvergence
    return {
        "branches": [_branch_json(analysis, branch) for branch in reconvergence.branches],
        "convergence_regions": [
            _keyed(_REGION_COLUMNS, _region_row(analysis, region)) | {"breaks": region.breaks}
            for region in reconvergence.regions
        ],
        "census": dict(reconvergence.census),
    }


def _branch_json(analysis: FunctionAnalysis, branch: Branch) -> Json:
    gap = branch.gap
    return _keyed(_BRANCH_COLUMNS, _branch_row(analysis, branch)) | {
        "fragments": gap and [{"first": first, "last": last} for first, last in gap.runs.ends],
        "forced_by": dict(zip(("from", "to"), gap.forced_by, strict=True)) if gap and gap.forced_by else None,
    }


def _keyed(columns: Sequence[Column], row: Sequence[Cell]) -> Json:
    return {column.key: cell for column, cell in zip(columns, row, strict=True)}


def _branch_row(analysis: FunctionAnalysis, branch: Branch) -> tuple[Cell, ...]:
    cause = analysis.uniformity.cause(branch.offset)
    return (
        *_verdict_cells(branch),
        branch.level.value,
        str(cause) if cause else None,
        *_place_cells(analysis, branch.offset),
        branch.gap.count if branch.gap else None,
        *_lane_cells(analysis, branch),
    )


def _region_row(analysis: FunctionAnalysis, region: ConvergenceRegion) -> tuple[Cell, ...]:
    parent = region.parent.start if region.parent else None
    return *_extent_cells(region), parent, *_place_cells(analysis, region.start), *_lane_cells(analysis, region)[:-1]


def _verdict_cells(branch: Branch) -> tuple[Cell, ...]:
    return branch.offset, branch.verdict.value, branch.post_dominator, branch.joins_at


def _extent_cells(region: ConvergenceRegion) -> tuple[Cell, ...]:
    return region.start, region.join, region.kind, region.barrier, region.depth, region.size


def _place_cells(analysis: FunctionAnalysis, offset: Offset) -> tuple[Cell, ...]:
    return line[:2] if (line := analysis.user_line(offset)) else (None, None)


def _lane_cells(analysis: FunctionAnalysis, of: Branch | ConvergenceRegion) -> tuple[Cell, ...]:
    lanes = analysis.reconvergence.lanes(of)
    return _NOT_COUNTED if lanes is None else astuple(lanes)


def _branches_table(analysis: FunctionAnalysis) -> Table:
    return Table(_BRANCH_COLUMNS, [_branch_row(analysis, branch) for branch in analysis.reconvergence.branches])


def _regions_table(analysis: FunctionAnalysis) -> Table:
    return Table(_REGION_COLUMNS, [_region_row(analysis, region) for region in analysis.reconvergence.regions])


def _census_table(analysis: FunctionAnalysis) -> Table:
    return Table([Column(key) for key in CENSUS], [tuple(analysis.reconvergence.census.values())])


_NOT_COUNTED = (None,) * len(fields(Lanes))

TOPIC = Topic(
    _text, _json, tables={"branches": _branches_table, "convergence": _regions_table, "census": _census_table}
)
