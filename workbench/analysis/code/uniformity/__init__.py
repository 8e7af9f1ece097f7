"""Which values are the same in all the lanes that run an instruction together, and so which branches cannot split."""

from functools import cached_property
from typing import TYPE_CHECKING

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.uniformity.causes import Cause, Level, Link, Source
from ikp_wb.workbench.analysis.code.uniformity.effects import Effects, find_effects
from ikp_wb.workbench.analysis.code.uniformity.one_lane import one_lane_nodes
from ikp_wb.workbench.analysis.code.uniformity.shapes import WholeRows
from ikp_wb.workbench.analysis.code.uniformity.spread import Spread
from ikp_wb.workbench.analysis.code.uniformity.trail import Trails
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegions
from ikp_wb.workbench.analysis.code.work import WARP_LANES

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.analyses import Analyses

__all__ = ["Cause", "Level", "Link", "Source", "Uniformity", "analyze_uniformity"]


class _Solution:
    def __init__(self, spread: Spread, dataflow: Dataflow, one_lane: set[int]) -> None:
        self.spread = spread
        self.one_lane = one_lane
        self.trails = Trails(spread, dataflow)

    def varies(self, index: int) -> bool:
        return index in self.spread.varying_reads and self.spread.graph.node_of(index) not in self.one_lane


class Uniformity:
    """Each part is worked out when first asked for."""

    def __init__(self, analysis: "Analyses") -> None:
        self._analysis = analysis
        self.graph = WarpGraph(analysis.code)
        self.regions = ConvergenceRegions(self.graph)

    def level(self, offset: Offset) -> Level:
        """Return whether an instruction's inputs can differ between its lanes: for a branch, whether it can split."""
        index = self._analysis.code.index_of[offset]
        if not self._proven.varies(index):
            return Level.UNIFORM
        return Level.VARYING if self._usual.varies(index) else Level.LIKELY

    def cause(self, offset: Offset) -> Cause | None:
        """Return why the instruction is not proven uniform."""
        trails = self._trails(offset)
        return trails.cause(self._analysis.code.index_of[offset]) if trails else None

    def trail(self, offset: Offset) -> tuple[Offset, ...]:
        """Return the instructions that lead from this one back to the source of its cause."""
        trails = self._trails(offset)
        return tuple(trails.offsets(self._analysis.code.index_of[offset])) if trails else ()

    def _trails(self, offset: Offset) -> Trails | None:
        level = self.level(offset)
        return None if level is Level.UNIFORM else (self._proven if level is Level.LIKELY else self._usual).trails

    @cached_property
    def _proven(self) -> _Solution:
        required = self._analysis.code.info.required_threads
        if required is not None and required[0] % WARP_LANES == 0:
            return self._with_whole_rows(assume_positive=False)
        return _Solution(Spread(self.graph, self.regions, self._effects), self._analysis.dataflow, set())

    @cached_property
    def _usual(self) -> _Solution:
        """The usual shapes are not assumed where the kernel or its launches say otherwise."""
        shapes = [self._analysis.code.info.required_threads, *(each.block for each in self._analysis.measured.shapes)]
        if any(shape is not None and shape[0] % WARP_LANES for shape in shapes):
            return self._proven
        return self._with_whole_rows(assume_positive=True)

    @cached_property
    def _effects(self) -> Effects:
        return find_effects(self._analysis, self.graph)

    def _with_whole_rows(self, *, assume_positive: bool) -> _Solution:
        rows = WholeRows(self._analysis, self._effects, assume_positive=assume_positive)
        one_lane = one_lane_nodes(self._analysis, self.graph)
        return _Solution(Spread(self.graph, self.regions, rows.effects(), one_lane), self._analysis.dataflow, one_lane)


def analyze_uniformity(analysis: "Analyses") -> Uniformity:
    return Uniformity(analysis)
