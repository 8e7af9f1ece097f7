"""A function's branches, and where their lanes join."""

from collections.abc import Sequence
from typing import NamedTuple

from ikp_wb.workbench.analysis.code.reconvergence import Branch
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.branches import branch_summary, ranked_branches, verdict_label
from ikp_wb.workbench.reports.html.places import Link, Places
from ikp_wb.workbench.reports.html.tables import ShownTable, pick, records, shown_table
from ikp_wb.workbench.reports.table import Table
from ikp_wb.workbench.reports.topics import TABLES

_LANES = ("lanes_before", "lanes_inside", "lanes_after", "ways", "splits", "lost_issues", "late_issues")
_SPLITTING = ("offset", "file", "verdict", "post_dominator", "joins_at", *_LANES, "depends_on")
_OTHERS = ("offset", "file", "verdict", "lanes_before", "depends_on")


class Reconvergence(NamedTuple):
    summary: str
    worst: tuple[Link, str] | None  # The first branch that splits, and its explanation.
    splitting: ShownTable
    others: ShownTable
    regions: ShownTable


def reconvergence(analysis: FunctionAnalysis, places: Places) -> Reconvergence | None:
    if not (branches := ranked_branches(analysis)):
        return None
    table, regions = TABLES["branches"](analysis), TABLES["convergence"](analysis)
    cells = {record["offset"]: record for record in records(table)}

    def table_of(chosen: Sequence[Branch], shown: Sequence[str]) -> ShownTable:
        rows = [[*(cells[branch.offset] | {"verdict": verdict_label(branch)}).values()] for branch in chosen]
        return shown_table(pick(Table(table.columns, rows), dict.fromkeys(shown)), places)

    splitting = [branch for branch in branches if branch.splits]
    worst = None
    if splitting:
        link = places.link_to_offset(splitting[0].offset, hex(splitting[0].offset))
        worst = link, " ".join(analysis.reconvergence.explain(splitting[0]))
    return Reconvergence(
        branch_summary(analysis),
        worst,
        table_of(splitting, _SPLITTING),
        table_of([branch for branch in branches if not branch.splits], _OTHERS),
        shown_table(pick(regions, {column.key: None for column in regions.columns if column.key != "line"}), places),
    )
