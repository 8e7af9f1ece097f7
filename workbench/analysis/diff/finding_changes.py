"""Findings that came, went, or changed their severity."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.diff.change import Aspect, Basis, Change, Place, Trend
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.support.figures import format_share

Moves = Mapping[Offset, Offset]  # Where each paired instruction of the old build is in the new.
_Keys = Callable[[Finding], Iterable[Hashable]]

_IMPORTANCE = {Severity.HIGH: 75, Severity.MEDIUM: 61, Severity.NOTE: 32}
_MUCH_SAVED = 0.15  # A change in what a fix would save that is beyond the model's noise.
_FIXED = 0.85  # A finding that went matters a little less than one that came.


def finding_changes(old: FunctionAnalysis, new: FunctionAnalysis, moves: Moves) -> Iterator[Change]:
    pairs = _pair_findings(old.untested_findings, new.untested_findings, moves)
    for place, finding in enumerate(new.untested_findings):
        now = _IMPORTANCE[finding.severity]
        if place not in pairs:
            what = f"new {finding.severity} finding {finding.rule}: {finding.message}"
            yield _change(what, now, Trend.WORSE, finding, None, finding.offset)
        elif (before := old.untested_findings[pairs[place]]).severity is not finding.severity:
            was = _IMPORTANCE[before.severity]
            what = f"{finding.rule} goes from {before.severity} to {finding.severity}: {finding.message}"
            yield _change(what, max(was * _FIXED, now), Trend.of_cost(was, now), finding, before.offset, finding.offset)
        elif before.saving and finding.saving and _costs_otherwise(before, finding):
            saved = f"{format_share(before.saving.share)} to {format_share(finding.saving.share)}"
            what = f"{finding.rule} goes from {saved} of the time: {finding.message}"
            trend = Trend.of_cost(before.saving.share, finding.saving.share)
            yield _change(what, now, trend, finding, before.offset, finding.offset)
    kept = set(pairs.values())
    for finding in (finding for place, finding in enumerate(old.untested_findings) if place not in kept):
        what = f"{finding.rule} is gone (was: {finding.message})"
        yield _change(what, _IMPORTANCE[finding.severity] * _FIXED, Trend.BETTER, finding, finding.offset, None)


def _costs_otherwise(old: Finding, new: Finding) -> bool:
    """Whether the rule saw something else, as a slow path in place of a fast one, or a fix would save much more."""
    was, now = (each.saving.share if each.saving else 0 for each in (old, new))
    return type(old.facts) is not type(new.facts) or abs(now - was) >= _MUCH_SAVED


def _pair_findings(olds: Sequence[Finding], news: Sequence[Finding], moves: Moves) -> dict[int, int]:
    """Return the place among the old of each new finding that is an old one: of its rule, and sharing a key."""
    keys: tuple[tuple[_Keys, _Keys], ...] = (
        (lambda old: [moves.get(old.offset)], lambda new: [new.offset]),
        (lambda old: map(moves.get, old.offsets), lambda new: sorted(new.offsets)),
        (lambda old: [old.source], lambda new: [new.source]),
        # Its instruction is gone, so another of its rule may be the same fault rewritten.
        (lambda old: [old.offset in moves], lambda _new: [False]),
    )
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for old_keys, new_keys in keys:
        holders: dict[Hashable, list[int]] = {}
        for place in range(len(olds) - 1, -1, -1):
            for key in old_keys(olds[place]):
                holders.setdefault((olds[place].rule, key), []).append(place)
        for place, finding in enumerate(news):
            for key in new_keys(finding):
                waiting = holders.get((finding.rule, key))
                while waiting and place not in pairs:
                    if (candidate := waiting.pop()) not in taken:
                        pairs[place] = candidate
                        taken.add(candidate)
    return pairs


def _change(what: str, importance: float, trend: Trend, finding: Finding, *offsets: Offset | None) -> Change:
    place = Place(str(finding.source or hex(finding.offset)), offsets[0], offsets[1], finding.source)
    basis = Basis.CODE if finding.share is None and finding.saving is None else Basis.MEASURED
    return Change(
        Aspect.FINDING,
        what,
        importance + 4 * (finding.saving.share if finding.saving else finding.share or 0),
        trend,
        place,
        basis,
    )
