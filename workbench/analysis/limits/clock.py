"""The SMs' clock during a launch. A device reports its highest, and slows down when it is hot or short of power."""

from ikp_wb.workbench.analysis.limits import rates
from ikp_wb.workbench.analysis.limits.launch import unevenness
from ikp_wb.workbench.analysis.measured.kernel_time import KernelTime, TimeSource
from ikp_wb.workbench.model.measurements import Measurements

_QUEUES = ("not_selected", "math_pipe_throttle", "mio_throttle", "dispatch_stall")
_MANY_QUEUE = 0.4  # Of the samples.
_ENOUGH_SAMPLES = 1000
_SLOWEST, _FULL_SPEED = 0.6, 0.9  # Of the highest clock. Fewer samples than the first were lost, not slowed.


def part_of_top_clock(measured: Measurements, time: KernelTime) -> float:
    """Samples come every so many cycles, so they count the cycles in a measured time.

    An idle SM gives none either, so this trusts them only where warps queue, which they do on a full one.
    """
    gpu, sampling, fill, launch_ns = measured.gpu, measured.samples, time.main.fill, time.main.launch_ns
    if time.source is not TimeSource.MEASURED or len(time.groups) > 1 or not (fill and launch_ns):
        return 1
    if not (gpu and gpu.clock_khz and sampling and sampling.exact and sampling.period_cycles and sampling.launches):
        return 1
    samples = sum(sum(reasons.values()) for reasons in measured.stalls.values())
    queued = sum(reasons.get(reason, 0) for reasons in measured.stalls.values() for reason in _QUEUES)
    if sampling.partial or samples < _ENOUGH_SAMPLES or queued < _MANY_QUEUE * samples:
        return 1
    cycles = samples * sampling.period_cycles / sampling.launches / fill.sm_count * unevenness(fill)
    part = cycles / (max(launch_ns - rates.LAUNCH_NS, launch_ns / 2) * gpu.clock_khz / 1e6)
    return part if _SLOWEST <= part < _FULL_SPEED else 1
