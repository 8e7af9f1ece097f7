"""Nsight Compute's .ncu-rep, read with NVIDIA's own reader, which needs no GPU."""

import faulthandler
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.errors import MissingExtraError, ProfileError
from ikp_wb.workbench.importers.documents import read_bytes
from ikp_wb.workbench.importers.ncu.container import embedded_cubins, is_cut_short
from ikp_wb.workbench.importers.ncu.listing import INSTRUCTION_BYTES, TOOL, call_site, relative_text
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.measurements import LaunchShape, Measurements, Provenance
from ikp_wb.workbench.model.profile import Callee, Profile, ProfiledFunction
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
_COMMAND = "ncu --section SourceCounters --section LaunchStats"
_SAMPLE_COUNT = "smsp__pcsamp_sample_count"

# ncu-report has no type information.
_Action = Any
# A kernel's name, and where it and its callees were loaded.
_Loaded = tuple[str, tuple[int, ...]]
# The kernels, and the imported source files.
_Contents = tuple[list[ProfiledFunction], Mapping[str, bytes] | None]


def read_ncu_rep(path: Path) -> Profile:
    data = read_bytes(path)
    if is_cut_short(data):
        raise ProfileError(f"{path} is cut short", "Copy it again, or profile again.")
    kernels, sources = _read_apart(path)
    if not kernels:
        raise ProfileError(f"{path} holds no kernel launch that can be read", f"Profile again with: {_COMMAND}")
    warnings = [f"{path}: {kernel.name}: {lost}" for kernel in kernels if (lost := _caveat_of(kernel.measurements))]
    if not any(kernel.measurements.values for kernel in kernels):
        warnings.append(f"{path} has no figures by instruction: profile with {_COMMAND}")
    cubins = list(embedded_cubins(data, str(path)))
    return Profile(
        origin=str(path),
        functions=tuple(replace(kernel, cubin_digest=_only_holder(kernel.name, cubins)) for kernel in kernels),
        cubins={cubin.digest: bytes(cubin.data) for cubin in cubins},
        warnings=tuple(warnings),
        sources=sources,
    )


def _read_apart(path: Path) -> _Contents:
    """Run NVIDIA's reader in a process of its own, since some damage makes it abort."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    if find_spec("ncu_report") is None:
        raise MissingExtraError(f"reading {path}", "ncu")
    try:
        with ProcessPoolExecutor(1, get_context("fork")) as pool:
            return pool.submit(_read_contents, path).result()
    except (OSError, RuntimeError, ValueError, TypeError, AttributeError) as error:
        hint = "If a newer Nsight Compute wrote it: pip install --upgrade ncu-report"
        raise ProfileError(f"{path} is cut short or damaged: Nsight Compute's reader refuses it", hint) from error


def _read_contents(path: Path) -> _Contents:
    import ncu_report

    # The reader logs its own failures, and we report them.
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    report = ncu_report.load_report(str(path))
    launches: defaultdict[_Loaded, list[_Action]] = defaultdict(list)
    for action in (action for index in range(report.num_ranges()) for action in report.range_by_idx(index)):
        if (bases := action.metric_by_name("launch__function_pcs")) is not None:
            loaded = tuple(bases.as_uint64(index) for index in range(bases.num_instances()))
            launches[action.name(action.NameBase_MANGLED), loaded].append(action)
    kernels = [_read_kernel(*key, actions) for key, actions in launches.items() if key[1]]
    return kernels, _imported_sources([actions[0] for actions in launches.values()])


def _read_kernel(name: str, bases: Sequence[int], actions: Sequence[_Action]) -> ProfiledFunction:
    """The first address is the kernel's. The others are its `-rdc` callees', which the report does not name."""
    texts = [_text_from(actions[0], base, set(bases)) for base in bases]
    by_launch = [_read_launch(action, bases) for action in actions]
    kernel, *others = (
        ProfiledFunction("", add_launches(launches), sass=relative_text(text, base))
        for base, text, launches in zip(bases, texts, zip(*by_launch, strict=True), strict=True)
    )
    callees = tuple(Callee(other, call_site(texts[0], base)) for other, base in zip(others, bases[1:], strict=True))
    return replace(kernel, name=name, callees=callees)


def _text_from(action: _Action, base: int, bases: set[int]) -> dict[Offset, str]:
    addresses = takewhile(lambda address: address == base or address not in bases, count(base, INSTRUCTION_BYTES))
    lines = takewhile(bool, map(action.sass_by_pc, addresses))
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

    names = action.metric_names()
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
    kernel = replace(kernel, durations_ns=(duration,) if duration else ())
    return [
        replace(figures, samples=figures.samples and _sampling(action, figures.samples))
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


def _shape_of(action: _Action) -> tuple[LaunchShape, ...]:
    gx, gy, gz, bx, by, bz = (
        int(_number(action, f"launch__{of}_dim_{axis}")) for of in ("grid", "block") for axis in "xyz"
    )
    shared = int(_number(action, "launch__shared_mem_per_block_dynamic"))
    return (LaunchShape((gx, gy, gz), (bx, by, bz), shared, 1),) if bx else ()


def _caveat_of(measured: Measurements) -> str | None:
    return measured.samples.caveat if measured.samples else None


def _only_holder(name: str, cubins: Sequence[Cubin]) -> str | None:
    """Return the digest of the one cubin with this kernel. Among several, only the SASS text tells which ran."""
    holders = [cubin.digest for cubin in cubins if name in cubin.functions]
    return holders[0] if len(holders) == 1 else None


def _imported_sources(actions: Sequence[_Action]) -> Mapping[str, bytes] | None:
    """Return the files that `ncu --import-source yes` put in the report."""
    files = (item for action in actions for item in dict(action.source_files()).items())
    return {name: text.encode(errors="surrogateescape") for name, text in files if text} or None
