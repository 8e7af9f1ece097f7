"""The cycles that one launch takes of L2, DRAM and the atomic units, by instruction.

No count tells a hit from a miss, so the caches are taken to catch all the reuse that the addresses show.

    LDG.E R0, [R2.64]           out[i] = in[i] + in[i + 1] + scale[0]
    LDG.E R1, [R2.64+0x4]       the same base, so these two share their sectors
    LDG.E R6, [R4.64]           its address ignores blockIdx, so all blocks share it
    STG.E [R8.64], R0           L1 passes every store on to L2

`_fresh_sectors` finds what each access is the first of its block to touch. L2 is charged for that, and DRAM for one
block's part of it where several share it. docs/internals/savings.md lists the cases.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from math import isclose, prod
from typing import NamedTuple

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.code.addresses import is_atomic, is_global, is_global_load, is_global_store
from ikp_wb.workbench.analysis.code.work import WARP_LANES, work_of
from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.demand import Counted, Demand
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.limiter import Unit

_REPEATS = 1.5  # Lanes for each address, from which a warp's atomics are taken to collide.
_BROADCAST = 4  # Likewise, from which its loads are taken to be of one value.
_SAME_SIZE = 0.1
_CACHED = 1.1  # Of a peak. Loads that seem to pass it are served by the cache above.


class _Fresh(NamedTuple):
    """The sectors that an access is the first of its block to touch."""

    access: Instruction
    used: float
    gaps: float  # More come along, because its lanes leave bytes between them that nothing uses.
    sharers: int  # The blocks that want the same sectors.

    @property
    def is_store(self) -> bool:
        return Trait.STORE in describe(self.access.opcode).traits and self.access.opcode != "LDGSTS"


def distinct_bytes(counted: Counted) -> dict[Offset, float]:
    """Return the bytes that each global access is the first of its block to touch, over all blocks."""
    return {each.access.offset: each.used * rates.SECTOR_BYTES for each in _fresh_sectors(counted, _accesses(counted))}


def array_of(counted: Counted, access: Offset) -> frozenset[str]:
    """Return the pointer parameters that its address is made from."""
    instructions = counted.addresses.origins(access).instructions
    return frozenset(filter(None, (_pointer_in(counted.code.at(at)) for at in instructions)))


def traffic_behind_l1(counted: Counted, gpu: Gpu, fill: GridFill, cycles: float, cycles_per_ns: float) -> list[Demand]:
    """`cycles` is how long the launch took. DRAM keeps its own clock when a profiler slows that of the SMs."""
    accesses, sm_count = _accesses(counted), fill.sm_count
    fresh = list(_fresh_sectors(counted, accesses))
    stores = {each.access.offset for each in fresh if each.is_store}
    in_l2 = [demand for each in fresh for demand in _in_l2(counted, each, rates.L2_SECTORS * sm_count)]
    in_dram: list[Demand] = []
    # Data that fit in L2 may be there from the kernel before. What is updated in place takes room once.
    room = (gpu.l2_bytes or 0) / 2
    fresh = _without_later_passes(counted, fresh, room * max(1, fill.waves))
    by_address = {counted.addresses.of(each.access.offset): each for each in fresh}
    footprint = sum((each.used + each.gaps) / each.sharers for each in by_address.values()) * rates.SECTOR_BYTES
    if (rate := rates.dram_bytes_per_ns(gpu)) and footprint > room:
        in_dram = [demand for each in fresh for demand in _in_dram(each, rate / cycles_per_ns / rates.SECTOR_BYTES)]
    in_dram = _plausible(in_dram, stores, cycles)
    if sum(each.cycles for each in in_dram) > _CACHED * cycles:
        in_dram = []  # Even the stores stay in L2.
    contention = [_contention(counted, each) for each in accesses if is_atomic(each)]
    return [*_plausible(in_l2, stores, cycles), *_local_stores(counted, sm_count), *in_dram, *contention]


def _accesses(counted: Counted) -> list[Instruction]:
    return [each for each in counted.ran() if is_global(each) and counted.sectors(each).taken]


def _without_later_passes(counted: Counted, fresh: Sequence[_Fresh], room: float) -> list[_Fresh]:
    """Loops that load as much of one array are passes over the same data, as in a softmax. L2 may still hold it."""
    passes: defaultdict[object, defaultdict[Loop, list[_Fresh]]] = defaultdict(lambda: defaultdict(list))
    for each in fresh:
        loop, array = counted.code.loop_at(each.access.offset), array_of(counted, each.access.offset)
        if loop and array and not each.is_store:
            passes[array][loop].append(each)
    cached: set[Offset] = set()
    for by_loop in passes.values():
        sizes: list[float] = []
        for loads in by_loop.values():
            size = sum(each.used for each in loads) * rates.SECTOR_BYTES
            if size <= room and any(isclose(size, earlier, rel_tol=_SAME_SIZE) for earlier in sizes):
                cached.update(each.access.offset for each in loads)
            sizes.append(size)
    return [each for each in fresh if each.access.offset not in cached]


def _local_stores(counted: Counted, sm_count: int) -> Iterator[Demand]:
    for store in (each for each in counted.ran() if each.opcode == "STL"):
        sectors = counted.lanes(store) * (work_of(store).bytes or 0) / rates.SECTOR_BYTES
        yield Demand(Unit.L2, store.offset, sectors * rates.STORE / (rates.L2_SECTORS * sm_count))


def _plausible(demands: list[Demand], stores: Collection[Offset], cycles: float) -> list[Demand]:
    """Where the traffic could not have fitted in the time, the loads must overlap, as a stencil's rows do."""
    loads = [each for each in demands if each.offset not in stores]
    total, loaded = sum(each.cycles for each in demands), sum(each.cycles for each in loads)
    if total <= _CACHED * cycles:
        return demands
    largest = max((each.cycles for each in loads), default=0)
    return [
        each if each.offset in stores else each._replace(cycles=each.cycles * largest / (loaded or 1))
        for each in demands
    ]


