"""Ten times the input may cost twelve times the time and the memory.

Measured inside this process, after the imports and with the disassembly cached, so that no fixed cost hides growth.
"""

import gc
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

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
_MAX_GROWTH = 1.2  # Of the cost per unit of input.


def run(bench: Bench) -> Iterator[Row]:
    os.environ["IKP_WB_CACHE"] = str(bench.scratch / "cache")
    for what, kernel in synthetic.KERNELS.items():
        paths = [_written(bench, f"{what}{steps}.ptx", kernel(steps)) for steps in (_STEPS, 10 * _STEPS)]
        sizes = [open_program(path).entries[0].instruction_count or 0 for path in paths]
        works = [partial(analyze_fully, path) for path in paths]
        yield from _growth(bench, f"{what}: {sizes[1]:,} instructions", f"{sizes[0]:,}", works, sizes[1] / sizes[0])
    samples = _ZOO / "ikp_cupti/pcsampling.json"
    texts = [synthetic.repeated_rows(samples, times) for times in (_ROW_REPEATS, 10 * _ROW_REPEATS)]
    sizes = [text.count('"pcOffset"') for text in texts]
    works = [partial(analyze_fully, _ZOO / "zoo.cubin", _written(bench, f"{len(t)}.json", t)) for t in texts]
    yield from _growth(bench, f"profile: {sizes[1]:,} rows", f"{sizes[0]:,}", works, 10)
    yield from _readers(bench)


def _readers(bench: Bench) -> Iterator[Row]:
    listing = subprocess.check_output([nvidia_tool("cuobjdump"), "-sass", _ZOO / "zoo.cubin"], text=True)
    works = [partial(open_program, _written(bench, f"{n}.sass", listing * n), Options(jobs=1)) for n in (10, 100)]
    yield from _growth(bench, "listing: 600 functions", "60", works, 10)
    exports = [synthetic.repeated_export(_EXPORT, times, bench.scratch) for times in (500, 5000)]
    yield from _growth(bench, "nsys: 55,000 launches", "5,500", [partial(load_profile, e) for e in exports], 10)


def analyze_fully(target: Path, *profiles: Path) -> None:
    program = open_program(target, Options(profiles=profiles, jobs=1))
    for analysis in program.analyze_all():
        encode(function_json(analysis, full=True))


def _written(bench: Bench, name: str, text: str) -> Path:
    path = bench.scratch / name
    path.write_text(text)
    return path


def _growth(
    bench: Bench, work: str, beside: str, works: Sequence[Callable[[], object]], factor: float
) -> Iterator[Row]:
    small, large = works
    limit = round(factor * _MAX_GROWTH, 1)
    pairs = [(_cpu_seconds(large), _cpu_seconds(small)) for _ in range(bench.repeats + 1)]
    slow, quick = map(min, zip(*pairs, strict=True))
    yield Row(f"{work}, CPU time", slow, beside, quick, max_ratio=limit)
    yield Row(f"{work}, memory", _allocated_mb(large), beside, _allocated_mb(small), "MB", max_ratio=limit)


def _start_afresh() -> None:
    """Empty the memos, which a small input fits in and a large one does not."""
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith(("ikp_wb.disasm.", "ikp_wb.workbench.")) else ():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
    gc.collect()


def _cpu_seconds(work: Callable[[], object]) -> float:
    _start_afresh()
    started = time.process_time()
    work()
    return time.process_time() - started


def _allocated_mb(work: Callable[[], object]) -> float:
    _start_afresh()
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6
