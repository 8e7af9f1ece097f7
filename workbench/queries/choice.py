"""Which one function a question is about."""

from collections.abc import Sequence
from contextlib import suppress

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.analyses import AnalysisCache, by_interest
from ikp_wb.workbench.queries.places import WHOLE, NoSuchPlaceError, find_place

_MOST_SEARCHED = 16
_NAMED = 5


def function_with(program: Program, analyses: AnalysisCache, pattern: str | None, place: str) -> Entry:
    """Return the function that `pattern` selects. If it selects a few, the only one that has the place is meant."""

    def has_place(analysis: FunctionAnalysis) -> bool:
        with suppress(NoSuchPlaceError):
            return bool(find_place(analysis, place))
        return False

    entries = program.select(pattern)
    if 1 < len(entries) <= _MOST_SEARCHED and place != WHOLE:
        entries = tuple(entry for entry in entries if analyses.ask(entry, has_place)) or entries
    return only_one(program, entries)


def only_one(program: Program, entries: Sequence[Entry]) -> Entry:
    if len(entries) == 1:
        return entries[0]
    if len({entry.display_name for entry in entries}) == 1:
        archs = ", ".join(entry.arch for entry in entries)
        raise UsageError(f"{entries[0].display_name} is built for {archs}", "Choose one with --arch.")
    names = list(dict.fromkeys(entry.display_name for entry in by_interest(program, entries)))
    more = f"; and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    hint = f"Choose one with -k: {'; '.join(names[:_NAMED])}{more}."
    raise UsageError(f"{len(names):,} functions could be meant", hint)
