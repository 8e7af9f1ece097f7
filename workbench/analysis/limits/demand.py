"""The work that one launch gives each unit, in cycles, by the instruction that gives it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, Trait, describe
from ikp_wb.workbench.analysis.code.addresses import Addresses, is_atomic, is_global
from ikp_wb.workbench.analysis.code.weights import lanes_run
from ikp_wb.workbench.analysis.code.work import WARP_LANES, work_of
from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.pipes import pipe_cycles
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.model.measurements import Measurements

_LINE_BYTES = 128
_REPEATS = 1.5  # Lanes for each address, from which a warp's atomics are taken to collide.


class Demand(NamedTuple):
    unit: Unit
    offset: Offset | None  # None for work that is no one instruction's.
    cycles: float  # If all SMs shared the work evenly.
    is_waste: bool = False  # Passes that a coalesced, conflict-free access would not make.


class Passes(NamedTuple):
    """Sectors or wavefronts."""

    taken: float
    ideal: float


@dataclass(frozen=True, slots=True)
class Counted:
    """A kernel's counts, as those of one launch."""

    code: Function
    measured: Measurements
    addresses: Addresses
    shape: LaunchShape
    launches: float

    def issues(self, offset: Offset) -> float:
        return (self.measured.at(metrics.EXECUTED, offset) or 0) / self.launches

    def lanes(self, instruction: Instruction) -> float:
        lanes = lanes_run(instruction, self.measured)
        return self.issues(instruction.offset) * WARP_LANES if lanes is None else lanes / self.launches

    def sectors(self, instruction: Instruction) -> Passes:
        return self._passes(instruction, metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL, rates.SECTOR_BYTES)

    def wavefronts(self, instruction: Instruction) -> Passes:
        return self._passes(instruction, metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL, _LINE_BYTES)

    def _passes(self, instruction: Instruction, taken: metrics.Metric, ideal: metrics.Metric, size: int) -> Passes:
        """Where passes were not counted, the access is taken to be as good as it can be."""
        counted = self.measured.at(taken, instruction.offset)
        if counted is None:
            needed = self.lanes(instruction) * (work_of(instruction).bytes or 0) / size
            return Passes(needed, needed)
        least = min(counted, self.measured.at(ideal, instruction.offset) or counted)
        return Passes(counted / self.launches, least / self.launches)


def demands_of(counted: Counted, gpu: Gpu, sm_count: int, speeds: rates.Rates) -> list[Demand]:
    ran = [each for each in counted.code.instructions if counted.issues(each.offset)]
    in_sms = [demand for each in ran for demand in _in_the_sm(counted, each, speeds)]
    accesses = [each for each in ran if is_global(each) and counted.sectors(each).taken]
    return [
        *(demand._replace(cycles=demand.cycles / sm_count) for demand in in_sms),
        *_behind_l1(counted, accesses, gpu, sm_count),
        *(demand for each in accesses if is_atomic(each) for demand in _contention(counted, each)),
    ]


def has_unsized_work(counted: Counted) -> bool:
    """Whether it ran a TMA copy, a texture fetch or a tcgen05 MMA, whose sizes no count gives."""
    works = (work_of(each) for each in counted.code.instructions if counted.issues(each.offset))
    return any(work.bytes is None or work.operations is None for work in works)


def _in_the_sm(counted: Counted, instruction: Instruction, speeds: rates.Rates) -> Iterator[Demand]:
    offset, opcode, issues = instruction.offset, describe(instruction.opcode), counted.issues(instruction.offset)
    yield Demand(Unit.ISSUE, offset, issues / speeds.issues)
    # An issue whose guard holds in no lane goes no further.
    live_issues = min(issues, counted.lanes(instruction))
    if pipe := pipe_cycles(instruction, speeds):
        yield Demand(pipe[0], offset, pipe[1] * live_issues)
    elif instruction.opcode == "SHFL":
        yield Demand(Unit.SHARED, offset, live_issues)
    if opcode.pipe is not Pipe.MEMORY or not opcode.traits & (Trait.LOAD | Trait.STORE):
        return
    work = work_of(instruction)
    is_counted_as_shared = counted.measured.at(metrics.SHARED_WAVEFRONTS, offset)
    if is_counted_as_shared or Space.SHARED in (work.reads, work.writes):
        wavefronts = counted.wavefronts(instruction)
        yield Demand(Unit.SHARED, offset, wavefronts.ideal)
        yield Demand(Unit.SHARED, offset, wavefronts.taken - wavefronts.ideal, is_waste=True)
    if opcode.space is Space.LOCAL:
        sectors = counted.measured.at(metrics.LOCAL_SECTORS, offset) or 0
        yield Demand(Unit.L1, offset, max(live_issues, sectors / counted.launches / rates.L1_SECTORS))
    elif is_global(instruction) and (sectors_of := counted.sectors(instruction)).taken:
        needed = max(min(live_issues, sectors_of.ideal), sectors_of.ideal / rates.L1_SECTORS)
        yield Demand(Unit.L1, offset, needed)
        yield Demand(Unit.L1, offset, max(0, _l1_passes(counted, instruction) - needed), is_waste=True)


