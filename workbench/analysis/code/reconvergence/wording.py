"""A branch's story in plain sentences, for reports, findings and the TUI alike."""

from collections.abc import Iterator

from ikp_wb.disasm.flow.steering import Steer, is_unanimous, steer_of, tests_convergence
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.attribution import Attribution
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch, Gap, Lanes, Splitting, Verdict
from ikp_wb.workbench.analysis.code.uniformity import Level, Uniformity
from ikp_wb.workbench.support.figures import format_count, plural


class Wording:
    def __init__(self, uniformity: Uniformity, lines: Attribution) -> None:
        self._code = uniformity.graph.code
        self._uniformity = uniformity
        self._lines = lines

    def explain(self, branch: Branch, lanes: Lanes | None) -> Iterator[str]:
        yield self._can_it_split(branch)
        if branch.splits:
            yield self._where_it_joins(branch)
        elif branch.verdict is not Verdict.UNIFORM:
            supposed = self._where_it_joins(branch)
            yield f"If it did split: {supposed[0].lower()}{supposed[1:]}"
        if branch.gap and branch.splits:
            yield f"{self.gap(branch.gap).capitalize()}."
            yield f"The join is late because {self.lateness(branch)}."
        if lanes and branch.verdict is not Verdict.UNIFORM:
            yield f"Measured: {describe_lanes(lanes)}."

    def place(self, offset: Offset) -> str:
        line = self._lines.user_line(offset)
        return f"{offset:#x} ({line})" if line else f"{offset:#x}"

    def join(self, branch: Branch, join: Offset) -> str:
        code = self._code
        caller = "" if code.routine_of(join) == code.routine_of(branch.offset) else ", in the caller"
        if steer_of(code.at(join)) in (Steer.JOIN, Steer.WARP_SYNC, Steer.BARRIER) and code.cubin.sm >= 70:
            return f"the {code.at(join).opcode} at {join:#x}{caller}"
        return f"{join:#x}" + (f", which the {branch.region.kind} names" if branch.region else caller)

    def gap(self, gap: Gap) -> str:
        accesses = len(gap.memory_accesses)
        memory = f", {plural(accesses, 'memory access', 'memory accesses')} among them" if accesses else ""
        run = "runs" if gap.count == 1 else "run"
        return f"{plural(gap.count, 'instruction')} ({gap.runs}) {run} in fragments{memory}"

    def lateness(self, branch: Branch) -> str:
        if branch.gap and branch.gap.forced_by:
            source, target = branch.gap.forced_by
            if steer_of(self._code.at(source)) is Steer.RETURN:
                way = f"{source:#x} to {target:#x}"
                return f"the subroutine has no join of its own, and returns from {way} in fragments"
            return f"the edge from {self.place(source)} to {target:#x} goes around the post-dominator"
        if (wait := self._uniformity.graph.wait_under(branch.offset)) is not None:
            return f"ptxas holds no lanes back around the {self._code.at(wait).opcode} at {self.place(wait)}"
        return "ptxas gave the branch no join of its own, as it does where it expects no split"

    def _can_it_split(self, branch: Branch) -> str:
        instruction = self._code.at(branch.offset)
        if branch.level is Level.UNIFORM:
            if tests_convergence(instruction):
                return "Proven uniform: it asks whether the warp is whole, and all the active lanes get one answer."
            reason = "all the active lanes take a BRA.U, or none" if is_unanimous(instruction) else "its lanes agree"
            return f"Proven uniform: {reason}, so it never splits a warp."
        cause = self._uniformity.cause(branch.offset)
        if branch.splitting is Splitting.DID:
            return f"It split warps: it depends on {cause}."
        if branch.level is Level.LIKELY:
            return f"Likely uniform: it depends on {cause}, but splits no warp if blockDim.x is a multiple of 32."
        claim = "It can split a warp" if self._uniformity.differs_by_nature(branch.offset) else "Not proven uniform"
        return f"{claim}: it depends on {cause}."

    def _where_it_joins(self, branch: Branch) -> str:
        if branch.verdict is Verdict.EXITS:
            return "One side only exits or traps, so there is nothing to join."
        meet = branch.post_dominator
        if branch.joins_at is None:
            though = "" if meet is None else f", though their paths meet at {meet:#x}"
            return f"Nothing joins its lanes again{though}."
        join = self.join(branch, branch.joins_at)
        if branch.verdict is Verdict.EARLY:
            return f"Its lanes join at {join}, but for those that break out or exit first."
        if branch.verdict is Verdict.AT_POST_DOMINATOR:
            return f"Its lanes join as soon as they can, at {join}."
        where = "as they return" if meet is None else f"at {self.place(meet)}"
        return f"Its paths meet {where}, but its lanes join only at {join}."


def describe_lanes(lanes: Lanes) -> str:
    if lanes.before is None:
        return "it did not run"
    if lanes.splits == 0:
        return f"it never split a warp ({lanes.before:.1f} lanes)"
    widths = zip((lanes.before, lanes.inside, lanes.after), ("lanes before", "inside", "after"), strict=True)
    parts = [", ".join(f"{width:.1f} {when}" for width, when in widths if width is not None)]
    if lanes.ways is not None:
        parts.append(f"warps split {lanes.ways:.1f} ways" if round(lanes.ways, 1) > 1 else "few warps split")
    if lanes.lost_issues is not None:
        more = f", and {format_count(lanes.late_issues)} to the late join" if lanes.late_issues else ""
        parts.append(f"{format_count(lanes.lost_issues)} issue slots lost{more}")
    return "; ".join(parts)
