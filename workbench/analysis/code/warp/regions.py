"""Convergence regions: from a BSSY to its BSYNC or, before Volta, from an SSY or PBK to its label."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ikp_wb.disasm.flow.steering import Steer, barrier_register, join_of
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph, reach

_LOOK_BACK = 12  # Nodes. Lanes leave a region's barrier just before or after they turn away from its join.


@dataclass(frozen=True, eq=False)
class ConvergenceRegion:
    start: Offset  # The BSSY.
    join: Offset  # The BSYNC; before Volta, the first instruction that the lanes run together again.
    kind: str  # BSSY, BSSY.RELIABLE, SSY, PBK, ...
    barrier: str | None  # B0; None before Volta.
    depth: int  # 1 for an outermost region.
    parent: "ConvergenceRegion | None" = field(repr=False)
    nodes: frozenset[int] = field(repr=False)  # From which lanes can still reach the join.
    graph: WarpGraph = field(repr=False)
    breaks: list[Offset] = field(default_factory=list)  # Where lanes leave, so that the join does not wait for them.

    @cached_property
    def offsets(self) -> tuple[Offset, ...]:
        """The instructions between the start and the join, wherever the compiler has put them."""
        spans, instructions = self.graph.spans, self.graph.code.instructions
        return tuple(instructions[index].offset for node in sorted(self.nodes) for index in spans[node])

    @property
    def size(self) -> int:
        return sum(len(self.graph.spans[node]) for node in self.nodes)

    @cached_property
    def join_node(self) -> int:
        return self.graph.node_at(self.join)

    @cached_property
    def ways_out(self) -> tuple[int, ...]:
        """The join, then the other nodes that lanes leave for with work still to do."""
        outside = {successor for node in self.nodes for successor in self.graph.successors[node]} - self.nodes
        return self.join_node, *sorted(n for n in outside if n != self.join_node and not self.graph.only_exits(n))

    @cached_property
    def holds_all(self) -> bool:
        """Whether the lanes that get to the join are sure to leave it together."""
        graph, opener = self.graph, self.graph.node_at(self.start)
        if graph.last(opener).guard or not graph.dominates(opener, self.join_node):
            return False
        # A BSYNC does not wait for lanes that have yielded, or have run BREAK and come all the same.
        leavers = [graph.node_at(offset) for offset in self.breaks]
        if any(n in self.nodes and {*graph.successors[n]} <= {*self.nodes, self.join_node} for n in leavers):
            return False
        returns = any(graph.steer(node) is Steer.RETURN for node in self.nodes)
        return not returns and graph.waits & self.nodes <= graph.barriers


class ConvergenceRegions:
    def __init__(self, graph: WarpGraph) -> None:
        self._graph = graph
        self._innermost: dict[int, ConvergenceRegion] = {}
        bodies = [(opener, join, _body(graph, opener, join)) for opener, join in _pairs(graph)]
        # The largest first, so that each finds its parent already there.
        regions = [self._add(*found) for found in sorted(bodies, key=lambda found: -len(found[2]))]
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

    def _add(self, opener: int, join: int, body: frozenset[int]) -> ConvergenceRegion:
        parent = next((outer for outer in self.around(opener) if join in outer.nodes or join == outer.join_node), None)
        instruction, depth = self._graph.last(opener), parent.depth + 1 if parent else 1
        kind, barrier = instruction.mnemonic, barrier_register(instruction)
        region = ConvergenceRegion(
            instruction.offset, self._graph.starts[join], kind, barrier, depth, parent, body, self._graph
        )
        self._innermost.update(dict.fromkeys(body, region))
        return region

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


def _body(graph: WarpGraph, opener: int, join: int) -> frozenset[int]:
    """Return the nodes on the paths from the opener to the join."""
    before = reach(graph.predecessors, graph.predecessors[join], lambda node: node not in (opener, join))
    if graph.dominates(opener, join):
        return before
    return reach(graph.successors, graph.successors[opener], before.__contains__)
