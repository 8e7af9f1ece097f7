"""A report's launches, as NVIDIA's reader gives them. This runs in a process of its own: see `report`."""

import math
import os
import pickle
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import Any

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.importers.ncu.listing import INSTRUCTION_BYTES, TOOL, call_site, relative_text
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.counters import Counters, counters_from
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.measurements import LaunchShape, Measurements, Provenance
from ikp_wb.workbench.model.profile import Callee, ProfiledFunction
from ikp_wb.workbench.model.stalls import stall_reason
from ikp_wb.workbench.model.tally import Tally, add_launches, with_caveat

_METRICS = {
    "inst_executed": metrics.EXECUTED,
    "thread_inst_executed": metrics.THREAD_EXECUTED,
    "thread_inst_executed_true": metrics.THREAD_EXECUTED_TRUE,
    "smsp__branch_targets_threads_divergent": metrics.DIVERGENT,
    "memory_l2_theoretical_sectors_global": metrics.GLOBAL_SECTORS,
    "memory_l2_theoretical_sectors_global_ideal": metrics.GLOBAL_SECTORS_IDEAL,
    "memory_l2_theoretical_sectors_local": metrics.LOCAL_SECTORS,
    "memory_l1_wavefronts_shared": metrics.SHARED_WAVEFRONTS,
    "memory_l1_wavefronts_shared_ideal": metrics.SHARED_WAVEFRONTS_IDEAL,
}
_COUNTED_UNITS = ("gpu__", "gpc__", "sm__", "smsp__", "l1tex__", "lts__", "dram__")
_UNCOUNTED_PADDING = 256  # Counts may stop before the NOPs that end a function.
_SAMPLE_COUNT = "smsp__pcsamp_sample_count"

# ncu-report has no type information.
_Action = Any
# A kernel's name, and where it and its callees were loaded.
_Loaded = tuple[str, tuple[int, ...]]
# The bytes of code in each function of a name, as the report's cubins have them.
Sizes = Mapping[str, Sequence[int]]
# The kernels, and the imported source files.
Contents = tuple[list[ProfiledFunction], Mapping[str, bytes] | None]


def answer(path: str) -> None:
    """Read `Sizes` from standard input, and write the report's contents to standard output, where no log may go."""
    with os.fdopen(os.dup(1), "wb") as output:
        os.dup2(2, 1)
        pickle.dump(_read_contents(path, pickle.load(sys.stdin.buffer)), output)


def _read_contents(path: str, sizes: Sizes) -> Contents:
    import ncu_report

    report = ncu_report.load_report(path)
    launches: defaultdict[_Loaded, list[_Action]] = defaultdict(list)
    for action in (action for index in range(report.num_ranges()) for action in report.range_by_idx(index)):
        metric = action.metric_by_name("launch__function_pcs")
        bases = tuple(map(metric.as_uint64, range(metric.num_instances()))) if metric is not None else ()
        launches[action.name(action.NameBase_MANGLED), bases].append(action)
    kernels = [
        _read_kernel(name, _kernel_first(bases, actions[0], sizes.get(name, ())), actions)
        for (name, bases), actions in launches.items()
    ]
    return kernels, _imported_sources([actions[0] for actions in launches.values()])


def _kernel_first(bases: Sequence[int], action: _Action, sizes: Sequence[int]) -> Sequence[int]:
    """Return the addresses of a kernel and then of its callees. Older reports sort them, so its size tells which."""
    if not bases:  # Without LaunchStats the report has none, but the counts begin there.
        return [min(_counted_addresses(action), default=0)]
    if len(bases) == 1:
        return bases
    last = _last_offsets(action, bases)

    def is_its_size(base: int) -> bool:
        end = max(_text_from(action, base, set(bases)), default=last.get(base, 0))
        return any(0 < size - end <= _UNCOUNTED_PADDING for size in sizes)

    return sorted(bases, key=is_its_size, reverse=True)


def _counted_addresses(action: _Action) -> list[int]:
    """Return the address of every instruction, whether or not it ran."""
    counts = action.metric_by_name("inst_executed")
    if counts is None or not counts.has_correlation_ids():
        return []
    return list(map(counts.correlation_ids().as_uint64, range(counts.num_instances())))


def _last_offsets(action: _Action, bases: Sequence[int]) -> dict[int, int]:
    """Return how far each function goes, by its address. With no text, that is what tells callees apart."""
    ordered, last = sorted(bases), {}
    for address in sorted(_counted_addresses(action)):
        if position := bisect_right(ordered, address):
            last[ordered[position - 1]] = address - ordered[position - 1]
    return last


def _read_kernel(name: str, bases: Sequence[int], actions: Sequence[_Action]) -> ProfiledFunction:
    """The first address is the kernel's. The others are its `-rdc` callees', which the report does not name."""
    texts = [_text_from(actions[0], base, set(bases)) for base in bases]
    last = {} if all(texts) else _last_offsets(actions[0], bases)
    by_launch = [_read_launch(action, bases) for action in actions]
    kernel, *others = (
        ProfiledFunction("", add_launches(launches), sass=relative_text(text, base) or None, last_offset=last.get(base))
        for base, text, launches in zip(bases, texts, zip(*by_launch, strict=True), strict=True)
    )
    callees = tuple(Callee(other, call_site(texts[0], base)) for other, base in zip(others, bases[1:], strict=True))
    registers, shared = (
        _whole(actions[0], f"launch__{what}") for what in ("registers_per_thread", "shared_mem_per_block_static")
    )
    return replace(kernel, name=name, callees=callees, registers=registers, shared_bytes=shared)