def _l1_passes(counted: Counted, access: Instruction) -> float:
    """L1 looks up one 128-byte line in a pass, so lanes that are a line or more apart take a pass each."""
    taken, ideal = counted.sectors(access)
    stride = counted.addresses.layout(access.offset).stride if taken >= 2 * ideal else 0
    # With an unknown stride, lanes that share no sector are taken to share no line.
    far_apart = taken >= 0.9 * counted.lanes(access) if stride is None else abs(stride) >= _LINE_BYTES
    return taken if far_apart else taken / rates.L1_SECTORS


def _behind_l1(counted: Counted, accesses: Sequence[Instruction], gpu: Gpu, sm_count: int) -> Iterator[Demand]:
    """No count tells a hit from a miss, so the caches are taken to catch all the reuse that the addresses show."""
    l2_rate, dram_rate = rates.L2_SECTORS * sm_count, rates.dram_bytes_per_cycle(gpu)
    in_dram: list[tuple[Offset, float]] = []
    for access, fresh in _fresh_sectors(counted, accesses):
        offset, origins = access.offset, counted.addresses.origins(access.offset)
        # Blocks along an axis that the address ignores all use the same data.
        unused = [size for axis, size in enumerate(counted.shape.grid) if axis not in origins.block_axes]
        sharers = prod(unused) if origins.complete and not origins.loads else 1
        in_dram.append((offset, fresh / sharers * rates.SECTOR_BYTES))
        if Trait.STORE in describe(access.opcode).traits and access.opcode != "LDGSTS":
            taken, ideal = counted.sectors(access)  # L1 passes every store on.
            partial = rates.PARTIAL_STORE if taken >= 2 * ideal else 1
            yield Demand(Unit.L2, offset, ideal / l2_rate)
            yield Demand(Unit.L2, offset, (taken - ideal) * partial / l2_rate, is_waste=True)
        elif sharers < counted.shape.blocks:
            yield Demand(Unit.L2, offset, fresh / l2_rate)
    # Data that fit in L2 may be there from the kernel before.
    if dram_rate and sum(size for _, size in in_dram) > (gpu.l2_bytes or 0) / 2:
        yield from (Demand(Unit.DRAM, offset, size / dram_rate) for offset, size in in_dram)


def _fresh_sectors(counted: Counted, accesses: Sequence[Instruction]) -> Iterator[tuple[Instruction, float]]:
    """Yield each access with the sectors that neither its neighbours, nor its own earlier trips, have touched."""
    neighbours: defaultdict[object, list[Instruction]] = defaultdict(list)
    for access in accesses:
        base, displacement = counted.addresses.of(access.offset)
        neighbours[access.opcode, base, round(displacement / (2 * _LINE_BYTES))].append(access)
    for group in neighbours.values():
        sectors = [counted.sectors(access) for access in group]
        part = min(1, max(each.taken for each in sectors) / sum(each.ideal for each in sectors))
        for access, (_, ideal) in zip(group, sectors, strict=True):
            computed = max(map(counted.issues, counted.addresses.of(access.offset).base[1]), default=0)
            yield access, ideal * part * min(1, (computed or 1) / counted.issues(access.offset))


def _contention(counted: Counted, atomic: Instruction) -> Iterator[Demand]:
    """Atomics on one address take turns. That limits the launch only where all blocks use the same few."""
    origins = counted.addresses.origins(atomic.offset)
    if origins.block_axes or not origins.complete:
        return
    turns = counted.lanes(atomic)
    if origins.thread or origins.loads:
        repeats = lanes_for_each_address(counted, atomic)
        turns = counted.issues(atomic.offset) * repeats if repeats >= _REPEATS else 0
    yield Demand(Unit.ATOMICS, atomic.offset, turns * rates.ATOMIC_CYCLES)


def lanes_for_each_address(counted: Counted, access: Instruction) -> float:
    """Return a lower bound: the ideal number of sectors holds each address of an issue once."""
    ideal = counted.sectors(access).ideal
    return counted.lanes(access) * (work_of(access).bytes or 0) / (ideal * rates.SECTOR_BYTES) if ideal else 1