def _in_l2(counted: Counted, fresh: _Fresh, rate: float) -> Iterator[Demand]:
    offset = fresh.access.offset
    if fresh.is_store:
        taken, ideal = counted.sectors(fresh.access)  # L1 passes every store on.
        each_extra = rates.SCATTERED_STORE if counted.takes_a_line_a_lane(fresh.access) else 1
        yield Demand(Unit.L2, offset, ideal * rates.STORE / rate)
        yield Demand(Unit.L2, offset, (taken - ideal) * each_extra / rate, is_waste=True)
    elif fresh.sharers < counted.shape.blocks:
        yield Demand(Unit.L2, offset, fresh.used / rate)
        yield Demand(Unit.L2, offset, fresh.gaps / rate, is_waste=True)


def _in_dram(fresh: _Fresh, rate: float) -> Iterator[Demand]:
    # A sector that is only partly written must be read first.
    filled = fresh.used + fresh.gaps if fresh.is_store and fresh.gaps else 0
    yield Demand(Unit.DRAM, fresh.access.offset, fresh.used / fresh.sharers / rate)
    yield Demand(Unit.DRAM, fresh.access.offset, (fresh.gaps + filled) / fresh.sharers / rate, is_waste=True)


def _fresh_sectors(counted: Counted, accesses: Sequence[Instruction]) -> Iterator[_Fresh]:
    """Accesses a few bytes from one base share their sectors, as do the trips of a loop that does not move it."""
    addresses, shape = counted.addresses, counted.shape
    neighbours: defaultdict[object, list[Instruction]] = defaultdict(list)
    for access in accesses:
        base, displacement = addresses.of(access.offset)
        neighbours[access.opcode, base, round(displacement / (2 * rates.LINE_BYTES))].append(access)
    for group in _without_other_rows(counted, neighbours.values()):
        first, sectors = group[0].offset, [counted.sectors(access) for access in group]
        span, wanted = max(each.taken for each in sectors), sum(each.ideal for each in sectors)
        computed = max(map(counted.issues, addresses.of(first).base[1]), default=0)
        part = min(1, (computed or 1) / counted.issues(first))
        sharers, origins = 1, addresses.origins(first)
        if origins.complete and not origins.loads:
            # Along an axis that the address ignores, all blocks or all warps use the same data.
            sharers = prod(size for axis, size in enumerate(shape.grid) if axis not in origins.block_axes)
            warps = (shape.block[0] / WARP_LANES, *shape.block[1:])
            part /= max(1, prod(size for axis, size in enumerate(warps) if axis not in origins.thread_axes or size < 1))
        if is_global_load(group[0]) and not origins.loads and _is_broadcast(counted, group[0]):
            # The lanes share a value, and the rest of its sector is for the next trip or the next warp.
            part *= min(1, sum(work_of(access).bytes or 0 for access in group) / rates.SECTOR_BYTES)
        gaps = span - wanted if span >= 1.5 * wanted and _leaves_gaps(counted, first) else 0
        for access, (_, ideal) in zip(group, sectors, strict=True):
            own = part * ideal / wanted
            yield _Fresh(access, own * min(span, wanted), own * gaps, sharers)


