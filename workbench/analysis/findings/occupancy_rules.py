"""Kernels that lose many resident warps for a register or two."""

from collections.abc import Iterator
from math import prod

from ikp_wb.disasm.sass.opcodes import Space, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.occupancy import REGISTER_STEP, Occupancy
from ikp_wb.workbench.analysis.measured.blame import LONG_SCOREBOARD, SHORT_SCOREBOARD
from ikp_wb.workbench.model.finding import Finding, Remedy, RemedyKind, Severity

OCCUPANCY_STEP = "occupancy-step"
_WITHIN_REACH = 0.035  # Of the registers: ptxas can usually shed so few without spilling.
_LOW_OCCUPANCY = 0.5  # Above it, more warps seldom help.
_WORTHWHILE_GAIN = 1.25
_LATENCY_SHARE = 0.3
_MULTIPROCESSORS = 80  # Of a small server GPU. A grid that does not fill one gains nothing from more room.


def occupancy_step(analysis: Analyses) -> Iterator[Finding]:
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
    block = f"{occupancy.threads} threads a block, by {occupancy.threads_from}" if occupancy.threads else None
    cost = f"estimated: {1 - occupancy.warps / step.warps:.0%} fewer warps to hide latency with"
    yield Finding(
        OCCUPANCY_STEP,
        Severity.NOTE if waiting is None else Severity.MEDIUM,
        peak,
        analysis.user_line(peak),
        f"{occupancy.registers} registers are just past the step at {step.registers}, where more warps would fit",
        f"an SM holds {occupancy.warps} warps now and {step.warps} at {step.registers} registers "
        f"({block or 'at best: the block size is unknown'}); the peak, here, needs about {needed}",
        cost + ("" if waiting is None else f"; measured: {waiting:.0%} of the samples wait for data"),
        f"Cap it with __maxnreg__({step.registers}) or the second argument of __launch_bounds__, "
        "and check that no loop spills.",
        frozenset({peak}),
        remedies=(Remedy(RemedyKind.MAX_REGISTERS, step.registers),),
    )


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
        return max(prod(shape.grid) for shape in shapes) > (occupancy.blocks or 0) * _MULTIPROCESSORS
    uses_shared = any(describe(instruction.opcode).space is Space.SHARED for instruction in code.instructions)
    sized = occupancy.threads and (code.info.shared_bytes or occupancy.dynamic_shared_bytes is not None)
    return bool(sized) or not uses_shared


RULES = (occupancy_step,)
