"""A graph whose nodes have their rows and columns. Some rows may be empty, where nodes were taken out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import compress, filterfalse

from msgspec import Struct

from ikp_wb.workbench.reports.layout.geometry import Link, Size

SHORT_LINK = 8  # Rows. Longer links are listed, and the others are found from the rows that they start in.


class Places(Struct, frozen=True):
    """Where the nodes of the whole graph stand. Every edit of it shares them."""

    rows: Mapping[int, int]
    columns: Mapping[int, int]
    below: Mapping[int, int]  # The next node down the column.


class Grid:
    def __init__(
        self, places: Places, sizes: Mapping[int, Size], links: Iterable[Link], before: "Grid | None" = None
    ) -> None:
        """The lists of the nodes and rows that have not changed since `before` are shared with it."""
        self.places, self.rows, self.columns = places, places.rows, places.columns
        self.sizes = sizes
        self.links: dict[Link, None] = dict.fromkeys(links)
        self.changed = changed = self._changed_since(before) if before else set(sizes)
        self.targets: defaultdict[int, list[int]] = before.targets.copy() if before else defaultdict(list)
        self.sources: defaultdict[int, list[int]] = before.sources.copy() if before else defaultdict(list)
        for node in changed:
            self.targets[node], self.sources[node] = [], []
        touched = list(filterfalse(changed.isdisjoint, self.links))
        for source, target in touched:
            if source in changed:
                self.targets[source].append(target)
            if target in changed:
                self.sources[target].append(source)
        self.long_links: set[Link] = set(filter(self.links.__contains__, before.long_links)) if before else set()
        self.long_links.update(link for link in touched if abs(self.rows[link[0]] - self.rows[link[1]]) > SHORT_LINK)

        # With one more row below the last.
        self.in_row: list[list[int]] = list(before.in_row) if before else [[]] * (max([-1, *self.rows.values()]) + 2)
        stale = {self.rows[node] for node in changed}
        for row in stale:
            self.in_row[row] = []
        for node in compress(sizes, map(stale.__contains__, map(self.rows.__getitem__, sizes))):
            self.in_row[self.rows[node]].append(node)

    def below(self, node: int) -> int | None:
        found = self.places.below.get(node)
        while found is not None and found not in self.sizes:
            found = self.places.below.get(found)
        return found

    def is_in_next_row(self, source: int, target: int) -> bool:
        first, last = self.rows[source], self.rows[target]
        return first < last and not any(self.in_row[row] for row in range(first + 1, last))

    def _changed_since(self, before: "Grid") -> set[int]:
        """Return the nodes that came, went or have another size, and those that gained or lost a link."""
        changed = {node for node, _ in self.sizes.items() ^ before.sizes.items()}
        return changed.union(*(link for link, _ in self.links.items() ^ before.links.items()))
