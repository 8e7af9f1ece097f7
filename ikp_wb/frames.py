"""The reports' tables as pandas frames."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ikp_wb.workbench.reports.csv_report import check_table_name
from ikp_wb.workbench.reports.run_tables import RUN_TABLES
from ikp_wb.workbench.reports.table import Kind, Table
from ikp_wb.workbench.reports.topics import TABLES

if TYPE_CHECKING:
    from pandas import DataFrame

# Nullable types, so that what was not measured is <NA> and never 0.
_TYPES = dict.fromkeys(Kind, "Float64") | {Kind.TEXT: "string", Kind.COUNT: "Int64", Kind.OFFSET: "Int64"}


class Frames(ABC):
    """Every frame has the columns of `ikp-wb analyze --format csv --table NAME`."""

    frame_names = tuple(sorted((*TABLES, *RUN_TABLES)))

    def frame(self, name: str) -> "DataFrame":
        """Return a new frame of the table called `name`, which is one of `frame_names`."""
        if name in RUN_TABLES:
            return _stacked([self._run_table(name)])
        check_table_name(name)
        return _stacked(self._tables(name))

    @property
    def instructions(self) -> "DataFrame":
        return self.frame("instructions")

    @property
    def regions(self) -> "DataFrame":
        return self.frame("regions")

    @property
    def lines(self) -> "DataFrame":
        return self.frame("lines")

    @property
    def kernels(self) -> "DataFrame":
        """A run's kernels, by GPU time."""
        return self.frame("kernels")

    @property
    def launches(self) -> "DataFrame":
        return self.frame("launches")

    @abstractmethod
    def _run_table(self, name: str) -> Table: ...

    @abstractmethod
    def _tables(self, name: str) -> Iterable[Table]: ...


def _stacked(tables: Iterable[Table]) -> "DataFrame":
    import pandas

    tables = list(tables)
    columns = tables[0].columns if tables else ()
    frame = pandas.DataFrame(
        [row for table in tables for row in table.rows], columns=[column.key for column in columns], dtype=object
    )
    fractional = {c.key for c in columns if c.kind is Kind.COUNT and any(isinstance(v, float) for v in frame[c.key])}
    return frame.astype({c.key: _TYPES[Kind.NUMBER if c.key in fractional else c.kind] for c in columns})
