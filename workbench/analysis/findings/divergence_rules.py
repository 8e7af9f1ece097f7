"""Warps that join late, run with few lanes, or come to a block barrier in pieces."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.reconvergence import Branch, Gap, Level
from ikp_wb.workbench.analysis.code.reconvergence.barriers import barriers_under, names_thread_count
from ikp_wb.workbench.analysis.code.reconvergence.idle import Idling, find_idling
from ikp_wb.workbench.analysis.code.reconvergence.lanes import loop_left_by
from ikp_wb.workbench.analysis.code.reconvergence.model import is_library_routine
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.analysis.findings.cost import describe_share, severity_of, share_of
from ikp_wb.workbench.analysis.findings.late_joins import is_avoidable, is_costly, is_left_to_the_caller
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, SAMPLES
from ikp_wb.workbench.support.figures import format_count, format_share, plural

LATE_RECONVERGENCE, LOW_LANE_USE = "late-reconvergence", "low-lane-use"
BARRIER_UNDER_DIVERGENCE = "barrier-under-divergence"

_LEAST_LATE_SHARE = 0.01  # Of the function's issues.
_LEAST_IDLE_SHARE = 0.1
_PLAIN_TEST = 3  # Instructions, as in `if (threadIdx.x & 1)`: the mask, the comparison and the branch.
_ENOUGH_SAMPLES = 100
_FEW_LANES = 0.75  # Of those that came in.


def late_reconvergence(analysis: Analyses) -> Iterator[Finding]:
    """One finding for each join, at the branch whose lanes lose the most before it."""
    reconvergence = analysis.reconvergence
    by_join: defaultdict[Offset, list[tuple[Branch, Gap]]] = defaultdict(list)
    for branch in reconvergence.branches:
        if branch.gap is None or branch.joins_at is None:
            continue
        # No user can change the inside of a division, a sine or a power.
        if not is_library_routine(analysis.code.routine_of(branch.offset)) and _splits(analysis, branch.offset):
            by_join[branch.joins_at].append((branch, branch.gap))

    def loss(late: tuple[Branch, Gap]) -> tuple[int, int, int]:
        lanes = reconvergence.lanes(late[0])
        return (lanes and lanes.late_issues) or 0, late[1].count, analysis.nesting(late[0].offset)

    for join, late in by_join.items():
        branch, gap = max(late, key=loss)
        if is_costly(analysis, gap) and (finding := _late_finding(analysis, branch, gap, join)):
            yield finding


def _late_finding(analysis: Analyses, branch: Branch, gap: Gap, join: Offset) -> Finding | None:
    lanes, share = analysis.reconvergence.lanes(branch), None
    if lanes is not None:
        share = (lanes.late_issues or 0) / (analysis.totals().get(EXECUTED) or 1)
        if share < _LEAST_LATE_SHARE:
            return None
        severity = severity_of(share)
        cost = f"measured: {format_count(lanes.late_issues)} more issues, {format_share(share)} of the function's"
    elif not is_avoidable(analysis, branch, gap):
        return None
    else:
        looped = analysis.nesting(join) > 0
        serious = looped and gap.forced_by and gap.memory_accesses
        severity = Severity.MEDIUM if serious else Severity.NOTE
        cost = f"estimated: {plural(gap.count, 'issue')} at most for each extra fragment{', every trip' * looped}"
    meet = gap.offsets[0] if branch.post_dominator is None else branch.post_dominator
    words = analysis.reconvergence.wording
    evidence = (
        f"The branch depends on {analysis.uniformity.cause(branch.offset)}. Its paths meet at {meet:#x}, but its lanes "
        f"join at {words.join(branch, join)}, because {words.lateness(branch)}"
    )
    message = f"lanes join late: {words.gap(gap)}"
    advice = _late_advice(analysis, gap, meet)
    source, offsets = analysis.user_line(branch.offset), frozenset((branch.offset, *gap.offsets))
    return Finding(LATE_RECONVERGENCE, severity, branch.offset, source, message, evidence, cost, advice, offsets, share)


def _late_advice(analysis: Analyses, gap: Gap, meet: Offset) -> str:
    words = analysis.reconvergence.wording
    if gap.forced_by is None:
        return f"Call __syncwarp() before {words.place(meet)}, with the mask of the lanes that get there."
    if is_left_to_the_caller(analysis, gap):
        return "Inline the function, or call __syncwarp() on its lanes straight after the call."
    return (
        f"If {words.place(gap.forced_by[0])} is a continue, break, goto or early return, set a flag there and test "
        f"it instead. Or call __syncwarp() before {words.place(meet)}, with the mask of the lanes that get there."
    )


def low_lane_use(analysis: Analyses) -> Iterator[Finding]:
    """How many lanes take a side is data, so this needs counts."""
    counts, issues = analysis.reconvergence.counts, analysis.totals().get(EXECUTED)
    if counts is None or not issues:
        return
    for idling in find_idling(analysis.reconvergence, counts):
        if idling.lost >= _LEAST_IDLE_SHARE * issues and idling.inside <= _FEW_LANES * idling.before:
            yield _idle_finding(analysis, idling, idling.lost / issues)


def _idle_finding(analysis: Analyses, idling: Idling, share: float) -> Finding:
    offsets, branch = frozenset(idling.runs.offsets), idling.branch
    offset = min(offsets) if branch is None else branch.offset
    message = f"{idling.inside:.1f} of {WARP_LANES} lanes are active over {plural(len(offsets), 'instruction')}"
    if branch is None:
        evidence = f"warps start with {idling.inside:.1f} lanes"
        advice = "Launch blocks whose size is a multiple of 32."
    else:
        lanes = analysis.reconvergence.lanes(branch)
        ways = f"; warps split {lanes.ways:.1f} ways" if lanes and lanes.ways and branch.joins_at is not None else ""
        cause = analysis.uniformity.cause(offset)
        evidence = f"{idling.before:.1f} lanes come in{ways}. The branch depends on {cause}"
        advice = _idle_advice(analysis, branch)
    cost = f"measured: {format_count(idling.lost)} issue slots lost, {format_share(share)} of the function's"
    sampled = share_of(analysis, offsets) if (analysis.totals().get(SAMPLES) or 0) >= _ENOUGH_SAMPLES else None
    if sampled is not None:
        cost += f"; the code has {describe_share(analysis, sampled)}"
        share = min(share, sampled)
    source = analysis.user_line(offset)
    return Finding(LOW_LANE_USE, severity_of(share), offset, source, message, evidence, cost, advice, offsets, share)


def _idle_advice(analysis: Analyses, branch: Branch) -> str:
    if loop_left_by(analysis.code, branch.offset):
        return "Lanes leave the loop after different trips: sort the work by length, or share one item's trips out."
    if branch.joins_at is None:
        return "Pack the work into full warps, or share out among the lanes what few of them now do."
    return "Give each warp one side: sort the work by the condition, or branch on the warp's index, not the lane's."


def barrier_under_divergence(analysis: Analyses) -> Iterator[Finding]:
    """One finding for each branch that a barrier hangs on, or guard that it has."""
    reconvergence, graph = analysis.reconvergence, analysis.reconvergence.graph
    # A barrier for so many threads lies under a test of the thread's index by design, and counts whole warps.
    counted = analysis.measured.has(DIVERGENT)
    suspects = sorted(node for node in graph.barriers if counted or not names_thread_count(graph.last(node)))
    if not suspects:
        return
    splitting = (branch for branch in reconvergence.branches if _splits(analysis, branch.offset))
    told: set[Offset] = set()
    for branch, barriers in barriers_under(graph, splitting, suspects):
        if not told.issuperset(barriers):
            told.update(barriers)
            yield _barrier_finding(analysis, barriers, branch.offset)
    for barrier in map(graph.last, suspects):
        unjudged = barrier.guard and barrier.offset not in told and not names_thread_count(barrier)
        if unjudged and _differs_by_nature(analysis, barrier.offset):
            yield _barrier_finding(analysis, [barrier.offset], barrier.offset)


def _barrier_finding(analysis: Analyses, barriers: Sequence[Offset], decided_at: Offset) -> Finding:
    first, cause = barriers[0], analysis.uniformity.cause(decided_at)
    decider = (
        "Its guard" if decided_at == first else f"The branch at {analysis.reconvergence.wording.place(decided_at)}"
    )
    others = f". The same goes for {', '.join(f'{each:#x}' for each in barriers[1:4])}" if barriers[1:] else ""
    splits = analysis.measured.at(DIVERGENT, decided_at) if decided_at != first else None
    known = f"measured: the branch split a warp {format_count(splits)} times" if splits else "from the code alone"
    return Finding(
        BARRIER_UNDER_DIVERGENCE,
        Severity.HIGH if splits or len(analysis.uniformity.trail(decided_at)) <= _PLAIN_TEST else Severity.MEDIUM,
        first,
        analysis.user_line(first),
        "some lanes of a warp can reach a block barrier while others go elsewhere",
        f"{decider} decides who gets there, and depends on {cause}{others}",
        f"undefined behaviour unless whole warps agree: a hang, or a barrier that orders nothing ({known})",
        "Move the barrier to where every thread passes. If whole warps do agree, let ptxas see it: take the condition "
        "from __shfl_sync(~0u, x, 0) or a vote.",
        frozenset((decided_at, *barriers)),
    )


def _splits(analysis: Analyses, offset: Offset) -> bool:
    """Counts settle it. Without them, a branch that is only not proven uniform is left alone."""
    if analysis.uniformity.level(offset) is Level.UNIFORM:
        return False
    splits = analysis.measured.at(DIVERGENT, offset)
    return _differs_by_nature(analysis, offset) if splits is None else splits > 0


def _differs_by_nature(analysis: Analyses, offset: Offset) -> bool:
    if analysis.uniformity.level(offset) is not Level.VARYING or not analysis.weight(offset):
        return False
    cause = analysis.uniformity.cause(offset)
    return cause is not None and cause.is_evident


RULES = (late_reconvergence, low_lane_use, barrier_under_divergence)
