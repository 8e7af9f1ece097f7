"""What an address trace says of a function."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.memory import TracedMemory
from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.model import locality as model
from ikp_wb.workbench.queries.memory import (
    MemoryPlace,
    colliding_banks,
    describe_buffer,
    memory_places,
    miss_curve,
    target_of,
)


class Access(Struct):
    """What one instruction did to one buffer, or to shared or local memory."""

    offset: int | None
    memory: model.Memory
    target: str
    operation: model.Operation
    width: int
    requests: int
    lanes: int
    used_bytes: int
    transfers: int
    ideal_transfers: int
    low: int
    high: int
    description: str
    pattern: model.Pattern
    example: Sequence[int | None]
    colliding_banks: Sequence[int]
    fixes: Sequence[model.BankFix]
    atomics: model.Atomics | None


class MemoryPlaceFigures(Struct, kw_only=True):
    """The function, a buffer, a region, a loop, a line or an instruction. From `used_bytes` on, of global memory."""

    kind: str
    name: str
    description: str | None
    requests: int
    shared_wavefronts: int
    shared_wavefronts_ideal: int
    local_sectors: int
    used_bytes: int
    moved_bytes: int
    lines_per_request: float | None
    reuse: Mapping[model.Scope, model.Reuse]
    lines: int | None = None
    footprint_bytes: int | None = None
    error: float | None = None
    lines_of_several_warps: float | None = None
    lines_of_several_blocks: float | None = None
    warps_per_line: float | None = None
    blocks_per_line: float | None = None
    block_bytes: float | None = None
    block_error: float | None = None
    uses_per_block: float | None = None
    working_sets: Sequence[model.WorkingSet] = ()


class MissPoint(Struct):
    cache_bytes: int
    on_each_sm: float | None
    for_the_grid: float | None
    mark: str | None


class Locality(Struct):
    tool: str
    blocks: int
    caveat: str | None
    not_seen: Mapping[str, int]
    sampled: model.Sampled
    caches: model.Caches | None
    miss_curve: list[MissPoint]
    places: list[MemoryPlaceFigures]
    accesses: list[Access]


def locality(analysis: FunctionAnalysis) -> Locality | None:
    if (memory := analysis.memory) is None:
        return None
    traced = memory.locality
    return Locality(
        traced.tool,
        traced.blocks,
        traced.caveat,
        dict(memory.unseen),
        traced.sampled,
        traced.caches,
        [MissPoint(*point) for point in miss_curve(memory, memory.whole)],
        [_figures(memory, place) for place in memory_places(analysis)],
        [_access(memory, stream) for stream in sorted(traced.streams, key=lambda stream: stream.offset or 0)],
    )


def _access(memory: TracedMemory, stream: model.Stream) -> Access:
    has_conflicts = stream.memory == "shared" and stream.transfers > stream.ideal_transfers
    array = memory.array_of(stream) if has_conflicts else None
    return Access(
        *(stream.offset, stream.memory, target_of(memory, stream), stream.operation, stream.width),
        *(stream.requests, stream.lanes, stream.used_bytes, stream.transfers, stream.ideal_transfers),
        *(stream.low, stream.high, describe_pattern(stream), stream.pattern, stream.example),
        list(colliding_banks(stream)) if has_conflicts else [],
        array.fixes if array else (),
        stream.atomics,
    )


def _figures(memory: TracedMemory, place: MemoryPlace) -> MemoryPlaceFigures:
    use, footprint = place.use, place.use.footprint
    in_global, shared, local = (use.traffic.get(name) for name in ("global", "shared", "local"))
    figures = MemoryPlaceFigures(
        kind=place.kind,
        name=place.name,
        description=describe_buffer(memory, place.buffer) if place.kind == "buffer" else None,
        requests=sum(traffic.requests for traffic in use.traffic.values()),
        shared_wavefronts=shared.transfers if shared else 0,
        shared_wavefronts_ideal=shared.ideal_transfers if shared else 0,
        local_sectors=local.transfers if local else 0,
        used_bytes=in_global.used_bytes if in_global else 0,
        moved_bytes=in_global.moved_bytes if in_global else 0,
        lines_per_request=use.lines_per_request,
        reuse=use.reuse,
    )
    if footprint:
        figures.footprint_bytes = footprint.sectors * model.SECTOR_BYTES
        for name in set(figures.__struct_fields__) & set(model.Footprint.__slots__):
            setattr(figures, name, getattr(footprint, name))
    return figures
