"""For each branch: whether it can split a warp, where its lanes join, and whether they could have sooner."""

from collections.abc import Collection, Mapping
from functools import cached_property, partial

from ikp_wb.disasm.flow.steering import Steer, is_branch, steer_of
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.attribution import Attribution
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.reconvergence.census import take_census
from ikp_wb.workbench.analysis.code.reconvergence.gaps import Gaps
from ikp_wb.workbench.analysis.code.reconvergence.joins import Join, Joins
from ikp_wb.workbench.analysis.code.reconvergence.lanes import LaneCounts
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch, Gap, Lanes, Splitting, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.splitting import splitting_of
from ikp_wb.workbench.analysis.code.reconvergence.wording import Wording
from ikp_wb.workbench.analysis.code.timing_markers import is_markers_branch
from ikp_wb.workbench.analysis.code.uniformity import Level, Uniformity
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, THREAD_EXECUTED

__all__ = ["Branch", "ConvergenceRegion", "Gap", "Lanes", "Level", "Reconvergence", "Splitting", "Verdict"]

# Before Volta, a SYNC or BRK that all lanes run is to its label what a BSYNC is to the next instruction.
_PART_OF_JOINING = (Steer.MOVE_BARRIER, Steer.FILLER, Steer.GO_TO_JOIN)


class Reconvergence:
    """Each part is worked out when first asked for."""

    def __init__(
        self,
        uniformity: Uniformity,
        dataflow: Dataflow,
        measured: Measurements,
        markers: Collection[Offset],
        lines: Attribution,
    ) -> None:
        self._uniformity = uniformity
        self._measured = measured
        self._is_a_markers = partial(is_markers_branch, dataflow, markers)
        self.wording = Wording(uniformity, lines)
        self.graph = uniformity.graph
        self.regions = uniformity.regions.all  # In the code's order.
        self._joins = Joins(self.graph, uniformity.regions)
        self._gaps = Gaps(self.graph)
        self._lanes: dict[Offset, Lanes] = {}

    @cached_property
    def branches(self) -> tuple[Branch, ...]:
        """The conditional and indirect jumps and the guarded EXITs, in the code's order; not a timing marker's own."""
        ends = self.graph.ending_in(Steer.JUMP, Steer.GO_TO_JOIN, Steer.EXIT)
        return tuple(
            self._branch(node)
            for node in ends
            if is_branch(last := self.graph.last(node)) and not self._is_a_markers(last.offset)
        )

    def branch_at(self, offset: Offset) -> Branch | None:
        return self._by_offset.get(offset)

    def region_at(self, offset: Offset) -> ConvergenceRegion | None:
        """Return the region that the instruction opens or joins, or else the innermost around it."""
        return self._by_end.get(offset) or self._uniformity.regions.innermost(self.graph.node_at(offset))

    @cached_property
    def census(self) -> Mapping[str, int]:
        return take_census(self.graph, self.branches, self.regions)

    @cached_property
    def counts(self) -> LaneCounts | None:
        measured = self._measured
        counted = measured.has(EXECUTED) and measured.has(THREAD_EXECUTED)
        return LaneCounts(self.graph, measured, self.branches) if counted else None

    def lanes(self, of: Branch | ConvergenceRegion) -> Lanes | None:
        """Return what the counts say; None without them."""
        if self.counts is None:
            return None
        key = of.offset if isinstance(of, Branch) else of.start
        if key not in self._lanes:
            self._lanes[key] = self.counts.of_branch(of) if isinstance(of, Branch) else self.counts.of_region(of)
        return self._lanes[key]

    def explain(self, branch: Branch) -> list[str]:
        return list(self.wording.explain(branch, self.lanes(branch)))

    def _branch(self, node: int) -> Branch:
        graph = self.graph
        offset, join, meet = graph.last(node).offset, self._joins.of(node), graph.post_dominator(node)
        level = self._uniformity.level(offset)
        verdict, gap = (Verdict.UNIFORM, None) if level is Level.UNIFORM else self._verdict(node, join)
        post_dominator = None if meet is None else graph.starts[meet]
        joins_at, region = (None, None) if join is None else (graph.starts[join.node], join.region)
        splitting = splitting_of(self._uniformity, self._measured, offset)
        return Branch(offset, verdict, level, post_dominator, joins_at, region, gap, splitting)

    def _verdict(self, node: int, join: Join | None) -> tuple[Verdict, Gap | None]:
        if self.graph.steer(node) is Steer.EXIT or any(map(self.graph.only_exits, self.graph.successors[node])):
            return Verdict.EXITS, None
        if join is None:
            return Verdict.NEVER, None
        if self._joins.can_be_skipped(node, join):
            return Verdict.EARLY, None
        gap = self._gaps.of(node, join)
        if all(steer_of(each) in _PART_OF_JOINING and not is_branch(each) for each in gap.runs):
            return Verdict.AT_POST_DOMINATOR, None
        return Verdict.LATE, gap

    @cached_property
    def _by_offset(self) -> Mapping[Offset, Branch]:
        return {branch.offset: branch for branch in self.branches}

    @cached_property
    def _by_end(self) -> Mapping[Offset, ConvergenceRegion]:
        joins = {region.join: region for region in self.regions if region.barrier}
        return joins | {region.start: region for region in self.regions}
