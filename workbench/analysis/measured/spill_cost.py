"""What a set of stack accesses costs."""

from collections.abc import Sequence

from ikp_wb.disasm.function import Function
from ikp_wb.workbench.analysis.code.spills.model import Cost, Site
from ikp_wb.workbench.analysis.code.weights import Weights
from ikp_wb.workbench.analysis.measured.totals import Summer
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, THREAD_EXECUTED, THREAD_EXECUTED_TRUE


def cost_of(code: Function, measured: Measurements, weights: Weights, sum_up: Summer, sites: Sequence[Site]) -> Cost:
    """A reload stalls its consumer and not itself, so the samples are those that blame moves onto the sites."""
    offsets = [site.offset for site in sites]
    executed = measured.total(EXECUTED, offsets)
    samples = sum_up(offsets).blamed_samples if measured.has(SAMPLES) else None
    whole = sum_up(None)
    if samples is not None and (all_samples := whole.get(SAMPLES)):
        share: float | None = samples / all_samples
    else:
        share = executed / issues if executed is not None and (issues := whole.get(EXECUTED)) else None
    # Most trips skip a slow path, so the loops around it and in it say nothing of how often it runs.
    weight = sum(1 if site.on_slow_path and executed is None else weights.weight(site.offset) for site in sites)
    return Cost(weight, executed, _bytes_moved(code, measured, sites), samples, share)


def _bytes_moved(code: Function, measured: Measurements, sites: Sequence[Site]) -> int | None:
    """Under a guard, active lanes are more than the lanes that move data."""
    total = 0
    for site in sites:
        lanes = measured.at(THREAD_EXECUTED_TRUE, site.offset)
        if lanes is None and code.at(site.offset).guard is None:
            lanes = measured.at(THREAD_EXECUTED, site.offset)
        if lanes is None:
            return None
        total += lanes * site.bytes
    return total if measured.has(EXECUTED) else None
