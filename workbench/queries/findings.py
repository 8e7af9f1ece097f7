"""The findings of several functions in one ranking, and what every view says of a finding."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ikp_wb.workbench.analysis.code.libraries import library_of
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding, Remedy, Saving, Severity
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.support.figures import format_share

Owner = TypeVar("Owner")

WORTH_FIXING = 0.01  # Of the run. A finding under it stays with its kernel.


class Rank(NamedTuple):
    """The lowest comes first."""

    less_time: float  # The time of the run that is at stake, negated.
    urgency: int  # 0 for the highest severity.
    place: int  # Among its function's findings.


@dataclass(frozen=True, slots=True, eq=False)
class Found(Generic[Owner]):
    function: Owner  # Whatever the view knows a function by: an entry, a name, a number.
    finding: Finding
    rank: Rank
    symbol: str
    origin: str
    library: str | None = None  # Whose function it is, if a run was profiled and it is not the user's.
    run_saving: float | None = None  # The part of the run's GPU time that a fix would save.
    is_minor: bool = False  # It is known to matter too little for a run's first screen.


def found_in(analysis: FunctionAnalysis, function: Owner) -> list[Found[Owner]]:
    """A function's own order stands: a finding ranks at least as high as those that follow it."""
    entry, run_share, time = analysis.entry, analysis.measured.run_share, analysis.time
    whole = (time and time.total_ns) or analysis.measured.total(SAMPLES) or 0
    whole = whole if run_share is None else run_share
    library = library_of(entry.name, entry) if (time or run_share is not None) and analysis.findings else None
    found = []
    at_stake, urgency = 0.0, len(Severity)
    for place, finding in reversed(list(enumerate(analysis.findings))):
        part = finding.saving.share if finding.saving else finding.share
        # A wrong result matters however short the kernel is.
        is_fault = finding.severity is Severity.HIGH and part is None and run_share is not None
        at_stake = max(at_stake, math.inf if is_fault else whole * (part or 0))
        urgency = min(urgency, list(Severity).index(finding.severity))
        rank = Rank(-at_stake, urgency, place)
        saving = run_share * finding.saving.share if run_share is not None and finding.saving else None
        is_small = run_share is not None and not is_fault and run_share * (part or 0) < WORTH_FIXING
        minor = is_small or (run_share is None and library is not None)  # The latter's one launch has no time.
        found.append(Found(function, finding, rank, entry.name, entry.origin, library, saving, minor))
    return found[::-1]


def ranked(found: Iterable[Found[Owner]]) -> list[Found[Owner]]:
    """Return the findings by the time of the run that a fix would save, and without a profile by severity."""
    return sorted(found, key=lambda each: each.rank)


def finding_facts(finding: Finding) -> list[Fact]:
    """Return what follows a finding's message."""
    return [
        Fact("evidence", finding.evidence),
        Fact("cost", finding.cost),
        Fact("try", finding.advice, tone=Tone.GOOD),
    ]


def saving_figure(saving: Saving | None, of_run: float | None = None) -> str:
    """Return a saving in a few characters: its share of the kernel, or else `of_run`. ~ marks a prediction."""
    share = format_share(saving.share if saving and of_run is None else of_run)
    return f"~{share}" if saving and saving.basis == "predicted" and share[0].isdigit() else share


def describe_remedies(remedies: Iterable[Remedy]) -> str:
    """Return the remedies as data in one line: "max-registers=64; pad=1 at lu.cu:12"."""
    return "; ".join(
        each.kind + ("" if each.value is None else f"={each.value}") + (f" at {each.source}" if each.source else "")
        for each in remedies
    )
