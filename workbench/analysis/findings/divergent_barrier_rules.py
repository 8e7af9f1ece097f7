"""Warps that come to a block barrier in pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.reconvergence.barriers import barriers_under, names_thread_count
from ikp_wb.workbench.analysis.findings.catalogue import BARRIER_UNDER_DIVERGENCE
from ikp_wb.workbench.analysis.findings.divergence_rules import differs_by_nature, splits
from ikp_wb.workbench.analysis.findings.draft import Draft, draft
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.metrics import DIVERGENT

_PLAIN_TEST = 3  # Instructions, as in `if (threadIdx.x & 1)`: the mask, the comparison and the branch.
_MOVE_IT = Remedy(
    RemedyKind.MOVE_BARRIER,
    text="Move the barrier to where every thread passes. If whole warps do agree, let ptxas see it: take the "
    "condition from __shfl_sync(~0u, x, 0) or a vote.",
)


@dataclass(frozen=True, slots=True)
class DividedBarrier:
    branch: str | None  # None where the barrier's own guard decides.
    cause: str
    other_barriers: tuple[Offset, ...]

    def headline(self) -> str:
        return "some lanes of a warp can reach a block barrier while others go elsewhere"

    def describe(self) -> str:
        decider = f"The branch at {self.branch}" if self.branch else "Its guard"
        others = ", ".join(f"{each:#x}" for each in self.other_barriers[:3])
        return f"{decider} decides who gets there, and depends on {self.cause}" + (
            f". The same goes for {others}" if others else ""
        )


def barrier_under_divergence(analysis: Analyses) -> Iterator[Draft]:
    """One finding for each branch that a barrier hangs on, or guard that it has."""
    reconvergence, graph = analysis.reconvergence, analysis.reconvergence.graph
    # A barrier for so many threads lies under a test of the thread's index by design, and counts whole warps.
    counted = analysis.measured.has(DIVERGENT)
    suspects = sorted(node for node in graph.barriers if counted or not names_thread_count(graph.last(node)))
    if not suspects:
        return
    splitting = (branch for branch in reconvergence.branches if splits(analysis, branch.offset))
    told: set[Offset] = set()
    for branch, barriers in barriers_under(graph, splitting, suspects):
        if not told.issuperset(barriers):
            told.update(barriers)
            yield _barrier_finding(analysis, barriers, branch.offset)
    for barrier in map(graph.last, suspects):
        unjudged = barrier.guard and barrier.offset not in told and not names_thread_count(barrier)
        if unjudged and differs_by_nature(analysis, barrier.offset):
            yield _barrier_finding(analysis, [barrier.offset], barrier.offset)


def _barrier_finding(analysis: Analyses, barriers: Sequence[Offset], decided_at: Offset) -> Draft:
    first, cause = barriers[0], str(analysis.uniformity.cause(decided_at))
    branch = None if decided_at == first else analysis.reconvergence.wording.place(decided_at)
    split = analysis.measured.at(DIVERGENT, decided_at) if branch else None
    harm = "undefined behaviour unless whole warps agree: a hang, or a barrier that orders nothing"
    costs = [Cost(None, harm, "measured" if split else "estimated")]
    if split:
        costs.append(Cost(split, "splits of a warp at the branch", "measured"))
    severity = Severity.HIGH if split or len(analysis.uniformity.trail(decided_at)) <= _PLAIN_TEST else Severity.MEDIUM
    facts = DividedBarrier(branch, cause, tuple(barriers[1:]))
    return draft(analysis, BARRIER_UNDER_DIVERGENCE, first, (decided_at, *barriers), facts, costs, [_MOVE_IT], severity)


RULES = (barrier_under_divergence,)
