"""A recording as a Profile: its processes summed, or one rank's alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.errors import ProfileError, UsageError
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.launches import add_shapes
from ikp_wb.workbench.model.measurements import LaunchShape, Measurements, Provenance
from ikp_wb.workbench.model.metrics import METRICS, SAMPLES, Metric
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.recording.files import open_recording
from ikp_wb.workbench.recording.losses import losses, lost_samples
from ikp_wb.workbench.recording.model import COUNTED, Launches, Process, RecordedFunction, Recording
from ikp_wb.workbench.recording.sums import add_functions
from ikp_wb.workbench.recording.timelines import timelines_from

_PAYLOADS_READ = frozenset({"timing", "pm"})  # The bytes of any other kind of attachment stay in the file.


def read_recording(path: Path, rank: int | None = None) -> Profile:
    """Return what was measured, summed over all processes or over those of one rank."""
    recording = open_recording(path, _PAYLOADS_READ)
    if rank is not None:
        recording = replace(recording, processes=_of_rank(recording.processes, rank, path))
    functions = add_functions(function for process in recording.processes for function in process.functions)
    warnings = list(losses(recording, functions))
    known = [function for function in functions if function.cubin]
    if not known:
        raise ProfileError("; ".join([f"{path} holds no kernel that ran", *warnings]))
    if (count := sum(bool(process.functions) for process in recording.processes)) > 1:
        warnings.append(f"the figures are sums over {count} processes" + "; --rank shows one" * (rank is None))
    timelines = timelines_from([each for p in recording.processes for each in p.attachments], recording.cubins)
    profiled = tuple(
        ProfiledFunction(
            f.name, replace(_measurements(f, recording), timelines=timelines.get((f.cubin, f.name), ())), f.cubin
        )
        for f in known
    )
    used = {function.cubin for function in known}
    cubins = {digest: cubin for digest, cubin in recording.cubins.items() if digest in used}
    return Profile(str(path), profiled, cubins, tuple(warnings), recording.sources or None)


def _of_rank(processes: Sequence[Process], rank: int, path: Path) -> tuple[Process, ...]:
    """Where no launcher told them apart, the processes that ran kernels are numbered in the order that they started."""
    working = [process for process in processes if process.functions]
    # Under sbatch, the workers that a script starts by itself all inherit its rank of 0.
    if {process.rank for process in working} in ({None}, {0}):
        working = [replace(process, rank=number) for number, process in enumerate(working)]
    if chosen := tuple(process for process in working if process.rank == rank):
        # What was measured from outside the program belongs to every rank.
        return chosen + tuple(process for process in processes if process.pid is None)
    held = sorted({process.rank for process in working if process.rank is not None})
    raise UsageError(f"{path} has no rank {rank}", f"Its ranks: {', '.join(map(str, held)) or 'none'}")


def _shapes(launches: Iterable[Launches]) -> tuple[LaunchShape, ...]:
    return add_shapes(LaunchShape(each.grid, each.block, each.shared_bytes, each.count) for each in launches)


def _measurements(function: RecordedFunction, recording: Recording) -> Measurements:
    values: dict[Metric, Mapping[int, int]] = {m: function.counts[m.key] for m in METRICS if m.key in function.counts}
    counted = [each for each in function.launches if each.route == COUNTED]
    sampled = [each for each in function.launches if each.route != COUNTED and not each.unsampled]
    counts = samples = None
    if values:
        tools = sorted({process.collector for process in recording.processes if process.functions})
        counts = Provenance(" and ".join(tools), function.counted_launches, shapes=_shapes(counted))
    if function.stalls is not None:
        values[SAMPLES] = {offset: sum(reasons.values()) for offset, reasons in function.stalls.items()}
        caveat = _sample_caveat(recording)
        periods = {sampling.period_cycles for process in recording.processes for sampling in process.sampling}
        samples = Provenance(
            "CUPTI",
            sum(each.count for each in sampled) or None,
            exact=not caveat,
            caveat=caveat,
            shapes=_shapes(sampled),
            period_cycles=periods.pop() if len(periods) == 1 else None,
        )
    return Measurements(
        values=cast(Mapping[Metric, Mapping[Offset, int]], values),
        stalls=cast(Mapping[Offset, Mapping[str, int]], function.stalls or {}),
        region_hits=cast(Mapping[Offset, Mapping[int, int]], function.region_hits),
        counts=counts,
        samples=samples,
        shapes=_shapes(function.launches),
        gpu=_gpu(recording.processes),
    )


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
