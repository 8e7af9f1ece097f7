"""Findings as a table. The text report puts them first, across all its functions."""

from collections.abc import Iterator
from dataclasses import astuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.queries.findings import describe_remedies, finding_facts, saving_figure
from ikp_wb.workbench.reports.json import findings as records
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, row_of
from ikp_wb.workbench.reports.topics.topic import Topic
from ikp_wb.workbench.reports.wrapping import within_width, wrapped

_WORD_COLUMNS = (
    Column("rule", Kind.TEXT),
    Column("severity", Kind.TEXT),
    Column("offset", Kind.OFFSET),
    Column("file", Kind.TEXT),
    Column("line"),
    Column("message", Kind.TEXT),
    Column("evidence", Kind.TEXT),
    Column("cost", Kind.TEXT),
    Column("advice", Kind.TEXT),
    Column("share", Kind.SHARE),
    Column("id", Kind.TEXT),
)
_FIX_COLUMNS = (
    *(Column(key, Kind.SHARE) for key in ("saving", "saving_low", "saving_high")),
    Column("saving_basis", Kind.TEXT),
    Column("remedies", Kind.TEXT),
)


def describe_finding(finding: Finding, number: int, function: str | None = None) -> Iterator[str]:
    place = f"{finding.source} ({finding.offset:#x})" if finding.source else f"{finding.offset:#x}"
    owner = f" in {function}" if function else ""
    saving = f": saves {saving_figure(finding.saving)}" if finding.saving else ""
    saving += " [tested]" if finding.saving and finding.saving.basis == "tested" else ""
    yield from within_width([f"{number:>3}. {finding.severity} {finding.rule} at {place}{owner}{saving}"])
    for text in (finding.message, *map(str, finding_facts(finding)), f"id: {finding.id}"):
        yield from wrapped(text, " " * 5, " " * 7)


def _row(finding: Finding) -> list[Cell]:
    saving = astuple(finding.saving) if finding.saving else (None, None, None, None)
    return [*row_of(_WORD_COLUMNS, records.finding(finding)), *saving, describe_remedies(finding.remedies)]


def _table(analysis: FunctionAnalysis) -> Table:
    return Table((*_WORD_COLUMNS, *_FIX_COLUMNS), list(map(_row, analysis.findings)))


TOPIC = Topic(tables={"findings": _table})
