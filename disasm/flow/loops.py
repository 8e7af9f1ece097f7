"""The loop forest: strongly connected blocks, nested. It needs no dominators, so it fits irreducible graphs too."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ikp_wb.disasm.flow.cfg import Cfg
from ikp_wb.disasm.sass.instruction import Offset


@dataclass(frozen=True, slots=True, eq=False)
class Loop:
    header: Offset  # Its first entry.
    depth: int  # 1 for an outermost loop.
    blocks: tuple[Offset, ...]  # In order, with those of the loops inside it.
    entries: tuple[Offset, ...]  # More than one makes it irreducible.
    latches: tuple[Offset, ...]  # The blocks that go back to an entry.
    parent: "Loop | None" = field(repr=False)
    size: int  # Instructions, with those of the loops inside it.


class LoopForest(Sequence[Loop]):
    """Every loop, each before those inside it."""

    def __init__(self, loops: Sequence[Loop]) -> None:
        self._loops = tuple(loops)
        self._innermost = {block: loop for loop in loops for block in loop.blocks}
        self._children: dict[Loop | None, list[Loop]] = {}
        for loop in loops:
            self._children.setdefault(loop.parent, []).append(loop)

    def __getitem__(self, index: int) -> Loop:  # type: ignore[override]
        return self._loops[index]

    def __len__(self) -> int:
        return len(self._loops)

    def innermost(self, block: Offset) -> Loop | None:
        return self._innermost.get(block)

    def is_innermost(self, loop: Loop, ignoring: Container[Loop] = ()) -> bool:
        return all(child in ignoring for child in self._children.get(loop, ()))

    def around(self, block: Offset) -> Iterator[Loop]:
        """Yield the loops that hold the block, innermost first."""
        loop = self.innermost(block)
        while loop is not None:
            yield loop
            loop = loop.parent

    def is_back_edge(self, source: Offset, target: Offset) -> bool:
        return any(target in loop.entries for loop in self.around(source))


def find_loops(cfg: Cfg, routine_entries: Collection[Offset]) -> LoopForest:
    """Each cycle is a loop; cutting the edges back to its entries leaves the loops inside it."""
    loops = []
    whole = {block.start: block.successors for block in cfg.blocks}
    pending: list[tuple[list[Offset], Loop | None]] = [(cycle, None) for cycle in _cycles(whole)]
    while pending:
        blocks, parent = pending.pop()
        inside = set(blocks)
        entered = [b for b in blocks if b in routine_entries or not inside.issuperset(cfg.by_start[b].predecessors)]
        entries = set(entered or blocks[:1])
        latches = tuple(block for block in blocks if not entries.isdisjoint(whole[block]))
        depth, size = parent.depth + 1 if parent else 1, sum(len(cfg.by_start[b].instructions) for b in blocks)
        loop = Loop(min(entries), depth, tuple(blocks), tuple(sorted(entries)), latches, parent, size)
        loops.append(loop)
        body = {block: [s for s in whole[block] if s in inside and s not in entries] for block in blocks}
        pending += [(cycle, loop) for cycle in _cycles(body)]
    return LoopForest(loops)


def _cycles(graph: Mapping[Offset, Sequence[Offset]]) -> list[list[Offset]]:
    """Return the strongly connected components that hold a cycle, each in order, the last in the code first."""
    numbers: dict[Offset, int] = {}
    open_nodes: list[Offset] = []
    boundaries: list[int] = []  # Places in `open_nodes` where a component may begin.
    closed = len(graph)
    found = []
    for root in graph:
        stack = [] if root in numbers else [(root, iter(graph[root]))]
        while stack:
            node, successors = stack[-1]
            if node not in numbers:
                numbers[node] = len(open_nodes)
                boundaries.append(len(open_nodes))
                open_nodes.append(node)
            for successor in successors:
                if successor not in numbers:
                    stack.append((successor, iter(graph[successor])))
                    break
                while boundaries[-1] > numbers[successor]:
                    boundaries.pop()
            else:
                stack.pop()
                if boundaries[-1] == numbers[node]:
                    component = open_nodes[boundaries.pop() :]
                    del open_nodes[-len(component) :]
                    numbers.update(dict.fromkeys(component, closed))
                    if len(component) > 1 or node in graph[node]:
                        found.append(sorted(component))
    return sorted(found, reverse=True)
