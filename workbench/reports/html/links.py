"""What ties a function's part of the page to its code. The script selects whatever carries `data-code`."""

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.group import group_facts


class Link(NamedTuple):
    text: str
    code: str = ""  # The instructions that it selects; with none it is plain text.
    facts: int | None = None
    href: str | None = None
    depth: int | None = None


class Links:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        self._analysis, self._index_of = analysis, analysis.code.index_of
        self.facts: list[list[Fact]] = []  # What a click shows, title first, by the number in `data-facts`.

    def runs(self, offsets: Iterable[Offset]) -> str:
        """Return the instructions' indexes as runs: `0-12,40`."""
        indexes = sorted(self._index_of[offset] for offset in offsets if offset in self._index_of)
        runs = ([index for _, index in run] for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]))
        return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    def describe(self, title: str, offsets: Collection[Offset]) -> int:
        return self.remember([Fact(None, title), *group_facts(self._analysis, offsets)])

    def remember(self, facts: list[Fact]) -> int:
        self.facts.append(facts)
        return len(self.facts) - 1

    def to(self, offsets: Iterable[Offset], text: str, facts: int | None = None) -> Link:
        """Return a link that shows some instructions in the code panes."""
        return Link(text, self.runs(offsets), facts)
