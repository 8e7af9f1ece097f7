"""What a set of stack accesses costs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ikp_wb.workbench.analysis.code.spills.model import Cost, Site
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, THREAD_EXECUTED, THREAD_EXECUTED_TRUE

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.analyses import Analyses


def cost_of(analysis: "Analyses", sites: Sequence[Site]) -> Cost:
    """A reload stalls its consumer and not itself, so the samples are those that blame moves onto the sites."""
    offsets = [site.offset for site in sites]
    executed = analysis.measured.total(EXECUTED, offsets)
    samples = analysis.totals(offsets).blamed_samples if analysis.measured.has(SAMPLES) else None
    whole = analysis.totals()
    if samples is not None and (all_samples := whole.get(SAMPLES)):
        share: float | None = samples / all_samples
    else:
        share = executed / issues if executed is not None and (issues := whole.get(EXECUTED)) else None
    weight = sum(_weight(analysis, site) for site in sites)
    return Cost(weight, executed, _bytes_moved(analysis, sites), samples, share)


def _weight(analysis: "Analyses", site: Site) -> int:
    """Most trips skip a slow path, so the loops around it and in it say nothing of how often it runs."""
    return 1 if site.on_slow_path and not analysis.is_counted else analysis.weight(site.offset)


def _bytes_moved(analysis: "Analyses", sites: Sequence[Site]) -> int | None:
    """Under a guard, active lanes are more than the lanes that move data."""
    measured = analysis.measured
    total = 0
    for site in sites:
        lanes = measured.at(THREAD_EXECUTED_TRUE, site.offset)
        if lanes is None and analysis.code.at(site.offset).guard is None:
            lanes = measured.at(THREAD_EXECUTED, site.offset)
        if lanes is None:
            return None
        total += lanes * site.bytes
    return total if measured.has(EXECUTED) else None
