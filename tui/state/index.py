"""Look-ups that the panes make on every repaint, built once for a function."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import cache, partial
from itertools import chain
from typing import TypeVar

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.group import group_facts

Key = TypeVar("Key", bound=Hashable)
Offsets = frozenset[Offset]


class Index:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        code, sites = analysis.code, analysis.spills.sites
        self._analysis = analysis
        self.everything: Offsets = frozenset(code.index_of)
        self.joins: Offsets = frozenset(region.join for region in analysis.reconvergence.regions)
        self.by_frame = self._by_frame()
        self.by_ptx_line = {line: frozenset(some) for line, some in self._grouped(self.ptx_line).items() if line}
        self._line_of = {offset: line for line, offsets in analysis.by_line.items() for offset in offsets}
        self._by_block = {block: block.offsets for block in code.cfg.blocks}
        self.offsets_of = cache(self._offsets_of)
        stores, reloads = ({site.offset for site in sites if site.op == op} for op in ("store", "load"))
        # Each takes a set of instructions. `spills_in` gives how many are spill stores, and how many reloads.
        self.totals_of = cache(analysis.totals)
        self.metrics_of = cache(analysis.measure)
        self.facts_of = cache(partial(group_facts, analysis))
        self.lines_in = cache(self._lines_in)
        self.spills_in: Callable[[Offsets], tuple[int, int]] = cache(
            lambda some: (len(stores & some), len(reloads & some))
        )

    def ptx_line(self, offset: Offset) -> int | None:
        """ptxas's own subroutines come from no PTX: there, the line table only repeats the body's last row."""
        code = self._analysis.code
        return None if code.info.subroutines and code.routine_of(offset).is_builtin else code.ptx_line(offset)

    def lines_of(self, file: str) -> Mapping[int, Offsets]:
        return {line: offsets for (path, line), offsets in self.by_frame.items() if path == file}

    def _offsets_of(self, blocks: tuple[Block, ...]) -> Offsets:
        return frozenset(chain.from_iterable(map(self._by_block.__getitem__, blocks)))

    def _lines_in(self, offsets: Offsets) -> Mapping[tuple[str, int], list[Offset]]:
        """Group instructions by the user's line, in the code's order."""
        lines: dict[tuple[str, int], list[Offset]] = {}
        for offset in sorted(self._line_of.keys() & offsets):
            lines.setdefault(self._line_of[offset], []).append(offset)
        return lines

    def _by_frame(self) -> Mapping[tuple[str, int], Offsets]:
        """A source line has the instructions of whatever is inlined there, too."""
        lines: defaultdict[tuple[str, int], list[Offset]] = defaultdict(list)
        for frames, offsets in self._grouped(self._analysis.code.own_source).items():
            for frame in frames:
                if frame.line:
                    lines[frame[:2]] += offsets
        return {line: frozenset(offsets) for line, offsets in lines.items()}

    def _grouped(self, key_of: Callable[[Offset], Key]) -> Mapping[Key, list[Offset]]:
        groups: defaultdict[Key, list[Offset]] = defaultdict(list)
        for offset in self._analysis.code.index_of:
            groups[key_of(offset)].append(offset)
        return groups
