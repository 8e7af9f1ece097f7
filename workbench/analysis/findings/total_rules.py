"""Wasteful accesses that only a kernel's totals show, in a report with no figures by instruction."""

from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings.catalogue import BANK_CONFLICT, UNCOALESCED
from ikp_wb.workbench.analysis.findings.draft import Costing, Draft, draft
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.totals import KernelTotals

_WASTEFUL_RATIO = 1.9
_COALESCED_SECTORS = 4  # Of a warp that reads 4 bytes a lane. A broadcast uses few of its bytes too, but takes one.
_NOTICEABLE_PASSES_PER_ISSUE = 0.02
_PART_OF_TRAFFIC = 0.05
_FIND_THE_LINE = "For the line, profile again with `ncu --section SourceCounters`, or with `ikp-wb record`."
_PAD = "Put the lanes in different banks: pad each row by one element, or swizzle the column with the row."
_COALESCE = "Make neighbouring lanes touch neighbouring addresses: swap the indices, or split an array of structs."
_VERBS = {Trait.LOAD: "loads", Trait.STORE: "stores"}


class TotalConflicts(Struct, frozen=True):
    verbs: str  # "loads", "stores", or "loads and stores".
    conflicts: int
    wavefronts: int

    def headline(self) -> str:
        ways = self.wavefronts / max(self.wavefronts - self.conflicts, 1)
        return f"the kernel's shared {self.verbs} have {self.conflicts:,} bank conflicts, about {ways:.0f}-way"

    def describe(self) -> str:
        return f"a kernel total: {self.conflicts:,} of {self.wavefronts:,} wavefronts. The place is only the likeliest"


class TotalSectors(Struct, frozen=True):
    verbs: str
    requests: int
    sectors: int
    used_share: float

    def headline(self) -> str:
        factor = f"{1 / self.used_share:.1f}".removesuffix(".0")
        return f"the kernel's global {self.verbs} take {factor}x the sectors that coalesced ones would"

    def describe(self) -> str:
        each = self.sectors / self.requests
        return (
            f"a kernel total: {each:.3g} sectors a request where {each * self.used_share:.3g} would do, over "
            f"{self.requests:,} requests. The place is only the likeliest"
        )


def total_conflicts(analysis: Analyses) -> Iterator[Draft]:
    """Only loads and stores count: the hardware's whole figure includes asynchronous copies that wait for a bank."""
    if not (totals := _totals_without(analysis, metrics.SHARED_WAVEFRONTS)):
        return
    counted = {Trait.LOAD: totals.shared_loads, Trait.STORE: totals.shared_stores}
    wasteful = {
        trait: (part.bank_conflicts, part.wavefronts)
        for trait, part in counted.items()
        if part.bank_conflicts and part.wavefronts
        if part.wavefronts >= _WASTEFUL_RATIO * (part.wavefronts - part.bank_conflicts)
    }
    conflicts, wavefronts = (sum(pair[index] for pair in wasteful.values()) for index in (0, 1))
    offsets = [offset for trait in wasteful for offset in _accesses(analysis, Space.SHARED, trait)]
    if offsets and _matters(conflicts, totals.shared.wavefronts or wavefronts, totals):
        facts = TotalConflicts(" and ".join(_VERBS[trait] for trait in wasteful), conflicts, wavefronts)
        costs = [Cost(conflicts, "excess wavefronts", "measured")]
        remedy = Remedy(RemedyKind.PAD, text=f"{_PAD} {_FIND_THE_LINE}")
        place = _likeliest(analysis, offsets)
        costing = Costing(costs, _severity(analysis))
        yield draft(analysis, BANK_CONFLICT, place, offsets, facts, costing, [remedy])


def total_sectors(analysis: Analyses) -> Iterator[Draft]:
    if not (totals := _totals_without(analysis, metrics.GLOBAL_SECTORS)):
        return
    traffic = (totals.global_loads.sectors or 0) + (totals.global_stores.sectors or 0)
    for trait, part in ((Trait.LOAD, totals.global_loads), (Trait.STORE, totals.global_stores)):
        if not (part.requests and part.sectors and part.used_share) or part.used_share * _WASTEFUL_RATIO > 1:
            continue
        excess = round(part.sectors * (1 - part.used_share))
        is_spread = part.sectors / part.requests >= _WASTEFUL_RATIO * _COALESCED_SECTORS
        if is_spread and _matters(excess, traffic, totals) and (offsets := _accesses(analysis, Space.GLOBAL, trait)):
            facts = TotalSectors(_VERBS[trait], part.requests, part.sectors, part.used_share)
            costs = [Cost(excess, "excess sectors", "measured")]
            remedy = Remedy(RemedyKind.COALESCE, text=f"{_COALESCE} {_FIND_THE_LINE}")
            place = _likeliest(analysis, offsets)
            costing = Costing(costs, _severity(analysis))
            yield draft(analysis, UNCOALESCED, place, offsets, facts, costing, [remedy])


def _totals_without(analysis: Analyses, by_instruction: metrics.Metric) -> KernelTotals | None:
    """Where the figures by instruction are there, the rules that read them know the line."""
    counters = analysis.measured.counters
    return counters.totals if counters and not analysis.measured.has(by_instruction) else None


def _severity(analysis: Analyses) -> Severity:
    """Someone chose this launch for the profiler, so even in a very short one the waste is worth a note."""
    return Severity.NOTE if analysis.limits and analysis.limits.is_too_short else Severity.MEDIUM


def _matters(excess: int, traffic: int, totals: KernelTotals) -> bool:
    return excess >= _PART_OF_TRAFFIC * traffic and excess >= _NOTICEABLE_PASSES_PER_ISSUE * (totals.executed or 0)


def _accesses(analysis: Analyses, space: Space, trait: Trait) -> list[Offset]:
    opcodes = ((each.offset, describe(each.opcode)) for each in analysis.code.instructions)
    return [offset for offset, opcode in opcodes if opcode.space is space and opcode.traits == trait]


def _likeliest(analysis: Analyses, offsets: list[Offset]) -> Offset:
    """Return the access whose lanes lie furthest apart, as far as the code shows, and then the one deepest in loops."""
    return max(offsets, key=lambda at: (abs(analysis.addresses.layout(at).stride or 0), analysis.code.loop_depth(at)))


RULES = (total_conflicts, total_sectors)
FACTS = (TotalConflicts, TotalSectors)
