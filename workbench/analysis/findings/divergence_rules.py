"""Warps that join late, or run with few lanes."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.reconvergence import Branch, Gap
from ikp_wb.workbench.analysis.code.reconvergence.idle import Idling, find_idling
from ikp_wb.workbench.analysis.code.reconvergence.lanes import loop_left_by
from ikp_wb.workbench.analysis.code.reconvergence.model import is_library_routine
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.analysis.findings.catalogue import LATE_RECONVERGENCE, LOW_LANE_USE
from ikp_wb.workbench.analysis.findings.draft import Costing, Draft, draft, severity_of, share_cost, share_of
from ikp_wb.workbench.analysis.findings.late_joins import is_avoidable, is_costly, is_left_to_the_caller
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.support.figures import plural

_LEAST_LATE_SHARE = 0.01  # Of the function's issues.
_LEAST_IDLE_SHARE = 0.1
_ENOUGH_SAMPLES = 100
_ROOMY = 0.25  # Of the warps that the device can hold.
_FEW_LANES = 0.75  # Of those that came in.


class LateJoin(Struct, frozen=True):
    gap: str
    cause: str
    meets_at: Offset
    joins_at: str
    reason: str

    def headline(self) -> str:
        return f"lanes join late: {self.gap}"

    def describe(self) -> str:
        return (
            f"The branch depends on {self.cause}. Its paths meet at {self.meets_at:#x}, but its lanes "
            f"join at {self.joins_at}, because {self.reason}"
        )


class IdleLanes(Struct, frozen=True):
    lanes: float
    instructions: int
    lanes_before: float
    ways: float | None = None
    cause: str | None = None  # Of the branch; None where the warps start with few lanes.

    def headline(self) -> str:
        return f"{self.lanes:.1f} of {WARP_LANES} lanes are active over {plural(self.instructions, 'instruction')}"

    def describe(self) -> str:
        if self.cause is None:
            return f"warps start with {self.lanes:.1f} lanes"
        ways = f"; warps split {self.ways:.1f} ways" if self.ways else ""
        return f"{self.lanes_before:.1f} lanes come in{ways}. The branch depends on {self.cause}"


def late_reconvergence(analysis: Analyses) -> Iterator[Draft]:
    """One finding for each join, at the branch whose lanes lose the most before it."""
    reconvergence = analysis.reconvergence
    by_join: defaultdict[Offset, list[tuple[Branch, Gap]]] = defaultdict(list)
    for branch in reconvergence.branches:
        if branch.gap is None or branch.joins_at is None:
            continue
        # No user can change the inside of a division, a sine or a power.
        if not is_library_routine(analysis.code.routine_of(branch.offset)) and branch.splits:
            by_join[branch.joins_at].append((branch, branch.gap))

    def loss(late: tuple[Branch, Gap]) -> tuple[int, int, int]:
        lanes = reconvergence.lanes(late[0])
        return (lanes and lanes.late_issues) or 0, late[1].count, analysis.nesting(late[0].offset)

    for join, late in by_join.items():
        branch, gap = max(late, key=loss)
        if is_costly(analysis, gap) and (finding := _late_finding(analysis, branch, gap, join)):
            yield finding


def _late_finding(analysis: Analyses, branch: Branch, gap: Gap, join: Offset) -> Draft | None:
    lanes, share, fix = analysis.reconvergence.lanes(branch), None, None
    if lanes is not None:
        late = lanes.late_issues or 0
        share = late / (analysis.totals().get(EXECUTED) or 1)
        if share < _LEAST_LATE_SHARE:
            return None
        severity = severity_of(share)
        costs = [Cost(late, "more issues", "measured"), Cost(share, "issues", "measured", "the function's")]
        fix = Fix(issues=parts(gap.offsets, late / max(late, sum(map(analysis.weight, gap.offsets)))))
    elif not is_avoidable(analysis, branch, gap):
        return None
    else:
        looped = analysis.nesting(join) > 0
        serious = looped and gap.forced_by and gap.memory_accesses
        severity = Severity.MEDIUM if serious else Severity.NOTE
        unit = "issues at most for each extra fragment" + (", every trip" if looped else "")
        costs = [Cost(gap.count, unit, "estimated")]
    meet = gap.offsets[0] if branch.post_dominator is None else branch.post_dominator
    words, cause = analysis.reconvergence.wording, str(analysis.uniformity.cause(branch.offset))
    facts = LateJoin(words.gap(gap), cause, meet, words.join(branch, join), words.lateness(branch))
    remedies = [_join_sooner(analysis, gap, meet)]
    offsets = (branch.offset, *gap.offsets)
    costing = Costing(costs, severity, share)
    return draft(analysis, LATE_RECONVERGENCE, branch.offset, offsets, facts, costing, remedies, fix)


def _join_sooner(analysis: Analyses, gap: Gap, meet: Offset) -> Remedy:
    words, at = analysis.reconvergence.wording, meet
    sync = f"__syncwarp() before {words.place(meet)}, with the mask of the lanes that get there."
    if gap.forced_by is None:
        text = f"Call {sync}"
    elif is_left_to_the_caller(analysis, gap):
        text = "Inline the function, or call __syncwarp() on its lanes straight after the call."
    else:
        at = gap.forced_by[0]
        text = (
            f"If {words.place(at)} is a continue, break, goto or early return, set a flag there and test "
            f"it instead. Or call {sync}"
        )
    return Remedy(RemedyKind.JOIN_SOONER, source=analysis.user_line(at), text=text)


def low_lane_use(analysis: Analyses) -> Iterator[Draft]:
    """How many lanes take a side is data, so this needs counts."""
    counts, issues = analysis.reconvergence.counts, analysis.totals().get(EXECUTED)
    if counts is None or not issues:
        return
    for idling in find_idling(analysis.reconvergence, counts):
        is_wasteful = idling.lost >= _LEAST_IDLE_SHARE * issues and idling.inside <= _FEW_LANES * idling.before
        if is_wasteful and not _retries_an_atomic(analysis, idling):
            yield _idle_finding(analysis, idling, idling.lost / issues)


def _retries_an_atomic(analysis: Analyses, idling: Idling) -> bool:
    """Whether the branch ends the loop that the compiler makes of an atomic which shared memory lacks."""
    block = analysis.code.cfg.block_at(idling.branch.offset).instructions if idling.branch else ()
    return any("CAST" in each.modifiers for each in block)


def _idle_finding(analysis: Analyses, idling: Idling, share: float) -> Draft:
    offsets, branch = frozenset(idling.runs.offsets), idling.branch
    if branch is None:
        offset, facts = min(offsets), IdleLanes(idling.inside, len(offsets), idling.before)
        remedy = Remedy(RemedyKind.BLOCK_SIZE, text="Launch blocks whose size is a multiple of 32.")
    else:
        offset, lanes = branch.offset, analysis.reconvergence.lanes(branch)
        ways = lanes.ways if lanes and branch.joins_at is not None else None
        facts = IdleLanes(idling.inside, len(offsets), idling.before, ways, str(analysis.uniformity.cause(offset)))
        remedy = Remedy(RemedyKind.REGROUP_LANES, text=_idle_advice(analysis, branch))
    costs = [Cost(idling.lost, "issue slots lost", "measured"), Cost(share, "slots", "measured", "the function's")]
    sampled = share_of(analysis, offsets) if (analysis.totals().get(SAMPLES) or 0) >= _ENOUGH_SAMPLES else None
    if sampled is not None:
        costs.append(share_cost(analysis, sampled))
        share = min(share, sampled)
    # With room to spare on every SM, fewer warps finish no sooner.
    fill = analysis.time and analysis.time.main.fill
    is_roomy = bool(fill and fill.share <= _ROOMY) and (
        branch is None or branch.joins_at is None or not _has_two_arms(analysis, branch)
    )
    packed = parts(offsets, min(1, idling.lost / sum(map(analysis.weight, offsets))))
    fix = Fix(issues=packed, is_rough=True, shortens_warps=not is_roomy)
    costing = Costing(costs, severity_of(share), share)
    return draft(analysis, LOW_LANE_USE, offset, offsets, facts, costing, [remedy], fix)


def _has_two_arms(analysis: Analyses, branch: Branch) -> bool:
    """Whether the lanes on both sides have work, which a split warp does in turn."""
    sides = analysis.code.cfg.block_at(branch.offset).successors
    return branch.post_dominator not in sides and not loop_left_by(analysis.code, branch.offset)


def _idle_advice(analysis: Analyses, branch: Branch) -> str:
    if loop_left_by(analysis.code, branch.offset):
        return "Lanes leave the loop after different trips: sort the work by length, or share one item's trips out."
    if branch.joins_at is None:
        return "Pack the work into full warps, or share out among the lanes what few of them now do."
    return "Give each warp one side: sort the work by the condition, or branch on the warp's index, not the lane's."


RULES = (late_reconvergence, low_lane_use)
