"""What recording costs real frameworks, and a run of a million launches. It needs a GPU.

Run as `python -m benchmarks.framework_overhead`; it exits with 1 if a figure misses its target.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from math import ceil
from operator import truediv
from pathlib import Path
from statistics import mean, median

from benchmarks.harness import ROOT, Row, report
from ikp_wb.native.toolkit import find_compiler, find_cupti
from ikp_wb.workbench.model.times import Observation
from tests.gpu.support import Recorded, Turn, Workload, build_programs, output_of, record

# Each workload of tests/gpu/programs/workloads.py, what limits it, and the most that recording may cost it.
_WORKLOADS = {
    "train": ("eager training, GPU-bound", 1.03),
    "compiled": ("`torch.compile` with graphs, GPU-bound", 1.03),
    "jax": ("a JAX gradient, GPU-bound", 1.03),
    "decode": ("decoding, host-bound", 1.15),
    "cupy": ("CuPy sort and histogram, host-bound", 1.15),
}
_HOST_BOUND = "decode", "cupy"
_SHORT_RUN_SECONDS, _TURN_MS = 5, 100
# A shared host's speed changes by up to a fifth within 0.2 s, so turns are shorter where it is the limit.
_HOST_BOUND_SECONDS, _HOST_BOUND_TURN_MS = 15, 15
_WARM_UP_MS = 2000  # Enough for the counts, and for a long run to back off.
_STRETCHES = 10
_LONG_RUN_SECONDS = {"jax": 20, "decode": 60}  # One window, and one rest.
_SAME_HASHES = {"PYTHONHASHSEED": "0"}
# The collector backs off at once, as it otherwise does after ten seconds of GPU time.
_AT_ONCE = {"IKP_WB_LONG_RUN_MS": "50"}


def steps(scratch: Path) -> Iterator[Row]:
    """Each workload is up twice, alone and recorded. The two take turns, so both meet the same machine."""
    short = {name: _pair(name, scratch / f"{name}.ikp", {}) for name in _WORKLOADS}
    long = {name: _pair(name, scratch / f"long-{name}.ikp", _AT_ONCE) for name in _LONG_RUN_SECONDS}
    bare = _bare_cupti(scratch)
    for name in _HOST_BOUND:
        short[name].append(Workload(name, "--turns", "--warm-first", env=bare))
    for runs in (*short.values(), *long.values()):
        for workload in runs:
            workload.wait_until_ready()
    for name, runs in short.items():
        turns = _in_turns(name, runs, _HOST_BOUND_SECONDS if name in _HOST_BOUND else _SHORT_RUN_SECONDS)
        alone, *others = map(_by_stretch, turns)
        usual = median(alone)
        recorded, *floor = (usual * median(map(truediv, each, alone)) for each in others)
        work, target = _WORKLOADS[name]
        if _observation(runs[1]).share < 0.99:
            raise RuntimeError(f"the collector backed off in a short run of {work}")
        yield Row(f"a step of {work}", recorded, "alone", usual, "ms", max_ratio=target)
        yield from (Row("the same with only CUPTI's kernel times", ms, "alone", usual, "ms") for ms in floor)
    for name, runs in long.items():
        # A median would hide the window, and any step may be the one that waits for it to open.
        turns = _in_turns(name, runs, _LONG_RUN_SECONDS[name])
        usual, recorded = (mean(turn.whole_ms for turn in each) for each in turns)
        work, observed = _WORKLOADS[name][0], _observation(runs[1])
        if observed.windows < 2:
            raise RuntimeError(f"the collector opened no further window in a long run of {work}")
        title = f"a long run of {work}, {observed.share:.0%} observed"
        yield Row(title, recorded, "alone", usual, "ms", max_ratio=1.03)


def _pair(name: str, path: Path, env: dict[str, str]) -> list[Workload]:
    """The recorded one warms up only in its turn, since one process at a time can sample."""
    alone = Workload(name, "--turns", "--warm-first", env=_SAME_HASHES)
    return [alone, Workload(name, "--turns", path=path, env=_SAME_HASHES | env)]


def _bare_cupti(scratch: Path) -> dict[str, str]:
    """Build bare_cupti.cpp, and return the variables that have it loaded."""
    cupti, library = find_cupti(), scratch / "bare_cupti.so"
    shared = "cupti/library.cpp", "common/failure.cpp", "common/settings.cpp"
    sources = ROOT / "benchmarks/bare_cupti.cpp", *(ROOT / "native" / name for name in shared)
    includes = f"-I{ROOT / 'native'}", *(f"-isystem{folder}" for folder in cupti.includes)
    output_of(*find_compiler(), "-std=c++17", "-shared", "-fPIC", *includes, *sources, "-o", library, "-ldl")
    return _SAME_HASHES | {"CUDA_INJECTION64_PATH": str(library), "IKP_WB_CUPTI": str(cupti.library)}


def _in_turns(name: str, runs: list[Workload], seconds: float) -> list[tuple[Turn, ...]]:
    """Return each one's turns, which all have the same number of steps. Those for warming up are left out."""
    step_ms = min(runs[0].take_turn(4).warm_ms for _ in range(3))
    for workload in runs:
        workload.take_turn(ceil(_WARM_UP_MS / step_ms))
    steps = ceil((_HOST_BOUND_TURN_MS if name in _HOST_BOUND else _TURN_MS) / step_ms)
    turns, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        turns.append([workload.take_turn(steps) for workload in runs])
    for workload in runs:
        workload.run()
    return list(zip(*turns, strict=True))


def _by_stretch(turns: tuple[Turn, ...]) -> list[float]:
    """Return the mean step in equal parts of the run. A median of single turns would hide what only some meet."""
    edges = (len(turns) * part // _STRETCHES for part in range(_STRETCHES + 1))
    return [mean(turn.warm_ms for turn in turns[start:end]) for start, end in pairwise(edges)]


def _observation(recorded: Workload) -> Observation:
    (process,) = (each for each in Recorded(recorded.path, "", "").recording.processes if each.functions)
    return process.observation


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
        sys.exit(report(row for rows in (steps, many_launches) for row in rows(Path(folder))))
