"""Where the lanes that a branch splits are brought together again."""

from typing import NamedTuple

from ikp_wb.disasm.flow.steering import Steer
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion, ConvergenceRegions


class Join(NamedTuple):
    node: int
    region: ConvergenceRegion | None  # None for a WARPSYNC or a barrier.
    calls: tuple[int, ...] = ()  # Those that the lanes return from on the way there, innermost first.


class Joins:
    def __init__(self, graph: WarpGraph, regions: ConvergenceRegions) -> None:
        self._graph = graph
        self._regions = regions
        self._next_sync: dict[int, int | None] = {}
        self._after_return: dict[int, Join | None] = {}
        self._exiting = graph.with_callers(graph.ending_in(Steer.EXIT)) & graph.callees.keys()
        self._exits_in = {graph.routine_of[node] for node in (*graph.ending_in(Steer.EXIT), *self._exiting)}

    def of(self, node: int) -> Join | None:
        """Return the join for lanes that are apart at the end of `node`."""
        return self._in_routine(node) or self._in_caller(self._graph.routine_of[node])

    def can_be_skipped(self, node: int, join: Join) -> bool:
        """Whether some path from the node leaves the function, or the region, without passing the join."""
        graph = self._graph
        *inner, outermost = (node, *join.calls)
        if any(graph.routine_of[each] in self._exits_in and not self._must_return(each) for each in inner):
            return True
        return join.node == outermost or not graph.post_dominates(join.node, outermost)

    def _in_routine(self, node: int) -> Join | None:
        """Return the BSYNC of the innermost region that neither side breaks out of, or a sync that comes sooner."""
        graph = self._graph
        region = next((region for region in self._regions.around(node) if not self._breaks(node, region)), None)
        sync = self._sync_on_every_path(node)
        if region is not None:
            if sync is not None and sync in region.nodes and not self._comes_after(sync, region, node):
                return Join(sync, None)  # The lanes meet at it before they get to the region's BSYNC.
            return Join(region.join_node, region)
        # A sync does not wait for lanes that have exited, so it joins the rest although a path leads around it.
        ways = graph.successors[node]
        if len(ways) > 1 and (first := graph.next_syncs.only(ways)) in graph.joining_syncs:
            sync = first
        return None if sync is None else Join(sync, None)

    def _in_caller(self, routine: int) -> Join | None:
        """Return the join after the first call that has one."""
        if routine not in self._after_return:
            self._after_return[routine] = None  # For the sake of recursion.
            joins = (self._after(call) for call in self._graph.callers[routine])
            self._after_return[routine] = next(filter(None, joins), None)
        return self._after_return[routine]

    def _after(self, call: int) -> Join | None:
        # Before Volta, a call joins its lanes as it returns.
        if self._graph.code.cubin.sm < 70 and self._graph.successors[call]:
            return Join(self._graph.successors[call][0], None, (call,))
        join = self.of(call)
        return join and join._replace(calls=(call, *join.calls))

    def _breaks(self, node: int, region: ConvergenceRegion) -> bool:
        """Whether one side of the branch takes its lanes out of the region."""
        graph = self._graph
        outside = [way for way in graph.successors[node] if way not in region.nodes and way != region.join_node]
        leavers = map(graph.node_at, region.breaks if outside else ())
        return any(at == node or any(graph.dominates(way, at) for way in outside) for at in leavers)

    def _comes_after(self, sync: int, region: ConvergenceRegion, node: int) -> bool:
        """Whether the sync is only met in the region's next round, after its join."""
        return self._graph.post_dominates(region.join_node, node) and self._graph.post_dominates(sync, region.join_node)

    def _sync_on_every_path(self, node: int) -> int | None:
        """Walk up the post-dominators to the first sync. All the nodes on the way share the answer."""
        graph, known = self._graph, self._next_sync
        passed = []
        here = graph.next_sure(node) if graph.joining_syncs else None
        while here is not None and here not in known and here not in graph.joining_syncs:
            passed.append(here)
            here = graph.next_sure(here)
        found = known.get(here, here) if here is not None else None
        known.update(dict.fromkeys(passed, found))
        return found

    def _must_return(self, node: int) -> bool:
        """Whether every path from the node ends in one and the same RET, and none in an EXIT."""
        graph = self._graph
        last: Offset = graph.blocks[node].start
        while (later := graph.code.post_dominators.immediate(last)) is not None:
            last = later
        return graph.steer(graph.node_at(graph.code.cfg.by_start[last].last.offset)) is Steer.RETURN
