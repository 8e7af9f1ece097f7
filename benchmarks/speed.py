"""What a user waits for, beside the NVIDIA tool that they would run instead."""

import sys
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from benchmarks.harness import IKP_WB, ROOT, Bench, Row
from benchmarks.libraries import library, nvidia_tool
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.targets.options import Options
from ikp_wb.workbench.targets.target import read_target

_ZOO = ROOT / "tests/data/recordings/zoo/zoo.cubin"
_LARGEST_AS_MEASURED = 1.61  # Times cuobjdump's time, which does no analysis. It may not worsen by a fifth.


def run(bench: Bench) -> Iterator[Row]:
    yield from _start_up(bench)
    yield from _small_report(bench)
    yield from _listing(bench)
    yield from _one_kernel(bench)
    yield from _whole_cubin(bench)
    yield from _largest_function(bench)


def _start_up(bench: Bench) -> Iterator[Row]:
    for flag in ("--version", "--help"):
        python = [sys.executable, "-c", "pass"]
        yield bench.compare(f"`{flag}`", [*IKP_WB, flag], python, label="`python -c pass`", max_excess=0.1)


def _small_report(bench: Bench) -> Iterator[Row]:
    ours, beside = (*IKP_WB, "analyze", _ZOO, "--format", "text"), (nvidia_tool("nvdisasm"), "-c", _ZOO)
    yield bench.compare("text report of zoo.cubin, cold", ours, beside, label="`nvdisasm -c`", max_ratio=2.5)
    yield bench.compare("the same, cached", ours, beside, label="`nvdisasm -c`", cached=True, max_ratio=1.0)


def _listing(bench: Bench) -> Iterator[Row]:
    path, label = library("cublasLt"), "`cuobjdump -res-usage`"
    ours, beside = (*IKP_WB, "list", path), (nvidia_tool("cuobjdump"), "-res-usage", path)
    yield bench.compare("list libcublasLt, cold", ours, beside, label=label, max_ratio=1.0, max_peak_mb=400)
    yield bench.compare("the same, cached", ours, beside, label=label, cached=True, max_ratio=0.3)


def _one_kernel(bench: Bench) -> Iterator[Row]:
    path = library("cublasLt")
    by_size = sorted(_functions(path, "sm_90"), key=attrgetter("info.size", "name"))
    cases = ("median", by_size[len(by_size) // 2], 1.5), ("largest", by_size[-1], _LARGEST_AS_MEASURED * 1.2)
    for which, entry, max_ratio in cases:
        yield bench.compare(
            f"full analysis of its {which} sm_90 kernel ({entry.instruction_count:,} instructions), cold",
            [*IKP_WB, "analyze", path, "-k", entry.name, "--arch", entry.arch, "--format", "json", "--full"],
            [nvidia_tool("cuobjdump"), "-sass", "-fun", entry.name, "-arch", entry.arch, path],
            label="`cuobjdump -sass -fun -arch`",
            max_ratio=round(max_ratio, 2),
            max_peak_mb=400,
        )


def _whole_cubin(bench: Bench) -> Iterator[Row]:
    largest = max((entry.cubin() for entry in _functions(library("curand"), "sm_90")), key=lambda c: len(c.data))
    path = bench.scratch / "curand.cubin"
    path.write_bytes(largest.data)
    count = sum(entry.instruction_count or 0 for entry in _functions(path, "sm_90"))
    yield bench.compare(
        f"full analysis of cuRAND's largest sm_90 cubin ({count:,} instructions), cold, `-j 2`",
        [*IKP_WB, "analyze", path, "-j", "2", "--format", "json", "--full"],
        [nvidia_tool("nvdisasm"), "-plr", path],
        label="`nvdisasm -plr`",
        max_ratio=1.0,
        max_peak_mb=600,
    )


def _largest_function(bench: Bench) -> Iterator[Row]:
    path = library("nccl")
    entry = max(_functions(path, None), key=attrgetter("info.size"))
    yield Bench(bench.scratch, repeats=1).compare(
        f"full analysis of NCCL's largest function ({entry.instruction_count:,} instructions), cold, one run",
        [*IKP_WB, "analyze", path, "-k", entry.name, "--arch", entry.arch, "--format", "json", "--full"],
        [nvidia_tool("cuobjdump"), "-sass", "-fun", entry.name, "-arch", entry.arch, path],
        label="`cuobjdump -sass -fun -arch`",
    )


def _functions(path: Path, arch: str | None) -> tuple[Entry, ...]:
    return read_target(path, Options(arch=arch)).entries
