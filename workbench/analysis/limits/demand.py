"""The terms that the units' work is reckoned in."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.code.addresses import Addresses
from ikp_wb.workbench.analysis.code.weights import lanes_run
from ikp_wb.workbench.analysis.code.work import WARP_LANES, work_of
from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.model.measurements import Measurements


class Demand(NamedTuple):
    unit: Unit
    offset: Offset | None  # None for work that is no one instruction's.
    cycles: float  # If all SMs shared the work evenly.
    is_waste: bool = False  # Passes that a coalesced, conflict-free access would not make.


class Passes(NamedTuple):
    """Sectors or wavefronts."""

    taken: float
    ideal: float


class Counted(Struct, frozen=True):
    """A kernel's counts, as those of one launch."""

    code: Function
    measured: Measurements
    addresses: Addresses
    shape: LaunchShape
    launches: float

    def ran(self) -> list[Instruction]:
        return [each for each in self.code.instructions if self.issues(each.offset)]

    def issues(self, offset: Offset) -> float:
        return (self.measured.at(metrics.EXECUTED, offset) or 0) / self.launches

    def lanes(self, instruction: Instruction) -> float:
        lanes = lanes_run(instruction, self.measured)
        return self.issues(instruction.offset) * WARP_LANES if lanes is None else lanes / self.launches

    def sectors(self, instruction: Instruction) -> Passes:
        return self._passes(instruction, metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL, rates.SECTOR_BYTES)

    def wavefronts(self, instruction: Instruction) -> Passes:
        return self._passes(instruction, metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL, rates.LINE_BYTES)

    def takes_a_line_a_lane(self, access: Instruction) -> bool:
        """Whether its lanes are 128 bytes or more apart."""
        taken, ideal = self.sectors(access)
        stride = self.addresses.layout(access.offset).stride if taken >= 2 * ideal else 0
        if stride is not None:
            return abs(stride) >= rates.LINE_BYTES
        # Lanes of one row of the block that share no sector are taken to share no line.
        return taken >= 0.9 * min(self.lanes(access), self.issues(access.offset) * self.shape.block[0])

    def lanes_for_each_address(self, access: Instruction) -> float:
        """Return a lower bound: the ideal number of sectors holds each address of an issue once."""
        ideal = self.sectors(access).ideal
        return self.lanes(access) * (work_of(access).bytes or 0) / (ideal * rates.SECTOR_BYTES) if ideal else 1

    def has_unsized_work(self) -> bool:
        """Whether it ran a TMA copy, a texture fetch or a tcgen05 MMA, whose sizes no count gives."""
        works = (work_of(each) for each in self.ran())
        return any(work.bytes is None or work.operations is None for work in works)

    def _passes(self, instruction: Instruction, taken: metrics.Metric, ideal: metrics.Metric, size: int) -> Passes:
        """Where passes were not counted, the access is taken to be as good as it can be."""
        counted = self.measured.at(taken, instruction.offset)
        if counted is None:
            needed = self.lanes(instruction) * (work_of(instruction).bytes or 0) / size
            return Passes(needed, needed)
        least = min(counted, self.measured.at(ideal, instruction.offset) or counted)
        return Passes(counted / self.launches, least / self.launches)


def totals_of(demands: Iterable[Demand]) -> dict[Unit, float]:
    totals: dict[Unit, float] = {}
    for demand in demands:
        totals[demand.unit] = totals.get(demand.unit, 0) + demand.cycles
    return totals
