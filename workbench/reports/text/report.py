"""The text report: the top findings, then each function. It is plain, to be pasted or read by a program."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Severity
from ikp_wb.workbench.model.metrics import SAMPLES
from ikp_wb.workbench.queries.findings import Found, found_in, ranked
from ikp_wb.workbench.queries.headline import caveats, provenance, resources
from ikp_wb.workbench.queries.launches import launch_facts
from ikp_wb.workbench.queries.limits import limit_sentence
from ikp_wb.workbench.queries.overview import Overview
from ikp_wb.workbench.queries.triton import fusion_facts
from ikp_wb.workbench.reports.text.overview import overview_lines
from ikp_wb.workbench.reports.topics import TOPICS
from ikp_wb.workbench.reports.topics.findings import describe_finding
from ikp_wb.workbench.reports.topics.reconvergence import census_by_arch
from ikp_wb.workbench.reports.topics.topic import Detail
from ikp_wb.workbench.reports.wrapping import within_width, wrapped

_TOP_FINDINGS = 5
_GROUPS = {Detail.BRIEF: 2, Detail.NORMAL: 5, Detail.FULL: None}
_TOP_FUNCTIONS = 8  # Of several, the rest get only their headings.
_HOW_TO_TEST = (
    "To test a fix: `ikp-wb capture -k KERNEL -- COMMAND` saves a launch, and `ikp-wb try launch.ikpc --with EDIT` "
    "runs your edit on it. EDIT is a .cu file, a binary or a Triton cache."
)


@dataclass(frozen=True, slots=True)
class FunctionText:
    """One function's part of the report, which a worker process can hand back."""

    weight: tuple[float, int, int]  # Its share of the run, its launches' time, and its samples.
    findings: list[Found[tuple[str, str]]]  # Each with its function's name and architecture.
    census: tuple[str, Mapping[str, int]]  # With its architecture.
    lines: list[str]  # The first is its heading.


def function_text(analysis: FunctionAnalysis, detail: Detail) -> FunctionText:
    name = analysis.entry.display_name
    lines = [f"== {name}  {', '.join(resources(analysis))}"]
    # Alone and with no findings, a kernel with no profile also says what a profile would add.
    if analysis.limiter or (detail is not Detail.BRIEF and (analysis.time or not analysis.findings)):
        lines += [f"   {sentence}" for sentence in filter(None, [limit_sentence(analysis)])]
    lines += [f"   {fact}" for fact in fusion_facts(analysis)]
    for fact in launch_facts(analysis, _GROUPS[detail]):
        lines += wrapped(str(fact), " " * 3, " " * 5)
    if phrases := provenance(analysis.measured):
        lines.append("   " + "   ".join(phrases))
    lines += [f"   note: {caveat}" for caveat in caveats(analysis.measured)]
    for topic in TOPICS:
        if section := topic.text(analysis, detail):
            lines += _under_the_function(section) if detail is Detail.BRIEF else ["", *section]
    found = found_in(analysis, (name, analysis.entry.arch))
    if detail is Detail.BRIEF and (minor := [each.finding.id for each in found if each.is_minor]):
        lines += wrapped(f"under 1% of the run: {', '.join(minor)}", " " * 3, " " * 5)
    measured = analysis.measured
    weight = measured.run_share or 0, sum(measured.durations_ns), measured.total(SAMPLES) or 0
    return FunctionText(weight, found, (analysis.entry.arch, analysis.reconvergence.census), [*within_width(lines)])


def _under_the_function(section: list[str]) -> list[str]:
    """Among several functions, a topic's heading goes under its function's."""
    return section if section[0].startswith(" ") else ["   " + line for line in section]


def report_lines(functions: Iterable[FunctionText], detail: Detail, run: Overview | None = None) -> Iterator[str]:
    """Yield the whole report, with the functions that took most time first, and then those with the worst findings."""
    ordered = sorted(functions, key=_interest)
    if run:
        yield from (*overview_lines(run, full=detail is Detail.FULL), "")
    if run and detail is Detail.BRIEF:
        yield from _worth_fixing(run)
    else:
        yield from _findings(ordered, None if detail is Detail.FULL else _TOP_FINDINGS)
    if run and any(each.finding.saving and not each.library for each in run.top_findings()):
        yield from wrapped(_HOW_TO_TEST, "  ", "    ")
    shown = ordered[:_TOP_FUNCTIONS] if detail is Detail.BRIEF else ordered
    for function in shown:
        yield ""
        yield from function.lines
    if run is None:  # A run's table has named its kernels, and they all ran on one architecture.
        if rest := ordered[len(shown) :]:
            yield ""
            yield from (function.lines[0] for function in rest)
        yield from census_by_arch(function.census for function in ordered)
    if detail is Detail.BRIEF:
        yield ""
        yield "-k NAME says more about one function, and --full says everything."


def streamed_lines(functions: Iterable[FunctionText]) -> Iterator[str]:
    """Yield the full report on a whole library: each function as it comes, and the findings last."""
    seen = []
    for function in functions:
        yield from (*function.lines, "")
        seen.append(replace(function, lines=[]))
    yield from _findings(seen, None)
    yield from census_by_arch(function.census for function in seen)


def _interest(function: FunctionText) -> tuple[float, ...]:
    share, time, samples = function.weight
    return -share, -time, -samples, function.findings[0].rank.urgency if function.findings else len(Severity)


def _worth_fixing(run: Overview) -> Iterator[str]:
    top = run.top_findings(_TOP_FINDINGS)
    yield "Findings" if top else run.without_top_findings
    for number, each in enumerate(top, start=1):
        label = each.function[0] + (f" [{each.library}]" if each.library else "")
        yield from describe_finding(each.finding, number, label)
    if top and (hidden := len(run.findings) - len(top)):
        yield f"  ... and {hidden:,} more (--full)"


def _findings(functions: list[FunctionText], limit: int | None) -> Iterator[str]:
    several_archs = len({function.census[0] for function in functions}) > 1
    found = ranked(each for function in functions for each in function.findings)
    yield "Findings" if found else "No findings."
    for number, each in enumerate(found[:limit], start=1):
        name, arch = each.function
        label = f"{name} ({arch})" if several_archs else name
        yield from describe_finding(each.finding, number, label if len(functions) > 1 else None)
    if hidden := len(found) - len(found[:limit]):
        yield f"  ... and {hidden:,} more (--full)"
