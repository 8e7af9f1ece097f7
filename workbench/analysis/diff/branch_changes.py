"""Branches that began or ceased to split warps, or whose lanes now join elsewhere."""

from collections import Counter
from collections.abc import Iterator, Mapping

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.reconvergence import Branch, Splitting, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.census import VERDICT_KEYS
from ikp_wb.workbench.analysis.diff.change import Aspect, Change, Place, Trend, from_to
from ikp_wb.workbench.analysis.function import FunctionAnalysis

# From the best to the worst: what becomes of the lanes of a branch that splits.
_OUTCOMES = {
    Verdict.EXITS: "only retires lanes",
    Verdict.AT_POST_DOMINATOR: "joins at once",
    Verdict.EARLY: "lets some lanes skip the join",
    Verdict.LATE: "joins late",
    Verdict.NEVER: "never joins",
}
_KEEPS_WARPS_WHOLE = {Splitting.CANNOT: "uniform", Splitting.DID_NOT: "not splitting"}
_SUPPOSED = frozenset((*VERDICT_KEYS.values(), "likely_uniform"))  # They count branches that may never split.


def reconvergence_changes(
    old: FunctionAnalysis, new: FunctionAnalysis, moves: Mapping[Offset, Offset]
) -> Iterator[Change]:
    """A branch that is merely not proven uniform is left out, on either side: nothing is known to have changed."""
    said = set()
    for before in old.reconvergence.branches:
        after = new.reconvergence.branch_at(moves[before.offset]) if before.offset in moves else None
        if after is None or (was := _badness(before)) is None or (now := _badness(after)) in (None, was):
            continue
        assert now is not None
        source = new.user_line(after.offset)
        place = Place(f"branch at {source or hex(after.offset)}", before.offset, after.offset, source)
        what = f"{_state(before)} to {_state(after)}: it now {_conduct(after)}"
        if (place.name, what) not in said:
            said.add((place.name, what))
            importance = 30 + 2 * abs(now - was) + 8 * bool(new.nesting(after.offset))
            yield Change(Aspect.RECONVERGENCE, what, importance, Trend.of_cost(was, now), place)
    olds, news = _tally(old), _tally(new)
    if parts := [f"{noun} {from_to(olds[noun], news[noun])}" for noun in {**olds, **news} if olds[noun] != news[noun]]:
        yield Change(Aspect.RECONVERGENCE, ", ".join(parts), 29, place=Place("control flow"))


def _badness(branch: Branch) -> int | None:
    """Return 0 for a branch that keeps warps whole, and None where that is not known."""
    if branch.splits:
        return 1 + list(_OUTCOMES).index(branch.verdict)
    return 0 if branch.splitting in _KEEPS_WARPS_WHOLE else None


def _state(branch: Branch) -> str:
    return _KEEPS_WARPS_WHOLE.get(branch.splitting, branch.verdict)


def _conduct(branch: Branch) -> str:
    if not branch.splits:
        return "never splits a warp" if branch.splitting is Splitting.CANNOT else "split no warp in the profile"
    return f"{'splits' if branch.splitting is Splitting.DID else 'can split'}, and {_OUTCOMES[branch.verdict]}"


def _tally(analysis: FunctionAnalysis) -> Counter[str]:
    census = analysis.reconvergence.census
    nouns = {key: key.replace("_", " ") for key in census if key not in _SUPPOSED} | {"regions": "convergence regions"}
    tally = Counter({noun: census[key] for key, noun in nouns.items()})
    splitting = Counter(branch.verdict for branch in analysis.reconvergence.branches if branch.splits)
    tally["splits that join late"], tally["splits that never join"] = splitting[Verdict.LATE], splitting[Verdict.NEVER]
    return tally
