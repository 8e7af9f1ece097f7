"""Branches with their verdicts, convergence regions, and the census."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ikp_wb.workbench.analysis.code.reconvergence import Branch, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.census import CENSUS, add_up
from ikp_wb.workbench.analysis.code.reconvergence.wording import describe_lanes
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.queries.branches import branch_summary, ranked_branches, verdict_label
from ikp_wb.workbench.reports.json import branches as records
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table, row_of, table_of
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.text import printable

_BRANCHES_SHOWN = 5
_NOTABLE_LOSS = 0.01  # Of the function's issues.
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
    Column("splitting", Kind.TEXT),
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
    splitting = [branch for branch in ranked_branches(analysis) if branch.splits]
    if detail is Detail.BRIEF:
        lines = _brief(analysis, splitting[0]) if splitting else []
    else:
        lines = [branch_summary(analysis), *_report(analysis, splitting, detail is Detail.FULL)]
    return ["Reconvergence", *("  " + printable(line) for line in lines)] if lines else []


def _brief(analysis: FunctionAnalysis, worst: Branch) -> list[str]:
    """Say nothing where counts show that even the worst branch costs next to nothing."""
    lanes = analysis.reconvergence.lanes(worst)
    if lanes is None or lanes.lost_issues is None:
        return [branch_summary(analysis)]
    if lanes.lost_issues < _NOTABLE_LOSS * (analysis.measured.total(EXECUTED) or 0):
        return []
    place = analysis.reconvergence.wording.place(worst.offset)
    return [branch_summary(analysis), f"{place}, {verdict_label(worst)}: {describe_lanes(lanes)}"]


def _report(analysis: FunctionAnalysis, splitting: Sequence[Branch], full: bool) -> Iterator[str]:
    reconvergence = analysis.reconvergence
    shown = ranked_branches(analysis) if full else splitting
    if shown:
        columns = (*_VERDICT_COLUMNS, Column("source", Kind.TEXT), *_LANE_COLUMNS[:-1], Column("depends_on", Kind.TEXT))
        rows = [_text_row(analysis, branch) for branch in shown]
        yield from format_table(Table(columns, rows), None if full else _BRANCHES_SHOWN)
    late = [branch for branch in splitting if branch.verdict is Verdict.LATE]
    for branch in (late if full else late[:1]) or splitting[:1]:
        first, *rest = reconvergence.explain(branch)
        yield from (f"{branch.offset:#x}: {first}", *("  " + sentence for sentence in rest))
    if full and reconvergence.regions:
        regions = table_of((*_EXTENT_COLUMNS, *_LANE_COLUMNS[:-1]), records.convergence_regions(analysis))
        yield from ("convergence regions", *format_table(regions))


def _text_row(analysis: FunctionAnalysis, branch: Branch) -> tuple[Cell, ...]:
    cause, line = analysis.uniformity.cause(branch.offset), analysis.user_line(branch.offset)
    source = str(cause.source) if cause else ""
    record = records.branch(analysis, branch)
    places = branch.offset, verdict_label(branch), branch.post_dominator, branch.joins_at
    lanes = row_of(_LANE_COLUMNS[:-1], record)
    return *places, str(line) if line else None, *lanes, source


def _census_table(analysis: FunctionAnalysis) -> Table:
    return Table([Column(key) for key in CENSUS], [tuple(analysis.reconvergence.census.values())])


TOPIC = Topic(
    _text,
    {
        "branches": lambda analysis: table_of(_BRANCH_COLUMNS, records.branches(analysis)),
        "convergence": lambda analysis: table_of(_REGION_COLUMNS, records.convergence_regions(analysis)),
        "census": _census_table,
    },
)
