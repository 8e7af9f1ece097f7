"""Making the reckoned work agree with what was measured: the launch's time, and any hardware counters."""

from collections.abc import Sequence

from ikp_wb.workbench.analysis.limits.demand import Demand, totals_of
from ikp_wb.workbench.model.limiter import Load, Unit


def fitted(demands: Sequence[Demand], counted: Sequence[Load]) -> list[Demand]:
    """Scale each unit's work to its counter, or else to no more than its peak. Cycles are shares of the launch's."""
    totals, measured = totals_of(demands), {load.unit: load.share_of_peak for load in counted}
    if Unit.L1 in measured:
        measured[Unit.L1] = max(0, measured[Unit.L1] - measured.get(Unit.SHARED, 0))  # Its counter covers both.
    wanted = {unit: min(1, share) for unit, share in totals.items()} | measured
    scaled = [each._replace(cycles=each.cycles * min(1, wanted[each.unit] / totals[each.unit])) for each in demands]
    for unit, share in measured.items():
        if (surplus := share - totals.get(unit, 0)) >= 0:
            scaled += _apportioned(surplus, unit, demands)
    return scaled


def _apportioned(surplus: float, unit: Unit, demands: Sequence[Demand]) -> list[Demand]:
    """Memory traffic that the addresses do not explain comes from misses: charge it to each access's L1 passes."""
    source = Unit.L1 if unit in (Unit.L2, Unit.DRAM) else unit
    payers = [each for each in demands if each.unit is source]
    total = sum(each.cycles for each in payers)
    shared_out = [each._replace(unit=unit, cycles=surplus * each.cycles / total) for each in payers]
    return shared_out or [Demand(unit, None, surplus)]
