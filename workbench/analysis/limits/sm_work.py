"""The cycles that one launch takes of the units in an SM, by instruction."""

from collections.abc import Iterator

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Pipe, Space, Trait, describe
from ikp_wb.workbench.analysis.code.addresses import is_global
from ikp_wb.workbench.analysis.code.work import WARP_LANES, work_of
from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.demand import Counted, Demand
from ikp_wb.workbench.analysis.limits.pipes import pipe_cycles
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.limiter import Unit


def work_in_sms(counted: Counted, speeds: rates.Rates, sm_count: int) -> list[Demand]:
    demands = (demand for each in counted.ran() for demand in _work_of(counted, each, speeds))
    return [demand._replace(cycles=demand.cycles / sm_count) for demand in demands]


def _work_of(counted: Counted, instruction: Instruction, speeds: rates.Rates) -> Iterator[Demand]:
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
    elif is_global(instruction):
        taken, ideal = counted.sectors(instruction)
        needed = max(min(live_issues * _rows_of_a_warp(counted, instruction), ideal), ideal / rates.L1_SECTORS)
        # L1 looks up one 128-byte line in a pass.
        passes = taken if taken and counted.takes_a_line_a_lane(instruction) else taken / rates.L1_SECTORS
        yield Demand(Unit.L1, offset, needed)
        yield Demand(Unit.L1, offset, max(0, passes - needed), is_waste=True)


def _rows_of_a_warp(counted: Counted, access: Instruction) -> float:
    """In a narrow block a warp spans several rows of an array, and each lies in a line of its own."""
    width, height, _ = counted.shape.block
    if width >= WARP_LANES or 1 not in (origins := counted.addresses.origins(access.offset)).thread_axes:
        return 1
    is_in_rows = len(origins.block_axes) > 1 or 0 not in origins.thread_axes
    return min(height, WARP_LANES / width) if is_in_rows else 1
