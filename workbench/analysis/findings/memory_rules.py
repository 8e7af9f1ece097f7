"""Accesses that take more passes than they need."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_atomic, is_global
from ikp_wb.workbench.analysis.code.work import WARP_LANES, work_of
from ikp_wb.workbench.analysis.findings.addresses import chases_pointers, is_indexed_by_data
from ikp_wb.workbench.analysis.findings.catalogue import BANK_CONFLICT, UNCOALESCED
from ikp_wb.workbench.analysis.findings.draft import (
    HIGH_SHARE,
    Costing,
    Draft,
    by_place,
    draft,
    is_sampled,
    is_triton,
    severity_of,
    share_cost,
    share_of,
    where,
)
from ikp_wb.workbench.analysis.findings.traced_remedies import coalescing_remedy, layout_remedies, traced_stream
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.rates import SECTOR_BYTES
from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Cost, Evidence, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.locality import Memory, Stream

_WASTEFUL_RATIO = 1.9  # A misaligned but contiguous access takes 1.25 times its sectors, and is not worth a finding.
_PART_OF_TRAFFIC = 0.05
# An SM issues four instructions a cycle and makes one pass through L1, so passes weigh more than issues.
_NOTICEABLE_PASSES_PER_ISSUE = 0.02
_LIMITING_PASSES_PER_ISSUE = 0.25
_BANK_BYTES = 4
_EVIDENT_RATIO = 8  # Without counts. Below it, a lane's next accesses may well use the rest of the sector.
_REGROUPED = 0.5  # Of a gather's waste, that sorting can remove.
_SWAP_THE_INDICES = (
    "Make neighbouring lanes touch neighbouring addresses: swap the indices, split an array of structs into arrays, "
    "or stage the tile through shared memory."
)
_ORDER_IN_TRITON = (
    "Let each block of offsets run along the tensor's contiguous dimension, or change the tensor's layout."
)
_TILE_IN_TRITON = (
    "Triton copies this tile an element at a time, to turn it for tl.dot. Store the operand with the summed dimension "
    "contiguous, use a 16-bit type, which needs no turning, or try num_stages=1 on the loop."
)
_LAYOUT_IN_TRITON = "Triton lays shared memory out by itself: try other block sizes or num_warps, or avoid a transpose."
_COUNT_IN_SHARED = "The addresses come from loaded data: if the bins fit, count in shared memory first; or sort."
_SORT_THE_INDICES = "The addresses come from loaded data: sort or bucket the indices, or let a warp share one item."


@dataclass(frozen=True, slots=True)
class Passes:
    """Those of one line's wasteful accesses."""

    verb: str
    mnemonic: str
    accesses: int
    issues: int
    taken: int
    ideal: int
    lane_stride: int | None  # In bytes, where a trace or the code shows it.
    has_line: bool = True  # Without line info, like accesses of one loop stand for a line.
    traced: str | None = None  # How a trace saw the lanes lie.

    @property
    def factor(self) -> str:
        return f"{self.taken / self.ideal:.1f}".removesuffix(".0")

    def _describe(self, unit: str) -> str:
        alike = "on the line" if self.has_line else "like it"
        others = f" and {self.accesses - 1} more {alike}" if self.accesses > 1 else ""
        apart = f"; lanes are {self.lane_stride:,} bytes apart" if self.lane_stride else ""
        apart = f"; in the trace: {self.traced}" if self.traced else apart
        return (
            f"{self.mnemonic}{others}: {self.taken / self.issues:.3g} {unit} an issue "
            f"where {self.ideal / self.issues:.3g} would do, over {self.issues:,} issues{apart}"
        )


class ExcessSectors(Passes):
    def headline(self) -> str:
        return f"global {self.verb} takes {self.factor}x the sectors that a coalesced one would"

    def describe(self) -> str:
        return self._describe("sectors")


class ExcessWavefronts(Passes):
    def headline(self) -> str:
        article = "an" if self.factor.partition(".")[0] in ("8", "11", "18") else "a"
        return f"shared {self.verb} has {article} {self.factor}-way bank conflict"

    def describe(self) -> str:
        return self._describe("wavefronts")


class FarLanes(Struct, frozen=True):
    verb: str
    mnemonic: str
    lane_stride: int
    width: int

    def headline(self) -> str:
        return f"global {self.verb} takes {SECTOR_BYTES // self.width}x the sectors that a coalesced one would"

    def describe(self) -> str:
        return (
            f"{self.mnemonic}: by its address, lanes are {self.lane_stride:,} bytes apart. Its sectors were not counted"
        )


class _Waste(Struct, frozen=True):
    offsets: list[Offset]
    worst: Offset
    metric: metrics.Metric
    issues: int
    taken: int
    ideal: int
    part: float  # Its excess, of all that the function takes.
    per_issue: float  # Its excess, over all the function's issues.
    stride: int | None
    is_gather: bool
    stream: Stream | None  # The worst one's, if it was traced.
    queued: list[Offset]  # Every access that the metric counts.


