"""What recording costs real frameworks, and a run of a million launches. It needs a GPU.

Run as `python -m benchmarks.framework_overhead`; it exits with 1 if a figure misses its target.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.harness import Row, report
from tests.gpu.support import Recorded, Workload, build_programs, record

# Each workload of tests/gpu/programs/workloads.py, what limits it, and the most that recording may cost it.
_WORKLOADS = {
    "train": ("eager training, GPU-bound", 1.03),
    "compiled": ("`torch.compile` with graphs, GPU-bound", 1.03),
    "jax": ("a JAX gradient, GPU-bound", 1.03),
    "decode": ("decoding, host-bound", 1.15),
    "cupy": ("CuPy sort and histogram, host-bound", 1.15),
}
_ROUNDS = 7
_ROUND_SECONDS = 0.3
_LONG_SECONDS = 10  # One window, and one rest.


def steps(scratch: Path) -> Iterator[Row]:
    """Each workload is up twice, alone and recorded. The two take turns, so both meet the same machine."""
    pairs = {name: (Workload(name, "--turns"), Workload(name, "--turns", path=scratch / name)) for name in _WORKLOADS}
    for pair in pairs.values():
        for workload in pair:
            workload.wait_until_ready()
    for name, pair in pairs.items():
        alone, recorded = _in_turns(pair, _ROUNDS, _ROUND_SECONDS)
        work, target = _WORKLOADS[name]
        yield Row(f"a step of {work}", median(recorded), "alone", median(alone), "ms", max_ratio=target)


def long_run(scratch: Path) -> Iterator[Row]:
    """The collector is told to back off at once, as it does after ten seconds of GPU time."""
    path, at_once = scratch / "long.ikp", {"IKP_WB_LONG_RUN_MS": "100"}
    pair = Workload("decode", "--turns"), Workload("decode", "--turns", path=path, env=at_once)
    for workload in pair:
        workload.wait_until_ready()
    (alone,), (recorded,) = _in_turns(pair, 1, _LONG_SECONDS)
    (process,) = Recorded(path, "", "").recording.processes
    work = f"a step of decoding in a long run, {process.observation.share:.0%} observed"
    yield Row(work, recorded, "alone", alone, "ms", max_ratio=1.03)


def _in_turns(pair: tuple[Workload, Workload], rounds: int, seconds: float) -> list[tuple[float, ...]]:
    """Return each one's milliseconds a step in each round. A first round, for warming up, is left out."""
    for workload in pair:
        workload.step_ms(_ROUND_SECONDS)
    times = [[workload.step_ms(seconds) for workload in pair] for _ in range(rounds)]
    for workload in pair:
        workload.run()
    return list(zip(*times, strict=True))


def many_launches(scratch: Path) -> Iterator[Row]:
    program = build_programs(scratch, ["runs"])["runs"]
    peak = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"

    def megabytes(launches: int) -> tuple[float, float]:
        command = sys.executable, "-c", peak, program, "many"
        recorded = record(scratch / "many.ikp", "--whole-run", "--", *command, env={"RUN_LAUNCHES": str(launches)})
        return recorded.path.stat().st_size / 1e6, int(recorded.stdout.split()[-1]) * 1024 / 1e6

    (small_file, small_peak), (file, peak_mb) = megabytes(100_000), megabytes(1_100_000)
    yield Row("the file of 1.1 million launches, all observed", file, "0.1 million", small_file, "MB", max_excess=5)
    yield Row("that program's peak memory", peak_mb, "0.1 million", small_peak, "MB", max_ratio=1.05)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ikp-wb-bench-") as folder:
        sys.exit(report(row for rows in (steps, long_run, many_launches) for row in rows(Path(folder))))
