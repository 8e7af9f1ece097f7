"""What recording costs real frameworks, and a run of a million launches. It needs a GPU.

Run as `python -m benchmarks.framework_overhead`; it exits with 1 if a figure misses its target.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, pairwise
from math import ceil, sqrt
from operator import truediv
from pathlib import Path
from statistics import mean, median, stdev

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
_HOST_BOUND_TURN_MS = 15
_WARM_UP_MS = 3500  # Enough for the counts, for a host-bound run to be skimmed, and for a long run to back off.
_STRETCHES = 10
_LONG_RUN_SECONDS = {"jax": 20, "decode": 60}  # One window, and one rest.
# Two like processes can differ by 5% on the host for as long as they live, so one pair does not settle a figure there.
_SHORT_PAIRS, _LONG_PAIRS = 3, 12
_SAME_HASHES = {"PYTHONHASHSEED": "0"}
# The collector backs off during warm-up, as it otherwise does after ten seconds of GPU time. A host-bound run has ended
# its sampler by then, so the next copy can have one.
_LONG_RUN = {"IKP_WB_LONG_RUN_MS": "150", "IKP_WB_CLAIM": "0"}


def short_runs(scratch: Path) -> Iterator[Row]:
    """Each workload is up twice, alone and recorded. The two take turns, so both meet the same machine."""
    bare = _bare_cupti(scratch)

    def start(name: str, number: int) -> list[Workload]:
        """The recorded one warms up only in its turn, since one process at a time can sample."""
        alone = Workload(name, "--turns", "--warm-first", env=_SAME_HASHES)
        recorded = Workload(name, "--turns", path=scratch / f"{name}-{number}.ikp", env=_SAME_HASHES)
        floor = [Workload(name, "--turns", "--warm-first", env=bare)] if name in _HOST_BOUND else []
        return [alone, recorded, *floor]

    for name, pairs in _started(start, _WORKLOADS, _SHORT_PAIRS).items():
        yield from map(_median_row, zip(*(_short_run(name, runs) for runs in pairs), strict=True))


def long_runs(scratch: Path) -> Iterator[Row]:
    """All the copies of a workload take turns in one stretch of time, which holds one window of each."""

    def start(name: str, number: int) -> list[Workload]:
        recorded = Workload(name, "--turns", path=scratch / f"long-{name}-{number}.ikp", env=_SAME_HASHES | _LONG_RUN)
        return [Workload(name, "--turns", env=_SAME_HASHES), recorded]

    for name, pairs in _started(start, _LONG_RUN_SECONDS, _LONG_PAIRS).items():
        # A median would hide the window, and any step may be the one that waits for it to open.
        turns = _in_turns(name, list(chain(*pairs)), _LONG_RUN_SECONDS[name])
        step_ms = [mean(turn.whole_ms for turn in each) for each in turns]
        alone, recorded = step_ms[::2], step_ms[1::2]
        work, observed = _WORKLOADS[name][0], [_observation(workload) for _, workload in pairs]
        if any(each.windows < 2 for each in observed):
            raise RuntimeError(f"the collector opened no further window in a long run of {work}")
        title = f"a long run of {work}, {mean(each.share for each in observed):.0%} observed"
        if len(pairs) > 1:
            error = stdev(map(truediv, recorded, alone)) / sqrt(len(pairs))
            title += f" ({len(pairs)} pairs, standard error {error:.3f})"
        yield Row(title, mean(recorded), "alone", mean(alone), "ms", max_ratio=1.03)


def _started(
    start: Callable[[str, int], list[Workload]], names: Iterable[str], host_bound_pairs: int
) -> dict[str, list[list[Workload]]]:
    """Return each workload's pairs, once all have loaded their libraries."""
    pairs = {name: [start(name, n) for n in range(host_bound_pairs if name in _HOST_BOUND else 1)] for name in names}
    for workload in chain(*chain(*pairs.values())):
        workload.wait_until_ready()
    return pairs


def _short_run(name: str, runs: list[Workload]) -> list[Row]:
    alone, *others = map(_by_stretch, _in_turns(name, runs, _SHORT_RUN_SECONDS))
    usual = median(alone)
    recorded, *floor = (usual * median(map(truediv, each, alone)) for each in others)
    work, target = _WORKLOADS[name]
    if _observation(runs[1]).share < 0.99:
        raise RuntimeError(f"the collector backed off in a short run of {work}")
    return [
        Row(f"a step of {work}", recorded, "alone", usual, "ms", max_ratio=target),
        *(Row("the same with only CUPTI's kernel times", ms, "alone", usual, "ms") for ms in floor),
    ]


def _median_row(rows: Sequence[Row]) -> Row:
    """Return the row of the pair in the middle. Of several, it gives every pair's ratio too."""
    rows = sorted(rows, key=lambda row: row.ratio)
    middle, ratios = rows[len(rows) // 2], ", ".join(f"{row.ratio:.2f}x" for row in rows)
    return replace(middle, work=f"{middle.work} ({ratios})") if len(rows) > 1 else middle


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
        workload.take_turn(ceil((_WARM_UP_MS if workload.path else _TURN_MS) / step_ms))
    steps = ceil((_HOST_BOUND_TURN_MS if name in _HOST_BOUND else _TURN_MS) / step_ms)
    turns, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        turns.append([workload.take_turn(steps) for workload in runs])
    with ThreadPoolExecutor() as pool:
        list(pool.map(Workload.run, runs))
    return list(zip(*turns, strict=True))


def _by_stretch(turns: tuple[Turn, ...]) -> list[float]:
    """Return the mean step in equal parts of the run. A median of single turns would hide what only some meet."""
    edges = (len(turns) * part // _STRETCHES for part in range(_STRETCHES + 1))
    return [mean(turn.warm_ms for turn in turns[start:end]) for start, end in pairwise(edges)]


def _observation(recorded: Workload) -> Observation:
    (process,) = (each for each in Recorded(recorded.path, "", "").recording.processes if each.functions)
    if process.problems:
        raise RuntimeError(f"a part of the collector stopped, which would make it look cheap: {process.problems}")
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
        sys.exit(report(row for rows in (short_runs, long_runs, many_launches) for row in rows(Path(folder))))