def uncoalesced_accesses(analysis: Analyses) -> Iterator[Draft]:
    wastes = list(_wastes(analysis, metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL))
    for waste in _causes(analysis, wastes):
        for_data = _COUNT_IN_SHARED if is_atomic(analysis.code.at(waste.worst)) else _SORT_THE_INDICES
        remedy = Remedy(RemedyKind.COALESCE, text=for_data if waste.is_gather else _SWAP_THE_INDICES)
        if is_triton(analysis, waste.worst) and not waste.is_gather:
            is_tile_copy = analysis.code.at(waste.worst).opcode == "LDGSTS"
            remedy = replace(remedy, text=_TILE_IN_TRITON if is_tile_copy else _ORDER_IN_TRITON)
        exact = coalescing_remedy(analysis, waste.stream) if waste.stream else None
        yield _finding(analysis, UNCOALESCED, waste, wastes, _facts(ExcessSectors, analysis, waste), [exact or remedy])


def bank_conflicts(analysis: Analyses) -> Iterator[Draft]:
    wastes = list(_wastes(analysis, metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL))
    for waste in _causes(analysis, wastes):
        facts = _facts(ExcessWavefronts, analysis, waste)
        remedies = layout_remedies(analysis, waste.stream) if waste.stream else [_padding(analysis, waste, facts)]
        if is_triton(analysis, waste.worst):
            remedies = [Remedy(RemedyKind.SWIZZLE, text=_LAYOUT_IN_TRITON)]
        # An asynchronous copy that scatters its lanes does so on both sides, and one change mends both.
        if not (analysis.code.at(waste.worst).opcode == "LDGSTS" and waste.worst in _scattered(analysis)):
            yield _finding(analysis, BANK_CONFLICT, waste, wastes, facts, remedies)


def _scattered(analysis: Analyses) -> set[Offset]:
    wastes = _wastes(analysis, metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL)
    return {offset for waste in wastes for offset in waste.offsets}


def far_lanes(analysis: Analyses) -> Iterator[Draft]:
    """Where sectors were not counted, as for a kernel in a graph, the address's stride and the samples must do."""
    code, shapes = analysis.code, analysis.measured.shapes
    if analysis.measured.has(metrics.GLOBAL_SECTORS) or not (analysis.blame and analysis.blame.total and shapes):
        return
    if any(shape.block[0] < WARP_LANES for shape in shapes):
        return
    sampled = [at for at, samples in analysis.blame.samples.items() if samples and is_global(code.at(at))]
    strides = {at: stride for at in sampled if (stride := _wasteful_stride(analysis, at))}
    for place in by_place(analysis, strides):
        worst, share = max(place, key=lambda at: share_of(analysis, [at]) or 0), share_of(analysis, place) or 0
        if share >= HIGH_SHARE:
            access, remedy = code.at(worst), Remedy(RemedyKind.COALESCE, text=_SWAP_THE_INDICES)
            facts = FarLanes(_verb(access), access.mnemonic, strides[worst], work_of(access).bytes or 1)
            costs = [share_cost(analysis, share)]
            costing = Costing(costs, severity_of(share), share)
            yield draft(analysis, UNCOALESCED, worst, place, facts, costing, [remedy])


def _wasteful_stride(analysis: Analyses, access: Offset) -> int | None:
    instruction = analysis.code.at(access)
    stride, width = abs(analysis.addresses.layout(access).stride or 0), work_of(instruction).bytes or SECTOR_BYTES
    return stride if min(stride, SECTOR_BYTES) >= _EVIDENT_RATIO * width and instruction.opcode != "LDGSTS" else None


def _padding(analysis: Analyses, waste: _Waste, facts: Passes) -> Remedy:
    if waste.is_gather:
        text = "The addresses come from loaded data: keep several copies of the table, each for some of the lanes."
        return Remedy(RemedyKind.PAD, text=text)
    width = max(_BANK_BYTES, work_of(analysis.code.at(waste.worst)).bytes or 0)
    if facts.lane_stride and facts.lane_stride >= 8 * width:
        padded = facts.lane_stride + width
        pad = f"pad each row from {facts.lane_stride:,} to {padded:,} bytes"
        return Remedy(
            RemedyKind.PAD, padded, text=f"Put the lanes in different banks: {pad}, or swizzle the column with the row."
        )
    text = "Put the lanes in different banks: pad each row by one element, or swizzle the column with the row."
    return Remedy(RemedyKind.PAD, text=text)


