"""Ten times the input may cost twelve times the time and the memory.

Measured inside this process, after the imports and with the disassembly cached, so that no fixed cost hides growth.
"""

import gc
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from benchmarks import synthetic
from benchmarks.harness import ROOT, Bench, Row
from benchmarks.libraries import nvidia_tool
from ikp_wb.workbench.importers.load import load_profile
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.report import encode

_ZOO = ROOT / "tests/data/recordings/zoo"
_EXPORT = ROOT / "tests/data/recordings/steps/steps.sqlite"
_STEPS = 200
_ROW_REPEATS = 20
_LEAST_SECONDS = 0.7  # Shorter work is repeated for this long.
_MAX_GROWTH = 1.2  # Of the cost per unit of input.


class _Case(NamedTuple):
    work: str
    beside: str
    small: Callable[[], object]
    large: Callable[[], object]
    factor: float  # Of the input.

    @property
    def limit(self) -> float:
        return round(self.factor * _MAX_GROWTH, 1)


def run(bench: Bench) -> Iterator[Row]:
    os.environ["IKP_WB_CACHE"] = str(bench.scratch / "cache")
    cases = [*_analyses(bench), *_readers(bench)]
    yield from (_time_row(case, bench.repeats) for case in cases)
    # Tracing allocations is slow, and a busy machine does not change its figures.
    with ProcessPoolExecutor(2) as pool:
        yield from pool.map(_memory_row, cases)


def _analyses(bench: Bench) -> Iterator[_Case]:
    for what, kernel in synthetic.KERNELS.items():
        paths = [_written(bench, f"{what}{steps}.ptx", kernel(steps)) for steps in (_STEPS, 10 * _STEPS)]
        sizes = [open_program(path).entries[0].instruction_count or 0 for path in paths]
        works = [partial(analyze_fully, path) for path in paths]
        yield _Case(f"{what}: {sizes[1]:,} instructions", f"{sizes[0]:,}", *works, sizes[1] / sizes[0])
    samples = _ZOO / "ikp_cupti/pcsampling.json"
    texts = [synthetic.repeated_rows(samples, times) for times in (_ROW_REPEATS, 10 * _ROW_REPEATS)]
    sizes = [text.count('"pcOffset"') for text in texts]
    works = [partial(analyze_fully, _ZOO / "zoo.cubin", _written(bench, f"{len(t)}.json", t)) for t in texts]
    yield _Case(f"profile: {sizes[1]:,} rows", f"{sizes[0]:,}", *works, 10)


def _readers(bench: Bench) -> Iterator[_Case]:
    listing = subprocess.check_output([nvidia_tool("cuobjdump"), "-sass", _ZOO / "zoo.cubin"], text=True)
    works = [partial(open_program, _written(bench, f"{n}.sass", listing * n), Options(jobs=1)) for n in (10, 100)]
    yield _Case("listing: 600 functions", "60", *works, 10)
    exports = [synthetic.repeated_export(_EXPORT, times, bench.scratch) for times in (500, 5000)]
    yield _Case("nsys: 55,000 launches", "5,500", *(partial(load_profile, export) for export in exports), 10)


def analyze_fully(target: Path, *profiles: Path) -> None:
    program = open_program(target, Options(profiles=profiles, jobs=1))
    for analysis in program.analyze_all():
        encode(function_json(analysis, full=True))


def _written(bench: Bench, name: str, text: str) -> Path:
    path = bench.scratch / name
    path.write_text(text)
    return path


def _time_row(case: _Case, repeats: int) -> Row:
    case.small()  # Imports, and fills the cache on disk.
    case.large()
    # A shared machine's speed changes within seconds, so each run is compared only with its neighbour.
    pairs = [(_mean_cpu_seconds(case.large), _mean_cpu_seconds(case.small)) for _ in range(repeats)]
    slow, quick = sorted(pairs, key=lambda pair: pair[0] / pair[1])[repeats // 2]
    return Row(f"{case.work}, CPU time", slow, case.beside, quick, max_ratio=case.limit)


def _memory_row(case: _Case) -> Row:
    large, small = _allocated_mb(case.large), _allocated_mb(case.small)
    return Row(f"{case.work}, memory", large, case.beside, small, "MB", max_ratio=case.limit)


def _start_afresh() -> None:
    """Empty the memos, which a small input fits in and a large one does not."""
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith(("ikp_wb.disasm.", "ikp_wb.workbench.")) else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
    gc.collect()


def _mean_cpu_seconds(work: Callable[[], object]) -> float:
    seconds: list[float] = []
    while sum(seconds) < _LEAST_SECONDS:
        _start_afresh()
        # A full pass of the collector would charge the work for all that the benchmarks before it left.
        gc.freeze()
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
        gc.unfreeze()
    return mean(seconds)


def _allocated_mb(work: Callable[[], object]) -> float:
    _start_afresh()
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6
