"""Convergence regions: from a BSSY to its BSYNC or, before Volta, from an SSY or PBK to its label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ikp_wb.disasm.flow.steering import Steer, barrier_register, join_of
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph, reach
from ikp_wb.workbench.analysis.code.warp.node_set import NodeSet

_LOOK_BACK = 12  # Nodes. Lanes leave a region's barrier just before or after they turn away from its join.


@dataclass(frozen=True, eq=False)
class ConvergenceRegion:
    start: Offset  # The BSSY.
    join: Offset  # The BSYNC; before Volta, the first instruction that the lanes run together again.
    kind: str  # BSSY, BSSY.RELIABLE, SSY, PBK, ...
    barrier: str | None  # B0; None before Volta.
    depth: int  # 1 for an outermost region.
    parent: "ConvergenceRegion | None" = field(repr=False)
    nodes: NodeSet = field(repr=False)  # From which lanes can still reach the join.
    beyond: NodeSet = field(repr=False)  # Where those lead to, outside the region.
    graph: WarpGraph = field(repr=False)
    breaks: list[Offset] = field(default_factory=list)  # Where lanes leave, so that the join does not wait for them.

    @cached_property
    def offsets(self) -> tuple[Offset, ...]:
        """The instructions between the start and the join, wherever the compiler has put them."""
        return tuple(
            self.graph.code.instructions[index].offset for span in self.graph.spans_of(self.nodes) for index in span
        )

    @property
    def size(self) -> int:
        return sum(map(len, self.graph.spans_of(self.nodes)))

    @cached_property
    def join_node(self) -> int:
        return self.graph.node_at(self.join)

    @cached_property
    def ways_out(self) -> tuple[int, ...]:
        """The join, then the other nodes that lanes leave for with work still to do."""
        return self.join_node, *(n for n in self.beyond if n != self.join_node and not self.graph.only_exits(n))

    @cached_property
    def holds_all(self) -> bool:
        """Whether the lanes that get to the join are sure to leave it together."""
        graph, opener = self.graph, self.graph.node_at(self.start)
        if graph.last(opener).guard or not graph.dominates(opener, self.join_node):
            return False
        # A BSYNC does not wait for lanes that have yielded, or have run BREAK and come all the same.
        leavers = [graph.node_at(offset) for offset in self.breaks]
        within = self.nodes | NodeSet.of([self.join_node])
        if any(n in self.nodes and all(way in within for way in graph.successors[n]) for n in leavers):
            return False
        return not self.nodes & graph.letting_go


class ConvergenceRegions:
    def __init__(self, graph: WarpGraph) -> None:
        self._graph = graph
        # The largest first, so that each finds its parent already there.
        bodies = sorted(_bodies(graph), key=lambda body: (-len(body.nodes), body.opener))
        smallest, taken = {}, NodeSet()  # For each node, the place of the last of the bodies that holds it.
        for place in reversed(range(len(bodies))):
            smallest.update(dict.fromkeys(bodies[place].nodes - taken, place))
            taken |= bodies[place].nodes
        regions: list[ConvergenceRegion] = []
        for body in bodies:
            larger = regions[: smallest.get(body.opener, -1) + 1]
            regions.append(
                self._region(body, next((each for each in reversed(larger) if body.opener in each.nodes), None))
            )
        self._innermost = {node: regions[place] for node, place in smallest.items()}
        self.all = tuple(sorted(regions, key=lambda region: region.start))
        self._find_breaks()

    def around(self, node: int) -> Iterator[ConvergenceRegion]:
        """Yield the regions whose join the node's lanes can still reach, innermost first."""
        region = self._innermost.get(node)
        while region is not None:
            if node in region.nodes:
                yield region
            region = region.parent

    def innermost(self, node: int) -> ConvergenceRegion | None:
        return self._innermost.get(node)

    def _region(self, body: "_Body", around_opener: ConvergenceRegion | None) -> ConvergenceRegion:
        """Its parent is the innermost region that holds both its ends."""
        parent, graph = around_opener, self._graph
        while parent and not (
            body.opener in parent.nodes and (body.join in parent.nodes or body.join == parent.join_node)
        ):
            parent = parent.parent
        opener, depth = graph.last(body.opener), parent.depth + 1 if parent else 1
        kind, barrier, beyond = opener.mnemonic, barrier_register(opener), body.successors - body.nodes
        return ConvergenceRegion(
            opener.offset, graph.starts[body.join], kind, barrier, depth, parent, body.nodes, beyond, graph
        )

    def _find_breaks(self) -> None:
        for index, steer in self._graph.steering.items():
            if steer not in (Steer.BREAK, Steer.GO_TO_JOIN):
                continue
            instruction = self._graph.code.instructions[index]
            for region in self._entered_before(self._graph.node_of(index)):
                # Before Volta, a jump to an outer join leaves every region inside that one.
                if region.join in instruction.targets:
                    break
                if region.barrier == barrier_register(instruction):
                    region.breaks.append(instruction.offset)
                    if steer is Steer.BREAK:
                        break

    def _entered_before(self, node: int) -> list[ConvergenceRegion]:
        """Return the regions that lanes have entered and not yet joined in, though they may no longer be able to."""
        graph = self._graph
        passed = [node]
        while len(passed) < _LOOK_BACK and (earlier := graph.predecessors[passed[-1]]) and earlier[0] < passed[-1]:
            if any(region.join_node == passed[-1] for region in self.around(earlier[0])):
                break
            passed.append(earlier[0])
        entered = {region for each in passed for region in self.around(each)}
        return sorted(entered, key=lambda region: -region.depth)


def _pairs(graph: WarpGraph) -> Iterator[tuple[int, int]]:
    for opener in graph.ending_in(Steer.OPEN):
        offset = join_of(graph.last(opener))
        if offset is None or offset not in graph.code.index_of or graph.starts[join := graph.node_at(offset)] != offset:
            continue
        if barrier_register(graph.last(opener)) is None or graph.steering.get(graph.spans[join].start) is Steer.JOIN:
            yield opener, join


class _Body(NamedTuple):
    opener: int
    join: int
    nodes: NodeSet  # Those on the paths from the opener to the join.
    successors: NodeSet


def _bodies(graph: WarpGraph) -> Iterator[_Body]:
    """Inner regions come first, so that an outer one can take them in whole and need not walk through them."""
    by_join: dict[int, _Body] = {}
    for opener, join in sorted(_pairs(graph), reverse=True):
        body = _leading_to(graph, opener, join, by_join)
        if graph.dominates(opener, join):
            by_join[join] = body
            yield body
        else:
            nodes = reach(graph.successors, graph.successors[opener], body.nodes.__contains__)
            successors = (successor for node in nodes for successor in graph.successors[node])
            yield _Body(opener, join, NodeSet.of(nodes), NodeSet.of(successors))


def _leading_to(graph: WarpGraph, opener: int, join: int, by_join: dict[int, _Body]) -> _Body:
    """Walk backward from the join, as far as the opener."""
    ends = NodeSet.of((opener, join))
    nodes = successors = 0
    pending = list(graph.predecessors[join])
    while pending:
        node = pending.pop()
        if (nodes | ends.bits) >> node & 1:
            continue
        nodes |= 1 << node
        successors |= sum(1 << successor for successor in graph.successors[node])
        if (inner := by_join.get(node)) and not inner.nodes & ends:
            nodes |= inner.nodes.bits
            successors |= inner.successors.bits
            pending.append(inner.opener)
        else:
            pending += graph.predecessors[node]
    return _Body(opener, join, NodeSet(nodes), NodeSet(successors))