def _wastes(analysis: Analyses, taken: metrics.Metric, ideal: metrics.Metric) -> Iterator[_Waste]:
    measured, traced = analysis.measured, analysis.memory
    memory: Memory = "global" if taken is metrics.GLOBAL_SECTORS else "shared"
    passes: Mapping[Offset, int]
    least: Mapping[Offset, int]
    if all(map(measured.has, (taken, ideal, metrics.EXECUTED))):
        passes, least = measured.values[taken], measured.values[ideal]
    elif traced and not traced.locality.caveat and measured.counts and measured.counts.launches == 1:
        passes, least = traced.transfers(memory)
    else:
        return
    excess = {
        offset: count - least[offset]
        for offset, count in passes.items()
        if least.get(offset) and count >= _WASTEFUL_RATIO * least[offset]
    }
    all_passes, all_issues = sum(passes.values()), measured.total(metrics.EXECUTED) or 1
    for offsets in by_place(analysis, excess):
        issues = measured.total(metrics.EXECUTED, offsets)
        here, needed = (sum(column[offset] for offset in offsets) for column in (passes, least))
        part, per_issue = (here - needed) / all_passes, (here - needed) / all_issues
        if part >= _PART_OF_TRAFFIC and per_issue >= _NOTICEABLE_PASSES_PER_ISSUE and issues:
            worst = max(offsets, key=excess.__getitem__)
            stride, is_gather = analysis.addresses.layout(worst).stride, is_indexed_by_data(analysis, worst)
            stream = traced_stream(analysis, worst, memory)
            if stream and stream.pattern.stride:
                stride, is_gather = stream.pattern.stride, False
            counts = issues, here, needed, part, per_issue
            yield _Waste(offsets, worst, taken, *counts, stride, is_gather, stream, list(passes))


_Facts = TypeVar("_Facts", bound=Passes)


def _facts(kind: type[_Facts], analysis: Analyses, waste: _Waste) -> _Facts:
    worst = analysis.code.at(waste.worst)
    work, stride = work_of(worst), abs(waste.stride or 0)
    # Contiguous lanes can waste passes too, where a warp spans several rows of its block.
    apart = stride if stride > (work.bytes or 0) and worst.opcode != "LDGSTS" else None
    has_line = analysis.user_line(worst.offset) is not None
    traced = describe_pattern(waste.stream) if waste.stream else None
    counts = len(waste.offsets), waste.issues, waste.taken, waste.ideal
    return kind(_verb(worst), worst.mnemonic, *counts, apart, has_line, traced)


def _verb(access: Instruction) -> str:
    work = work_of(access)
    if is_atomic(access):
        return "atomic"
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


def _layout(waste: _Waste) -> object:
    """Global accesses whose strides are unknown are taken to step alike if they waste alike."""
    is_unknown = waste.stride is None and waste.metric is metrics.GLOBAL_SECTORS
    return waste.stride, waste.is_gather, round(waste.taken / waste.ideal) if is_unknown else None


def _mended_with(waste: _Waste, wastes: Sequence[_Waste]) -> list[_Waste]:
    """Lines that step alike index one layout. One change mends them all, and the costliest stands for them."""
    alike = [other for other in wastes if _layout(other) == _layout(waste)]
    return alike if waste is max(alike, key=lambda other: other.part) and not waste.is_gather else [waste]


def _causes(analysis: Analyses, wastes: Sequence[_Waste]) -> Sequence[_Waste]:
    """Where one saving is of several lines' loads, or stores, they make one finding. A trace tells them apart."""
    if not analysis.limits or analysis.memory:
        return wastes
    covered = {
        other.worst
        for waste in wastes
        for other in _mended_with(waste, wastes)
        if other is not waste and analysis.code.at(other.worst).opcode == analysis.code.at(waste.worst).opcode
    }
    return [waste for waste in wastes if waste.worst not in covered]


def _finding(
    analysis: Analyses, rule: str, waste: _Waste, wastes: Sequence[_Waste], facts: Evidence, remedies: list[Remedy]
) -> Draft:
    share, unit = share_of(analysis, waste.offsets) or 0.0, waste.metric.unit
    costs = [Cost(waste.taken - waste.ideal, f"excess {unit}", "measured"), Cost(waste.part, unit, "measured", "all")]
    if is_sampled(analysis):
        costs.append(share_cost(analysis, share))
    severity = _severity(waste, share if is_sampled(analysis) else None)
    mended = _mended_with(waste, wastes)
    if others := [where(analysis, other.worst) for other in mended if other is not waste]:
        remedies = [
            *remedies[:-1],
            replace(remedies[-1], text=f"{remedies[-1].text} Do the same at {', '.join(others)}."),
        ]
    removed, part = _REGROUPED if waste.is_gather else 1, sum(other.part for other in mended)
    # Every access of the kind queues behind the wasted passes.
    queued = waste.queued
    offsets = [offset for other in mended for offset in other.offsets]
    fix = Fix(waste=parts(offsets, removed), waits=parts(queued, removed * part), is_rough=waste.is_gather)
    explains = [] if chases_pointers(analysis, waste.worst) else queued if part >= 0.5 else waste.offsets
    costing = Costing(costs, severity, share)
    return draft(analysis, rule, waste.worst, waste.offsets, facts, costing, remedies, fix, explains=explains)


RULES = (uncoalesced_accesses, bank_conflicts, far_lanes)
