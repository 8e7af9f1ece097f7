"""Advice on a library's kernel, for someone who can change the call but not the code."""

from collections.abc import Sequence
from dataclasses import replace

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.libraries import library_of, why_chosen
from ikp_wb.workbench.analysis.findings import catalogue
from ikp_wb.workbench.analysis.findings.addresses import is_indexed_by_data
from ikp_wb.workbench.analysis.findings.draft import MEDIUM_SHARE, Draft
from ikp_wb.workbench.analysis.findings.width_rules import FewBytes
from ikp_wb.workbench.model.finding import Remedy, RemedyKind, Severity

_FUSERS = {"PyTorch": "torch.compile", "CuPy": "cupy.fuse", "XLA": "jax.jit"}
_SINGLE_PRECISION = "Pass float32 data and scalars, so that nothing is promoted to FP64."
_BY_RULE = {
    catalogue.SMALL_GRID: "Give each call more work: a larger batch, or several calls in one.",
    catalogue.TAIL_WAVE: "Choose a batch or a size that fills the last wave, or join several calls in one.",
    catalogue.UNCOALESCED: "Lay the arrays out so that the call runs along their contiguous dimension.",
    catalogue.NARROW_MMA: "Pad the matrices to multiples of 64, so that the library can choose wider tiles.",
    catalogue.FP64_IN_LOOP: _SINGLE_PRECISION,
    catalogue.STRAY_FP64: _SINGLE_PRECISION,
}
_NO_CALL = "The call does not choose this: try another shape, type or release of the library."


def for_the_caller(analysis: Analyses, findings: Sequence[Draft]) -> Sequence[Draft]:
    """Only a profile tells that the user runs the library. Whoever analyses its binary may be its author."""
    was_run = findings and analysis.time and analysis.measured.gpu
    if not (was_run and (library := library_of(analysis.entry.name, analysis.entry))):
        return findings
    return [
        each if each.rule in catalogue.MATTER_AT_ANY_SPEED else _for_the_caller(analysis, each, library)
        for each in findings
    ]


def _for_the_caller(analysis: Analyses, finding: Draft, library: str) -> Draft:
    text, severity = _change_of_call(analysis, finding, library), finding.severity
    run_share = analysis.measured.run_share
    part = finding.saving.share if finding.saving else finding.share or 1
    if text is None and run_share is not None and run_share * part < MEDIUM_SHARE:
        severity = Severity.NOTE  # Too little to write a kernel of one's own for.
    calls = (Remedy(RemedyKind.CHANGE_CALL, text=text),) if text else ()
    advice = f"{text or _NO_CALL} In a kernel of your own: {finding.advice[:1].lower()}{finding.advice[1:]}"
    return replace(finding, severity=severity, advice=advice, remedies=(*calls, *finding.remedies))


def _change_of_call(analysis: Analyses, finding: Draft, library: str) -> str | None:
    rule = finding.rule
    if rule in (catalogue.SMALL_GRID, catalogue.TAIL_WAVE):
        return _BY_RULE[rule]
    if fallback := why_chosen(analysis.entry.name):
        return fallback
    if rule == catalogue.UNCOALESCED and is_indexed_by_data(analysis, finding.offset):
        is_gather = analysis.code.at(finding.offset).opcode in ("LDG", "STG")
        return "Sort the indices that you pass, if their order is free or they serve many calls." if is_gather else None
    if (rule == catalogue.SMALL_BLOCK or isinstance(finding.facts, FewBytes)) and library in _FUSERS:
        return f"Each thread does little, so fuse this operation with its neighbours, as {_FUSERS[library]} does."
    # CUB's and Thrust's arrays have one dimension.
    return _BY_RULE.get(rule) if library not in ("CUB", "Thrust") else None
