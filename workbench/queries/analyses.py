"""The functions that are worth opening first, and their analyses, kept warm for a view that asks many questions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import TypeVar

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.program import Program

Result = TypeVar("Result")


@dataclass(slots=True)
class _Kept:
    analysis: FunctionAnalysis | None = None
    lock: Lock = field(default_factory=Lock)


class AnalysisCache:
    """Keeps the `most` analyses that were used last. Any thread may call it."""

    def __init__(self, program: Program, most: int) -> None:
        self._program, self._most = program, most
        self._kept: dict[Entry, _Kept] = {}  # The one used longest ago is first.
        self._lock = Lock()

    def ask(self, entry: Entry, question: Callable[[FunctionAnalysis], Result]) -> Result:
        """Return `question` of the function's analysis, which is made first if need be."""
        with self._lock:
            kept = self._kept[entry] = self._kept.pop(entry, _Kept())
            if len(self._kept) > self._most:
                del self._kept[next(iter(self._kept))]
        with kept.lock:  # An analysis fills its caches as it goes.
            kept.analysis = kept.analysis or self._program.analyze(entry)
            return question(kept.analysis)

    def forget(self, entry: Entry) -> None:
        with self._lock:
            self._kept.pop(entry, None)


def by_interest(program: Program, entries: Sequence[Entry]) -> list[Entry]:
    """Return the measured functions, the busiest first, then the others by their spills and size."""
    by_code = sorted(
        entries, key=lambda entry: (entry.info.kind != "kernel", -(entry.spill_sites or 0), -entry.info.size)
    )
    return list(dict.fromkeys((*program.busiest(entries), *by_code)))
