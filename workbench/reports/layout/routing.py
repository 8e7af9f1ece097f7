"""Turn a grid into coordinates: first across, since the channels' lanes depend on it, then down."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from operator import add

from ikp_wb.workbench.reports.layout.across import SPINE, Across
from ikp_wb.workbench.reports.layout.geometry import Box, Link, Point, Route, Size
from ikp_wb.workbench.reports.layout.grid import SHORT_LINK, Grid
from ikp_wb.workbench.reports.layout.lanes import Span, assign_lanes, widen
from ikp_wb.workbench.reports.layout.plan import LEFT, Plan, plan_links

Track = Link | int  # A horizontal run in a channel: one link's way to its trunk, or the way into a node's top.


class _Boxes(Mapping[int, Box]):
    """Each is made when it is asked for. A screen shows a few of thousands, and a fold moves most of them."""

    def __init__(self, grid: Grid, across: Across, tops: Sequence[int]) -> None:
        self._grid, self._across, self._tops = grid, across, tops

    def __getitem__(self, node: int) -> Box:
        grid, across = self._grid, self._across
        height = grid.sizes[node].height
        return Box(across.lefts[grid.columns[node]], self._tops[grid.rows[node]], across.widths[node], height)

    def __iter__(self) -> Iterator[int]:
        return iter(self._grid.sizes)

    def __len__(self) -> int:
        return len(self._grid.sizes)


class Layout:
    """Boxes and routes. Only what differs from `before` is worked out, and a route only when it is asked for."""

    def __init__(self, grid: Grid, before: "Layout | None" = None) -> None:
        self.grid = grid
        changed = grid.changed
        self._plans: Mapping[Link, Plan] = plan_links(grid, changed, before._plans if before else {})
        touched = changed.union(*(grid.targets[node] for node in changed))
        self._across: Across = Across(grid, self._plans, touched, before._across if before else None)

        # For each row: the lanes of the channel above it, that channel's height with the arrowheads', and its own.
        count = len(grid.in_row)
        self._tracks: list[Mapping[Track, int]] = list(before._tracks) if before else [{}] * count
        self._channels: list[int] = list(before._channels) if before else [0] * count
        self._heights: list[int] = list(before._heights) if before else [0] * count
        for row in self._rows_around(self._across.moved):
            self._tracks[row] = lanes = assign_lanes(self._channel_spans(row))
            self._heights[row] = height = max((grid.sizes[node].height for node in grid.in_row[row]), default=0)
            self._channels[row] = max(lanes.values(), default=-1) + 1 + (row > 0 and height > 0)

        self._starts: list[int] = list(accumulate(map(add, self._channels, self._heights), initial=0))
        self.tops = list(map(add, self._starts, self._channels))  # By row.
        self.width, self.height = self._across.width, self._starts[-1]
        self.boxes: Mapping[int, Box] = _Boxes(grid, self._across, self.tops)

    def edited(self, sizes: Mapping[int, Size], links: Iterable[Link]) -> "Layout":
        """Lay out some of the same nodes in the same rows and columns, with any sizes and links."""
        return Layout(Grid(self.grid.places, sizes, links, self.grid), self)

    @cached_property
    def routes(self) -> Sequence[Route]:
        """In the order of the links."""
        return tuple(map(self.route, self.grid.links))

    def route(self, link: Link) -> Route:
        return Route(*link, self._points(link))

    def by_span(self, nodes: Iterable[int]) -> dict[tuple[int, int], list[int]]:
        """Group nodes by their boxes' left edge and width."""
        lefts, widths, columns = self._across.lefts, self._across.widths, self.grid.columns
        groups: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for node in nodes:
            groups[lefts[columns[node]], widths[node]].append(node)
        return groups

    def row_at(self, y: int) -> int:
        """Return the row that a line of cells belongs to, with the channel above it."""
        return min(max(bisect_right(self._starts, y) - 1, 0), len(self.tops) - 1)

    def links_between(self, top: int, bottom: int) -> list[Link]:
        """Return at least the links whose routes have a cell from line `top` to line `bottom`."""
        first, last, rows = self.row_at(top) - 1, self.row_at(bottom), self.grid.rows
        near = self.grid.in_row[max(first - SHORT_LINK, 0) : last + SHORT_LINK + 1]
        links = {(node, target) for row in near for node in row for target in self.grid.targets[node]}
        return [
            (source, target)
            for source, target in sorted(links | self.grid.long_links)
            if (rows[source] >= first or rows[target] >= first) and (rows[source] <= last or rows[target] <= last)
        ]

    def _rows_around(self, nodes: set[int]) -> set[int]:
        """Return the rows whose channels these nodes' links run in."""
        rows, targets = self.grid.rows, self.grid.targets
        own = {rows[node] for node in nodes}
        return own.union((row + 1 for row in own), (rows[target] for node in nodes for target in targets[node]))

    def _channel_spans(self, row: int) -> dict[Track, Span]:
        grid, across = self.grid, self._across
        spans: dict[Track, Span] = {}
        for link in ((node, target) for node in (grid.in_row[row - 1] if row else ()) for target in grid.targets[node]):
            if (plan := self._plans[link]).gutter and not plan.leaves_side:
                widen(spans, link, across.exit(link), self._downward_x(link))
        for link in ((source, node) for node in grid.in_row[row] for source in grid.sources[node]):
            if not (plan := self._plans[link]).straight and not plan.enters_side:
                widen(spans, link[1], self._downward_x(link), across.inlet(link[1]))
        return spans

    def _downward_x(self, link: Link) -> int:
        gutter = self._plans[link].gutter
        return self._across.trunk(gutter, link[1]) if gutter else self._across.exit(link)

    def _track_y(self, row: int, track: Track) -> int:
        lanes = self._tracks[row]
        return self._starts[row] + max(lanes.values()) - lanes[track]

    def _points(self, link: Link) -> tuple[Point, ...]:
        plan, source, target = self._plans[link], self.boxes[link[0]], self.boxes[link[1]]
        if plan.straight:
            return Point(source.x + SPINE, source.bottom), Point(target.x + SPINE, target.y)
        on_left = plan.gutter is not None and plan.gutter.side == LEFT
        x = self._downward_x(link)

        if plan.leaves_side:
            y = max(source.y, source.bottom - 1)  # The line of the block's last instruction, which is the branch.
            points = [Point(source.x if on_left else source.right, y), Point(x, y)]
        else:
            points = [Point(port := self._across.exit(link), source.bottom)]
            if plan.gutter:
                y = self._track_y(self.grid.rows[link[0]] + 1, link)
                points += [Point(port, y), Point(x, y)]

        if plan.enters_side:
            return *points, Point(x, target.y), Point(target.x if on_left else target.right, target.y)
        inlet, y = self._across.inlet(link[1]), self._track_y(self.grid.rows[link[1]], link[1])
        return *points, Point(x, y), Point(inlet, y), Point(inlet, target.y)
