"""Kernels that lose many resident warps for a register or two."""

from collections.abc import Iterator

from msgspec import Struct

from ikp_wb.disasm.sass.opcodes import Space, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.occupancy import REGISTER_STEP, Occupancy
from ikp_wb.workbench.analysis.findings.catalogue import OCCUPANCY_STEP
from ikp_wb.workbench.analysis.findings.draft import Costing, Draft, draft, is_triton
from ikp_wb.workbench.analysis.findings.usual_path import reads_index
from ikp_wb.workbench.analysis.limits.fix import Fix
from ikp_wb.workbench.analysis.measured.blame import LONG_SCOREBOARD, SHORT_SCOREBOARD
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity

_WITHIN_REACH = 0.035  # Of the registers: ptxas can usually shed so few without spilling.
_LOW_OCCUPANCY = 0.5  # Above it, more warps seldom help.
_WORTHWHILE_GAIN = 1.25
_LATENCY_SHARE = 0.3
_MULTIPROCESSORS = 80  # Of a small server GPU. A grid that does not fill one gains nothing from more room.


class PastAStep(Struct, frozen=True):
    registers: int
    step_registers: int
    needed: int
    warps: int
    step_warps: int
    threads: int | None
    threads_from: str | None

    def headline(self) -> str:
        return f"{self.registers} registers are just past the step at {self.step_registers}, where more warps would fit"

    def describe(self) -> str:
        block = f"{self.threads} threads a block, by {self.threads_from}"
        return (
            f"an SM holds {self.warps} warps now and {self.step_warps} at {self.step_registers} registers "
            f"({block if self.threads else 'at best: the block size is unknown'}); "
            f"the peak, here, needs about {self.needed}"
        )


def occupancy_step(analysis: Analyses) -> Iterator[Draft]:
    occupancy = analysis.occupancy
    if occupancy is None or (step := occupancy.next_higher) is None or not 0 < occupancy.share <= _LOW_OCCUPANCY:
        return
    if occupancy.registers - step.registers > REGISTER_STEP or step.warps < _WORTHWHILE_GAIN * occupancy.warps:
        return
    waiting = _latency_share(analysis)
    if not _would_gain(analysis, occupancy) or (waiting is not None and waiting < _LATENCY_SHARE):
        return
    # Once past a step, ptxas takes every register up to the next, so its count overstates the need.
    peak = analysis.pressure.peak_offset
    needed = min(occupancy.registers, analysis.pressure.demand_at(peak))
    if needed - step.registers > _WITHIN_REACH * needed:
        return
    facts = PastAStep(
        occupancy.registers,
        step.registers,
        needed,
        occupancy.warps,
        step.warps,
        occupancy.threads,
        occupancy.threads_from,
    )
    costs = [Cost(step.warps - occupancy.warps, "fewer warps to hide latency with", "estimated")]
    if waiting is not None:
        costs.append(Cost(waiting, "samples wait for data", "measured", "the function's"))
    how = f"__maxnreg__({step.registers}) or the second argument of __launch_bounds__"
    how = f"maxnreg={step.registers} where it is launched" if is_triton(analysis, peak) else how
    text = f"Cap it with {how}, and check that no loop spills."
    remedy, fix = Remedy(RemedyKind.MAX_REGISTERS, step.registers, text=text), Fix(overlap=step.warps / occupancy.warps)
    severity = Severity.NOTE if waiting is None else Severity.MEDIUM
    costing = Costing(costs, severity)
    yield draft(analysis, OCCUPANCY_STEP, peak, [peak], facts, costing, [remedy], fix)


def _latency_share(analysis: Analyses) -> float | None:
    stalls = analysis.totals().stalls
    if not stalls:
        return None
    return sum(stalls.get(reason, 0) for reason in (LONG_SCOREBOARD, SHORT_SCOREBOARD)) / sum(stalls.values())


def _would_gain(analysis: Analyses, occupancy: Occupancy) -> bool:
    """Whether registers are surely the limit, and fewer would not make matters worse."""
    code, shapes = analysis.code, analysis.measured.shapes
    if analysis.spills.sites or analysis.roles:
        return False
    if shapes:
        sms = (analysis.measured.gpu and analysis.measured.gpu.sm_count) or _MULTIPROCESSORS
        return max(shape.blocks for shape in shapes) > (occupancy.blocks or 0) * sms
    uses_shared = any(describe(instruction.opcode).space is Space.SHARED for instruction in code.instructions)
    sized = occupancy.threads and (code.info.shared_bytes or occupancy.dynamic_shared_bytes is not None)
    return not uses_shared or (bool(sized) and reads_index(analysis, "CTAID"))


RULES = (occupancy_step,)
