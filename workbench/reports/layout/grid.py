"""A graph whose nodes have their rows and columns. Some rows may be empty, where nodes were taken out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from ikp_wb.workbench.reports.layout.geometry import Link, Size


class Places(Struct, frozen=True):
    """Where the nodes of the whole graph stand. Every edit of it shares them."""

    rows: Mapping[int, int]
    columns: Mapping[int, int]
    below: Mapping[int, int]  # The next node down the column.


class Grid:
    def __init__(self, places: Places, sizes: Mapping[int, Size], links: Iterable[Link]) -> None:
        self.places, self.rows, self.columns = places, places.rows, places.columns
        self.sizes = sizes
        self.links = dict.fromkeys(links)
        self.targets: defaultdict[int, list[int]] = defaultdict(list)
        self.sources: defaultdict[int, list[int]] = defaultdict(list)
        for source, target in self.links:
            self.targets[source].append(target)
            self.sources[target].append(source)
        self.in_row: list[list[int]] = [[] for _ in range(max(self.rows.values(), default=-1) + 2)]  # And one below.
        for node in sizes:
            self.in_row[self.rows[node]].append(node)

    def below(self, node: int) -> int | None:
        found = self.places.below.get(node)
        while found is not None and found not in self.sizes:
            found = self.places.below.get(found)
        return found

    def is_in_next_row(self, source: int, target: int) -> bool:
        first, last = self.rows[source], self.rows[target]
        return first < last and not any(self.in_row[row] for row in range(first + 1, last))

    def changed_since(self, before: "Grid") -> set[int]:
        """Return the nodes that came, went or have another size, and those that gained or lost a link."""
        changed = {node for node, size in self.sizes.items() if before.sizes.get(node) != size}
        changed |= before.sizes.keys() - self.sizes.keys()
        return changed.union(*(self.links.keys() ^ before.links.keys()))
