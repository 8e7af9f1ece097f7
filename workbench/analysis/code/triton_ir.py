"""A Triton kernel's TTGIR, linked to its instructions through the source lines that both come from."""

from collections import defaultdict
from collections.abc import Sequence

from ikp_wb.disasm.elf.lines import Chain
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.ttgir import IrLine
from ikp_wb.workbench.targets.sources import Owner, owner_of

_Place = tuple[tuple[str, int], ...]  # Files and lines, innermost first.


class TritonIr:
    """The link is as fine as a source line: the operations of one line share all of its instructions."""

    def __init__(self, code: Function, lines: Sequence[IrLine]) -> None:
        self.lines = lines
        self._code = code
        self._lines_at: defaultdict[_Place, list[IrLine]] = defaultdict(list)
        for line in lines:
            for place in _places(line):
                self._lines_at[place].append(line)
        offsets: defaultdict[_Place, set[Offset]] = defaultdict(set)
        for offset in code.index_of:
            offsets[_place(code.source(offset))].add(offset)
        self._offsets = {place: frozenset(some) for place, some in offsets.items() if place}

    def offsets_of(self, line: IrLine) -> frozenset[Offset]:
        return frozenset[Offset]().union(*(self._offsets.get(place, ()) for place in _places(line)))

    def lines_of(self, offset: Offset) -> Sequence[IrLine]:
        return self._lines_at.get(_place(self._code.source(offset)), ())


def _places(line: IrLine) -> set[_Place]:
    """Up to Triton 3.6, an inlined instruction has only its own line, unless the cache's PTX gave the calls."""
    is_operation = line.text.startswith(" ")  # The other lines define layouts and the module.
    return {_place(line.source), _place(line.source[:1])} - {()} if is_operation else set()


def _place(chain: Chain) -> _Place:
    """Triton's own functions, such as `tl.sum`, count under the line that calls them, if the chain has it."""
    lines = [(file, line) for file, line, _ in chain if line]
    return tuple([each for each in lines if owner_of(each[0]) is not Owner.TOOLKIT] or lines[:1])
