"""What limits a launch, and what a fix would save."""

from collections.abc import Mapping
from math import isclose

from ikp_wb.disasm.function import Function
from ikp_wb.workbench.analysis.code.addresses import Addresses
from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.clock import part_of_top_clock
from ikp_wb.workbench.analysis.limits.demand import Counted, Demand, totals_of
from ikp_wb.workbench.analysis.limits.fitting import fitted
from ikp_wb.workbench.analysis.limits.launch import Limits, unevenness
from ikp_wb.workbench.analysis.limits.sm_work import work_in_sms
from ikp_wb.workbench.analysis.limits.traffic import traffic_behind_l1
from ikp_wb.workbench.analysis.measured.blame import Blame
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.analysis.measured.kernel_time import KernelTime, TimeSource, kernel_time
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED

__all__ = ["Limits", "find_limits", "unevenness"]

_SCHEDULERS = 4
_LIKE_GRID = 0.05
_ENOUGH_ISSUES = 50  # Samples of an issuing warp.


def find_limits(code: Function, measured: Measurements, blame: Blame | None, addresses: Addresses) -> Limits | None:
    """Return None without a launch's time, its device, and either exact counts or hardware counters."""
    time, gpu, counts = kernel_time(code.info, measured), measured.gpu, measured.counts
    if not (time and gpu and gpu.clock_khz and gpu.sm in rates.RATES):
        return None
    launch_ns, fill, counters = time.main.launch_ns or _time_of_a_like_shape(time), time.main.fill, measured.counters
    launches = _counted_launches(measured, time.main.shape.grid_threads) if counts and counts.exact else None
    if not (launch_ns and fill and (launches or (counters and counters.loads))):
        return None
    counted = Counted(code, measured, addresses, time.main.shape, launches or 1)
    demands = work_in_sms(counted, rates.RATES[gpu.sm], fill.sm_count) if launches else []
    if not (counters and counters.sm_clock_hz) and (speed := part_of_top_clock(measured, time)) < 1:
        demands = [each._replace(cycles=each.cycles / speed) for each in demands]  # Other units have other clocks.
    issue_cycles = totals_of(demands).get(Unit.ISSUE, 0)
    cycles_per_ns = counters.sm_clock_hz / 1e9 if counters and counters.sm_clock_hz else gpu.clock_khz / 1e6
    if time.source is TimeSource.SAMPLES:
        # Samples give the SMs' mean time. The busiest of them cannot have taken less than its issues.
        running_ns = max(launch_ns, min(issue_cycles / cycles_per_ns, launch_ns) * unevenness(fill))
        launch_ns = running_ns + rates.LAUNCH_NS
    else:
        least_ns = _least_cycles(totals_of(demands), fill, blame if time.main.is_uneven else None) / cycles_per_ns
        if time.main.is_uneven or least_ns > launch_ns:
            # Launches of one shape can differ in their work, and the mean is then not the counted one's time.
            times = sorted(time.main.durations.histogram)
            launch_ns = next((time_ns for time_ns in times if time_ns >= least_ns), max(times, default=launch_ns))
        running_ns = max(launch_ns - rates.LAUNCH_NS, launch_ns / 2)
    cycles = running_ns * cycles_per_ns
    # A counted launch with more issues than fit in the mean time was longer than the rest.
    counted_cycles = max(cycles, issue_cycles)
    if launches:
        demands += traffic_behind_l1(counted, gpu, fill, counted_cycles, cycles_per_ns)
    shares = [each._replace(cycles=each.cycles / counted_cycles) for each in demands if each.cycles]
    shares.append(Demand(Unit.BLOCK_LAUNCH, None, fill.blocks * rates.BLOCK_CYCLES / cycles))
    return Limits(counted, blame, fill, fitted(shares, counters.loads if counters else ()), launch_ns, counted_cycles)


def _time_of_a_like_shape(time: KernelTime) -> float | None:
    """A grid that shrinks with every launch, as in a factorisation, has no timed launch of the counted shape."""
    counted = time.main.shape
    like = (group for group in time.groups if group.launch_ns and group.shape.block == counted.block)
    nearest = min(like, key=lambda group: abs(group.shape.blocks - counted.blocks), default=None)
    return nearest.launch_ns if nearest and isclose(nearest.shape.blocks, counted.blocks, rel_tol=_LIKE_GRID) else None


def _least_cycles(work: Mapping[Unit, float], fill: GridFill, blame: Blame | None) -> float:
    """Return how long the counted work must take: by its busiest unit, or by how often a sampled warp was issuing."""
    busiest = max((cycles / rates.ATTAINABLE.get(unit, 1) for unit, cycles in work.items()), default=0)
    issuing = sum(reasons.get("selected", 0) for reasons in blame.stalls.values()) if blame else 0
    if not blame or issuing < _ENOUGH_ISSUES:
        return busiest
    issues_a_cycle = issuing / blame.total * fill.warps_per_sm
    return max(busiest, work.get(Unit.ISSUE, 0) * _SCHEDULERS / issues_a_cycle)


def _counted_launches(measured: Measurements, grid_threads: int) -> float | None:
    """Return how many launches of the main shape the counts stand for."""
    counts = measured.counts
    if not (counts and measured.total(EXECUTED)):
        return None
    return sum(shape.grid_threads * shape.launches for shape in counts.shapes) / grid_threads or counts.launches
