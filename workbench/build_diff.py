"""Two targets, compared function by function."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from ikp_wb.workbench.analysis.diff.change import Aspect, Change
from ikp_wb.workbench.analysis.diff.data import fingerprint
from ikp_wb.workbench.analysis.diff.functions import Comparison, FunctionDiff, Side, Status, declared_changes
from ikp_wb.workbench.analysis.diff.matching import EntryPair, match_entries
from ikp_wb.workbench.analysis.diff.selection import other_variants, unread_parts, with_callees, with_namesakes
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.run.changes import RunChange, run_change
from ikp_wb.workbench.errors import UsageError, WorkbenchError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.support.parallel import map_in_order
from ikp_wb.workbench.targets.batches import plan_batches

_Pair = tuple[Entry, Entry]


@dataclass(frozen=True, slots=True)
class BuildDiff:
    old: str
    new: str
    functions: tuple[FunctionDiff, ...]  # All of them, the most important first.
    warnings: tuple[str, ...]
    entries: tuple[EntryPair, ...] = field(repr=False)  # One pair for each of `functions`.
    time: RunChange | None = None  # Where both are recordings.

    @property
    def differs(self) -> bool:
        """Whether any code differs, if only in its scheduling. Two runs of the same code do not."""
        return any(function.status is not Status.SAME for function in self.functions)

    @property
    def unread(self) -> list[str]:
        """Why each part of the two targets that was left out could not be read."""
        return unread_parts(self.warnings)

    @property
    def tally(self) -> Counter[Status]:
        return Counter(function.status for function in self.functions)


def diff_programs(old: Program, new: Program, pattern: str | None = None) -> BuildDiff:
    """Compare the functions that `pattern` selects in either, and those that they call. None at all is an error."""
    pairs = _selected_pairs(old, new, pattern)
    found = {pair: diff for pair in pairs if (diff := _without_disassembly(old, new, pair))}
    batches = _batches([(a, b) for a, b in pairs if a and b and (a, b) not in found], new.options.jobs)
    warnings = [*old.warnings, *new.warnings, *_uneven_measurements(old, new, pairs)]
    results = map_in_order(lambda batch: _compare(old, new, batch), batches, new.options.jobs)
    for done, (batch, (diffs, said)) in enumerate(zip(batches, results, strict=True), start=1):
        found.update(zip(batch, diffs, strict=True))
        warnings += said
        new.options.progress("Comparing", done, len(batches))
    pairs.sort(key=lambda pair: _rank(found[pair]))
    functions = tuple(found[pair] for pair in pairs)
    paired = {before or after: after or before for before, after in pairs}
    time = run_change(old.run, new.run, {a: b for a, b in paired.items() if a and b}, whole=pattern is None)
    return BuildDiff(str(old.path), str(new.path), functions, tuple(dict.fromkeys(warnings)), tuple(pairs), time)


def _rank(diff: FunctionDiff) -> tuple[float, float]:
    """Time that was won or lost comes first, where it is known."""
    timed = any(change.aspect is Aspect.TIME for change in diff.changes)
    return -abs(diff.time_lost) * timed, -max((change.importance for change in diff.changes), default=0)


def _selected_pairs(old: Program, new: Program, pattern: str | None) -> list[EntryPair]:
    named: list[Sequence[Entry]] = []
    errors = []
    for program in old, new:
        try:
            named.append(program.select(pattern))
        except UsageError as error:
            named.append([])
            errors.append(error)
    if len(errors) == 2:
        raise errors[1]
    chosen = [with_callees(old.entries, named[0]), with_callees(new.entries, named[1])]
    wanted = {*chosen[0], *chosen[1]}
    chosen = [with_namesakes(old.entries, *chosen), with_namesakes(new.entries, *reversed(chosen))]
    chosen = [[*own, *other_variants(side.entries, own)] for side, own in zip((old, new), chosen, strict=True)]
    pairs = [pair for pair in match_entries(*chosen) if any(e and (e in wanted or not e.metadata) for e in pair)]
    if all(chosen) and not any(before and after for before, after in pairs):
        archs = [sorted({entry.arch for entry in entries}) for entries in chosen]
        if set(archs[0]).isdisjoint(archs[1]) and len(archs[0]) + len(archs[1]) > 2:
            problem = f"{old.path} is for {', '.join(archs[0])} and {new.path} for {', '.join(archs[1])}"
            raise UsageError(problem, "Choose one of each with --old-arch and --new-arch.")
    return pairs


def _without_disassembly(old: Program, new: Program, pair: EntryPair) -> FunctionDiff | None:
    before, after = pair
    if before is None or after is None:
        entry, status = (after, Status.ADDED) if after else (before, Status.REMOVED)
        assert entry is not None
        sizes = (entry.instruction_count, "instructions"), (entry.info.registers, "registers")
        figures = [f"{count:,} {noun}" for count, noun in (*sizes, (entry.spill_sites, "spill sites")) if count]
        change = Change(Aspect.FUNCTION, ", ".join([f"only in the {'new' if after else 'old'} build", *figures]), 35)
        return FunctionDiff(Side.of(before) if before else None, Side.of(after) if after else None, status, (change,))
    if (old.is_measured(before) and new.is_measured(after)) or before.info.size != after.info.size:
        return None
    if fingerprint(before.cubin(), before.name) != fingerprint(after.cubin(), after.name):
        return None
    return None if any(declared_changes(before, after)) else FunctionDiff(Side.of(before), Side.of(after), Status.SAME)


def _uneven_measurements(old: Program, new: Program, pairs: Sequence[EntryPair]) -> Iterator[str]:
    sides = [(old.is_measured(before), new.is_measured(after)) for before, after in pairs if before and after]
    if any(map(any, sides)) and not any(map(all, sides)):
        yield "no function is measured in both builds, so only their code is compared"


def _batches(pairs: Sequence[_Pair], jobs: int | None) -> list[list[_Pair]]:
    """Cut the pairs so that each batch takes one run of nvdisasm a side."""
    old_of = {after: before for before, after in pairs}
    return [
        [(old_of[after], after) for after in run]
        for batch in plan_batches(list(old_of), jobs)
        for _, run in groupby(batch, lambda after: old_of[after].cubin)
    ]


def _compare(old: Program, new: Program, batch: Sequence[_Pair]) -> tuple[list[FunctionDiff], list[str]]:
    olds, news = (
        _analyses(program, entries) for program, entries in zip((old, new), zip(*batch, strict=True), strict=True)
    )
    diffs = []
    warnings: list[str] = []
    while olds:  # Each pair is let go as soon as it is done with.
        comparison = Comparison(olds.pop(0), news.pop(0))
        diffs.append(comparison.summary)
        if comparison.summary.status is not Status.SAME:
            # The old build's source has changed since as a matter of course.
            warnings += comparison.new.warnings
    return diffs, warnings


def _analyses(program: Program, entries: Sequence[Entry]) -> list[FunctionAnalysis]:
    """A function that cannot be read is an error: left out, it would pass for one that has not changed."""
    analyses = []
    for entry, result in zip(entries, program.analyze_here(entries), strict=True):
        if not isinstance(result, FunctionAnalysis):
            raise WorkbenchError(f"cannot compare {entry.display_name} ({entry.arch}): {result.reason}", result.hint)
        analyses.append(result)
    return analyses
