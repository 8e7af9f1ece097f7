"""What the rules share: how a finding is put together from its data, and how its cost is measured."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings.catalogue import MATTER_AT_ANY_SPEED
from ikp_wb.workbench.analysis.limits.fix import Fix
from ikp_wb.workbench.analysis.limits.lone_warps import saving_of_lone_warps
from ikp_wb.workbench.model.finding import Cost, Evidence, Finding, Remedy, Saving, Severity
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.support.figures import format_count, format_share

HIGH_SHARE = 0.2
MEDIUM_SHARE = 0.05
_LOWER_BELOW, _NOTE_BELOW = 0.005, 0.001  # Of the run's time.


@dataclass(frozen=True, slots=True)
class Draft(Finding):
    """A finding as its rule made it, before it is weighed against the others."""

    fix: Fix | None = field(default=None, repr=False)
    explains: frozenset[Offset] = field(default=frozenset(), repr=False)  # Where a symptom gives way to it.


class Costing(NamedTuple):
    """What a fault costs now."""

    costs: Sequence[Cost]
    severity: Severity  # It holds only where the profile is too little to predict a saving.
    share: float | None = None  # Of the samples, or else of the counted issues.


def draft(
    analysis: Analyses,
    rule: str,
    offset: Offset,
    offsets: Iterable[Offset],
    facts: Evidence,
    costing: Costing,
    remedies: Sequence[Remedy],
    fix: Fix | None = None,
    *,
    explains: Iterable[Offset] | None = None,
) -> Draft:
    """Put a finding together at `offset`, word it, and predict what `fix` would save."""
    costs, severity, share = costing
    saving = _predict(analysis, fix) if fix else None
    offsets = frozenset(offsets)
    return Draft(
        rule,
        severity_by_saving(analysis, rule, saving, severity),
        offset,
        analysis.user_line(offset),
        facts.headline(),
        facts.describe(),
        describe_costs(costs, saving, analysis.measured.run_share),
        " ".join(remedy.text for remedy in remedies),
        offsets,
        share,
        facts=facts,
        costs=tuple(costs),
        remedies=tuple(remedies),
        saving=saving,
        fix=fix,
        explains=offsets if explains is None else frozenset(explains),
    )


def _predict(analysis: Analyses, fix: Fix) -> Saving | None:
    if analysis.limits:
        return analysis.limits.predict(fix)
    return saving_of_lone_warps(analysis.time, analysis.blame, fix)


def severity_by_saving(analysis: Analyses, rule: str, saving: Saving | None, otherwise: Severity) -> Severity:
    """A large part of a kernel that hardly matters in the run is not urgent."""
    if rule in MATTER_AT_ANY_SPEED:
        return otherwise
    severity, run_share = severity_of(saving.share) if saving else otherwise, analysis.measured.run_share
    if run_share is None:
        return severity
    saved = run_share * (saving.share if saving else 1)
    if saved < _NOTE_BELOW:
        return Severity.NOTE
    lower = Severity.MEDIUM if severity is Severity.HIGH else Severity.NOTE
    return lower if saved < _LOWER_BELOW else severity


def describe_costs(costs: Sequence[Cost], saving: Saving | None, run_share: float | None, fix: str = "a fix") -> str:
    by_basis = groupby(costs, key=lambda cost: cost.basis)
    clauses = [f"{basis}: {', '.join(dict.fromkeys(map(_describe_cost, alike)))}" for basis, alike in by_basis]
    if saving:
        span = f"{format_share(saving.low)} to {format_share(saving.high)}"
        of_run = "" if run_share in (None, 1) else f", {format_share(saving.share * (run_share or 0))} of the run's"
        clauses.append(
            f"{saving.basis}: {fix} saves {format_share(saving.share)} of the kernel's time ({span}){of_run}"
        )
    return "; ".join(clauses)


def _describe_cost(cost: Cost) -> str:
    if cost.amount is None:
        return cost.unit
    return (
        f"{format_share(cost.amount)} of {cost.of} {cost.unit}"
        if cost.of
        else f"{format_count(cost.amount)} {cost.unit}"
    )


def is_sampled(analysis: Analyses) -> bool:
    return analysis.blame is not None and analysis.blame.total > 0


def share_of(analysis: Analyses, offsets: Collection[Offset]) -> float | None:
    """Return the instructions' part of the blamed samples, or else of the counted issues; None without a profile."""
    if analysis.blame is not None and analysis.blame.total:
        return analysis.blame.share(offsets)
    issues = analysis.totals().get(EXECUTED)
    return (analysis.measured.total(EXECUTED, offsets) or 0) / issues if issues else None


def share_cost(analysis: Analyses, share: float) -> Cost:
    return Cost(share, "samples" if is_sampled(analysis) else "issues", "measured", "the function's")


def weigh(analysis: Analyses, offsets: Collection[Offset], estimate: Cost, severity: Severity) -> Costing:
    """Return what the instructions cost by the profile, or else as estimated from the code."""
    share = share_of(analysis, offsets)
    if share is None:
        return Costing([estimate], severity)
    return Costing([share_cost(analysis, share), estimate], severity_of(share), share)


def severity_of(share: float) -> Severity:
    return Severity.HIGH if share >= HIGH_SHARE else Severity.MEDIUM if share >= MEDIUM_SHARE else Severity.NOTE


def is_move(instruction: Instruction) -> bool:
    """Whether it only copies a value, which is ptxas's own doing and no work of the user's."""
    return Trait.MOVE in describe(instruction.opcode).traits or "MOV" in instruction.modifiers


def is_triton(analysis: Analyses, offset: Offset) -> bool:
    line = analysis.user_line(offset)
    return "num_warps" in analysis.entry.metadata or bool(line and line.file.endswith(".py"))


def where(analysis: Analyses, offset: Offset) -> str:
    return str(analysis.user_line(offset) or hex(offset))


def by_place(analysis: Analyses, offsets: Iterable[Offset]) -> list[list[Offset]]:
    """Group instructions by the user's line. Without line info, like instructions of one loop stand for a line."""
    places: defaultdict[Hashable, list[Offset]] = defaultdict(list)
    for offset in sorted(offsets):
        line = analysis.user_line(offset)
        places[line[:2] if line else (analysis.code.loop_at(offset), analysis.code.at(offset).opcode)].append(offset)
    return list(places.values())