def _is_broadcast(counted: Counted, load: Instruction) -> bool:
    if (sharing := counted.lanes_for_each_address(load)) <= 1:
        return False
    stride = counted.addresses.layout(load.offset).stride
    return stride == 0 or (stride is None and sharing >= _BROADCAST)


def _without_other_rows(counted: Counted, groups: Iterable[list[Instruction]]) -> Iterable[list[Instruction]]:
    """In a grid of two or more dimensions, loads in no loop from one array are a stencil's rows, which overlap."""
    kept: defaultdict[object, list[list[Instruction]]] = defaultdict(list)
    groups = sorted(groups, key=len)
    stored = Counter(array_of(counted, group[0].offset) for group in groups if is_global_store(group[0]))
    for group in groups:
        first, origins = group[0].offset, counted.addresses.origins(group[0].offset)
        array = array_of(counted, first)
        is_tiled = sum(counted.shape.grid[axis] > 1 for axis in origins.block_axes) > 1 and not origins.loads
        is_row = is_tiled and array and is_global_load(group[0]) and not counted.code.loop_at(first)
        kept[(array, origins.block_axes) if is_row else first].append(group)
    # A thread that stores several rows, as in a transpose, has as many of its own to load.
    return [group for rows in kept.values() for group in rows[: max(stored.values(), default=1)]]


def _pointer_in(instruction: Instruction) -> str | None:
    """Return the 64-bit parameter that it reads, or the upper half of one."""
    is_wide = not {"64", "X"}.isdisjoint(instruction.modifiers)
    operands = instruction.operands if is_wide else instruction.operands[-1:] if "WIDE" in instruction.modifiers else ()
    return next((operand for operand in operands if operand.startswith("c[0x0]")), None)


def _leaves_gaps(counted: Counted, access: Offset) -> bool:
    """Whether no other index reaches between its lanes, as one does in a transpose."""
    stride, multiple = counted.addresses.layout(access)
    return bool(stride) and multiple >= abs(stride or 0)


def _contention(counted: Counted, atomic: Instruction) -> Demand:
    """Atomics on one address take turns. That limits the launch only where all blocks use the same few."""
    origins, turns = counted.addresses.origins(atomic.offset), 0.0
    if origins.complete and not origins.block_axes:
        if not (origins.thread_axes or origins.loads):
            is_float = any(each.startswith(("F", "BF")) for each in atomic.modifiers)
            turns = counted.lanes(atomic) * (1 if is_float else rates.INTEGER_ATOMIC)
        elif (repeats := counted.lanes_for_each_address(atomic)) >= _REPEATS:
            turns = counted.issues(atomic.offset) * repeats
    return Demand(Unit.ATOMICS, atomic.offset, turns * rates.ATOMIC_CYCLES)
