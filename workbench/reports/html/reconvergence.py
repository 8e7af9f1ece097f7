"""A function's branches, and where their lanes join."""

from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.html.places import Places
from ikp_wb.workbench.reports.html.tables import ShownTable, pick, shown_table
from ikp_wb.workbench.reports.table import Table
from ikp_wb.workbench.reports.topics import TABLES


class Reconvergence(NamedTuple):
    branches: int
    uniform: int
    splitting: ShownTable
    regions: ShownTable


def reconvergence(analysis: FunctionAnalysis, places: Places) -> Reconvergence | None:
    if not (branches := analysis.reconvergence.branches):
        return None
    table = TABLES["branches"](analysis)
    rows = [row for row, branch in zip(table.rows, branches, strict=True) if branch.verdict != "uniform"]
    tables = Table(table.columns, rows), TABLES["convergence"](analysis)
    splitting, regions = (shown_table(_with_places(each), places) for each in tables)
    return Reconvergence(len(branches), len(branches) - len(rows), splitting, regions)


def _with_places(table: Table) -> Table:
    return pick(
        table,
        {column.key: "line" if column.key == "file" else None for column in table.columns if column.key != "line"},
    )
