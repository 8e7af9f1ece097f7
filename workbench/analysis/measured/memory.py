"""An address trace's figures, laid over the code: for any instructions, and for each buffer."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.access_sites import TRACED_OPCODES, site_of, unseen_accesses
from ikp_wb.workbench.model.accesses import Site, Trace
from ikp_wb.workbench.model.locality import (
    SECTOR_BYTES,
    Footprint,
    Locality,
    Memory,
    Reuse,
    Scope,
    SharedArray,
    Stream,
)


class Traffic(Struct, frozen=True):
    """The sums of some streams to one memory."""

    requests: int
    used_bytes: int
    transfers: int
    ideal_transfers: int

    @property
    def excess(self) -> float:
        """How many times the ideal transfers it takes."""
        return self.transfers / self.ideal_transfers

    @property
    def moved_bytes(self) -> int:
        """Of global or local memory."""
        return self.transfers * SECTOR_BYTES


class MemoryUse(Struct, frozen=True):
    streams: tuple[Stream, ...]
    traffic: Mapping[Memory, Traffic]
    lines_per_request: float | None  # This and the rest are of global memory.
    reuse: Mapping[Scope, Reuse]
    footprint: Footprint | None  # None too for a region that was named after the trace was taken.


class TracedMemory:
    def __init__(self, code: Function, locality: Locality) -> None:
        self.locality = locality
        self.unseen = unseen_accesses(code.instructions)
        self._footprints = {footprint.streams: footprint for footprint in locality.footprints}
        self._by_offset: defaultdict[Offset | None, list[int]] = defaultdict(list)
        for number, stream in enumerate(locality.streams):
            self._by_offset[stream.offset].append(number)
        self.whole = self._use(range(len(locality.streams)))

    def at(self, offsets: Iterable[Offset]) -> MemoryUse | None:
        """Return None if none of the instructions made a traced access."""
        numbers = [number for offset in offsets for number in self._by_offset.get(offset, ())]
        return self._use(numbers) if numbers else None

    def of_buffer(self, buffer: int | None, *, only_loads: bool = False) -> MemoryUse:
        """None stands for global memory that is in no known buffer."""
        return self._use(
            number
            for number, stream in enumerate(self.locality.streams)
            if stream.memory == "global" and stream.buffer == buffer and (stream.operation == "load" or not only_loads)
        )

    @property
    def buffers(self) -> list[int | None]:
        """Those that were touched, in the order of their names."""
        touched = {stream.buffer for stream in self.locality.streams if stream.memory == "global"}
        return sorted(touched, key=lambda buffer: (buffer is None, len(name := self.name_of(buffer)), name))

    def name_of(self, buffer: int | None) -> str:
        return "other memory" if buffer is None else self.locality.buffers[buffer].name

    def array_of(self, stream: Stream) -> SharedArray | None:
        streams = self.locality.streams
        arrays = self.locality.shared_arrays
        return next((array for array in arrays if any(streams[number] is stream for number in array.streams)), None)

    def transfers(self, memory: Memory) -> tuple[dict[Offset, int], dict[Offset, int]]:
        """Return each instruction's sectors or wavefronts, and the ideal number."""
        uses = ((offset, self.at([offset])) for offset in self._by_offset if offset is not None)
        traffic = {offset: use.traffic[memory] for offset, use in uses if use and memory in use.traffic}
        return {at: t.transfers for at, t in traffic.items()}, {at: t.ideal_transfers for at, t in traffic.items()}

    def _use(self, numbers: Iterable[int]) -> MemoryUse:
        chosen = {number: self.locality.streams[number] for number in sorted(numbers)}
        by_memory: defaultdict[Memory, list[Stream]] = defaultdict(list)
        for stream in chosen.values():
            by_memory[stream.memory].append(stream)
        traffic = {memory: traffic_of(streams) for memory, streams in sorted(by_memory.items())}
        in_global = by_memory["global"]
        return MemoryUse(
            tuple(chosen.values()),
            traffic,
            sum(stream.line_uses for stream in in_global) / traffic["global"].requests if in_global else None,
            {
                scope: _added(each)
                for scope in Scope
                if (each := [s.reuse[scope] for s in in_global if scope in s.reuse])
            },
            self._footprints.get(tuple(number for number, stream in chosen.items() if stream.memory == "global")),
        )


def traced_memory(code: Function, traced: Locality | Trace, groups: Iterable[Collection[Offset]]) -> TracedMemory:
    """Another tool's trace is analysed here, where the code can say what each access is. `groups` are for that."""
    if isinstance(traced, Trace):
        from ikp_wb.workbench.analysis.locality import analyze_trace

        sites = [_as_in_code(code, site) for site in traced.sites]
        generic = "generic accesses count as global" if any(site.memory == "generic" for site in sites) else None
        caveat = "; ".join(filter(None, [traced.caveat, generic])) or None
        traced = analyze_trace(replace(traced, sites=sites, caveat=caveat), groups)
    return TracedMemory(code, traced)


def _as_in_code(code: Function, site: Site) -> Site:
    """A file does not say which function an offset is in. One that fits no access of the kernel is a callee's."""
    if site.offset is not None and site.offset in code.index_of and code.at(site.offset).opcode in TRACED_OPCODES:
        own = site_of(code.at(site.offset).mnemonic, int(site.memory != "shared"), site.offset)
        if own.memory in (site.memory, "generic"):
            return own
    return replace(site, offset=None)


def traffic_of(streams: Sequence[Stream]) -> Traffic:
    rows = ((each.requests, each.used_bytes, each.transfers, each.ideal_transfers) for each in streams)
    return Traffic(*map(sum, zip(*rows, strict=True)))


def _added(histograms: Sequence[Reuse]) -> Reuse:
    bins = zip_longest(*(each.bins for each in histograms), fillvalue=0)
    return Reuse(sum(each.first for each in histograms), tuple(map(sum, bins)))
