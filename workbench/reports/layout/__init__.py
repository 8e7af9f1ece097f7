"""Draw a directed graph on a grid of character cells: sizes and edges in, boxes and orthogonal routes out."""

from collections.abc import Iterable, Mapping

from ikp_wb.workbench.reports.layout.columns import assign_columns, next_in_column
from ikp_wb.workbench.reports.layout.geometry import Box, Link, Point, Route, Size
from ikp_wb.workbench.reports.layout.grid import Grid, Places
from ikp_wb.workbench.reports.layout.routing import Layout
from ikp_wb.workbench.reports.layout.rows import assign_rows

__all__ = ["Box", "Layout", "Link", "Point", "Route", "Size", "lay_out"]


def lay_out(sizes: Mapping[int, Size], links: Iterable[Link]) -> Layout:
    """Place the nodes from the first one down, with whatever it does not reach below, and route each distinct link.

    No route passes through a box, and two routes share cells only where they cross or have the same target.
    A box may come out wider than asked, to hold its ports.
    """
    distinct = list(dict.fromkeys(links))
    rows = assign_rows(list(sizes), distinct)
    columns = assign_columns(rows)
    return Layout(Grid(Places(rows.of, columns, next_in_column(rows.of, columns)), sizes, distinct))
