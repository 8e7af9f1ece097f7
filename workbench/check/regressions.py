"""One function against its record in the baseline. Old problems pass, wherever their lines have moved."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ikp_wb.workbench.analysis.diff.change import called_in_a_loop, spill_growth
from ikp_wb.workbench.analysis.findings.catalogue import DEBUG_BUILD, SPILL_IN_LOOP
from ikp_wb.workbench.check.baseline import KnownFinding, LoopSpills, Record
from ikp_wb.workbench.check.rules import MORE_REGISTERS
from ikp_wb.workbench.check.survey import Spot, Survey
from ikp_wb.workbench.model.finding import Severity

_Item = TypeVar("_Item", LoopSpills, KnownFinding)
_SEVERITIES = list(reversed(Severity))


@dataclass(frozen=True, slots=True)
class Problem:
    rule: str
    spot: Spot
    message: str
    code: str | None = None  # What tells it from the function's other problems of that rule.
    advice: str | None = None


def find_regressions(now: Survey, known: Record | None, fail_on: Severity, register_slack: int) -> Iterator[Problem]:
    """Without a record the function is new, and so are all its problems."""
    record = now.record
    loops = _partners(record.loop_spills, known.loop_spills if known else (), now.surviving, _loop_covers, _loop_size)
    for loop, spot, was in zip(record.loop_spills, now.loops, loops, strict=True):
        before = was or LoopSpills(loop.depth, 0, 0, None)
        if not _loop_covers(before, loop):
            yield Problem(SPILL_IN_LOOP, spot, _describe_growth(before, loop, spot), loop.code, now.spill_advice)
    if known and known.registers and record.registers and record.registers > known.registers + register_slack:
        yield Problem(MORE_REGISTERS, now.start, f"registers {known.registers} to {record.registers}")
    for rule in dict.fromkeys(finding.rule for finding in record.findings):
        yield from _new_findings(now, known, rule, fail_on)


def _describe_growth(old: LoopSpills, new: LoopSpills, spot: Spot) -> str:
    if spot.subroutine:
        where, each = called_in_a_loop(spot.subroutine), "a call"
    else:
        where, each = f"loop at {spot.source or hex(spot.offset)}", "a trip"
    if moved := spill_growth((old.reloads, new.reloads), (old.stores, new.stores)):
        deeper = f", now {new.depth} loops deep" if new.depth > old.depth else ""
        return f"{where}: {moved} {each}{deeper}"
    return f"{where}: its spills are now {new.depth} loops deep, not {old.depth}"


def _new_findings(now: Survey, known: Record | None, rule: str, fail_on: Severity) -> Iterator[Problem]:
    found = [pair for pair in zip(now.record.findings, now.findings, strict=True) if pair[0].rule == rule]
    earlier = [finding for finding in (known.findings if known else ()) if finding.rule == rule]
    partners = _partners([brief for brief, _ in found], earlier, now.surviving, _finding_covers, _finding_size)
    for (brief, (finding, spot)), was in zip(found, partners, strict=True):
        if fails_at(brief.severity, fail_on) and not (was and _finding_covers(was, brief)):
            lead = f"was {was.severity}, now {finding.severity}" if was else f"new {finding.severity} finding"
            yield Problem(rule, spot, f"{lead}: {finding.message}", brief.code, finding.advice)


def fails_at(severity: Severity, fail_on: Severity) -> bool:
    return _SEVERITIES.index(severity) >= _SEVERITIES.index(fail_on)


def has_improved(now: Record, known: Record) -> bool:
    """Whether the baseline allows more than the function now needs."""

    def load(record: Record) -> tuple[int, ...]:
        spills = sum(map(_loop_size, record.loop_spills))
        return record.registers or 0, spills, sum(_finding_size(finding) + 1 for finding in record.findings)

    # An unoptimised build often has fewer registers, and no other finding is looked for in it.
    is_debug = any(finding.rule == DEBUG_BUILD for finding in now.findings)
    return not is_debug and any(new < old for new, old in zip(load(now), load(known), strict=True))


def _partners(
    found: Sequence[_Item],
    known: Sequence[_Item],
    surviving: frozenset[str],
    covers: Callable[[_Item, _Item], bool],
    size: Callable[[_Item], int],
) -> list[_Item | None]:
    """Return the known problem that each found one is, if any.

    One that was mended excuses no other: a known problem stands for one on another line only if its own line is gone,
    as after an edit, or if either line is unknown.
    """

    def may_be(old: _Item, new: _Item) -> bool:
        return old.code is None or new.code is None or old.code not in surviving

    tests: tuple[Callable[[_Item, _Item], bool], ...] = (
        lambda old, new: old.code == new.code and covers(old, new),
        lambda old, new: old.code == new.code and new.code is not None,
        lambda old, new: may_be(old, new) and covers(old, new),
        may_be,
    )
    unchanged = Counter(known)
    partners: list[_Item | None] = []
    for item in found:
        partners.append(item if unchanged[item] > 0 else None)
        unchanged[item] -= 1
    left = sorted(unchanged.elements(), key=size)
    for test in tests:
        for index in sorted(range(len(found)), key=lambda index: -size(found[index])):
            if partners[index] is None and (match := next((old for old in left if test(old, found[index])), None)):
                partners[index] = match
                left.remove(match)
    return partners


def _loop_size(loop: LoopSpills) -> int:
    return loop.reloads + loop.stores


def _loop_covers(old: LoopSpills, new: LoopSpills) -> bool:
    return _loop_size(new) <= _loop_size(old) and new.depth <= old.depth


def _finding_size(finding: KnownFinding) -> int:
    return _SEVERITIES.index(finding.severity)


def _finding_covers(old: KnownFinding, new: KnownFinding) -> bool:
    return _finding_size(new) <= _finding_size(old)
