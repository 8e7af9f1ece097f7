"""What comes of analysing many functions: a result for each, and the warnings and failures on the way."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from ikp_wb.workbench.analysis.analyses import NO_LINE_INFO
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.parallel import Progress, no_progress
from ikp_wb.workbench.targets.batches import Batch

Result = TypeVar("Result")

_FAILURES_NAMED = 50


class Failure(Struct, frozen=True):
    """Why one function could not be analysed."""

    reason: str
    hint: str | None


# What became of one function, and the warnings of its analysis.
Outcome = tuple[Result | Failure, tuple[str, ...]]


class Results(Iterator[Result]):
    """Yields each result as it is ready. A function that fails is left out; if all fail, that is an error."""

    def __init__(
        self,
        batches: Sequence[Batch],
        outcomes: Iterable[Iterable[Outcome[Result]]],
        progress: Progress,
        opening: Iterable[str],
    ) -> None:
        self.failures: dict[Entry, Failure] = {}
        self._said = dict.fromkeys(opening)
        self._without_lines: list[Entry] = []
        self._analysed = 0
        self._results = self._run(batches, outcomes, progress if len(batches) > 1 else no_progress)

    def __next__(self) -> Result:
        return next(self._results)

    def warnings(self) -> list[str]:
        """Return those of opening the target, then those of the functions that have come so far."""
        said = [warning for warning in self._said if warning != NO_LINE_INFO]
        for entry, failure in list(self.failures.items())[:_FAILURES_NAMED]:
            said.append(f"{entry.display_name} ({entry.arch}) is left out: {failure.reason}")
        if len(self.failures) > _FAILURES_NAMED:
            said.append(f"{len(self.failures) - _FAILURES_NAMED:,} more functions failed, and are left out")
        if bare := self._without_lines:
            which = f"{len(bare):,} of {self._analysed:,} functions, such as {bare[0].display_name}"
            said.append(f"in {which}: {NO_LINE_INFO}" if len(bare) < self._analysed else NO_LINE_INFO)
        return said

    def _run(
        self, batches: Sequence[Batch], outcomes: Iterable[Iterable[Outcome[Result]]], progress: Progress
    ) -> Iterator[Result]:
        total = sum(map(len, batches))
        progress("Analysing", 0, total)
        for batch, results in zip(batches, outcomes, strict=True):
            for entry, (result, warnings) in zip(batch, results, strict=True):
                self._said.update(dict.fromkeys(warnings))
                if NO_LINE_INFO in warnings:
                    self._without_lines.append(entry)
                if isinstance(result, Failure):
                    self.failures[entry] = result
                else:
                    self._analysed += 1
                    yield result
            progress("Analysing", self._analysed + len(self.failures), total)
        if self.failures and not self._analysed:
            first = next(iter(self.failures.values()))
            raise WorkbenchError(first.reason, first.hint)
