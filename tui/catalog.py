"""The functions on offer, the most interesting first, and what was found in those that are not on show."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from textual.message import Message

from ikp_wb.tui.runtime.background import in_background
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.program import Program
from ikp_wb.workbench.queries.analyses import AnalysisCache, by_interest
from ikp_wb.workbench.queries.findings import Found, found_in, ranked

Result = TypeVar("Result")

_FEW_KERNELS = 12  # With more, the app opens on the picker, and disassembles only what is opened.
_SURVEYED_INSTRUCTIONS = 20_000  # More would hold up the keys for too long.


class OpenFunction(Message):
    """Asks the app for a function. One that goes `over` the function on show can be left by going back."""

    def __init__(self, entry: Entry, over: bool = False, finding: Finding | None = None) -> None:
        super().__init__()
        self.entry, self.over, self.finding = entry, over, finding


class Catalog:
    def __init__(self, program: Program, entries: Sequence[Entry]) -> None:
        self.program = program
        self.entries = by_interest(program, entries)
        # Device functions are reached through calls and the picker.
        self.tour = [entry for entry in self.entries if entry.info.kind == "kernel"] or self.entries
        self.is_few = len(self.tour) <= _FEW_KERNELS
        small = self.is_few and sum(entry.instruction_count or 0 for entry in self.tour) <= _SURVEYED_INSTRUCTIONS
        self.unsurveyed = len(self.tour) - 1 if small else 0
        self._found: list[Found[Entry]] = []
        self._analyses = AnalysisCache(program, 2 * _FEW_KERNELS if self.is_few else 1)

    async def work_on(self, entry: Entry, work: Callable[[FunctionAnalysis], Result]) -> Result:
        """Run `work` in the background on the function's analysis, which is made first if need be."""
        try:
            return await in_background(partial(self._analyses.ask, entry, work))
        except asyncio.CancelledError:
            self._analyses.forget(entry)  # A tool may have been killed under it.
            raise

    async def survey(self) -> None:
        """Find what is wrong in each function of the tour. One that fails says why when it is opened."""
        found = []
        for entry in self.tour:
            with suppress(Exception):
                found += await self.work_on(entry, lambda analysis: found_in(analysis, analysis.entry))
        self._found = [each for each in ranked(found) if each.finding.severity is not Severity.NOTE]
        self.unsurveyed = 0

    def elsewhere(self, entry: Entry) -> list[Found[Entry]]:
        return [each for each in self._found if each.function is not entry]

    def name_of(self, entry: Entry) -> str:
        """Return a name that tells the entry from the rest of the tour."""
        namesakes = sum(other.display_name == entry.display_name for other in self.tour)
        return f"{entry.display_name} {entry.arch}" if namesakes > 1 else entry.display_name

    def callee(self, caller: Entry, name: str) -> Entry | None:
        """Return the function that a call names: the one in the caller's own cubin, if there are several."""
        named = [entry for entry in self.program.entries if entry.name == name and entry.arch == caller.arch]
        return min(named, key=lambda entry: entry.origin != caller.origin, default=None)
