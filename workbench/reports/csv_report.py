"""One table as CSV, with a row's function in its first columns. What was not measured is an empty cell."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.reports.run_tables import RUN_TABLES
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table
from ikp_wb.workbench.reports.topics import TABLES
from ikp_wb.workbench.support.text import spreadsheet_safe

_FUNCTION_COLUMNS = (Column("function", Kind.TEXT), Column("arch", Kind.TEXT))


def check_table_name(name: str) -> None:
    if name not in TABLES:
        raise UsageError(f"there is no table '{name}'", f"The tables are: {', '.join(sorted((*TABLES, *RUN_TABLES)))}.")


def function_table(analysis: FunctionAnalysis, name: str) -> Table:
    table = TABLES[name](analysis)
    rows = [(analysis.entry.name, analysis.entry.arch, *row) for row in table.rows]
    return Table((*_FUNCTION_COLUMNS, *table.columns), rows)


def function_csv(analysis: FunctionAnalysis, name: str) -> tuple[str, str]:
    """Return the heading and the rows."""
    table = function_table(analysis, name)
    return csv_text([[column.key for column in table.columns]]), csv_text(table.rows)


def table_csv(table: Table) -> str:
    return csv_text([[column.key for column in table.columns], *table.rows])


def document(functions: Iterable[tuple[str, str]]) -> Iterator[str]:
    for number, (heading, rows) in enumerate(functions):
        yield rows if number else heading + rows


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    safe = ([spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue()
