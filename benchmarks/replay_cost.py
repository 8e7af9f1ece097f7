"""How long `try` and `record --deep` keep their user waiting. It needs a GPU, so `make test-gpu` runs it.

Run by itself as `python -m benchmarks.replay_cost`; it exits with 1 if a figure misses its target.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import HEADING, Row
from tests.gpu.support import FRAMEWORKS_PYTHON, PROGRAMS, build_programs, output_of, record
from tests.support import RECORDINGS, ikp_wb, nvcc

_TRAINING = (FRAMEWORKS_PYTHON, PROGRAMS / "jobs.py", "eager")
_WAITING_SECONDS = 10


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    if isinstance(done := work(), subprocess.CompletedProcess) and done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def _trials(scratch: Path) -> Iterator[Row]:
    zoo, capture, edited = build_programs(scratch, ["zoo"])["zoo"], scratch / "launch.ikpc", scratch / "edited.cu"
    _seconds(lambda: ikp_wb("capture", "-k", "spill_hot", "-o", capture, "--", zoo))
    edited.write_text((RECORDINGS / "zoo/zoo.cu").read_text().replace("__maxnreg__(32)", ""))
    compiling = _seconds(lambda: nvcc("-arch=native", "-lineinfo", "-fatbin", edited, "-o", scratch / "edited.fatbin"))
    automatic = _seconds(lambda: ikp_wb("try", capture))
    yield Row("try, with no options", automatic, "the target", _WAITING_SECONDS, max_ratio=1)
    yield Row(
        "try --with edited.cu",
        _seconds(lambda: ikp_wb("try", capture, "--with", edited)),
        "nvcc",
        compiling,
        max_excess=2,
    )


def _deep(scratch: Path) -> Iterator[Row]:
    """Both tools skip the warm-up, and Nsight Compute takes one launch of each kernel that was replayed."""
    alone = _seconds(lambda: output_of(*_TRAINING))
    runs = []
    deep = _seconds(lambda: runs.append(record(scratch / "run.ikp", "--deep", "--", *_TRAINING)))
    print(runs[0].stderr)
    replayed = [function.name for function in runs[0].functions if any(group.replay for group in function.groups)]
    kernels = "--kernel-name-base", "mangled", "--kernel-id", f"::regex:^({'|'.join(replayed)})$:1"
    options = "--set", "full", "--clock-control", "none", "--profile-from-start", "off", "-f", "-o", scratch / "run"
    ncu = _seconds(lambda: output_of("ncu", *options, *kernels, *_TRAINING))
    work = f"what record --deep adds to a training job ({len(replayed)} kernels)"
    yield Row(work, deep - alone, "ncu --set full", ncu - alone, max_ratio=1)


def main() -> int:
    print(HEADING)
    missed = 0
    with tempfile.TemporaryDirectory(prefix="ikp-wb-bench-") as folder:
        for rows in (_trials(Path(folder)), _deep(Path(folder))):
            for row in rows:
                print(row, flush=True)
                missed += not row.holds
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
