"""Findings in JSON and as a table. The text report puts them first, across all its functions."""

from collections.abc import Iterator

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.queries.findings import finding_facts
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table
from ikp_wb.workbench.reports.text.wrapping import wrapped
from ikp_wb.workbench.reports.topics.topic import Json, Topic
from ikp_wb.workbench.support.text import printable

_COLUMNS = (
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
)


def describe_finding(finding: Finding, number: int, function: str | None = None) -> Iterator[str]:
    place = f"{finding.source} ({finding.offset:#x})" if finding.source else f"{finding.offset:#x}"
    yield printable(
        f"{number:>3}. {finding.severity} {finding.rule} at {place}" + (f" in {function}" if function else "")
    )
    for text in (finding.message, *map(str, finding_facts(finding))):
        yield from wrapped(text, " " * 5, " " * 7)


def finding_json(finding: Finding) -> Json:
    return {column.key: cell for column, cell in zip(_COLUMNS, _row(finding), strict=True)}


def _row(finding: Finding) -> tuple[Cell, ...]:
    file, line = finding.source[:2] if finding.source else (None, None)
    place = (finding.rule, finding.severity.value, finding.offset, file, line)
    return (*place, finding.message, finding.evidence, finding.cost, finding.advice, finding.share)


def _json(analysis: FunctionAnalysis, _full: bool) -> Json:
    return {"findings": list(map(finding_json, analysis.findings))}


def _table(analysis: FunctionAnalysis) -> Table:
    return Table(_COLUMNS, list(map(_row, analysis.findings)))


TOPIC = Topic(json=_json, tables={"findings": _table})
