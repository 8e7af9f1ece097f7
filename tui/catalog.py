"""The functions on offer, the most interesting first, and what was found in those that are not on show."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from threading import Lock
from typing import TypeVar

from textual.message import Message

from ikp_wb.tui.runtime.background import in_background
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.program import Program

Result = TypeVar("Result")

_FEW_KERNELS = 12  # With more, the app opens on the picker, and disassembles only what is opened.
_SURVEYED_INSTRUCTIONS = 20_000  # More would hold up the keys for too long.


@dataclass(frozen=True, slots=True, eq=False)
class Elsewhere:
    """A finding in another function."""

    entry: Entry
    finding: Finding


class OpenFunction(Message):
    """Asks the app for a function. One that goes `over` the function on show can be left by going back."""

    def __init__(self, entry: Entry, over: bool = False, finding: Finding | None = None) -> None:
        super().__init__()
        self.entry, self.over, self.finding = entry, over, finding


@dataclass(slots=True)
class _Kept:
    analysis: FunctionAnalysis | None = None
    lock: Lock = field(default_factory=Lock)


class Catalog:
    def __init__(self, program: Program, entries: Sequence[Entry]) -> None:
        self.program = program
        self.entries = ranked(program, entries)
        # Device functions are reached through calls and the picker.
        self.tour = [entry for entry in self.entries if entry.info.kind == "kernel"] or self.entries
        self.is_few = len(self.tour) <= _FEW_KERNELS
        small = self.is_few and sum(entry.instruction_count or 0 for entry in self.tour) <= _SURVEYED_INSTRUCTIONS
        self.unsurveyed = len(self.tour) - 1 if small else 0
        self._found: list[Elsewhere] = []
        self._kept: dict[Entry, _Kept] = {}  # Of many functions, only the last.

    async def work_on(self, entry: Entry, work: Callable[[FunctionAnalysis], Result]) -> Result:
        """Run `work` in the background on the function's analysis, which is made first if need be."""
        kept = self._kept.get(entry) or _Kept()
        self._kept = {**self._kept, entry: kept} if self.is_few else {entry: kept}

        def run() -> Result:
            # An analysis fills its caches as it goes, and the survey and a load may want the same one.
            with kept.lock:
                kept.analysis = kept.analysis or self.program.analyze(entry)
                return work(kept.analysis)

        try:
            return await in_background(run)
        except asyncio.CancelledError:
            self._kept.pop(entry, None)  # A tool may have been killed under it.
            raise

    async def survey(self) -> None:
        """Find what is wrong in each function of the tour. One that fails says why when it is opened."""
        found = []
        for entry in self.tour:
            with suppress(Exception):
                found += [Elsewhere(entry, finding) for finding in await self.work_on(entry, attrgetter("findings"))]
        self._found = sorted(found, key=lambda each: list(Severity).index(each.finding.severity))
        self.unsurveyed = 0

    def elsewhere(self, entry: Entry) -> list[Elsewhere]:
        return [each for each in self._found if each.entry is not entry and each.finding.severity is not Severity.NOTE]

    def name_of(self, entry: Entry) -> str:
        """Return a name that tells the entry from the rest of the tour."""
        namesakes = sum(other.display_name == entry.display_name for other in self.tour)
        return f"{entry.display_name} {entry.arch}" if namesakes > 1 else entry.display_name

    def callee(self, caller: Entry, name: str) -> Entry | None:
        """Return the function that a call names: the one in the caller's own cubin, if there are several."""
        named = [entry for entry in self.program.entries if entry.name == name and entry.arch == caller.arch]
        return min(named, key=lambda entry: entry.origin != caller.origin, default=None)


def ranked(program: Program, entries: Sequence[Entry]) -> list[Entry]:
    """Return the measured functions, the busiest first, then the others by their spills and size."""
    by_code = sorted(
        entries, key=lambda entry: (entry.info.kind != "kernel", -(entry.spill_sites or 0), -entry.info.size)
    )
    return list(dict.fromkeys((*program.busiest(entries), *by_code)))
