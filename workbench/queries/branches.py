"""A function's branches in the order that they deserve attention, and their summary."""

from ikp_wb.workbench.analysis.code.reconvergence import Branch, Level, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.census import VERDICT_KEYS
from ikp_wb.workbench.analysis.code.reconvergence.model import is_library_routine
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.support.figures import plural

_STEERING = {
    "regions": ("convergence region", None),
    "breaks": ("BREAK", None),
    "barrier_moves": ("BMOV", None),
    "warp_syncs": ("WARPSYNC", None),
    "collectives": ("collective", None),
    "block_barriers": ("block barrier", None),
    "indirect_branches": ("indirect branch", "indirect branches"),
    "indirect_calls": ("indirect call", None),
}


def ranked_branches(analysis: FunctionAnalysis) -> list[Branch]:
    """Return the measured worst first, else the late and the looped; those proven uniform come last."""
    reconvergence = analysis.reconvergence

    def rank(branch: Branch) -> tuple[bool, int, bool, bool, bool, int]:
        lanes = reconvergence.lanes(branch)
        lost = (lanes and lanes.lost_issues) or 0
        dull = branch.level is Level.LIKELY or is_library_routine(analysis.code.routine_of(branch.offset))
        late, exits = branch.verdict is Verdict.LATE, branch.verdict is Verdict.EXITS
        return branch.verdict is Verdict.UNIFORM, -lost, dull, not late, exits, -analysis.nesting(branch.offset)

    return sorted(reconvergence.branches, key=rank)


def branch_summary(analysis: FunctionAnalysis) -> str:
    census = analysis.reconvergence.census
    verdicts = [f"{census[key]:,} {verdict}" for verdict, key in VERDICT_KEYS.items() if census[key]]
    likely = f" ({census['likely_uniform']:,} of the unproven likely uniform)" if census["likely_uniform"] else ""
    branches = f"{plural(census['branches'], 'branch', 'branches')}: {', '.join(verdicts)}{likely}"
    steering = ", ".join(plural(census[key], *nouns) for key, nouns in _STEERING.items() if census[key])
    return "; ".join(filter(None, (branches if verdicts else "no branches", steering)))
