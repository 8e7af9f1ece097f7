"""What ties a function's part of the page to its code. The script selects whatever carries `data-code`."""

from collections.abc import Iterable
from itertools import groupby

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.html.markup import Content, Html, element

Facts = list[tuple[str, str]]  # Labels and their values. The first is the title.


class Links:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        self._index_of = analysis.code.index_of
        self.facts: list[Facts] = []  # What a click shows, by the number in `data-facts`.

    def runs(self, offsets: Iterable[Offset]) -> str:
        """Return the instructions' indexes as runs: `0-12,40`."""
        indexes = sorted(self._index_of[offset] for offset in offsets if offset in self._index_of)
        runs = ([index for _, index in run] for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]))
        return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    def remember(self, facts: Facts) -> int:
        self.facts.append(facts)
        return len(self.facts) - 1

    def to(self, offsets: Iterable[Offset], *content: Content, facts: Facts | None = None) -> Html:
        """Return a link that shows some instructions in the code panes."""
        if not (runs := self.runs(offsets)):
            return element("span", content)
        return element("button.link", content, data_code=runs, data_facts=self.remember(facts) if facts else None)
