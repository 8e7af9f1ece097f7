"""The places in a function that an address can name, such as `#gemm/code&at=gemm.cu:41`, and the links to them.

An offset (`0x1a0`) or a range of them needs no entry here: the script finds it in the SASS.
"""

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.group import group_facts
from ikp_wb.workbench.queries.instruction import instruction_facts, operand_facts
from ikp_wb.workbench.support.text import printable


class Link(NamedTuple):
    text: str
    href: str | None = None  # Without one it is plain text.
    depth: int = 0


def address(view: str, section: str, place: str) -> str:
    return f"#{view}/{section}&at={quote(printable(place), safe=':/@')}"


class Places:
    """Collects what the script needs to select each place. It is written into the page once the sections are made."""

    def __init__(self, analysis: FunctionAnalysis, view: str) -> None:
        self._analysis, self._view = analysis, view
        self._index_of = analysis.code.index_of
        self._places: dict[str, dict[str, object]] = {}
        self._facts: dict[Fact, int] = {}  # They repeat, so each is written once and then goes by its number.

    def add(self, name: str, offsets: Iterable[Offset], title: str, facts: Iterable[Fact] = (), **more: object) -> str:
        """Enter a place, unless it is there already, and return its name. The script's `Place` lists `more`."""
        name = printable(name)
        if name not in self._places:
            numbers = self._numbers(facts)
            self._places[name] = {"code": self.runs(offsets), "title": printable(title), "facts": numbers, **more}
        return name

    def add_group(self, name: str, offsets: Collection[Offset], title: str, **more: object) -> str:
        """Enter a place that shows the figures of its instructions together."""
        if printable(name) in self._places:
            return printable(name)
        return self.add(name, offsets, title, group_facts(self._analysis, offsets), **more)

    def link(self, place: str, text: str, depth: int = 0) -> Link:
        return Link(text, address(self._view, "code", place), depth)

    def link_to_offset(self, offset: int, text: str) -> Link:
        return self.link(hex(offset), text) if offset in self._index_of else Link(text)

    def runs(self, offsets: Iterable[Offset]) -> str:
        """Return the instructions' indexes as runs: `0-12,40`."""
        indexes = sorted(self._index_of[offset] for offset in offsets if offset in self._index_of)
        runs = ([index for _, index in run] for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]))
        return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    def data(self) -> dict[str, object]:
        analysis = self._analysis
        instructions = [
            self._numbers([*instruction_facts(analysis, offset), *operand_facts(analysis, offset)])
            for offset in self._index_of
        ]
        facts = [
            (fact.label, printable(fact.body), None if fact.offset is None else self._index_of.get(fact.offset))
            for fact in self._facts
        ]
        return {"places": list(self._places.items()), "instructions": instructions, "facts": facts}

    def _numbers(self, facts: Iterable[Fact]) -> list[int]:
        return [self._facts.setdefault(fact, len(self._facts)) for fact in facts]
