"""One heat metric over a function, with the sums that the panes ask for on every repaint."""

from functools import cache, cached_property
from heapq import nlargest

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.tui.state.index import Index, Offsets
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.heat import Heat
from ikp_wb.workbench.targets.sources import is_library

_HOT_SPOTS = 20


class Heatmap:
    def __init__(self, analysis: FunctionAnalysis, index: Index, heat: Heat) -> None:
        self._code, self._index, self.heat = analysis.code, index, heat
        # Each takes a set that is asked about again and again, such as a line's, a region's or a fold's.
        self.of = cache(heat.of)
        self.hottest = cache(heat.hottest)
        self.main_line = cache(self._main_line)

    def prepare(self) -> tuple[object, ...]:
        """Work out now whatever takes a pass over the whole function."""
        return self.heat.total, self.heat.peak, self.by_block, self.hot_spots, self.source_peak, self.ptx_peak

    @cached_property
    def by_block(self) -> Heat:
        """The same heat, with each block's at its start."""
        return Heat(self.heat.measure, {block.start: self.heat.of(block.offsets) for block in self._code.cfg.blocks})

    @cached_property
    def hot_spots(self) -> list[Offset]:
        """The hottest instructions, in order; where a block's are all alike, only its first."""
        heat, code = self.heat, self._code
        return nlargest(_HOT_SPOTS, filter(heat.at, code.cfg.by_start if heat.is_even else code.index_of), key=heat.at)

    @cached_property
    def source_peak(self) -> int:
        return max(map(self.heat.of, self._index.by_frame.values()), default=0)

    @cached_property
    def ptx_peak(self) -> int:
        return max(map(self.heat.of, self._index.by_ptx_line.values()), default=0)

    def _main_line(self, offsets: Offsets) -> Frame | None:
        """Return the user's line that has the most of the heat or, failing that, of the instructions."""
        lines = self._index.lines_in(offsets)

        def weight(line: tuple[str, int]) -> tuple[bool, int]:
            return not is_library(line[0]), self.heat.of(lines[line]) + len(lines[line])

        return Frame(*max(lines, key=weight)) if lines else None
