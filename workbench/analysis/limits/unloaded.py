"""How long a launch's warps would wait for global memory if nothing queued there."""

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
