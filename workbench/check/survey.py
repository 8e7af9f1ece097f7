"""What `check` needs of one function, small enough for a worker process to hand back."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.diff.names import short_routine_name, stable_name
from ikp_wb.workbench.analysis.findings import rule_set_of
from ikp_wb.workbench.analysis.findings.catalogue import LATEST_RULE_SET, SPILL_IN_LOOP
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.check.baseline import KnownFinding, LoopSpills, Record
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.targets.sources import Freshness

BUDGETED = ("registers", "stack-bytes", "shared-bytes", "spill-bytes", "loop-spills", "instructions")
_VARIANT_KEYS = ("num_warps", "num_stages", "num_ctas")
_CODE_LENGTH = 100


@dataclass(frozen=True, slots=True)
class Spot:
    offset: Offset
    source: Frame | None
    file: str | None  # Where the source is on this machine, or else where it was built.
    subroutine: str | None = None  # Its name, where one stands for a loop.


@dataclass(frozen=True, slots=True)
class Survey:
    record: Record
    start: Spot
    loops: tuple[Spot, ...]  # One for each of `record.loop_spills`.
    findings: tuple[tuple[Finding, Spot], ...]  # One for each of `record.findings`.
    spill_advice: str | None
    figures: Mapping[str, int | None]  # By the names in BUDGETED.
    surviving: frozenset[str]  # Those of the baseline's lines that the function still has.


def as_seen_by(found: Survey, rule_set: int) -> tuple[Survey, list[Finding]]:
    """Return the survey that an earlier set of rules would have made, and the findings that it would lack."""
    pairs = list(zip(found.record.findings, found.findings, strict=True))
    older = [(brief, placed) for brief, placed in pairs if rule_set_of(placed[0]) <= rule_set]
    record = structs.replace(found.record, findings=tuple(brief for brief, _ in older))
    newer = [finding for finding, _ in found.findings if rule_set_of(finding) > rule_set]
    return replace(found, record=record, findings=tuple(placed for _, placed in older)), newer


def survey(analysis: FunctionAnalysis, known_lines: frozenset[str] = frozenset()) -> Survey:
    """`known_lines` are the texts of the lines on which the baseline has a problem."""
    entry, spills = analysis.entry, analysis.spills
    loops = _spilling_loops(analysis)
    # Spills in loops are compared by their number, which says more than that there is a finding.
    findings = sorted(
        (finding for finding in analysis.untested_findings if finding.rule != SPILL_IN_LOOP),
        key=lambda finding: (finding.rule, finding.source[:2] if finding.source else ("", 0), finding.offset),
    )
    record = Record(
        stable_name(entry.name),
        entry.arch,
        ", ".join(f"{key}={entry.metadata[key]}" for key in _VARIANT_KEYS if key in entry.metadata) or None,
        entry.info.registers,
        tuple(loops.values()),
        tuple(KnownFinding(each.rule, each.severity, _finding_code(analysis, each, known_lines)) for each in findings),
        LATEST_RULE_SET,
    )
    figures = (
        entry.info.registers,
        entry.info.stack_bytes,
        entry.info.known_shared_bytes,
        sum(site.bytes for site in spills.sites),
        sum(loop.reloads + loop.stores for loop in loops.values()),
        len(analysis.code.instructions),
    )
    first = analysis.code.instructions[0].offset
    return Survey(
        record,
        _spot(analysis, first, analysis.user_line(first)),
        tuple(loops),
        tuple((finding, _spot(analysis, finding.offset, finding.source)) for finding in findings),
        next((finding.advice for finding in analysis.untested_findings if finding.rule == SPILL_IN_LOOP), None),
        dict(zip(BUDGETED, figures, strict=True)),
        known_lines.intersection(_code(analysis, Frame(*place)) for place in (analysis.by_line if known_lines else ())),
    )


def _spilling_loops(analysis: FunctionAnalysis) -> dict[Spot, LoopSpills]:
    """A subroutine that a loop calls counts as a loop of its own."""
    code = analysis.code
    counts: dict[Offset, Counter[str]] = {}
    for site in analysis.spills.sites:
        if analysis.nesting(site.offset):
            loop = code.loop_at(site.offset)
            counts.setdefault(loop.header if loop else code.routine_of(site.offset).start, Counter())[site.op] += 1
    loops = {}
    for start, ops in sorted(counts.items()):
        if loop := code.loop_at(start):
            spot = _spot(analysis, start, analysis.loop_line(loop))
        else:
            name = short_routine_name(code.routine_of(start).name, code.info.name)
            spot = replace(_spot(analysis, start, analysis.user_line(start)), subroutine=name)
        loops[spot] = LoopSpills(analysis.nesting(start), ops["load"], ops["store"], _code(analysis, spot.source))
    return loops


def _finding_code(analysis: FunctionAnalysis, finding: Finding, known_lines: frozenset[str]) -> str | None:
    """A finding about several lines is placed on the costliest, which an edit can change. It is still the known one."""
    own = _code(analysis, finding.source)
    others = (_code(analysis, analysis.user_line(offset)) for offset in sorted(finding.offsets) if known_lines)
    return own if own in known_lines else next((code for code in others if code in known_lines), own)


def _code(analysis: FunctionAnalysis, frame: Frame | None) -> str | None:
    """Return a line's text, unless the file is no longer the one that was compiled."""
    source = frame and analysis.sources.find(frame.file)
    if frame is None or not source or source.freshness is Freshness.CHANGED:
        return None
    return " ".join((analysis.sources.text(frame.file, frame.line) or "").split())[:_CODE_LENGTH] or None


def _spot(analysis: FunctionAnalysis, offset: Offset, source: Frame | None) -> Spot:
    found = source and analysis.sources.find(source.file)
    on_disk = found.location if found and Path(found.location).is_file() else None
    return Spot(offset, source, str(Path(on_disk).absolute()) if on_disk else source and source.file)
