"""A function's findings, each with the place that selects its code."""

from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.findings import finding_facts
from ikp_wb.workbench.reports.html.places import Link, Places


class Card(NamedTuple):
    finding: Finding
    place: str
    link: Link
    facts: list[Fact]


def cards(analysis: FunctionAnalysis, places: Places) -> list[Card]:
    return [_card(finding, places) for finding in analysis.findings]


def _card(finding: Finding, places: Places) -> Card:
    facts, title = finding_facts(finding), f"{finding.rule}: {finding.message}"
    place = places.add(finding.id, {finding.offset, *finding.offsets}, title, facts, lead=hex(finding.offset))
    return Card(finding, place, places.link(place, f"{finding.source or ''} {finding.offset:#x}".strip()), facts)
