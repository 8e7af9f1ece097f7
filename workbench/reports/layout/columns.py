"""Give each node a column, so that the longest path is a straight line at the left."""

from collections.abc import Mapping
from itertools import pairwise

from ikp_wb.workbench.reports.layout.rows import Rows


def assign_columns(rows: Rows) -> dict[int, int]:
    """Hand each node's column to its deepest child, and start the others in the first free column to its right."""
    downward = sorted(rows.of, key=lambda node: (rows.of[node], node))
    last_row, heirs = _deepest_children(rows, downward)
    columns: dict[int, int] = {}
    taken_until: dict[int, int] = {}
    for node in downward:
        parent = rows.parent.get(node)
        if parent is not None and heirs[parent] == node:
            columns[node] = columns[parent]
            continue
        column = 0 if parent is None else columns[parent] + 1
        while taken_until.get(column, -1) >= rows.of[node]:
            column += 1
        columns[node], taken_until[column] = column, last_row[node]
    return columns


def next_in_column(rows: Mapping[int, int], columns: Mapping[int, int]) -> dict[int, int]:
    ordered = sorted(rows, key=lambda node: (columns[node], rows[node]))
    return {upper: lower for upper, lower in pairwise(ordered) if columns[upper] == columns[lower]}


def _deepest_children(rows: Rows, downward: list[int]) -> tuple[Mapping[int, int], Mapping[int, int]]:
    """Return the last row of each node's subtree, and the child that reaches it."""
    last_row = dict(rows.of)
    heirs: dict[int, int] = {}
    for node in reversed(downward):
        parent = rows.parent.get(node)
        if parent is not None and last_row[node] >= last_row[parent]:
            last_row[parent], heirs[parent] = last_row[node], node
    return last_row, heirs
