"""Runs every rule, keeps one finding for each cause, and ranks them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from typing import TypeVar

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings import (
    accumulator_rules,
    atomic_rules,
    barrier_wait_rules,
    build_rules,
    divergence_rules,
    divergent_barrier_rules,
    division_rules,
    fp64_rules,
    hopper_rules,
    latency_rules,
    launch_rules,
    math_rules,
    memory_rules,
    mma_rules,
    occupancy_rules,
    reread_rules,
    shared_memory_rules,
    spill_rules,
    total_rules,
    width_rules,
)
from ikp_wb.workbench.analysis.findings.call_remedies import for_the_caller
from ikp_wb.workbench.analysis.findings.catalogue import (
    GIVES_WAY_TO,
    MATTER_AT_ANY_SPEED,
    MEMORY_ACCUMULATOR,
    RULE_SET_OF,
    UNCOALESCED,
)
from ikp_wb.workbench.analysis.findings.draft import HIGH_SHARE, MEDIUM_SHARE, Draft
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES

Rule = Callable[[Analyses], Iterable[Draft]]
Ranked = TypeVar("Ranked", bound=Finding)

_RULES: tuple[Rule, ...] = (
    *spill_rules.RULES,
    *divergence_rules.RULES,
    *divergent_barrier_rules.RULES,
    *barrier_wait_rules.RULES,
    *memory_rules.RULES,
    *total_rules.RULES,
    *reread_rules.RULES,
    *width_rules.RULES,
    *accumulator_rules.RULES,
    *shared_memory_rules.RULES,
    *atomic_rules.RULES,
    *latency_rules.RULES,
    *hopper_rules.RULES,
    *mma_rules.RULES,
    *division_rules.RULES,
    *fp64_rules.RULES,
    *math_rules.RULES,
    *occupancy_rules.RULES,
    *launch_rules.RULES,
    *build_rules.RULES,
)
_SEVERITIES = list(Severity)
_LEAST_SAVING = 0.03
_FEW_ISSUES = 1000
_MOST_OF_IT = 0.5  # Of a symptom's saving. A cause that would save less does not explain it.


def collect_findings(analysis: Analyses) -> tuple[Finding, ...]:
    found = in_rank_order(analysis, (finding for rule in _RULES for finding in rule(analysis)))
    if build_rules.sign_of_debug_build(analysis.code):
        # What makes an unoptimised build slow says nothing of the optimised one.
        found = [finding for finding in found if finding.rule in MATTER_AT_ANY_SPEED]
    worthwhile = [finding for finding in found if _is_worthwhile(analysis, finding, found)]
    causes = _distinct(_without_symptoms(worthwhile))
    return _with_ids(in_rank_order(analysis, for_the_caller(analysis, list(causes))))


def in_rank_order(analysis: Analyses, findings: Iterable[Ranked]) -> list[Ranked]:
    """Return the findings by severity, then by saving, then by measured share, then by how often their code runs."""

    def rank(finding: Finding) -> tuple[int, float, float, int, int, str]:
        runs = sum(map(analysis.weight, finding.offsets or (finding.offset,)))
        saved = finding.saving.share if finding.saving else 0
        return _SEVERITIES.index(finding.severity), -saved, -(finding.share or 0), -runs, finding.offset, finding.rule

    return sorted(findings, key=rank)


def rule_set_of(finding: Finding) -> int:
    """Return the first set of rules that could make the finding. The first missed FP64 in a wrapped statement."""
    is_wrapped = isinstance(finding.facts, fp64_rules.RoundTrip) and finding.facts.is_wrapped
    return 2 if is_wrapped else RULE_SET_OF[finding.rule]


def _is_worthwhile(analysis: Analyses, finding: Draft, found: Sequence[Draft]) -> bool:
    limits = analysis.limits
    if finding.rule in MATTER_AT_ANY_SPEED or isinstance(finding.facts, total_rules.FACTS):
        return True
    if _takes_no_time(analysis):
        return False
    if not (limits and finding.saving and finding.fix):
        # The first rules have thresholds of their own.
        return finding.share is None or finding.share >= MEDIUM_SHARE or RULE_SET_OF[finding.rule] == 1
    if finding.saving.share >= (_LEAST_SAVING if RULE_SET_OF[finding.rule] == 1 else MEDIUM_SHARE):
        return True
    if isinstance(finding.facts, width_rules.AdjacentAccesses) and finding.facts.is_wasteful:
        return True
    # Waste that a worse fault hides saves nothing by itself, but is the next limit once that one is mended.
    others = [other.fix for other in found if other.fix and other is not finding]
    if not (others and (finding.fix.waste or finding.fix.traffic)):
        return False
    return 1 - limits.saved_by([*others, finding.fix]) <= (1 - HIGH_SHARE) * (1 - limits.saved_by(others))


def _takes_no_time(analysis: Analyses) -> bool:
    """Whether a launch is over as soon as it has started. Untimed, whether sampling missed its few issues."""
    if analysis.limits:
        return analysis.limits.is_too_short
    measured = analysis.measured
    was_missed = measured.samples is not None and bool(measured.samples.launches) and not measured.total(SAMPLES)
    return was_missed and 0 < (measured.total(EXECUTED) or 0) < _FEW_ISSUES


def _without_symptoms(found: Sequence[Draft]) -> list[Draft]:
    """Where one fault makes two findings, keep the one that says what to change. The lowest ranked goes first."""
    kept = list(found)
    for symptom in reversed(found):
        if symptom.rule in GIVES_WAY_TO and any(_explains(cause, symptom) for cause in kept):
            kept = [finding for finding in kept if finding is not symptom]
    return kept


def _explains(cause: Draft, symptom: Draft) -> bool:
    if cause.rule not in GIVES_WAY_TO[symptom.rule] or cause.explains.isdisjoint({symptom.offset, *symptom.offsets}):
        return False
    if (cause.rule, symptom.rule) == (MEMORY_ACCUMULATOR, UNCOALESCED) and symptom.offset not in cause.offsets:
        return False  # The loop's other accesses stay as scattered as they are.
    return not (cause.saving and symptom.saving) or cause.saving.share >= _MOST_OF_IT * symptom.saving.share


def _distinct(ranked: Iterable[Draft]) -> Iterable[Draft]:
    """Keep the first of the findings that say the same of one line, as the copies of an inlined function do."""
    first: dict[object, Draft] = {}
    for finding in ranked:
        first.setdefault((finding.rule, finding.message, finding.source or finding.offset), finding)
    return first.values()


def _with_ids(drafts: Sequence[Draft]) -> tuple[Finding, ...]:
    """Name each by its rule and line, which outlast a rebuild. Those of one line are numbered in the code's order."""
    seen, findings = Counter[str](), {}
    for index, draft in sorted(enumerate(drafts), key=lambda pair: pair[1].offset):
        name = f"{draft.rule}@{draft.source or hex(draft.offset)}"
        seen[name] += 1
        finding = Finding(**{field.name: getattr(draft, field.name) for field in fields(Finding)})
        findings[index] = replace(finding, id=name if seen[name] == 1 else f"{name}.{seen[name]}")
    return tuple(findings[index] for index in range(len(drafts)))
