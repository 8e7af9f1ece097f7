"""What every view says of an address trace: of the launch, of a buffer, of some instructions and of one stream."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal, NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.memory import MemoryUse, TracedMemory, Traffic, traffic_of
from ikp_wb.workbench.analysis.measured.memory_wording import describe_fix, describe_pattern
from ikp_wb.workbench.model.locality import LINE_BYTES, SECTOR_BYTES, Footprint, Reuse, Scope, Stream
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.support.figures import format_count, format_share, format_size, plural

_WASTEFUL = 1.5
_NEARLY_ALL = 0.98
_SHARED = 1.5  # Blocks for each line, from which it is worth saying.
_NAMED = 3
_CURVE_BYTES = tuple(1 << bits for bits in range(12, 31))
_VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}

PlaceKind = Literal["function", "buffer", "region", "loop", "line", "instruction"]


@dataclass(frozen=True, slots=True, eq=False)
class MemoryPlace:
    kind: PlaceKind
    name: str
    offsets: frozenset[Offset]  # Its instructions that access memory.
    use: MemoryUse
    buffer: int | None = None


class Alike(NamedTuple):
    """The streams of one line that have one pattern, as the copies do that unrolling makes."""

    first: Stream  # The most wasteful.
    copies: int
    traffic: Traffic
    title: str  # Of the first: "LDS at 0xcd0, tile.cu:65".
    source: str | None


class CurvePoint(NamedTuple):
    """The shares of line uses that would miss in an LRU cache of this size."""

    cache_bytes: int
    on_each_sm: float | None
    for_the_grid: float | None
    mark: str | None  # "L1" or "L2": the GPU's own cache is nearest to this size.


def memory_places(analysis: FunctionAnalysis) -> list[MemoryPlace]:
    """Return the function, then each buffer, region, loop, line and instruction that has a traced access."""
    if (memory := analysis.memory) is None:
        return []
    places = [_place("function", "whole function", memory.whole)]
    places += [_place("buffer", memory.name_of(each), memory.of_buffer(each), each) for each in memory.buffers]
    regions = analysis.regions
    named: dict[PlaceKind, list[tuple[str, Collection[Offset]]]] = {
        "region": [(region.name, region.offsets) for region in (*regions.user, *regions.roles)],
        "loop": [(region.name, region.offsets) for region in regions.loops],
        "line": [(f"{file.rpartition('/')[2]}:{line}", at) for (file, line), at in sorted(analysis.by_line.items())],
        "instruction": [(f"{analysis.code.at(at).mnemonic} at {at:#x}", [at]) for at in sorted(places[0].offsets)],
    }
    for kind, members in named.items():
        places += [_place(kind, name, use) for name, offsets in members if (use := memory.at(offsets))]
    return places


def most_wasteful(use: MemoryUse) -> Stream:
    """Return the stream with the most needless transfers; if none has any, the busiest."""
    return max(use.streams, key=_waste)


def alike_streams(analysis: FunctionAnalysis) -> list[Alike]:
    """Return the streams in sets, the most wasteful first, and then the busiest."""
    assert analysis.memory
    sets: defaultdict[object, list[Stream]] = defaultdict(list)
    for stream in sorted(analysis.memory.whole.streams, key=_waste, reverse=True):
        at, shape = stream.offset, replace(stream.pattern, share=1)
        line = None if at is None else analysis.user_line(at) or analysis.code.loop_at(at)
        sets[line, stream.memory, stream.buffer, stream.operation, stream.width, shape].append(stream)
    found = [Alike(each[0], len(each), traffic_of(each), *_named(analysis, each[0])) for each in sets.values()]
    return sorted(found, key=lambda each: _waste(each.traffic), reverse=True)


def target_of(memory: TracedMemory, stream: Stream) -> str:
    return memory.name_of(stream.buffer) if stream.memory == "global" else stream.memory


def trace_facts(analysis: FunctionAnalysis) -> Iterator[Fact]:
    """Yield how the figures are known, what the trace lacks, and what it predicts of the caches."""
    assert analysis.memory
    locality, sampled = analysis.memory.locality, analysis.memory.locality.sampled
    requests = sum(stream.requests for stream in locality.streams)
    text = f"{plural(requests, 'request')} of {plural(locality.blocks, 'block')}, in one launch"
    yield Fact("trace", text, locality.tool)
    if locality.caveat:
        yield Fact("partial", locality.caveat, tone=Tone.WARN)
    if unseen := analysis.memory.unseen:
        named = ", ".join(f"{count:,} {opcode}" for opcode, count in unseen.most_common())
        yield Fact("not seen", f"{named}: TMA, MMAs and textures give no address for each lane", tone=Tone.WARN)
    parts = {
        "lines, for footprints, sharing and the caches": sampled.lines,
        "blocks, for reuse within them": sampled.blocks,
        "of those blocks' lines": sampled.block_lines,
        "stretches, for working sets": sampled.stretches,
    }
    if thinned := [f"1 in {1 / rate:,.3g} {what}" for what, rate in parts.items() if rate < 1]:
        footprint = analysis.memory.whole.footprint
        error = f"; the footprint is within {footprint.error:.1%}" if footprint and footprint.error else ""
        if footprint and footprint.block_error:
            error += f"; a block's bytes are within {footprint.block_error:.1%}"
        yield Fact("sampled", f"{'; '.join(thinned)}{error}. Sectors, wavefronts and patterns are of every request")
    if caches := locality.caches:
        text = f"L1 {format_share(caches.l1_hit_rate)}, L2 {format_share(caches.l2_hit_rate)}"
        yield Fact("hit rates", f"{text}; {format_size(caches.dram_read_bytes)} read from DRAM", "predicted")


def describe_buffer(memory: TracedMemory, buffer: int | None) -> str:
    """Return who touches how much of it: "every block reads all of parameter 2"."""
    use, name, blocks = memory.of_buffer(buffer), memory.name_of(buffer), memory.locality.blocks
    verbs = " and ".join(verb for op, verb in _VERBS.items() if any(s.operation == op for s in use.streams))
    if (footprint := use.footprint) is None:
        return f"the kernel {verbs} too few lines of {name} for the sample to hold one"
    size = _size(footprint)
    if blocks == 1:
        return f"the one {'traced ' * bool(memory.locality.caveat)}block {verbs} {size} of {name}"
    if footprint.blocks_per_line >= _NEARLY_ALL * blocks:
        if memory.locality.caveat:
            return f"every traced block {verbs} the same {size} of {name}"
        return f"every block {verbs} all of {name} ({size})"
    own = f"a block {verbs} {format_size(footprint.block_bytes)}" if footprint.block_bytes else f"a block {verbs} some"
    if footprint.blocks_per_line >= _SHARED:
        return f"{own} of {name} ({size}), and {footprint.blocks_per_line:,.3g} blocks share each line"
    return f"{own} of {name} ({size}), {'nearly ' * (footprint.lines_of_several_blocks > 0)}all its own"


def use_facts(use: MemoryUse) -> Iterator[Fact]:
    for name, traffic in use.traffic.items():
        tone = Tone.WARN if traffic.excess >= _WASTEFUL else Tone.PLAIN
        requests = f"{format_count(traffic.requests)} requests"
        if name == "shared":
            each = f"{traffic.transfers / traffic.requests:.1f} wavefronts each"
            yield Fact(
                name, f"{requests}; {each}, where {traffic.ideal_transfers / traffic.requests:.1f} would do", tone=tone
            )
        else:
            used = f"{format_size(traffic.used_bytes)} of the {format_size(traffic.moved_bytes)} moved"
            lines = f"; {use.lines_per_request:.1f} lines each" if name == "global" else ""
            share = format_share(traffic.used_bytes / traffic.moved_bytes)
            yield Fact(name, f"{requests} use {used} ({share}){lines}", tone=tone)
    if use.footprint:
        yield from _footprint_facts(use.footprint)
    for scope, reuse in use.reuse.items():
        yield Fact("reuse", f"{'SM' if scope is Scope.SM else scope}: {_describe_reuse(reuse)}")


def stream_facts(memory: TracedMemory, stream: Stream) -> Iterator[Fact]:
    yield Fact(
        "pattern", f"{stream.operation} of {stream.width} B, {target_of(memory, stream)}: {describe_pattern(stream)}"
    )
    if stream.memory == "shared" and stream.transfers > stream.ideal_transfers:
        if banks := colliding_banks(stream):
            more = f" and {len(banks) - _NAMED} more" if len(banks) > _NAMED else ""
            named = ", ".join(f"bank {bank} ({depth} words)" for bank, depth in list(banks.items())[:_NAMED])
            yield Fact("collide", f"{named}{more}, in the request shown", tone=Tone.WARN)
        if array := memory.array_of(stream):
            yield from (Fact("fix", describe_fix(memory, array, fix), tone=Tone.GOOD) for fix in array.fixes)
    if atomics := stream.atomics:
        addresses = ("" if atomics.is_exact else "at least ") + plural(atomics.addresses, "address", "addresses")
        busiest = ", ".join(f"{format_count(count)} at {address:#x}" for address, count in atomics.busiest)
        text = f"{format_count(stream.lanes)} on {addresses}, up to {atomics.most_in_a_warp} lanes of a warp on one"
        yield Fact("atomics", f"{text}; the busiest have {busiest}")


def colliding_banks(stream: Stream) -> dict[int, int]:
    """Return the banks in which the example's lanes want several words at once, with how many: the worst first."""
    unit = max(stream.width, 4)
    served_together = LINE_BYTES // unit
    depths: dict[int, int] = {}
    for first in range(0, len(stream.example), served_together):
        units = {address // unit for address in stream.example[first : first + served_together] if address is not None}
        banks = [each * unit % LINE_BYTES // 4 for each in units]
        depths |= {bank: max(depths.get(bank, 0), banks.count(bank)) for bank in banks if banks.count(bank) > 1}
    return dict(sorted(depths.items(), key=lambda item: (-item[1], item[0])))


def miss_curve(memory: TracedMemory, use: MemoryUse) -> list[CurvePoint]:
    """Return the points from 4 KiB to where the curve is flat, and at least to the L2's size."""
    caches, on_sm, on_grid = memory.locality.caches, use.reuse.get(Scope.SM), use.reuse.get(Scope.GRID)
    if on_grid is None:
        return []
    sizes = {"L1": caches.l1_bytes, "L2": caches.l2_bytes} if caches else {}
    marks = {min(_CURVE_BYTES, key=lambda size: max(size / own, own / size)): name for name, own in sizes.items()}
    last = max([LINE_BYTES << len(on_grid.bins) >> 1, _CURVE_BYTES[2], *marks])
    return [
        CurvePoint(size, on_sm.miss_share(size) if on_sm else None, on_grid.miss_share(size), marks.get(size))
        for size in _CURVE_BYTES
        if size <= last
    ]


def _place(kind: PlaceKind, name: str, use: MemoryUse, buffer: int | None = None) -> MemoryPlace:
    return MemoryPlace(kind, name, frozenset(s.offset for s in use.streams if s.offset is not None), use, buffer)


def _named(analysis: FunctionAnalysis, stream: Stream) -> tuple[str, str | None]:
    if stream.offset is None:
        return f"a {stream.operation} in a callee", None
    line = analysis.user_line(stream.offset)
    title = f"{analysis.code.at(stream.offset).mnemonic} at {stream.offset:#x}"
    return (f"{title}, {line}", str(line)) if line else (title, None)


def _waste(stream: Stream | Traffic) -> tuple[int, int]:
    return stream.transfers - stream.ideal_transfers, stream.transfers


def _size(footprint: Footprint) -> str:
    return ("about " if footprint.error else "") + format_size(footprint.sectors * SECTOR_BYTES)


def _footprint_facts(footprint: Footprint) -> Iterator[Fact]:
    error = f" (within {footprint.error:.1%})" if footprint.error else ""
    yield Fact("footprint", f"{_size(footprint)} in {format_count(footprint.lines)} lines{error}")
    if footprint.block_bytes and footprint.uses_per_block:
        times = footprint.uses_per_block
        uses = f"each byte {times:.3g} times" if times > 1 else f"{format_share(times)} of those bytes"
        within = f" (within {footprint.block_error:.1%})" if footprint.block_error else ""
        yield Fact("a block", f"touches {format_size(footprint.block_bytes)}{within}, and uses {uses}")
    warps, blocks = format_share(footprint.lines_of_several_warps), format_share(footprint.lines_of_several_blocks)
    means = f"{footprint.warps_per_line:,.1f} warps and {footprint.blocks_per_line:,.1f} blocks for each line"
    yield Fact("sharing", f"{warps} of lines between warps, {blocks} between blocks; {means}")
    if footprint.working_sets:
        sets = (f"{format_size(each.mean * LINE_BYTES)} in {each.window:,}" for each in footprint.working_sets)
        yield Fact("working set", f"{', '.join(sets)} consecutive requests")


def _describe_reuse(reuse: Reuse) -> str:
    again = sum(reuse.bins)
    if not again:
        return "none"
    median = next(bits for bits, so_far in enumerate(accumulate(reuse.bins)) if 2 * so_far >= again)
    return f"{format_share(again / reuse.total)} of line uses, half of them within {format_size(LINE_BYTES << median)}"
