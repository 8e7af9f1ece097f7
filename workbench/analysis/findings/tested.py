"""Puts what `try` measured in place of a finding's predicted saving."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings import in_rank_order
from ikp_wb.workbench.analysis.findings.draft import describe_costs, severity_by_saving
from ikp_wb.workbench.model.finding import Finding, Saving
from ikp_wb.workbench.model.tested import TestedRemedy
from ikp_wb.workbench.support.figures import format_share

_LIKE_TIME = 2  # A factor. `try` flushes the cache, and its events add a few microseconds.
_EVENTS_NS = 5000


def with_tested_savings(
    analysis: Analyses, findings: Sequence[Finding], by_default: Sequence[Finding]
) -> tuple[Finding, ...]:
    """`by_default` has the findings under the default frame. An id names a line, which another frame changes."""
    tests = _tests_of_this_launch(analysis)
    usual_ids = {(finding.rule, finding.offset): finding.id for finding in by_default}
    shown = []
    for finding in findings:
        ids = finding.id, usual_ids.get((finding.rule, finding.offset))
        own = [test for test in tests if test.finding in ids]
        shown.append(_tested(analysis, finding, own) if own else finding)
    return tuple(findings if shown == list(findings) else in_rank_order(analysis, shown))


def stray_tests(analysis: Analyses, by_default: Sequence[Finding]) -> Iterator[str]:
    """Warn of a test under an id that no finding has, while a finding of the same rule is left untested."""
    tested = dict.fromkeys(test.finding for test in _tests_of_this_launch(analysis))
    known = {finding.id for finding in by_default}
    for stray in (each for each in tested if each not in known):
        alike = (each.id for each in by_default if stray.startswith(f"{each.rule}@") and each.id not in tested)
        if meant := next(alike, None):
            yield f"`try` tested a fix of {stray}, which is no finding here; did you mean --fixes {meant}?"


def _tests_of_this_launch(analysis: Analyses) -> list[TestedRemedy]:
    return [test for test in analysis.measured.tested if _is_of_this_launch(analysis, test)]


def _is_of_this_launch(analysis: Analyses, test: TestedRemedy) -> bool:
    """A launch of the same shape that takes a very different time had other work."""
    time, gpu = analysis.time, analysis.measured.gpu
    if time is None or time.main.shape.key != test.shape or (gpu and gpu.name != test.gpu):
        return False
    launch_ns = time.main.launch_ns or test.time_ns
    return launch_ns / _LIKE_TIME <= test.time_ns <= launch_ns * _LIKE_TIME + _EVENTS_NS


def _tested(analysis: Analyses, finding: Finding, tests: Sequence[TestedRemedy]) -> Finding:
    """The best variant stands: with a cold cache, which is `try`'s default, or else with a warm one."""
    best = {test.cache: test for test in sorted(tests, key=lambda test: test.saving.share)}
    test = best.get("cold") or best["warm"]
    saving = _saving_of(test)
    fix = f"{test.variant} on {test.gpu}" + (", with a warm cache," if test.cache == "warm" else "")
    cost = describe_costs(finding.costs, saving, analysis.measured.run_share, fix)
    if (warm := best.get("warm", test)) is not test:
        cost += f"; with a warm cache, {warm.variant} saves {format_share(_saving_of(warm).share)}"
    severity = severity_by_saving(analysis, finding.rule, saving, finding.severity)
    return replace(finding, saving=saving, cost=cost, severity=severity)


def _saving_of(test: TestedRemedy) -> Saving:
    """A variant that was slower saves nothing."""
    share, low, high = (round(max(0.0, each), 3) for each in (test.saving.share, test.saving.low, test.saving.high))
    return Saving(share, low, high, "tested")
