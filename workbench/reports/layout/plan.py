"""Choose each link's shape, before any coordinate is known.

Every column has a gutter on each side: links that go up use the left one, links that skip rows the right one.
A channel lies above every row. Boxes occupy neither.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ikp_wb.workbench.reports.layout.geometry import Link
from ikp_wb.workbench.reports.layout.grid import Grid

LEFT, RIGHT = -1, 1
_HEIGHT_FOR_TWO_SIDE_PORTS = 3


class Gutter(NamedTuple):
    column: int
    side: int


class Plan(NamedTuple):
    straight: bool  # Down the column, from a node to the next one in it.
    # Where it runs, in the one lane that all the gutter's links to its target share: their trunk.
    gutter: Gutter | None  # None where the target is straight below, or in the next row.
    enters_side: bool  # Else by the top, from the channel above.
    leaves_side: bool = False  # Else by the bottom, into the channel below.


_STRAIGHT, _DIRECT = Plan(True, None, False), Plan(False, None, False)


def plan_links(grid: Grid, sources: Collection[int], before: Mapping[Link, Plan]) -> dict[Link, Plan]:
    """Plan the links that leave `sources` anew, using a box's sides where the gutter lies next to it."""
    plans = dict(before)
    plans.update({(node, target): _shape(grid, node, target) for node in sources for target in grid.targets[node]})
    for node in sources:
        used: set[Gutter | None] = set()
        if grid.targets[node] and grid.sizes[node].height < _HEIGHT_FOR_TWO_SIDE_PORTS:
            used = {plans[source, node].gutter for source in grid.sources[node]}
        for target in grid.targets[node]:
            plan = plans[node, target]
            if plan.gutter and plan.gutter.column == grid.columns[node] and plan.gutter not in used:
                used.add(plan.gutter)
                plans[node, target] = plan._replace(leaves_side=True)
    return plans


def _shape(grid: Grid, source: int, target: int) -> Plan:
    column = grid.columns[target]
    if grid.rows[target] <= grid.rows[source]:
        return Plan(False, Gutter(column, LEFT), True)
    if grid.below(source) == target:
        return _STRAIGHT
    if grid.is_in_next_row(source, target):
        return _DIRECT
    from_left = grid.columns[source] < column
    return Plan(False, Gutter(column - from_left, RIGHT), not from_left)
