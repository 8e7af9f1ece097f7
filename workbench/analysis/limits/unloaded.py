"""How long a launch's warps would wait if nothing queued."""

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.addresses import is_global
from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.demand import Counted
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill


def unloaded_wait_cycles(counted: Counted, fill: GridFill) -> float:
    """Take every load for a miss, and those that are in flight together for one. It errs on the long side."""
    round_trips, in_flight, awaited = 0.0, set[int](), False
    for instruction in counted.ran():
        if not in_flight.isdisjoint(instruction.control.waits_on):
            in_flight.difference_update(instruction.control.waits_on)
            awaited = True
        if is_global(instruction) and (scoreboard := instruction.control.write_scoreboard) is not None:
            if awaited or not in_flight:
                round_trips += counted.issues(instruction.offset)
            in_flight.add(scoreboard)
            awaited = False
    return round_trips * rates.LOAD_CYCLES / (fill.warps_per_sm * fill.sm_count)


def lone_warp_cycles(counted: Counted) -> dict[Offset, float]:
    """Return the cycles that each instruction costs warps that run alone. They stand in for samples."""
    cycles: dict[Offset, float] = {}
    clock, ready = 0, dict[int, tuple[int, Offset]]()  # For each scoreboard: when it is released, and by what.
    for instruction in counted.ran():
        control, issues = instruction.control, counted.issues(instruction.offset)
        awaited = [ready.pop(scoreboard) for scoreboard in control.waits_on if scoreboard in ready]
        if awaited and (last := max(awaited))[0] > clock:
            released, cause = last
            cycles[cause] += (released - clock) * min(issues, counted.issues(cause))
            clock = released
        if control.write_scoreboard is not None:
            latency = rates.CACHED_LOAD_CYCLES if is_global(instruction) else rates.SHORT_WAIT_CYCLES
            ready[control.write_scoreboard] = clock + latency, instruction.offset
        cycles[instruction.offset] = max(1, control.stall) * issues
        clock += max(1, control.stall)
    return cycles
