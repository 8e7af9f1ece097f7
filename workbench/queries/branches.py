"""A function's branches in the order that they deserve attention, and their summary."""

from collections import Counter

from ikp_wb.workbench.analysis.code.reconvergence import Branch, Level, Splitting, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.model import is_library_routine
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.support.figures import plural

_SPLITTING = {
    Splitting.DID: "split",
    Splitting.CAN: "can split",
    Splitting.UNPROVEN: "unproven",
    Splitting.DID_NOT: "did not split",
    Splitting.NOT_RUN: "did not run",
    Splitting.CANNOT: "uniform",
}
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
    """Return first those that did split a warp, then those that evidently can. Among them, the costliest lead."""
    reconvergence, order = analysis.reconvergence, list(Splitting)

    def rank(branch: Branch) -> tuple[int, int, bool, bool, bool, int]:
        lanes = reconvergence.lanes(branch)
        lost = (lanes and lanes.lost_issues) or 0
        dull = branch.level is Level.LIKELY or is_library_routine(analysis.code.routine_of(branch.offset))
        late, exits = branch.verdict is Verdict.LATE, branch.verdict is Verdict.EXITS
        return order.index(branch.splitting), -lost, dull, not late, exits, -analysis.nesting(branch.offset)

    return sorted(reconvergence.branches, key=rank)


def verdict_label(branch: Branch) -> str:
    """Return the verdict of a branch that splits warps. For any other, what matters is that it does not."""
    if branch.splitting is Splitting.UNPROVEN and branch.level is Level.LIKELY:
        return "likely uniform"
    return branch.verdict.value if branch.splits else _SPLITTING[branch.splitting]


def branch_summary(analysis: FunctionAnalysis) -> str:
    """Return, for example, "9 branches: 2 split (1 at-post-dominator, 1 late), 3 did not split, 4 uniform"."""
    census, every = analysis.reconvergence.census, analysis.reconvergence.branches
    parts = []
    for splitting, words in _SPLITTING.items():
        alike = [branch for branch in every if branch.splitting is splitting]
        if alike and alike[0].splits:
            verdicts = Counter(branch.verdict for branch in alike)
            joins = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict])
            parts.append(f"{len(alike):,} {words} ({joins})")
        else:
            parts += [f"{count:,} {label}" for label, count in sorted(Counter(map(verdict_label, alike)).items())]
    branches = f"{plural(len(every), 'branch', 'branches')}: {', '.join(parts)}"
    steering = ", ".join(plural(census[key], *nouns) for key, nouns in _STEERING.items() if census[key])
    return "; ".join(filter(None, (branches if every else "no branches", steering)))
