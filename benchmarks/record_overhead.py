"""What recording costs. It needs a GPU, so `make test-gpu` runs it and `make bench` does not.

Run by itself as `python -m benchmarks.record_overhead`; it exits with 1 if a figure misses its target.
"""

import json
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from statistics import median

from benchmarks.harness import Row, report
from ikp_wb.workbench.recording.losses import lost_samples
from tests.gpu.support import STEP, Recorded, build_programs, output_of, record

_STEPS = 200  # In one timed batch.
_BATCHES = 5
_INSTRUMENTED = 10
_REPEATS = 3
_SOAK_SECONDS = 60
# NVBit's cost has no target, since exact counts matter more. It may pass these measured ratios by a fifth.
_NVBIT_RATIOS = {"spilling": 20, "tuned": 39, "zoo": 13.6}
_MARGIN = 1.2


def _steady_state(scratch: Path) -> Iterator[Row]:
    """Time PyTorch steps inside the program. A first batch of one step pays for compiling and disassembling."""
    sizes = [1, _INSTRUMENTED, *[_STEPS] * _BATCHES]
    command = (*STEP, "--time", *sizes)

    def milliseconds(output: str, kernel: str) -> list[float]:
        return [1000 * batch[kernel] / steps for batch, steps in zip(json.loads(output), sizes, strict=True)]

    def steady(output: str, kernel: str = "tuned") -> float:
        return median(milliseconds(output, kernel)[2:])

    alone = output_of(*command)
    sampled = record(scratch / "run.ikp", "--", *command).stdout
    yield Row("PyTorch step, default", steady(sampled), "alone", steady(alone), "ms", max_ratio=1.05)
    # The step before the batches, and the first two batches with each Triton kernel.
    launches = 1 + 2 * (1 + _INSTRUMENTED)
    nvbit = record(scratch / "run.ikp", "--counts", "nvbit", "--launches", launches, "--", *command).stdout
    yield Row("PyTorch step, NVBit, uninstrumented", steady(nvbit), "alone", steady(alone), "ms", max_ratio=1.1)
    # NVBit's cost follows the branches and registers of a kernel, not its time, so a faster step has a higher ratio.
    for kernel in ("spilling", "tuned"):
        work = f"PyTorch step ({kernel} Triton kernel), NVBit, instrumented"
        limit = _NVBIT_RATIOS[kernel] * _MARGIN
        yield Row(work, milliseconds(nvbit, kernel)[1], "alone", steady(alone, kernel), "ms", max_ratio=limit)


def _gpu_seconds(output: str) -> float:
    """Return the time that zoo prints."""
    return float(re.findall(r"([\d.]+) ms", output)[0]) / 1000


def _zoo_under_nvbit(scratch: Path, zoo: Path, rounds: int = 500) -> Iterator[Row]:
    """A run of one round pays for disassembling, and is taken off."""
    first, whole = (
        _gpu_seconds(record(scratch / "run.ikp", "--counts", "nvbit", "--launches", count, "--", zoo, count).stdout)
        for count in (1, 1 + rounds)
    )
    ours, alone = (1000 * seconds / rounds for seconds in (whole - first, _gpu_seconds(output_of(zoo, rounds))))
    yield Row(
        "a round of zoo, NVBit, instrumented", ours, "alone", alone, "ms", max_ratio=_NVBIT_RATIOS["zoo"] * _MARGIN
    )


def _whole_process(scratch: Path, zoo: Path) -> Iterator[Row]:
    def seconds(run: Callable[..., object], *arguments: object) -> float:
        started = time.perf_counter()
        run(*arguments)
        return time.perf_counter() - started

    ncu = ("ncu", "--section", "SourceCounters", "--clock-control", "none", "-f", "-o", scratch / "zoo", zoo)
    pairs = [(seconds(record, scratch / "run.ikp", "--", zoo), seconds(output_of, *ncu)) for _ in range(_REPEATS)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    yield Row("`record` on zoo", ours, "`ncu --section SourceCounters`", theirs, max_ratio=1 / 3)


def _soak(scratch: Path, zoo: Path, seconds: int = _SOAK_SECONDS) -> Iterator[Row]:
    """Run zoo's kernels back to back for a minute, and for a twentieth of one to see whether memory grows."""

    def weighed(repeats: int) -> tuple[Recorded, float]:
        peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
        recorded = record(scratch / "run.ikp", "--", sys.executable, "-c", peak, zoo, repeats)
        return recorded, int(recorded.stdout.split()[-1]) * 1024 / 1e6

    alone = _gpu_seconds(output_of(zoo, 1000)) / 1000
    repeats = round(seconds / alone)
    (_, early_mb), (long, late_mb) = weighed(repeats // 20), weighed(repeats)
    yield Row(
        f"zoo for {seconds} s, default", _gpu_seconds(long.stdout), "alone, pro rata", alone * repeats, max_ratio=1.05
    )
    yield Row(f"its peak memory at {seconds} s", late_mb, f"at {seconds // 20} s", early_mb, "MB", max_ratio=1.05)
    (sampling,) = (sampling for process in long.recording.processes for sampling in process.sampling)
    kept = sum(sum(reasons.values()) for function in long.functions for reasons in function.stalls.values())
    kept += sampling.elsewhere  # In CUPTI's timing code.
    if lost := lost_samples(long.recording.processes):
        raise RuntimeError(f"the long run lost samples: {lost}")
    yield Row("its samples taken", sampling.taken / 1e6, "in the recording", kept / 1e6, "M", max_ratio=1.0001)


def main() -> int:
    print(output_of("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"))
    with tempfile.TemporaryDirectory(prefix="ikp-wb-bench-") as folder:
        scratch = Path(folder)
        zoo = build_programs(scratch, ["zoo"])["zoo"]
        parts = _steady_state(scratch), *(rows(scratch, zoo) for rows in (_zoo_under_nvbit, _whole_process, _soak))
        return report(chain(*parts))


if __name__ == "__main__":
    sys.exit(main())
