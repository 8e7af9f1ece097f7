"""A saving from samples alone, where each warp has a scheduler to itself.

Samples mislead where warps queue for a unit. Lone warps never do, so the launch lasts as long as their waits.
"""

from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.fix import Fix
from ikp_wb.workbench.analysis.measured.blame import Blame
from ikp_wb.workbench.analysis.measured.kernel_time import KernelTime, TimeSource
from ikp_wb.workbench.model.finding import Saving

_MOST_WARPS = 2  # Of a block. So few cannot keep a unit of their SM busy.
_ENOUGH_SAMPLES = 200


def saving_of_lone_warps(time: KernelTime | None, blame: Blame | None, fix: Fix) -> Saving | None:
    """Return None for fuller launches, and for a fix that changes the launch's shape or only its traffic."""
    if not (time and time.source is TimeSource.MEASURED and blame and blame.total >= _ENOUGH_SAMPLES):
        return None
    fills = (group.fill for group in time.groups)
    if not all(fill and fill.blocks <= fill.sm_count and fill.block_warps <= _MOST_WARPS for fill in fills):
        return None
    waits = sum(samples * fix.part_of_waits(offset) for offset, samples in blame.samples.items()) / blame.total
    if not (waits and time.total_ns) or fix.overlap != 1:
        return None
    share = waits * max(0, 1 - rates.LAUNCH_NS * time.launches / time.total_ns)
    return Saving(round(share, 3), round(share / 3, 3), round(waits, 3))
