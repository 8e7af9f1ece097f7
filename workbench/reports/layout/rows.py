"""Give each node a row: below all that lead to it, and a loop's exits below the whole loop."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ikp_wb.workbench.reports.layout.geometry import Link


@dataclass(slots=True)
class Rows:
    of: dict[int, int] = field(default_factory=dict)
    parent: dict[int, int] = field(default_factory=dict)  # Its lowest predecessor; roots have none.


@dataclass(slots=True)
class _Search:
    """One depth-first tree. Nodes count as entered and left on one clock, so ancestry is an interval test."""

    entered: dict[int, int] = field(default_factory=dict)
    left: dict[int, int] = field(default_factory=dict)
    forward: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # Predecessors.
    latches: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))

    def is_under(self, node: int, ancestor: int) -> bool:
        return self.entered[ancestor] <= self.entered[node] and self.left[node] <= self.left[ancestor]


def assign_rows(nodes: Sequence[int], links: Sequence[Link]) -> Rows:
    """Rank what the first node reaches, then each further root's nodes under those."""
    successors: dict[int, list[int]] = {node: [] for node in nodes}
    for source, target in links:
        successors[source].append(target)
    rows, top = Rows(), 0
    for root in nodes:
        if root not in rows.of:
            top = _rank(_search(root, successors, rows.of), top, rows) + 1
    return rows


def _search(root: int, successors: Mapping[int, list[int]], placed: Mapping[int, int]) -> _Search:
    search = _Search(entered={root: 0})
    stack: list[tuple[int, Iterator[int]]] = [(root, iter(successors[root]))]
    clock = 0
    while stack:
        clock += 1
        node, remaining = stack[-1]
        target = next(remaining, None)
        if target is None:
            search.left[node] = clock
            stack.pop()
        elif target in search.entered and target not in search.left:
            search.latches[target].append(node)
        elif target not in placed:
            search.forward[target].append(node)
            if target not in search.entered:
                search.entered[target] = clock
                stack.append((target, iter(successors[target])))
    return search


def _enclosing_headers(search: _Search) -> dict[int, int]:
    """Map each node to the header of the cycle around it; a header maps to the next one out."""
    enclosing: dict[int, int] = {}
    merged: dict[int, int] = {}
    side_entries: dict[int, list[int]] = defaultdict(list)

    def outermost(node: int) -> int:
        path = []
        while node in merged:
            path.append(node)
            node = merged[node]
        merged.update(dict.fromkeys(path, node))
        return node

    for header in sorted(search.latches, key=search.entered.__getitem__, reverse=True):
        pending = list(search.latches[header])
        while pending:
            node = outermost(pending.pop())
            if not search.is_under(node, header):
                side_entries[header].append(node)  # The cycle is irreducible: it is entered here too.
            elif node != header:
                enclosing[node] = merged[node] = header
                pending += search.forward[node] + side_entries[node]
    return enclosing


def _rank(search: _Search, top: int, rows: Rows) -> int:
    """Rank one tree's nodes from row `top` down, and return the last row used."""
    enclosing = _enclosing_headers(search)
    members: dict[int | None, list[int]] = defaultdict(list)
    for node in search.left:  # Postorder, so that popping gives reverse postorder.
        members[enclosing.get(node)].append(node)

    bottom: dict[int, int] = {}  # For each finished node, the last row of the outermost finished cycle that holds it.
    open_cycles: list[tuple[list[int], list[int]]] = [(members[None], [])]
    while open_cycles:
        waiting, ranked = open_cycles[-1]
        if not waiting:
            open_cycles.pop()
            bottom.update(dict.fromkeys(ranked, max(rows.of[node] for node in ranked)))
            if open_cycles:
                open_cycles[-1][1].extend(ranked)
            continue
        node = waiting.pop()
        predecessors = search.forward[node]
        rows.of[node] = bottom[node] = max((bottom[source] + 1 for source in predecessors), default=top)
        if predecessors:
            rows.parent[node] = max(predecessors, key=rows.of.__getitem__)
        if node in members:
            open_cycles.append((members[node], [node]))
        else:
            ranked.append(node)
    return max(bottom.values())
