"""Every x coordinate: of the columns, of the trunks in the gutters between them, and of the boxes' ports."""

from collections import defaultdict
from collections.abc import Mapping

from ikp_wb.workbench.reports.layout.geometry import Link
from ikp_wb.workbench.reports.layout.grid import Grid
from ikp_wb.workbench.reports.layout.lanes import Span, assign_lanes, widen
from ikp_wb.workbench.reports.layout.plan import LEFT, RIGHT, Gutter, Plan

# Ports are counted from a box's left edge: exits on even cells and entries on odd ones, so that the stubs of
# two boxes that face each other across a channel never coincide. A straight link has the spine at both ends.
SPINE = 4
_MIN_WIDTH = 9
_FIRST_LANE = 3  # Cells from a column to its gutter's nearest lane: room for an arrowhead and a dash.
_ROOMY_GUTTER = 4  # Up to this many lanes are drawn with a blank between them.


class Across:
    """What concerns none of the `touched` nodes is taken from `before`. It may shift, but keeps its order."""

    def __init__(self, grid: Grid, plans: Mapping[Link, Plan], touched: set[int], before: "Across | None") -> None:
        self._grid, self._plans = grid, plans
        present = touched & grid.sizes.keys()
        self.widths: dict[int, int] = dict(before.widths) if before else {}
        for node in present:
            self.widths[node] = max(grid.sizes[node].width, _MIN_WIDTH + 2 * len(self._from_bottom(node)))

        self._spans: Mapping[Gutter, Mapping[int, Span]] = self._trunk_spans(touched, before._spans if before else {})
        self._lanes: dict[Gutter, dict[int, int]] = {}
        self.moved = set(touched)  # The nodes whose ports, or the trunks that they lead to, may be elsewhere now.
        for gutter, spans in self._spans.items():
            kept = before._still_fitting(gutter, spans, touched) if before else {}
            self._lanes[gutter] = assign_lanes(spans, kept)
            self.moved.update(*(grid.sources[target] for target in spans.keys() - kept.keys()))

        self.lefts: list[int] = []  # By column.
        self._lane_xs: dict[Gutter, dict[int, int]] = {}
        self.width = self._place_columns()

        self._exits: dict[Link, int] = dict(before._exits) if before else {}
        self._inlets: dict[int, int] = dict(before._inlets) if before else {}
        for node in self.moved & grid.sizes.keys():
            self._exits.update(self._exit_ports(node))
        self._inlets.update({node: self._inlet_port(node) for node in present})

    def left(self, node: int) -> int:
        return self.lefts[self._grid.columns[node]]

    def exit(self, link: Link) -> int:
        return self.left(link[0]) + self._exits[link]

    def inlet(self, node: int) -> int:
        return self.left(node) + self._inlets[node]

    def trunk(self, gutter: Gutter, target: int) -> int:
        return self._lane_xs[gutter][self._lanes[gutter][target]]

    def _from_bottom(self, node: int) -> list[Link]:
        links = ((node, target) for target in self._grid.targets[node])
        return [link for link in links if not self._plans[link].straight and not self._plans[link].leaves_side]

    def _trunk_spans(
        self, touched: set[int], before: Mapping[Gutter, Mapping[int, Span]]
    ) -> Mapping[Gutter, Mapping[int, Span]]:
        """Measure each trunk in thirds of a row: the channel above it, its side entries, its side exits."""
        rows = self._grid.rows
        gutters: dict[Gutter, dict[int, Span]] = defaultdict(dict)
        for gutter, spans in before.items():
            gutters[gutter] = {target: span for target, span in spans.items() if target not in touched}
        for target in sorted(touched):
            for source in self._grid.sources[target]:
                plan = self._plans[source, target]
                if plan.gutter:
                    start = 3 * rows[source] + (2 if plan.leaves_side else 3)
                    widen(gutters[plan.gutter], target, start, 3 * rows[target] + plan.enters_side)
        return dict(gutters)

    def _still_fitting(self, gutter: Gutter, spans: Mapping[int, Span], touched: set[int]) -> dict[int, int]:
        """Return the lanes of the trunks that are no longer in `spans` than they are here."""
        lanes = dict(self._lanes.get(gutter, {}))
        for target in touched & lanes.keys():
            (top, bottom), now = self._spans[gutter][target], spans.get(target)
            if now is None or now[0] < top or now[1] > bottom:
                del lanes[target]
        return lanes

    def _place_columns(self) -> int:
        columns, nodes = self._grid.columns, self._grid.sizes
        widths = [0] * (max(columns.values(), default=-1) + 1)
        pairs = zip(map(columns.__getitem__, nodes), map(self.widths.__getitem__, nodes), strict=True)
        for column, width in sorted(set(pairs)):
            widths[column] = width
        x = 0
        for column, width in enumerate(widths):
            left, right = (self._lane_distances(Gutter(column, side)) for side in (LEFT, RIGHT))
            first = x + max(left.values(), default=0)
            last = first + width - 1
            self.lefts.append(first)
            self._lane_xs[Gutter(column, LEFT)] = {lane: first - distance for lane, distance in left.items()}
            self._lane_xs[Gutter(column, RIGHT)] = {lane: last + distance for lane, distance in right.items()}
            x = last + max(right.values(), default=0) + 3
        return max(x - 2, 0)

    def _lane_distances(self, gutter: Gutter) -> dict[int, int]:
        used = sorted(set(self._lanes.get(gutter, {}).values()))
        step = 2 if len(used) <= _ROOMY_GUTTER else 1
        return {lane: _FIRST_LANE + place * step for place, lane in enumerate(used)}

    def _exit_ports(self, node: int) -> dict[Link, int]:
        """Put each exit at the end of the bottom border that faces its goal."""
        goals = {
            link: self.trunk(gutter, link[1]) if (gutter := self._plans[link].gutter) else self.left(link[1])
            for link in self._from_bottom(node)
        }
        if not goals:
            return {}
        ordered = sorted(goals, key=goals.__getitem__)
        leftward = [link for link in ordered if goals[link] <= self.left(node)]
        rightward = ordered[len(leftward) :]
        has_spine = any(self._plans[node, target].straight for target in self._grid.targets[node])
        ports = [port for port in range(2, self.widths[node] - 2, 2) if port != SPINE or not has_spine]
        return dict(zip(leftward, ports, strict=False)) | dict(zip(rightward[::-1], ports[::-1], strict=False))

    def _inlet_port(self, node: int) -> int:
        """Give a node one port on its top, for all that do not come straight down or by a side."""
        columns, has_spine = self._grid.columns, False
        for source in self._grid.sources[node]:
            plan = self._plans[source, node]
            has_spine |= plan.straight
            if not plan.enters_side and columns[source] > columns[node]:
                return (self.widths[node] - 4) // 2 * 2 + 1
        return 1 if has_spine else 3
