"""Data that a block reads again and again from global memory. Only an address trace shows it."""

from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings.catalogue import REPEATED_READ
from ikp_wb.workbench.analysis.findings.draft import Draft, by_place, draft, weigh
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.support.figures import format_size

# A 3 by 3 stencil reads each byte up to seven times a block, and L1 serves that as well as shared memory would.
_MANY_READS = 7.5
_PART_OF_LOADS = 0.2  # Of the sectors that the kernel loads.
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
        costing = weigh(analysis, offsets, estimate, Severity.MEDIUM)
        busiest = max(by_place(analysis, offsets), key=lambda place: sum(map(analysis.weight, place)))
        how = f"Load those {format_size(size)} once" if size <= _FITS_SHARED else "Load it a tile at a time"
        text = f"{how} into shared memory, or give each thread several results, so that one load serves them all."
        # The loads from shared memory take passes of their own, but are answered sooner and can be wider.
        fix = Fix(traffic=parts(offsets, 0.35), waits=parts(offsets, 0.5), is_rough=True)
        facts = RepeatedReads(memory.name_of(buffer), reads, size, traffic.requests)
        remedy = Remedy(RemedyKind.STAGE_IN_SHARED, round(size), text=text)
        yield draft(analysis, REPEATED_READ, busiest[0], offsets, facts, costing, [remedy], fix)


RULES = (repeated_reads,)
