"""The CFG, cut further wherever lanes can wait for one another."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from ikp_wb.disasm.flow.cfg import falls_through
from ikp_wb.disasm.flow.steering import Steer, steer_of, syncs_all_lanes
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.code.dataflow.flow import local_callees
from ikp_wb.workbench.analysis.code.dataflow.transfer import Transfer, solve
from ikp_wb.workbench.analysis.code.warp.node_set import NodeSet

_SYNCS = (Steer.WARP_SYNC, Steer.COLLECTIVE, Steer.BARRIER)
_ALONE = (*_SYNCS, Steer.YIELD)
_STARTS_NODE = (*_ALONE, Steer.JOIN)
_ENDS_NODE = (*_ALONE, Steer.OPEN, Steer.CALL)
_NO_WORK = (Steer.FILLER, Steer.BREAK, Steer.MOVE_BARRIER, Steer.JUMP, Steer.YIELD, Steer.EXIT)
_ENDS_PROGRAM = ("__assertfail",)


class WarpGraph:
    """Nodes are runs of instructions, numbered in the code's order. A sync or a yield is a node of its own."""

    def __init__(self, code: Function) -> None:
        self.code = code
        # By index, only the instructions that steer.
        self.steering = {
            index: steer for index, steer in enumerate(map(steer_of, code.instructions)) if steer is not Steer.NONE
        }
        cuts = {code.index_of[block.start] for block in code.cfg.blocks} | {len(code.instructions)}
        cuts.update(index for index, steer in self.steering.items() if steer in _STARTS_NODE)
        cuts.update(index + 1 for index, steer in self.steering.items() if steer in _ENDS_NODE)
        # An opcode that we do not know may jump to the label that it names.
        named = (each.targets for each in code.instructions if each.targets and not describe(each.opcode).known)
        labels = [label for targets in named for label in targets if label in code.index_of]
        cuts.update(code.index_of[label] for label in labels)
        self.spans = [range(*ends) for ends in pairwise(sorted(cuts))]
        self.starts = [code.instructions[span.start].offset for span in self.spans]
        self.blocks = [code.cfg.block_at(start) for start in self.starts]
        self.unknown_targets = list(map(self.node_at, labels))
        self.nodes = range(len(self.spans))
        self.successors = {node: self._successors(node) for node in self.nodes}
        self.predecessors: dict[int, list[int]] = {node: [] for node in self.nodes}
        for node, successors in self.successors.items():
            for successor in successors:
                self.predecessors[successor].append(node)
        self.entries = [self.node_at(routine.start) for routine in code.routines]
        self.routine_of = [bisect_right(self.entries, node) - 1 for node in self.nodes]
        # The routines that each call within the section may enter, and the reverse.
        self.callees = {self.node_of(index): routines for index, routines in local_callees(code).items()}
        self.callers: list[list[int]] = [[] for _ in self.entries]
        for node, routines in self.callees.items():
            for routine in routines:
                self.callers[routine].append(node)
        self._only_exits: dict[int, bool] = {}
        self._until_sure: dict[int, NodeSet] = {}
        self._unswept = [node for node in self.nodes if len(self.successors[node]) > 1]

    def node_at(self, offset: Offset) -> int:
        return bisect_right(self.starts, offset) - 1

    def node_of(self, index: int) -> int:
        return self.node_at(self.code.instructions[index].offset)

    def spans_of(self, nodes: NodeSet) -> list[range]:
        """Return the indexes of their instructions, in runs."""
        return [range(self.spans[run[0]].start, self.spans[run[-1]].stop) for run in nodes.runs()]

    def last(self, node: int) -> Instruction:
        return self.code.instructions[self.spans[node][-1]]

    def steer(self, node: int) -> Steer:
        """Return what the node's last instruction does."""
        return self.steering.get(self.spans[node][-1], Steer.NONE)

    def ending_in(self, *steers: Steer) -> list[int]:
        return [self.node_of(index) for index, steer in self.steering.items() if steer in steers]

    def post_dominator(self, node: int) -> int | None:
        """Return the first node of the block that immediately post-dominates this one's."""
        start = self.code.post_dominators.immediate(self.blocks[node].start)
        return None if start is None else self.node_at(start)

    def next_sure(self, node: int) -> int | None:
        """Return the next node on every path from this one."""
        return self.post_dominator(node) if self.last(node) is self.blocks[node].last else node + 1

    def until_sure(self, node: int) -> NodeSet:
        """Return the nodes that lanes can pass after this one and before `next_sure`."""
        # Later branches are worked out first. They are the inner ones, which an outer one then takes in whole.
        while self._unswept and self._unswept[-1] >= node:
            later = self._unswept.pop()
            self._until_sure[later] = self._walk_until_sure(later)
        return self._until_sure[node] if node in self._until_sure else self._walk_until_sure(node)

    def wait_under(self, branch: Offset) -> Offset | None:
        """Return a sync or yield on one side of the branch, which lanes held at a BSYNC could leave waiting."""
        waits = self._waits & self.until_sure(self.node_at(branch))
        first = min(waits, key=lambda node: (node not in self.barriers, node), default=None)
        return None if first is None else self.last(first).offset

    def dominates(self, upper: int, lower: int) -> bool:
        first, second = self.blocks[upper], self.blocks[lower]
        return upper <= lower if first is second else self.code.dominators.dominates(first.start, second.start)

    def post_dominates(self, later: int, earlier: int) -> bool:
        first, second = self.blocks[later], self.blocks[earlier]
        return later >= earlier if first is second else self.code.post_dominators.dominates(first.start, second.start)

    def behind(self, ways: Iterable[int]) -> set[int]:
        """Return the nodes that lanes get to only by one of these sides of a branch."""
        inside = {self.blocks[way].start for way in ways if len(self.predecessors[way]) == 1}
        for block in self.code.cfg.blocks if inside else ():
            if self.code.dominators.immediate(block.start) in inside:
                inside.add(block.start)
        return {node for node in self.nodes if self.blocks[node].start in inside}

    def only_exits(self, node: int) -> bool:
        """Whether lanes that get here do nothing more but exit, or go straight to a trap."""
        if node not in self._only_exits:
            self._only_exits[node] = self._leads_only_out(node)
        return self._only_exits[node]

    def with_callers(self, nodes: Iterable[int]) -> frozenset[int]:
        """Return the nodes, and the calls that can lead to one of them."""
        found = set(nodes)
        pending, seen = list(found), set()
        while pending:
            if (routine := self.routine_of[pending.pop()]) not in seen:
                seen.add(routine)
                found.update(self.callers[routine])
                pending += self.callers[routine]
        return frozenset(found)

    @cached_property
    def barriers(self) -> frozenset[int]:
        """The barriers that a warp must reach whole. One in a collective section is meant for lanes that are apart."""
        borrowed = {self.blocks[node] for node in self.ending_in(Steer.COLLECTIVE)}
        return frozenset(
            node
            for node in self.ending_in(Steer.BARRIER)
            if self.blocks[node] not in borrowed and not self.code.routine_of(self.starts[node]).is_builtin
        )

    @cached_property
    def joining_syncs(self) -> frozenset[int]:
        """The WARPSYNCs and barriers that every lane which gets there runs."""
        syncs = (*self.ending_in(Steer.WARP_SYNC), *self.barriers)
        return frozenset(node for node in syncs if self.last(node).guard is None)

    @cached_property
    def full_syncs(self) -> frozenset[int]:
        """Those of them that wait for the whole warp."""
        return frozenset(n for n in self.joining_syncs if n in self.barriers or syncs_all_lanes(self.last(n)))

    @cached_property
    def waits(self) -> frozenset[int]:
        """Where lanes may give way to others of their warp: syncs, yields, and calls that can or might reach one."""
        unseen = (node for node in self.ending_in(Steer.CALL) if node not in self.callees)
        return self.with_callers((*self.ending_in(*_ALONE), *unseen))

    @cached_property
    def letting_go(self) -> NodeSet:
        """Where lanes can slip from a BSYNC's hold: it waits for none that have returned or given way."""
        return NodeSet.of((*self.ending_in(Steer.RETURN), *self.waits - self.barriers))

    @cached_property
    def next_syncs(self) -> "Ahead":
        """The syncs that lanes can meet up to the first full one."""
        return Ahead(self, self.with_callers(self.ending_in(*_SYNCS)), self.full_syncs)

    @cached_property
    def _waits(self) -> NodeSet:
        return NodeSet.of(self.waits)

    def _walk_until_sure(self, start: int) -> NodeSet:
        end, found, pending = self.next_sure(start), 0, list(self.successors[start])
        while pending:
            if (node := pending.pop()) == end or found >> node & 1:
                continue
            found |= 1 << node
            inner = self._until_sure.get(node)
            if inner is None or (end is not None and end in inner):
                pending += self.successors[node]
            else:
                found |= inner.bits
                pending += [after] if (after := self.next_sure(node)) is not None else []
        return NodeSet(found)

    def _successors(self, node: int) -> list[int]:
        block = self.blocks[node]
        if self.last(node) is not block.last:
            return [node + 1]
        return [self.node_at(start) for start in block.successors]

    def _leads_only_out(self, node: int) -> bool:
        idle, seen = True, set()
        while node not in seen:
            seen.add(node)
            last, exits = self.last(node), self.steer(node) is Steer.EXIT
            # What comes before a trap only reports the failure.
            if last.callee in _ENDS_PROGRAM or self._traps(node):
                return True
            idle = idle and all(map(self._does_nothing, self.spans[node]))
            if exits and not falls_through(last):
                return idle
            ways = self.successors[node]
            if len(ways) != 1 or not (idle or (not exits and len(self.predecessors[ways[0]]) == 1)):
                return False
            node = ways[0]
        return False

    def _does_nothing(self, index: int) -> bool:
        """A debug build puts fences before each EXIT."""
        fences = Trait.FENCE in describe(self.code.instructions[index].opcode).traits
        return fences or self.steering.get(index) in _NO_WORK

    def _traps(self, node: int) -> bool:
        traps = (index for index in self.spans[node] if self.steering.get(index) is Steer.TRAP)
        return any(self.code.instructions[index].guard is None for index in traps)


