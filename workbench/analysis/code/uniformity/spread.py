"""Spread "may differ between lanes" from its sources, through data and through control, until nothing more changes.

    S2R R0, SR_TID.X                    a source
    ISETP.GE.AND P0, PT, R0, 0x8, PT    through data: it reads R0, so P0 differs
    @P0 BRA 0x60                        the warp can split. meetings.py says what then differs where its lanes meet

The two take turns: a new split makes new values differ, which can make another branch split.
"""

from collections.abc import Collection
from heapq import heappop, heappush

from ikp_wb.disasm.flow.cfg import falls_through, jump_targets
from ikp_wb.disasm.flow.steering import Steer, is_branch
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.uniformity.causes import Source
from ikp_wb.workbench.analysis.code.uniformity.effects import SOURCE, Effects
from ikp_wb.workbench.analysis.code.uniformity.meetings import Meeting, Meetings
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegions

_EVERYTHING = -1
_SPLIT_BY_OPERANDS = (Steer.CALL, Steer.WARP_SYNC, Steer.COLLECTIVE)  # A pointer, or a mask that differs by lane.

# What brought varying places to a node: the end of another node, fragments that met, or code that we cannot see.
Origin = int | Meeting | Source


class Spread:
    """The fixed point. What first made each thing vary is kept, so that following it back always ends at a source."""

    def __init__(
        self, graph: WarpGraph, regions: ConvergenceRegions, effects: Effects, one_lane: Collection[int] = ()
    ) -> None:
        """`one_lane` has the nodes that only one lane of a warp can ever reach."""
        self.graph = graph
        self.effects = effects
        self.varying_reads: dict[int, Places] = {}  # By index, for the instructions that have any.
        self.arrivals: list[list[tuple[Places, Origin]]] = [[] for _ in graph.nodes]
        self._meetings = Meetings(graph, regions, effects)
        self._entering = [SOURCE for _ in graph.nodes]  # What differs at each node's start.
        self._may_split = {node for node in graph.nodes if node not in one_lane and self._chooses(node)}
        self._returning: list[dict[int, Places]] = [{} for _ in graph.entries]  # What differs at each of its returns.
        sources = (node for node, span in enumerate(graph.spans) if any(effects.steps[i].source for i in span))
        self._with_sources = graph.with_callers(sources) if graph.callees else frozenset()
        self._varying_calls: set[int] = set()
        self._queue = [(0, node) for node in graph.nodes]
        self._queued = set(graph.nodes)
        self._now = 0, 0
        self._seed()
        self._solve()

    def _chooses(self, node: int) -> bool:
        steer, last = self.graph.steer(node), self.graph.last(node)
        if steer is Steer.NONE:
            return False
        return steer in _SPLIT_BY_OPERANDS or is_branch(last) or (steer is Steer.RETURN and falls_through(last))

    def _seed(self) -> None:
        """A kernel starts with nothing in its registers. Whatever is entered from code that we cannot see does not."""
        graph = self.graph
        for routine, entry in enumerate(graph.entries):
            has_unseen_callers = graph.code.info.kind != "kernel" if routine == 0 else not graph.callers[routine]
            if has_unseen_callers:
                self._arrive(entry, _EVERYTHING, Source.ARGUMENT)
                self._meetings.enter_apart(entry)
        # A jump whose targets are not listed may go anywhere in its routine.
        jumps = graph.ending_in(Steer.JUMP, Steer.GO_TO_JOIN)
        blind = {graph.routine_of[node] for node in jumps if not jump_targets(graph.last(node))}
        blind.update(graph.routine_of[node] for node in graph.unknown_targets)
        for node in graph.nodes if blind else ():
            if graph.routine_of[node] in blind:
                self._arrive(node, _EVERYTHING, Source.UNSEEN_PATH)

    def _solve(self) -> None:
        while self._queue:
            while self._queue:
                self._now = heappop(self._queue)
                self._queued.discard(self._now[1])
                self._visit(self._now[1])
            for meeting in self._meetings.settle():
                if new := meeting.places & ~self._entering[meeting.node]:
                    agreed = self.effects.constants.among(self.graph.starts[meeting.node], new)
                    self._arrive(meeting.node, new & ~agreed, meeting)

    def _visit(self, node: int) -> None:
        graph, varying, steps, seen = self.graph, self._entering[node], self.effects.steps, self.varying_reads
        for index in graph.spans[node]:
            reads, writes, _ = steps[index]
            if found := varying & reads:
                varying |= writes
                if index not in seen:
                    seen[index] = found
            else:
                varying ^= varying & writes  # Overwritten with a uniform value.
        if node in self._may_split and graph.spans[node][-1] in seen:
            self._may_split.discard(node)
            self._meetings.split(node)
        if node in self.effects.calls:
            varying = self._call(node, varying)
        elif graph.steer(node) is Steer.RETURN:
            self._returning[graph.routine_of[node]][node] = varying
            for call in self._varying_calls.intersection(graph.callers[graph.routine_of[node]]):
                self._return_to(call, node, varying)
        for successor in graph.successors[node]:
            self._arrive(successor, varying, node)

    def _call(self, node: int, varying: Places) -> Places:
        """Return what varies and outlives the call. With no source in it, a callee keeps uniform arguments uniform."""
        graph, call = self.graph, self.effects.calls[node]
        for routine in graph.callees[node]:
            self._arrive(graph.entries[routine], varying, node)
        if node not in self._varying_calls and (varying & call.reads or node in self._with_sources):
            self._varying_calls.add(node)
            self._meetings.call_varies(node)
            for routine in graph.callees[node]:
                for end, returned in self._returning[routine].items():
                    self._return_to(node, end, returned)
        return varying & ~call.kills

    def _return_to(self, call: int, end: int, varying: Places) -> None:
        for after in self.graph.successors[call]:
            self._arrive(after, varying & self.effects.calls[call].writes, end)

    def _arrive(self, node: int, varying: Places, origin: Origin) -> None:
        if new := varying & self.effects.live[node] & ~self._entering[node]:
            self._entering[node] |= new
            self.arrivals[node].append((new, origin))
            if node not in self._queued:
                self._queued.add(node)
                # Finishing a sweep before going back keeps the number of visits near the depth of the loops.
                sweep, current = self._now
                heappush(self._queue, (sweep + (node <= current), node))
