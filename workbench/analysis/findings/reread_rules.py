"""Data that a block reads again and again from global memory."""

from collections.abc import Collection, Iterator

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global, is_global_load, is_volatile
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import REPEATED_READ
from ikp_wb.workbench.analysis.findings.draft import Draft, by_place, draft, weigh
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.traffic import array_of, distinct_bytes
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.support.figures import format_share, format_size

# A 3 by 3 stencil reads each byte up to seven times a block, and L1 serves that as well as shared memory would.
_MANY_READS = 7.5
_PART_OF_LOADS = 0.2  # Of the sectors that the kernel loads.
_BUSY = 0.4  # Of L1's peak, by those loads alone.
_FITS_SHARED = 48 << 10
_LEAST_BYTES = 512  # A few values that every warp needs are no tile.


class RepeatedReads(Struct, frozen=True):
    buffer: str
    reads: float  # Of each byte, by one block.
    block_bytes: float
    requests: int

    def headline(self) -> str:
        return f"each block reads its part of {self.buffer} {self.reads:.0f} times from global memory"

    def describe(self) -> str:
        return (
            f"in the trace, a block touches {format_size(self.block_bytes)} of it, and loads each of those bytes "
            f"{self.reads:.3g} times; {self.requests:,} requests in all"
        )


class ReadsByCounts(Struct, frozen=True):
    reads: float
    block_bytes: float
    l1_usage: float

    def headline(self) -> str:
        return f"each block reads the same global memory about {self.reads:.0f} times"

    def describe(self) -> str:
        return (
            f"by their addresses, a block's loads cover {format_size(self.block_bytes)} and fetch "
            f"{format_size(self.block_bytes * self.reads)}, which keeps L1 {format_share(self.l1_usage)} busy"
        )


def counted_rereads(analysis: Analyses) -> Iterator[Draft]:
    """With no trace, reuse shows in the addresses: they ignore an axis of the block, or lie close together."""
    limits, code = analysis.limits, analysis.code
    if not limits or analysis.memory or limits.usage.get(Unit.L1, 0) < _BUSY:
        return
    counted, ran = limits.counted, limits.counted.ran()
    written = {array_of(counted, each.offset) for each in ran if is_global(each) and not is_global_load(each)}
    loads = frozenset(
        each.offset
        for each in ran
        if is_global_load(each)
        and not is_volatile(each)
        and not analysis.addresses.origins(each.offset).loads
        and array_of(counted, each.offset) not in written
    )
    usage, distinct = limits.usage_by(Unit.L1, loads), distinct_bytes(counted)
    covered = sum(distinct.get(load, 0) for load in loads)
    fetched = sum(counted.lanes(code.at(load)) * (work_of(code.at(load)).bytes or 0) for load in loads)
    size = covered / counted.shape.blocks
    if usage < max(_BUSY, limits.usage[Unit.ISSUE]) or size < _LEAST_BYTES or fetched < _MANY_READS * covered:
        return
    estimate = Cost(fetched - covered, "bytes read again", "estimated")
    yield _finding(analysis, loads, ReadsByCounts(fetched / covered, size, usage), estimate)


def repeated_reads(analysis: Analyses) -> Iterator[Draft]:
    if (memory := analysis.memory) is None:
        return
    loads = {buffer: memory.of_buffer(buffer, only_loads=True) for buffer in memory.buffers}
    sectors = {buffer: use.traffic["global"].transfers for buffer, use in loads.items() if use.streams}
    for buffer, loaded in sectors.items():
        use = loads[buffer]
        footprint, traffic = use.footprint, use.traffic["global"]
        reads, size = (footprint.uses_per_block or 0, footprint.block_bytes or 0) if footprint else (0, 0)
        offsets = {stream.offset for stream in use.streams if stream.offset is not None}
        # Where the kernel writes too, a copy in shared memory would go stale.
        is_changing = len(use.streams) < len(memory.of_buffer(buffer).streams)
        if reads < _MANY_READS or size < _LEAST_BYTES or loaded < _PART_OF_LOADS * sum(sectors.values()):
            continue
        if is_changing or not offsets:
            continue
        estimate = Cost(traffic.used_bytes * (1 - 1 / reads), "bytes read again", "measured")
        yield _finding(
            analysis, offsets, RepeatedReads(memory.name_of(buffer), reads, size, traffic.requests), estimate
        )


def _finding(
    analysis: Analyses, loads: Collection[Offset], facts: RepeatedReads | ReadsByCounts, estimate: Cost
) -> Draft:
    costing, size = weigh(analysis, loads, estimate, Severity.MEDIUM), facts.block_bytes
    busiest = max(by_place(analysis, loads), key=lambda place: sum(map(analysis.weight, place)))
    how = f"Load those {format_size(size)} once" if size <= _FITS_SHARED else "Load it a tile at a time"
    text = f"{how} into shared memory, or give each thread several results, so that one load serves them all."
    # Loads from shared memory take passes too, but are answered sooner, and those that all lanes share can be vectors.
    fewer = {load: 0.75 if analysis.addresses.layout(load).stride == 0 else 0.2 for load in loads}
    fix = Fix(traffic=fewer, waits=parts(loads, 0.7), is_rough=True)
    remedy = Remedy(RemedyKind.STAGE_IN_SHARED, round(size), text=text)
    return draft(analysis, REPEATED_READ, busiest[0], loads, facts, costing, [remedy], fix)


RULES = (repeated_reads, counted_rereads)
