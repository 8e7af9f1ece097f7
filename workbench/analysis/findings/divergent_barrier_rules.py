"""Warps that come to a block barrier in pieces."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.reconvergence.barriers import DividedBarriers, divided_barriers
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.analysis.findings.build_rules import sign_of_debug_build
from ikp_wb.workbench.analysis.findings.catalogue import BARRIER_UNDER_DIVERGENCE
from ikp_wb.workbench.analysis.findings.draft import Costing, Draft, draft
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity

_RETURN = re.compile(r"\breturn\b")
_SHORT_ARM = 8  # Lines to search, where the barrier is in another function.
_HARM = "undefined behaviour: a hang, or a barrier that orders nothing"
_IF_THEY_DIFFER = "none if the lanes of every warp agree; a recording shows whether they do"
_MOVE_IT = Remedy(
    RemedyKind.MOVE_BARRIER,
    text="Move the barrier to where every thread passes. If whole warps do agree, let ptxas see it: take the "
    "condition from __shfl_sync(~0u, x, 0) or a vote.",
)


class DividedBarrier(Struct, frozen=True):
    branch: str | None  # None where the barrier's own guard decides.
    cause: str
    other_barriers: tuple[Offset, ...]
    is_shown: bool  # By a count or a witness. Without one, it is only not ruled out.
    witness: int | None  # A thread that goes another way than the first lane of its warp.

    def headline(self) -> str:
        if self.is_shown:
            return "some lanes of a warp can reach a block barrier while others go elsewhere"
        return "a block barrier lies under a condition that may differ within a warp"

    def describe(self) -> str:
        decider = f"The branch at {self.branch}" if self.branch else "Its guard"
        sentences = [f"{decider} decides who gets there, and depends on {self.cause}"]
        if self.witness is not None:
            sentences.append(f"Threads {self.witness - self.witness % WARP_LANES} and {self.witness} go different ways")
        if self.other_barriers:
            sentences.append(f"The same goes for {', '.join(map(hex, self.other_barriers[:3]))}")
        return ". ".join(sentences)


def barrier_under_divergence(analysis: Analyses) -> Iterator[Draft]:
    """Undefined behaviour is claimed only on evidence. Without any, the finding is a note."""
    if not analysis.uniformity.graph.barriers:
        return
    branches = analysis.reconvergence.branches
    for found in divided_barriers(analysis.uniformity, analysis.dataflow, analysis.measured, branches):
        returns = _has_return_before(analysis, found) if found.may_be_return else False
        is_shown = returns is False and (bool(found.splits) or found.witness is not None)
        # With -G, shuffles and divisions are calls, which hide that lanes agree. A doubt is then worth nothing.
        if is_shown or not (returns or sign_of_debug_build(analysis.code)):
            yield _finding(analysis, found, is_shown)


def _has_return_before(analysis: Analyses, found: DividedBarriers) -> bool | None:
    """Whether the source returns between the branch and the barrier; None without the source."""
    branch, barrier = analysis.user_line(found.decided_at), analysis.user_line(found.barriers[0])
    lines = analysis.sources.lines(branch.file) if branch else None
    if branch is None or barrier is None or lines is None:
        return None
    last = barrier.line if barrier.file == branch.file and barrier.line >= branch.line else branch.line + _SHORT_ARM
    return any(_RETURN.search(line.partition("//")[0]) for line in lines[branch.line - 1 : last])


def _finding(analysis: Analyses, found: DividedBarriers, is_shown: bool) -> Draft:
    first, decided_at = found.barriers[0], found.decided_at
    branch = None if decided_at == first else analysis.reconvergence.wording.place(decided_at)
    costs = [Cost(None, _HARM if is_shown else _IF_THEY_DIFFER, "measured" if found.splits else "estimated")]
    if found.splits:
        costs.append(Cost(found.splits, "splits of a warp at the branch", "measured"))
    cause = str(analysis.uniformity.cause(decided_at))
    facts = DividedBarrier(branch, cause, found.barriers[1:], is_shown, found.witness)
    severity, offsets = Severity.HIGH if is_shown else Severity.NOTE, (decided_at, *found.barriers)
    costing = Costing(costs, severity)
    return draft(analysis, BARRIER_UNDER_DIVERGENCE, first, offsets, facts, costing, [_MOVE_IT])


RULES = (barrier_under_divergence,)
