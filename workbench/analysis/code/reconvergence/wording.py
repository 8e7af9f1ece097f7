"""A branch's story in plain sentences, for reports, findings and the TUI alike."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.steering import Steer, is_unanimous, steer_of, tests_convergence
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch, Gap, Lanes, Verdict
from ikp_wb.workbench.analysis.code.uniformity import Level
from ikp_wb.workbench.support.figures import format_count, plural

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.analyses import Analyses


def explain(analysis: "Analyses", branch: Branch) -> Iterator[str]:
    yield _can_it_split(analysis, branch)
    if branch.verdict is not Verdict.UNIFORM:
        yield _where_it_joins(analysis, branch)
    if branch.gap:
        yield f"{describe_gap(analysis, branch.gap).capitalize()}."
        yield f"The join is late because {describe_lateness(analysis, branch)}."
    if (lanes := analysis.reconvergence.lanes(branch)) and branch.verdict is not Verdict.UNIFORM:
        yield f"Measured: {describe_lanes(lanes)}."


def place(analysis: "Analyses", offset: Offset) -> str:
    line = analysis.user_line(offset)
    return f"{offset:#x} ({line})" if line else f"{offset:#x}"


def describe_join(analysis: "Analyses", branch: Branch, join: Offset) -> str:
    code = analysis.code
    caller = "" if code.routine_of(join) == code.routine_of(branch.offset) else ", in the caller"
    if steer_of(code.at(join)) in (Steer.JOIN, Steer.WARP_SYNC, Steer.BARRIER) and code.cubin.sm >= 70:
        return f"the {code.at(join).opcode} at {join:#x}{caller}"
    return f"{join:#x}" + (f", which the {branch.region.kind} names" if branch.region else caller)


def describe_gap(analysis: "Analyses", gap: Gap) -> str:
    accesses = len(analysis.reconvergence.memory_accesses(gap))
    memory = f", {plural(accesses, 'memory access', 'memory accesses')} among them" if accesses else ""
    return f"{plural(gap.count, 'instruction')} ({gap.runs}) {'runs' if gap.count == 1 else 'run'} in fragments{memory}"


def describe_lateness(analysis: "Analyses", branch: Branch) -> str:
    if branch.gap and branch.gap.forced_by:
        source, target = branch.gap.forced_by
        if steer_of(analysis.code.at(source)) is Steer.RETURN:
            return f"the subroutine has no join of its own, and returns from {source:#x} to {target:#x} in fragments"
        return f"the edge from {place(analysis, source)} to {target:#x} goes around the post-dominator"
    if (wait := analysis.reconvergence.wait_under(branch)) is not None:
        return f"ptxas holds no lanes back around the {analysis.code.at(wait).opcode} at {place(analysis, wait)}"
    return "ptxas gave the branch no join of its own, as it does where it expects no split"


def describe_lanes(lanes: Lanes) -> str:
    if lanes.before is None:
        return "it did not run"
    if lanes.splits == 0:
        return f"it never split a warp ({lanes.before:.1f} lanes)"
    widths = zip((lanes.before, lanes.inside, lanes.after), ("lanes before", "inside", "after"), strict=True)
    parts = [", ".join(f"{width:.1f} {when}" for width, when in widths if width is not None)]
    if lanes.ways is not None:
        parts.append(f"warps split {lanes.ways:.1f} ways")
    if lanes.lost_issues is not None:
        more = f", and {format_count(lanes.late_issues)} to the late join" if lanes.late_issues else ""
        parts.append(f"{format_count(lanes.lost_issues)} issue slots lost{more}")
    return "; ".join(parts)


def _can_it_split(analysis: "Analyses", branch: Branch) -> str:
    instruction = analysis.code.at(branch.offset)
    if branch.level is Level.UNIFORM:
        if tests_convergence(instruction):
            return "Proven uniform: it asks whether the warp is whole, and all the active lanes get one answer."
        reason = "all the active lanes take a BRA.U, or none" if is_unanimous(instruction) else "its lanes agree"
        return f"Proven uniform: {reason}, so it never splits a warp."
    cause = analysis.uniformity.cause(branch.offset)
    if branch.level is Level.LIKELY:
        return f"Likely uniform: it depends on {cause}, but splits no warp if blockDim.x is a multiple of 32."
    return f"{'It can split a warp' if cause and cause.is_evident else 'Not proven uniform'}: it depends on {cause}."


def _where_it_joins(analysis: "Analyses", branch: Branch) -> str:
    if branch.verdict is Verdict.EXITS:
        return "One side only exits or traps, so there is nothing to join."
    meet = branch.post_dominator
    if branch.joins_at is None:
        return "Nothing joins its lanes again" + ("." if meet is None else f", though their paths meet at {meet:#x}.")
    join = describe_join(analysis, branch, branch.joins_at)
    if branch.verdict is Verdict.EARLY:
        return f"Its lanes join at {join}, but for those that break out or exit first."
    if branch.verdict is Verdict.AT_POST_DOMINATOR:
        return f"Its lanes join as soon as they can, at {join}."
    where = "as they return" if meet is None else f"at {place(analysis, meet)}"
    return f"Its paths meet {where}, but its lanes join only at {join}."
