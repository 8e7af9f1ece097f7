"""Dominator and post-dominator trees, by Lengauer and Tarjan's method."""

from collections.abc import Iterable, Mapping, Sequence

from ikp_wb.disasm.flow.cfg import Cfg
from ikp_wb.disasm.sass.instruction import Offset

Graph = Mapping[Offset, Sequence[Offset]]
_ROOT = 0  # Above every root, so that a graph may have several.


class DominatorTree:
    """A tree over block starts. What the roots cannot reach forms trees of its own, and has no say in the rest."""

    def __init__(self, graph: Graph, roots: Iterable[Offset]) -> None:
        nodes, parents, incoming = _number(graph, roots)
        above = _immediate_dominators(parents, incoming)
        self._immediate = {node: nodes[above[n] - 1] if above[n] else None for n, node in enumerate(nodes, start=1)}
        # A dominator is numbered before what it dominates, so two sweeps give each subtree its range.
        sizes = [1] * len(above)
        for number in range(len(nodes), 0, -1):
            sizes[above[number]] += sizes[number]
        free = [1] * len(above)
        self._ranges: dict[Offset, range] = {}
        for number, node in enumerate(nodes, start=1):
            first = free[above[number]]
            free[above[number]] += sizes[number]
            free[number] = first + 1
            self._ranges[node] = range(first, first + sizes[number])

    def immediate(self, node: Offset) -> Offset | None:
        """Return the nearest other block that dominates `node`: None for a root, or where roots meet."""
        return self._immediate[node]

    def subtree(self, node: Offset) -> range:
        """Return the numbers of the blocks that `node` dominates, in a numbering where it comes first among them."""
        return self._ranges[node]

    def dominates(self, upper: Offset, lower: Offset) -> bool:
        """Return whether every path from a root to `lower` passes `upper`. A block dominates itself."""
        return self._ranges[lower].start in self._ranges[upper]


def dominator_tree(cfg: Cfg, entries: Iterable[Offset]) -> DominatorTree:
    return DominatorTree({block.start: block.successors for block in cfg.blocks}, entries)


def post_dominator_tree(cfg: Cfg) -> DominatorTree:
    """Return the tree of the reversed graph, in which a guarded EXIT is a way out like any other."""
    reverse = {block.start: block.predecessors for block in reversed(cfg.blocks)}
    return DominatorTree(reverse, (block.start for block in cfg.blocks if block.leaves))


def _number(graph: Graph, roots: Iterable[Offset]) -> tuple[list[Offset], list[int], list[list[int]]]:
    """Number the nodes from 1 in depth-first order, and return them with each one's parent and predecessors."""
    numbers: dict[Offset, int] = {}
    parents = [_ROOT]
    incoming: list[list[int]] = [[]]

    def search(starts: Iterable[Offset]) -> None:
        first = len(parents)
        stack = [(_ROOT, start) for start in starts][::-1]
        while stack:
            source, node = stack.pop()
            number = numbers.get(node)
            if number is None:
                number = numbers[node] = len(parents)
                parents.append(source)
                incoming.append([source])
                stack.extend((number, successor) for successor in graph[node])
            elif number >= first:
                incoming[number].append(source)

    search(roots)
    for node in graph:
        if node not in numbers:
            search([node])
    return list(numbers), parents, incoming


def _immediate_dominators(parents: list[int], incoming: list[list[int]]) -> list[int]:
    count = len(parents)
    semi, best, above = list(range(count)), list(range(count)), [_ROOT] * count
    linked = [-1] * count
    buckets: list[list[int]] = [[] for _ in range(count)]

    def lowest(node: int) -> int:
        """Return the linked ancestor with the least semidominator, and shorten the path to it."""
        path = []
        step = node
        while linked[step] >= 0 and linked[linked[step]] >= 0:
            path.append(step)
            step = linked[step]
        for step in reversed(path):
            if semi[best[linked[step]]] < semi[best[step]]:
                best[step] = best[linked[step]]
            linked[step] = linked[linked[step]]
        return best[node]

    for node in range(count - 1, 0, -1):
        semi[node] = min(semi[lowest(source)] for source in incoming[node])
        buckets[semi[node]].append(node)
        parent = linked[node] = parents[node]
        while buckets[parent]:
            waiting = buckets[parent].pop()
            candidate = lowest(waiting)
            above[waiting] = candidate if semi[candidate] < semi[waiting] else parent
    for node in range(1, count):
        if above[node] != semi[node]:
            above[node] = above[above[node]]
    return above
