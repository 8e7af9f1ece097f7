"""How long a kernel ran: as measured, or else as estimated from its samples. None of this needs disassembly."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import FunctionInfo
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill, grid_fill
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.launches import LaunchGroup, LaunchShape
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES

_ENOUGH_ISSUES = 50  # Samples of an issuing warp: fewer leave more than 15% of noise.
_UNEVEN = 1.5
_JITTER_NS = 2000


class TimeSource(StrEnum):
    MEASURED = "measured"
    SAMPLES = "samples"


class GroupTime(Struct, frozen=True):
    """The launches of one shape."""

    shape: LaunchShape
    launch_ns: float | None  # The mean. None if all of them were instrumented. An estimate from no samples is 0.
    durations: Durations  # Empty unless they were measured.
    counted: int
    fill: GridFill | None
    mixed: bool = False  # These are launches of many rare shapes, and `shape` is one of them.

    @property
    def total_ns(self) -> float | None:
        """Counted and unobserved launches are taken to last as long as the rest."""
        return None if self.launch_ns is None else self.launch_ns * self.shape.launches

    @property
    def is_uneven(self) -> bool:
        """Whether its launches differ in their work, as a persistent GEMM's do. The counted one may then be any."""
        short, long = self.durations.quantile_ns(0.1), self.durations.quantile_ns(0.9)
        return bool(short and long and long > _UNEVEN * short + _JITTER_NS)


class KernelTime(Struct, frozen=True):
    source: TimeSource | None  # None if no launch has a time.
    groups: tuple[GroupTime, ...]  # The most time first. `--group N` counts from 1 in this order.
    main: GroupTime  # The group that the counts describe; with no counts, the first.
    described: frozenset[LaunchShape]  # The keys of all that they describe. Nsight Compute may count several.

    @property
    def launches(self) -> int:
        return sum(group.shape.launches for group in self.groups)

    @property
    def total_ns(self) -> float | None:
        return sum(group.total_ns or 0 for group in self.groups) if self.source else None


def kernel_time(info: FunctionInfo | None, measured: Measurements) -> KernelTime | None:
    """Return None if the profile names no launch. `info` is None for a kernel whose code is not at hand."""
    launched = measured.launch_groups
    if not launched:
        return None
    fills = [grid_fill(info, group.shape, measured.gpu) if info else None for group in launched]
    source = TimeSource.MEASURED
    means = [group.durations.mean_ns for group in launched]
    if not any(group.durations for group in launched):
        source, means = TimeSource.SAMPLES, _means_from_samples(measured, launched, fills)
    groups = [
        GroupTime(group.shape, mean, group.durations, group.counted, fill, group.mixed)
        for group, mean, fill in zip(launched, means, fills, strict=True)
    ]
    groups.sort(key=lambda group: (group.total_ns or 0, group.shape.grid_threads * group.shape.launches), reverse=True)
    described = frozenset(shape.key for shape in (measured.counts.shapes if measured.counts else ()))
    main = next((group for group in groups if group.shape.key in described), groups[0])
    return KernelTime(source if any(mean is not None for mean in means) else None, tuple(groups), main, described)


def achieved_warps(time: KernelTime, measured: Measurements) -> float | None:
    """Return the warps on an SM that has any, as a mean over the main group's launches, or None if it is not known.

    A sample picks one of the SM's warps, and finds it issuing as often as the SM issues, divided by its warps.
    """
    counts, sampling, fill = measured.counts, measured.samples, time.main.fill
    issuing = sum(reasons.get("selected", 0) for reasons in measured.stalls.values())
    if not (counts and counts.launches and sampling and sampling.exact and sampling.period_cycles):
        return None
    if issuing < _ENOUGH_ISSUES or not measured.has(EXECUTED) or not counts.shapes or not sampling.shapes:
        return None
    if time.main.is_uneven:
        return None
    # Issues grow with the threads, where other shapes were sampled than were counted.
    scale = _threads_in(sampling.shapes) / _threads_in(counts.shapes)
    warps = (measured.total(EXECUTED) or 0) * scale / (issuing * sampling.period_cycles)
    return min(warps, fill.warps_on_busiest_sm) if fill else warps


def _threads_in(shapes: Sequence[LaunchShape]) -> int:
    return sum(shape.grid_threads * shape.launches for shape in shapes) or 1


def _means_from_samples(
    measured: Measurements, groups: Sequence[LaunchGroup], fills: Sequence[GridFill | None]
) -> list[float | None]:
    """Each SM that holds a warp gives one sample a period, so samples measure SM time.

    Samples do not name their launch, so the shapes share them by their numbers of threads. The estimate misses the
    microsecond or two that a launch takes to start, and stores or atomics that finish after their warps have.
    """
    gpu, sampling, samples = measured.gpu, measured.samples, measured.total(SAMPLES)
    if samples is None or not (sampling and sampling.period_cycles and gpu and gpu.clock_khz and gpu.sm_count):
        return [None] * len(groups)
    sm_ns = samples * sampling.period_cycles / gpu.clock_khz * 1e6
    sampled = {shape.key: shape.grid_threads * shape.launches for shape in sampling.shapes}
    all_work = sum(sampled.values())
    means: list[float | None] = []
    for group, fill in zip(groups, fills, strict=True):
        if sampled.get(group.shape.key):
            busy_sms = fill.busy_sms if fill else min(group.shape.blocks, gpu.sm_count)
            means.append(sm_ns * group.shape.grid_threads / all_work / busy_sms)
        else:
            means.append(None)
    return means
