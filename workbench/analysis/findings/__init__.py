"""Runs every rule, keeps one finding for each cause, and ranks them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings import (
    arithmetic_rules,
    divergence_rules,
    hopper_rules,
    latency_rules,
    memory_rules,
    occupancy_rules,
    spill_rules,
)
from ikp_wb.workbench.model.finding import Finding, Severity

Rule = Callable[[Analyses], Iterable[Finding]]

_RULES: tuple[Rule, ...] = (
    *spill_rules.RULES,
    *divergence_rules.RULES,
    *memory_rules.RULES,
    *latency_rules.RULES,
    *hopper_rules.RULES,
    *arithmetic_rules.RULES,
    *occupancy_rules.RULES,
)
# Every name that those give a finding, and what it means in a sentence.
SUMMARIES = {
    spill_rules.SPILL_IN_LOOP: "A loop stores or reloads spilled registers.",
    spill_rules.LOCAL_ARRAY_IN_LOOP: "A loop uses an array that a computed address keeps in local memory.",
    divergence_rules.LATE_RECONVERGENCE: "Lanes whose paths have met run on apart until a later join.",
    divergence_rules.LOW_LANE_USE: "Idle lanes cost much of a function's issues.",
    divergence_rules.BARRIER_UNDER_DIVERGENCE: "Only some lanes of a warp may reach a block barrier.",
    memory_rules.UNCOALESCED: "A global access requests more sectors than its data needs.",
    memory_rules.BANK_CONFLICT: "A shared-memory access takes several passes.",
    latency_rules.EXPOSED_LATENCY: "A loop waits out a global load.",
    hopper_rules.SERIALIZED_WGMMA: "Each wgmma is waited for before the next starts.",
    hopper_rules.SETMAXNREG_DROPPED: "ptxas dropped a setmaxnreg that the PTX asks for.",
    arithmetic_rules.SLOW_PATH: "A loop calls the slow path of a division or a square root.",
    arithmetic_rules.FP64_IN_LOOP: "FP32 values make a round trip through FP64 in a loop.",
    occupancy_rules.OCCUPANCY_STEP: "A few registers fewer would fit more warps.",
}
_SEVERITIES = list(Severity)


def collect_findings(analysis: Analyses) -> tuple[Finding, ...]:
    """Return the findings by severity, then by measured share, then by how often their code runs."""

    def rank(finding: Finding) -> tuple[int, float, int, int, str]:
        runs = sum(map(analysis.weight, finding.offsets or (finding.offset,)))
        return _SEVERITIES.index(finding.severity), -(finding.share or 0), -runs, finding.offset, finding.rule

    found = sorted((finding for rule in _RULES for finding in rule(analysis)), key=rank)
    return _with_ids(list(_distinct(_without_symptoms(found))))


def _without_symptoms(found: Sequence[Finding]) -> list[Finding]:
    """Where one fault makes two findings, keep the one that says what to change.

    A scattered load explains the wait for it, unless the loop chases pointers, which explains both. A stray double
    explains why its line divides in FP64.
    """
    waits = [finding for finding in found if finding.rule == latency_rules.EXPOSED_LATENCY]
    scatters = [finding for finding in found if finding.rule == memory_rules.UNCOALESCED]
    symptoms = [
        scatter if latency_rules.DEPENDENT_LOADS in wait.message else wait
        for wait in waits
        for scatter in scatters
        if wait.offset in scatter.offsets
    ]
    widened = {finding.source for finding in found if finding.rule == arithmetic_rules.FP64_IN_LOOP and finding.source}
    symptoms += [
        finding
        for finding in found
        if finding.rule == arithmetic_rules.SLOW_PATH and finding.source in widened and "FP64" in finding.message
    ]
    return [finding for finding in found if finding not in symptoms]


def _distinct(ranked: Iterable[Finding]) -> Iterable[Finding]:
    """Keep the first of the findings that say the same of one line, as the copies of an inlined function do."""
    first: dict[object, Finding] = {}
    for finding in ranked:
        first.setdefault((finding.rule, finding.message, finding.source or finding.offset), finding)
    return first.values()


def _with_ids(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Name each by its rule and line, which outlast a rebuild. Those of one line are numbered in the code's order."""
    seen, ids = Counter[str](), {}
    for index, finding in sorted(enumerate(findings), key=lambda pair: pair[1].offset):
        name = f"{finding.rule}@{finding.source or hex(finding.offset)}"
        seen[name] += 1
        ids[index] = name if seen[name] == 1 else f"{name}.{seen[name]}"
    return tuple(replace(finding, id=ids[index]) for index, finding in enumerate(findings))
