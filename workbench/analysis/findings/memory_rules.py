"""Accesses that take more passes than they need. Both rules read measured counts."""

from collections.abc import Iterator
from dataclasses import dataclass

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.addresses import is_indexed_by_data
from ikp_wb.workbench.analysis.findings.cost import by_place, describe_share, is_sampled, severity_of, share_of
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Finding, Severity

UNCOALESCED, BANK_CONFLICT = "uncoalesced-access", "bank-conflict"
_WASTEFUL_RATIO = 1.9  # A misaligned but contiguous access takes 1.25 times its sectors, and is not worth a finding.
_PART_OF_TRAFFIC = 0.05
# An SM issues four instructions a cycle and makes one pass through L1, so passes weigh more than issues.
_NOTICEABLE_PASSES_PER_ISSUE = 0.02
_LIMITING_PASSES_PER_ISSUE = 0.25
_SWAP_THE_INDICES = (
    "Make neighbouring lanes touch neighbouring addresses: swap the indices, split an array of structs into arrays, "
    "or stage the tile through shared memory."
)
_SORT_THE_INDICES = "The addresses come from loaded data: sort or bucket the indices, or let a warp share one item."


@dataclass(frozen=True, slots=True)
class _Waste:
    offsets: list[Offset]
    worst: Offset
    issues: int
    taken: int
    ideal: int
    part: float  # Its excess, of all that the function takes.
    per_issue: float  # Its excess, over all the function's issues.

    @property
    def factor(self) -> str:
        return f"{self.taken / self.ideal:.1f}".removesuffix(".0")


def uncoalesced_accesses(analysis: Analyses) -> Iterator[Finding]:
    for waste in _wastes(analysis, metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL):
        yield _finding(
            analysis,
            UNCOALESCED,
            waste,
            "sectors",
            f"global {_verb(analysis, waste)} takes {waste.factor}x the sectors that a coalesced one would",
            _SORT_THE_INDICES if is_indexed_by_data(analysis, waste.worst) else _SWAP_THE_INDICES,
        )


def bank_conflicts(analysis: Analyses) -> Iterator[Finding]:
    for waste in _wastes(analysis, metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL):
        yield _finding(
            analysis,
            BANK_CONFLICT,
            waste,
            "wavefronts",
            f"shared {_verb(analysis, waste)} has a {waste.factor}-way bank conflict",
            "Put the lanes in different banks: pad each row by one element, or swizzle the column with the row.",
        )


def _wastes(analysis: Analyses, taken: metrics.Metric, ideal: metrics.Metric) -> Iterator[_Waste]:
    measured = analysis.measured
    if not all(map(measured.has, (taken, ideal, metrics.EXECUTED))):
        return
    passes, least = measured.values[taken], measured.values[ideal]
    excess = {
        offset: count - least[offset]
        for offset, count in passes.items()
        if least.get(offset) and count >= _WASTEFUL_RATIO * least[offset] and offset in analysis.code.index_of
    }
    whole = analysis.totals().values
    for offsets in by_place(analysis, excess):
        here = analysis.totals(offsets).values
        wasted = here[taken] - here[ideal]
        part, per_issue = wasted / whole[taken], wasted / max(1, whole[metrics.EXECUTED])
        if part >= _PART_OF_TRAFFIC and per_issue >= _NOTICEABLE_PASSES_PER_ISSUE and here[metrics.EXECUTED]:
            worst = max(offsets, key=excess.__getitem__)
            yield _Waste(offsets, worst, here[metrics.EXECUTED], here[taken], here[ideal], part, per_issue)


def _verb(analysis: Analyses, waste: _Waste) -> str:
    work = work_of(analysis.code.at(waste.worst))
    return "access" if bool(work.reads) == bool(work.writes) else "load" if work.reads else "store"


def _severity(waste: _Waste, blamed: float | None) -> Severity:
    """Without samples, the excess is judged as a part of the function's traffic."""
    limiting = waste.per_issue >= _LIMITING_PASSES_PER_ISSUE
    if blamed is None:
        severity = severity_of(waste.part)
        return Severity.MEDIUM if severity is Severity.HIGH and not limiting else severity
    # Nothing waits for a store, so its cost shows as stalls of the accesses queued behind it.
    severity = severity_of(blamed)
    return Severity.MEDIUM if severity is Severity.NOTE and limiting else severity


def _finding(analysis: Analyses, rule: str, waste: _Waste, unit: str, message: str, advice: str) -> Finding:
    share = share_of(analysis, waste.offsets) or 0.0
    cost = f"measured: {waste.taken - waste.ideal:,} excess {unit}, {waste.part:.0%} of all"
    if is_sampled(analysis):
        cost += f"; {describe_share(analysis, share)}"
    severity = _severity(waste, share if is_sampled(analysis) else None)
    others = f" and {len(waste.offsets) - 1} more on the line" if len(waste.offsets) > 1 else ""
    evidence = (
        f"{analysis.code.at(waste.worst).mnemonic}{others}: {waste.taken / waste.issues:.3g} {unit} an issue "
        f"where {waste.ideal / waste.issues:.3g} would do, over {waste.issues:,} issues"
    )
    source = analysis.user_line(waste.worst)
    return Finding(
        rule, severity, waste.worst, source, message, evidence, cost, advice, frozenset(waste.offsets), share
    )


RULES = (uncoalesced_accesses, bank_conflicts)
