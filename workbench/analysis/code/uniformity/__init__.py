"""Which values are the same in all the lanes that run an instruction together, and so which branches cannot split."""

from collections.abc import Sequence
from functools import cached_property

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.spills import Spills
from ikp_wb.workbench.analysis.code.uniformity.by_index import ByIndex, first_dissenter
from ikp_wb.workbench.analysis.code.uniformity.causes import Cause, Level, Link, Source
from ikp_wb.workbench.analysis.code.uniformity.effects import Effects, find_effects
from ikp_wb.workbench.analysis.code.uniformity.one_lane import one_lane_nodes
from ikp_wb.workbench.analysis.code.uniformity.shapes import WholeRows
from ikp_wb.workbench.analysis.code.uniformity.spread import Spread
from ikp_wb.workbench.analysis.code.uniformity.trail import Trails
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegions
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.model.measurements import LaunchShape

__all__ = ["Cause", "Level", "Link", "Source", "Uniformity"]


class _Solution:
    def __init__(self, spread: Spread, dataflow: Dataflow, one_lane: set[int]) -> None:
        self.spread = spread
        self.one_lane = one_lane
        self.trails = Trails(spread, dataflow)

    def varies(self, index: int) -> bool:
        return index in self.spread.varying_reads and self.spread.graph.node_of(index) not in self.one_lane


class Uniformity:
    """Each part is worked out when first asked for."""

    def __init__(self, code: Function, dataflow: Dataflow, spills: Spills, shapes: Sequence[LaunchShape]) -> None:
        self._code = code
        self._dataflow = dataflow
        self._spills = spills
        self._block_shapes = [*filter(None, [code.info.required_threads]), *(each.block for each in shapes)]
        self._by_index = ByIndex(dataflow)
        self.graph = WarpGraph(code)
        self.regions = ConvergenceRegions(self.graph)

    def level(self, offset: Offset) -> Level:
        """Return whether an instruction's inputs can differ between its lanes: for a branch, whether it can split."""
        index = self._code.index_of[offset]
        if not self._proven.varies(index):
            return Level.UNIFORM
        return Level.VARYING if self._usual.varies(index) else Level.LIKELY

    def cause(self, offset: Offset) -> Cause | None:
        """Return why the instruction is not proven uniform."""
        trails = self._trails(offset)
        return trails.cause(self._code.index_of[offset]) if trails else None

    def differs_by_nature(self, offset: Offset) -> bool:
        """Return whether lanes are meant to differ at a branch or a guard, rather than just not proven to agree."""
        cause = self.cause(offset)
        if self.level(offset) is not Level.VARYING or cause is None or not cause.is_evident:
            return False
        ways = self._ways_by_index(offset)
        return ways is None or first_dissenter(ways) is not None

    def witness(self, offset: Offset) -> int | None:
        """Return a thread that is sure to go another way at a branch or a guard than the first lane of its warp."""
        ways = self._ways_by_index(offset)
        thread = None if ways is None else first_dissenter(ways)
        known = [shape[0] for shape in self._block_shapes]
        # A block of unknown size is taken to have one warp's worth of threads.
        return thread if thread is not None and thread < max(known, default=WARP_LANES) else None

    def _ways_by_index(self, offset: Offset) -> list[int] | None:
        has_whole_rows = all(shape[0] % WARP_LANES == 0 for shape in self._block_shapes)
        return self._by_index.ways(self._code.at(offset)) if has_whole_rows else None

    def trail(self, offset: Offset) -> tuple[Offset, ...]:
        """Return the instructions that lead from this one back to the source of its cause."""
        trails = self._trails(offset)
        return tuple(trails.offsets(self._code.index_of[offset])) if trails else ()

    def _trails(self, offset: Offset) -> Trails | None:
        level = self.level(offset)
        return None if level is Level.UNIFORM else (self._proven if level is Level.LIKELY else self._usual).trails

    @cached_property
    def _proven(self) -> _Solution:
        required = self._code.info.required_threads
        if required is not None and required[0] % WARP_LANES == 0:
            return self._with_whole_rows(assume_positive=False)
        one_lane = one_lane_nodes(self.graph, self._dataflow, whole_rows=False)
        return _Solution(Spread(self.graph, self.regions, self._effects, one_lane), self._dataflow, one_lane)

    @cached_property
    def _usual(self) -> _Solution:
        """The usual shapes are not assumed where the kernel or its launches say otherwise."""
        if any(shape[0] % WARP_LANES for shape in self._block_shapes):
            return self._proven
        return self._with_whole_rows(assume_positive=True)

    @cached_property
    def _effects(self) -> Effects:
        return find_effects(self.graph, self._dataflow, self._spills)

    def _with_whole_rows(self, *, assume_positive: bool) -> _Solution:
        rows = WholeRows(self._code, self._dataflow, self._spills, self._effects, assume_positive=assume_positive)
        one_lane = one_lane_nodes(self.graph, self._dataflow, whole_rows=True)
        return _Solution(Spread(self.graph, self.regions, rows.effects(), one_lane), self._dataflow, one_lane)
