"""The findings of several functions in one ranking, and what every view says of a finding."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.queries.fact import Fact, Tone

Owner = TypeVar("Owner")


@dataclass(frozen=True, slots=True, eq=False)
class Found(Generic[Owner]):
    function: Owner  # Whatever the view knows a function by: an entry, a name, a number.
    finding: Finding
    rank: tuple[int, float, int]  # The lowest comes first.


def found_in(analysis: FunctionAnalysis, function: Owner) -> list[Found[Owner]]:
    samples = analysis.measured.total(SAMPLES) or 0
    return [
        Found(function, finding, (list(Severity).index(finding.severity), -(finding.share or 0) * samples, place))
        for place, finding in enumerate(analysis.findings)
    ]


def ranked(found: Iterable[Found[Owner]]) -> list[Found[Owner]]:
    """Return the findings by severity, then by their samples in the whole run, then in each function's own order."""
    return sorted(found, key=lambda each: each.rank)


def finding_facts(finding: Finding) -> list[Fact]:
    """Return what follows a finding's message."""
    return [Fact("evidence", finding.evidence), Fact("cost", finding.cost), Fact("try", finding.advice, tone=Tone.GOOD)]
