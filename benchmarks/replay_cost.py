"""How long `try` and `record --deep` keep their user waiting. It needs a GPU, so `make test-gpu` runs it.

Run by itself as `python -m benchmarks.replay_cost`; it exits with 1 if a figure misses its target.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import IKP_WB, ROOT, Row, report
from ikp_wb.workbench.model.counters import counters_from
from tests.gpu.support import FRAMEWORKS_PYTHON, PROGRAMS, SECONDS, Recorded, build_programs
from tests.support import RECORDINGS, ikp_wb, nvcc

_WAITING_SECONDS = 10
_KERNELS = 5


class _Training:
    """The training job under a tool. It starts now, and waits after its imports, whose time is left out."""

    def __init__(self, *tool: object) -> None:
        command = [*map(str, tool), FRAMEWORKS_PYTHON, str(PROGRAMS / "jobs.py"), "eager", "--wait"]
        start = time.perf_counter()
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT)
        self._read_until("started")
        self._starting = time.perf_counter() - start
        self.printed = ""

    def _read_until(self, word: str) -> None:
        if f"{word}\n" not in (self._process.stdout or ()):
            sys.exit(f"{self._process.args!r} ended early")

    def wait_until_ready(self) -> None:
        self._read_until("ready")

    def seconds(self) -> float:
        start = time.perf_counter()
        self.printed, _ = self._process.communicate("\n", timeout=SECONDS)
        if self._process.returncode:
            sys.exit(self.printed)
        return self._starting + time.perf_counter() - start


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    if isinstance(done := work(), subprocess.CompletedProcess) and done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def _trials(capture: Path, scratch: Path) -> Iterator[Row]:
    edited = scratch / "edited.cu"
    edited.write_text((RECORDINGS / "zoo/zoo.cu").read_text().replace("__maxnreg__(32)", ""))
    compiling = _seconds(lambda: nvcc("-arch=native", "-lineinfo", "-fatbin", edited, "-o", scratch / "edited.fatbin"))
    automatic = _seconds(lambda: ikp_wb("try", capture))
    yield Row("try, with no options", automatic, "the target", _WAITING_SECONDS, max_ratio=1)
    given = _seconds(lambda: ikp_wb("try", capture, "--with", edited))
    yield Row("try --with edited.cu", given, "nvcc", compiling, max_excess=2)


def _replayed(path: Path) -> list[str]:
    """Return the kernels that were replayed. A time counts only if each of them got everything."""
    found = [(each.name, group) for each in Recorded(path, "", "").functions for group in each.groups if group.replay]
    counters = [counters_from(group.counters, "CUPTI") for _, group in found]
    assert len(found) == _KERNELS, found
    assert all(counters)
    assert all(group.counts and group.stalls for _, group in found)
    assert "tensor bf16" in {point.arithmetic for each in counters if each for point in each.roofline}
    return [name for name, _ in found]


def _rows(scratch: Path) -> Iterator[Row]:
    """Both tools skip the warm-up, and Nsight Compute takes one launch of each kernel that was replayed."""
    zoo, capture = build_programs(scratch, ["zoo"])["zoo"], scratch / "launch.ikpc"
    plain = _Training()
    # This also builds the collector, if that is still to do.
    _seconds(lambda: ikp_wb("capture", "-k", "spill_hot", "-o", capture, "--", zoo))
    ours = _Training(*IKP_WB, "record", "--deep", "-o", scratch / "run.ikp", "--")
    plain.wait_until_ready()
    ours.wait_until_ready()
    deep = ours.seconds()
    kernels = (
        "--kernel-name-base",
        "mangled",
        "--kernel-id",
        f"::regex:^({'|'.join(_replayed(scratch / 'run.ikp'))})$:1",
    )
    options = "--set", "full", "--clock-control", "none", "--profile-from-start", "off", "-o", scratch / "run"
    theirs = _Training("ncu", *options, *kernels)
    yield from _trials(capture, scratch)
    theirs.wait_until_ready()
    alone, ncu = plain.seconds(), theirs.seconds()
    assert theirs.printed.count("==PROF== Profiling") == _KERNELS, theirs.printed
    work = f"what record --deep adds to a training job of {alone:.1f} s"
    yield Row(work, deep - alone, "ncu --set full", ncu - alone, max_ratio=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ikp-wb-bench-") as folder:
        sys.exit(report(_rows(Path(folder))))
