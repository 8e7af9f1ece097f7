"""A function's branches with their verdicts, its convergence regions, and its census."""

from msgspec import Struct, field

from ikp_wb.workbench.analysis.code import reconvergence as model
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.json.figures import file_and_line

_Mean = float | None


class Fragment(Struct):
    first: int
    last: int


class Edge(Struct):
    source: int = field(name="from")
    target: int = field(name="to")


class Branch(Struct):
    offset: int
    verdict: model.Verdict
    post_dominator: int | None
    joins_at: int | None
    uniformity: model.Level
    depends_on: str | None
    file: str | None
    line: int | None
    gap_instructions: int | None
    lanes_before: float | None
    lanes_inside: float | None
    lanes_after: float | None
    ways: float | None
    splits: int | None
    lost_issues: int | None
    late_issues: int | None
    fragments: list[Fragment] | None
    forced_by: Edge | None
    splitting: model.Splitting


class ConvergenceRegion(Struct):
    start: int
    join: int
    kind: str
    barrier: str | None
    depth: int
    instruction_count: int
    parent: int | None
    file: str | None
    line: int | None
    lanes_before: float | None
    lanes_inside: float | None
    lanes_after: float | None
    ways: float | None
    splits: int | None
    lost_issues: int | None
    breaks: tuple[int, ...]


def branches(analysis: FunctionAnalysis) -> list[Branch]:
    return [branch(analysis, each) for each in analysis.reconvergence.branches]


def branch(analysis: FunctionAnalysis, found: model.Branch) -> Branch:
    cause, gap = analysis.uniformity.cause(found.offset), found.gap
    lanes = analysis.reconvergence.lanes(found)
    file, line = file_and_line(analysis.user_line(found.offset))
    return Branch(
        found.offset,
        found.verdict,
        found.post_dominator,
        found.joins_at,
        found.level,
        str(cause) if cause else None,
        file,
        line,
        gap.count if gap else None,
        *_lane_figures(lanes),
        late_issues=lanes.late_issues if lanes else None,
        fragments=[Fragment(first, last) for first, last in gap.runs.ends] if gap else None,
        forced_by=Edge(*gap.forced_by) if gap and gap.forced_by else None,
        splitting=found.splitting,
    )


def convergence_regions(analysis: FunctionAnalysis) -> list[ConvergenceRegion]:
    return [_region(analysis, each) for each in analysis.reconvergence.regions]


def census(analysis: FunctionAnalysis) -> dict[str, int]:
    return dict(analysis.reconvergence.census)


def _region(analysis: FunctionAnalysis, region: model.ConvergenceRegion) -> ConvergenceRegion:
    file, line = file_and_line(analysis.user_line(region.start))
    return ConvergenceRegion(
        region.start,
        region.join,
        region.kind,
        region.barrier,
        region.depth,
        region.size,
        region.parent.start if region.parent else None,
        file,
        line,
        *_lane_figures(analysis.reconvergence.lanes(region)),
        tuple(region.breaks),
    )


def _lane_figures(lanes: model.Lanes | None) -> tuple[_Mean, _Mean, _Mean, _Mean, int | None, int | None]:
    if lanes is None:
        return None, None, None, None, None, None
    return lanes.before, lanes.inside, lanes.after, lanes.ways, lanes.splits, lanes.lost_issues