class Ahead:
    """Which of some marked nodes lie ahead of each node, as far as the first that blocks the view.

    It is solved as liveness is: a marked node adds its bit, and a blocking one removes all that lie beyond it.
    """

    def __init__(self, graph: WarpGraph, marked: Collection[int], blocking: Collection[int]) -> None:
        self._marked = sorted(marked)
        bits = {node: 1 << place for place, node in enumerate(self._marked)}
        nodes = reversed(graph.nodes) if marked else ()
        transfers = {node: Transfer(bits.get(node, 0), -1 if node in blocking else 0) for node in nodes}
        after = solve(transfers, graph.predecessors, {})
        self._from = {node: adds | after[node] & ~removes for node, (adds, removes) in transfers.items()}

    def agree(self, nodes: Iterable[int], *, or_have_none: bool) -> bool:
        """Whether the nodes all have the same ahead."""
        return len({self._from.get(node, 0) for node in nodes} - ({0} if or_have_none else set())) <= 1

    def of(self, node: int) -> set[int]:
        found, ahead = set(), self._from.get(node, 0)
        while ahead:
            found.add(self._marked[ahead.bit_length() - 1])
            ahead ^= 1 << ahead.bit_length() - 1
        return found

    def only(self, nodes: Iterable[int]) -> int | None:
        """Return the one marked node that lies ahead of every one of them, if there is no other."""
        views = {self._from.get(node, 0) for node in nodes}
        ahead = views.pop() if len(views) == 1 else 0
        return self._marked[ahead.bit_length() - 1] if ahead.bit_count() == 1 else None


def reach(edges: Mapping[int, Sequence[int]], first: Iterable[int], admits: Callable[[int], bool]) -> frozenset[int]:
    """Return the admitted nodes that the first ones lead to, through admitted nodes only."""
    found: set[int] = set()
    pending = list(first)
    while pending:
        if (node := pending.pop()) not in found and admits(node):
            found.add(node)
            pending += edges[node]
    return frozenset(found)
