"""Findings as a table. The text report puts them first, across all its functions."""

from collections.abc import Iterator

from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.queries.findings import finding_facts
from ikp_wb.workbench.reports.json.findings import findings
from ikp_wb.workbench.reports.table import Column, Kind, table_of
from ikp_wb.workbench.reports.topics.topic import Topic
from ikp_wb.workbench.reports.wrapping import wrapped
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


TOPIC = Topic(tables={"findings": lambda analysis: table_of(_COLUMNS, findings(analysis))})
