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
# Of one branch, and of several.
_VERDICTS = {
    Verdict.EXITS: ("exits", "exit"),
    Verdict.EARLY: ("joins early", "join early"),
    Verdict.AT_POST_DOMINATOR: ("joins on time", "join on time"),
    Verdict.LATE: ("joins late", "join late"),
    Verdict.NEVER: ("never joins", "never join"),
    Verdict.UNIFORM: ("uniform", "uniform"),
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
    return _VERDICTS[branch.verdict][0] if branch.splits else _SPLITTING[branch.splitting]


def branch_summary(analysis: FunctionAnalysis) -> str:
    """Return the branches by whether they split, and then what else steers the warp."""
    census = analysis.reconvergence.census
    steering = ", ".join(plural(census[key], *nouns) for key, nouns in _STEERING.items() if census[key])
    return "; ".join(filter(None, (splitting_summary(analysis), steering)))


def splitting_summary(analysis: FunctionAnalysis) -> str:
    """Return, for example, "9 branches: 2 split (1 joins on time, 1 joins late), 3 did not split, 4 uniform"."""
    every = analysis.reconvergence.branches
    parts = []
    for splitting, words in _SPLITTING.items():
        alike = [branch for branch in every if branch.splitting is splitting]
        if alike and alike[0].splits:
            verdicts = Counter(branch.verdict for branch in alike)
            joins = ", ".join(plural(verdicts[each], *_VERDICTS[each]) for each in Verdict if verdicts[each])
            parts.append(f"{len(alike):,} {words} ({joins})")
        else:
            parts += [f"{count:,} {label}" for label, count in sorted(Counter(map(verdict_label, alike)).items())]
    return f"{plural(len(every), 'branch', 'branches')}: {', '.join(parts)}" if every else "no branches"