def _text_from(action: _Action, base: int, bases: set[int]) -> dict[Offset, str]:
    addresses = takewhile(lambda address: address == base or address not in bases, count(base, INSTRUCTION_BYTES))
    lines = list(takewhile(bool, map(action.sass_by_pc, addresses)))
    # The reader no longer knows Volta's instructions, and prints each as question marks.
    if lines and lines[0].strip() == "???":
        return {}
    return {Offset(index * INSTRUCTION_BYTES): line for index, line in enumerate(lines)}


def _read_launch(action: _Action, bases: Sequence[int]) -> list[Measurements]:
    """Return one launch's figures for each function, in the order of `bases`."""
    tallies = {base: Tally() for base in bases}
    ordered = sorted(bases)

    def instances(name: str) -> Iterator[tuple[Tally, Offset, int]]:
        metric = action.metric_by_name(name)
        addresses = metric.correlation_ids()
        for index in range(metric.num_instances() if metric.has_correlation_ids() else 0):
            if value := metric.as_uint64(index):
                address = addresses.as_uint64(index)
                if position := bisect_right(ordered, address):
                    base = ordered[position - 1]
                    yield tallies[base], Offset(address - base), value

    names = action.metric_names() if bases[0] else ()
    for name in names:
        if metric := _METRICS.get(name):
            for tally in tallies.values():
                tally.declare(metric)
            for tally, offset, value in instances(name):
                tally.add(metric, offset, value)
        elif reason := stall_reason(name):
            for tally, offset, value in instances(name):
                tally.add_stall(offset, reason, value)
    if _SAMPLE_COUNT in names:
        for tally in tallies.values():
            tally.declare(metrics.SAMPLES)
        for tally, offset, value in instances(_SAMPLE_COUNT):
            tally.make_up_samples(offset, value)
    kernel = tallies[bases[0]].measurements(Provenance(TOOL, launches=1), _shape_of(action))
    callees = (tallies[base].measurements(Provenance(TOOL, launches=1)) for base in bases[1:])
    duration = round(_number(action, "gpu__time_duration.sum"))
    kernel = replace(kernel, durations_ns=(duration,) if duration else (), counters=_counters(action))
    return [
        replace(figures, gpu=_gpu(action), samples=figures.samples and _sampling(action, figures.samples))
        for figures in (kernel, *callees)
    ]


def _sampling(action: _Action, provenance: Provenance) -> Provenance:
    # However many passes it took, the samples times the interval come to the SMs' active cycles of one launch.
    period = _number(action, "smsp__pcsamp_interval_cycles")
    provenance = replace(provenance, period_cycles=period or None)
    dropped = _number(action, "smsp__pcsamp_dropped_bytes")
    return with_caveat(provenance, "Nsight Compute dropped samples") if dropped else provenance


def _number(action: _Action, name: str) -> float:
    metric = action.metric_by_name(name)
    return float(metric.value() or 0) if metric is not None else 0


def _whole(action: _Action, name: str) -> int | None:
    return None if action.metric_by_name(name) is None else int(_number(action, name))


def _counters(action: _Action) -> Counters | None:
    """A name with a dot is one figure for the launch, such as a sum. One without has a figure for each address."""
    names = (name for name in action.metric_names() if name.startswith(_COUNTED_UNITS) and "." in name)
    values = {name: action.metric_by_name(name).value() for name in names}
    known = {name: value for name, value in values.items() if isinstance(value, int | float) and math.isfinite(value)}
    # Some sets have the SMs' clock only as that of their clusters.
    if "gpc__cycles_elapsed.avg.per_second" in known:
        known.setdefault("sm__cycles_elapsed.avg.per_second", known["gpc__cycles_elapsed.avg.per_second"])
    return counters_from(known, TOOL)


def _gpu(action: _Action) -> Gpu | None:
    def attribute(name: str) -> int | None:
        return _whole(action, f"device__attribute_{name}")

    name = action.metric_by_name("device__attribute_display_name")
    major, minor = attribute("compute_capability_major"), attribute("compute_capability_minor")
    if name is None:
        return None
    return Gpu(
        str(name.value()),
        sm=10 * major + (minor or 0) if major else None,
        sm_count=attribute("multiprocessor_count"),
        clock_khz=attribute("clock_rate"),
        memory_clock_khz=attribute("memory_clock_rate"),
        memory_bus_bits=attribute("global_memory_bus_width"),
        l2_bytes=attribute("l2_cache_size"),
    )


def _shape_of(action: _Action) -> tuple[LaunchShape, ...]:
    gx, gy, gz, bx, by, bz = (
        int(_number(action, f"launch__{of}_dim_{axis}")) for of in ("grid", "block") for axis in "xyz"
    )
    shared = int(_number(action, "launch__shared_mem_per_block_dynamic"))
    return (LaunchShape((gx, gy, gz), (bx, by, bz), shared, 1),) if bx else ()


def _imported_sources(actions: Sequence[_Action]) -> Mapping[str, bytes] | None:
    """Return the files that `ncu --import-source yes` put in the report."""
    files = (item for action in actions for item in dict(action.source_files()).items())
    return {name: text.encode(errors="surrogateescape") for name, text in files if text} or None
