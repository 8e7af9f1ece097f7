"""Puts what `try` measured in place of a finding's predicted saving."""

from collections.abc import Sequence
from dataclasses import replace

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings import in_rank_order
from ikp_wb.workbench.analysis.findings.draft import describe_costs, severity_by_saving
from ikp_wb.workbench.model.finding import Finding, Saving
from ikp_wb.workbench.model.tested import TestedRemedy

_LIKE_TIME = 2  # A factor. `try` flushes the cache, and its events add a few microseconds.
_EVENTS_NS = 5000


def with_tested_savings(analysis: Analyses, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Of the variants that were tried for one finding, the best stands."""
    tests = [test for test in analysis.measured.tested if _is_of_this_launch(analysis, test)]
    best = {test.finding: test for test in sorted(tests, key=lambda test: test.saving.share)}
    if not any(finding.id in best for finding in findings):
        return tuple(findings)
    tested = (_tested(analysis, each, best[each.id]) if each.id in best else each for each in findings)
    return tuple(in_rank_order(analysis, tested))


def _is_of_this_launch(analysis: Analyses, test: TestedRemedy) -> bool:
    """A launch of the same shape that takes a very different time had other work."""
    time, gpu = analysis.time, analysis.measured.gpu
    if time is None or time.main.shape.key != test.shape or (gpu and gpu.name != test.gpu):
        return False
    launch_ns = time.main.launch_ns or test.time_ns
    return launch_ns / _LIKE_TIME <= test.time_ns <= launch_ns * _LIKE_TIME + _EVENTS_NS


def _tested(analysis: Analyses, finding: Finding, test: TestedRemedy) -> Finding:
    """A variant that was slower saves nothing."""
    share, low, high = (round(max(0.0, each), 3) for each in (test.saving.share, test.saving.low, test.saving.high))
    saving = Saving(share, low, high, "tested")
    cost = describe_costs(finding.costs, saving, analysis.measured.run_share, f"{test.variant} on {test.gpu}")
    severity = severity_by_saving(analysis, finding.rule, saving, finding.severity)
    return replace(finding, saving=saving, cost=cost, severity=severity)
