"""A recorded function's figures as Measurements."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import cast

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.model import launches as model
from ikp_wb.workbench.model.counters import counters_from
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.launches import LaunchShape, add_shapes
from ikp_wb.workbench.model.measurements import Measurements, Provenance
from ikp_wb.workbench.model.metrics import METRICS, SAMPLES, Metric
from ikp_wb.workbench.recording.losses import lost_samples
from ikp_wb.workbench.recording.model import COUNTED, Launches, LaunchGroup, Process, RecordedFunction, Recording

_Counts = Mapping[str, Mapping[int, int]]
_Stalls = Mapping[int, Mapping[str, int]]


class MeasurementsOf:
    """Call it with each function. It holds what all the functions of a recording share."""

    def __init__(self, recording: Recording) -> None:
        processes = recording.processes
        self._counter = " and ".join(sorted({process.collector for process in processes if process.functions}))
        self._gpu = _gpu(processes)
        caveat = _sample_caveat(recording)
        periods = {sampling.period_cycles for process in processes for sampling in process.sampling}
        period = periods.pop() if len(periods) == 1 else None
        self._sampling = Provenance("CUPTI", exact=not caveat, caveat=caveat, period_cycles=period)

    def __call__(self, function: RecordedFunction) -> Measurements:
        """Where several shapes were counted, the counts are those of the one with most time; a sum would fit none."""
        counted = _shapes(each for each in function.launches if each.route == COUNTED)
        sampled = _shapes(each for each in function.launches if each.route != COUNTED and not each.unsampled)
        groups = function.groups if function.launches else ()  # A callee's counts are summed over its callers.
        whole = Measurements(
            region_hits=cast(Mapping[Offset, Mapping[int, int]], function.region_hits),
            shapes=_shapes(function.launches),
            groups=tuple(model.LaunchGroup(_shape(g), g.durations, g.counted_launches, g.mixed) for g in groups),
            gpu=self._gpu,
            by_shape={_shape(group).key: self._of_group(group) for group in groups} if len(groups) > 1 else {},
        )
        if main := next((group for group in groups if group.counts), None):
            whole = self._with_counts(whole, main.counts, main.counted_launches, [_shape(main, main.counted_launches)])
        else:
            whole = self._with_counts(whole, function.counts, function.counted_launches, counted)
        replayed = next((group for group in ([main] if main else groups) if group.replay), None)
        if replayed and replayed.stalls:
            return self._with_replay(whole, replayed)
        counters = next((group.counters for group in ([main] if main else groups) if group.counters), {})
        whole = self._with_samples(whole, function.stalls, sampled, any(each.unsampled for each in function.launches))
        return replace(whole, counters=counters_from(counters, "CUPTI"))

    def _of_group(self, group: LaunchGroup) -> Measurements:
        own = Measurements(
            shapes=(_shape(group),),
            groups=(model.LaunchGroup(_shape(group), group.durations, group.counted_launches, group.mixed),),
            gpu=self._gpu,
        )
        own = self._with_counts(own, group.counts, group.counted_launches, [_shape(group, group.counted_launches)])
        return self._with_replay(own, group)

    def _with_replay(self, measured: Measurements, group: LaunchGroup) -> Measurements:
        """A replay's samples are of this shape alone, and denser than the run's, so they take their place."""
        launches = group.replay.sampled_launches if group.replay else group.launches - group.counted_launches
        measured = self._with_samples(measured, group.stalls, [_shape(group, launches)])
        if group.replay and measured.samples:
            samples = replace(measured.samples, exact=True, caveat=None, period_cycles=group.replay.period_cycles)
            measured = replace(measured, samples=samples)
        return replace(measured, counters=counters_from(group.counters, "CUPTI"))

    def _with_counts(
        self, measured: Measurements, counts: _Counts, launches: int, shapes: Iterable[LaunchShape]
    ) -> Measurements:
        columns = {metric: counts[metric.key] for metric in METRICS if metric.key in counts}
        if not columns:
            return measured
        values = cast(Mapping[Metric, Mapping[Offset, int]], columns)
        return replace(measured, values=values, counts=Provenance(self._counter, launches, shapes=tuple(shapes)))

    def _with_samples(
        self, measured: Measurements, stalls: _Stalls | None, shapes: Iterable[LaunchShape], partial: bool = False
    ) -> Measurements:
        if stalls is None:
            return measured
        shapes = tuple(shapes)
        launches = sum(shape.launches for shape in shapes) or None
        samples = {Offset(offset): sum(reasons.values()) for offset, reasons in stalls.items()}
        return replace(
            measured,
            values={**measured.values, SAMPLES: samples},
            stalls=cast(Mapping[Offset, Mapping[str, int]], stalls),
            samples=replace(self._sampling, launches=launches, shapes=shapes, partial=partial),
        )


def _shape(group: LaunchGroup, launches: int | None = None) -> LaunchShape:
    return LaunchShape(group.grid, group.block, group.shared_bytes, group.launches if launches is None else launches)


def _shapes(launches: Iterable[Launches]) -> tuple[LaunchShape, ...]:
    return add_shapes(LaunchShape(each.grid, each.block, each.shared_bytes, each.count) for each in launches)


def _gpu(processes: Iterable[Process]) -> Gpu | None:
    """Return the kind of device that the run used, if it used only one kind."""
    kinds = {
        Gpu(d.name, d.sm, d.sm_count, d.clock_khz, d.memory_clock_khz, d.memory_bus_bits, d.l2_bytes)
        for process in processes
        for d in process.devices
    }
    return kinds.pop() if len(kinds) == 1 else None


def _sample_caveat(recording: Recording) -> str | None:
    if recording.partial:
        return "the run was cut short"
    if any(problem.part == "samples" for each in recording.processes if each.sampling for problem in each.problems):
        return "a part of the run was not sampled"
    return lost_samples(recording.processes)
