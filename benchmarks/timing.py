"""What timing four regions costs a tiled GEMM. It needs a GPU, and gives no rows without one."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import Bench, Row
from ikp_wb.native.errors import NativeError
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.program import Options, open_program
from ikp_wb.workbench.record.gpu import find_driver
from ikp_wb.workbench.recording.files import open_recording
from tests.timing_samples import TIMING, build, record, run_alone

_MOST_SLOWDOWN = 1.05
_PLAIN = "no timing"
_SIMPLE = "-DSIMPLE"


def run(bench: Bench) -> Iterator[Row]:
    try:
        find_driver()
    except (WorkbenchError, NativeError):
        print("timing: there is no GPU, so it is left out", file=sys.stderr)
        return
    builds = [(*size, *timing) for size in ((), (_SIMPLE,)) for timing in ((), (TIMING,), (TIMING, "-DSPLIT_LOAD"))]
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(lambda flags: build("gemm", bench.scratch, *flags), builds))
    yield from _compare("GEMM", programs[:3], bench.repeats, _MOST_SLOWDOWN)
    every_block = _timed_ms(programs[1], 1, "--timing-blocks", "all", "--timing-capacity", "32")
    yield Row("GEMM, every block timed", every_block, _PLAIN, _alone_ms(programs[0]), "ms")
    # A marker every few instructions is the worst case, and has no target.
    yield from _compare("simple GEMM", programs[3:], bench.repeats, None)


def _compare(name: str, programs: Sequence[Path], launches: int, most: float | None) -> Iterator[Row]:
    plain, timed, split = programs
    base = _alone_ms(plain)
    yield Row(f"{name}, timing build without record", _alone_ms(timed), _PLAIN, base, "ms", most)
    for regions, program in (("load, wait", timed), ("load_a, load_b", split)):
        work = f"{name}, timed: {regions}, compute, store"
        yield Row(work, _timed_ms(program, launches), _PLAIN, base, "ms", most)
        yield Row(work, _registers(program), _PLAIN, _registers(plain), "registers")


def _alone_ms(program: Path) -> float:
    return run_alone(program)["gemm"].event_ns / 1e6


def _timed_ms(program: Path, launches: int, *options: str) -> float:
    """Return the mean timed launch by the GPU's clock, which the CUDA events of the other runs read too."""
    recording = program.with_name("gemm.ikp")
    chosen = "--counts", "none", "--timing-skip", "5", "--timing-launches", launches
    record(program, recording, "--force", *chosen, *options)
    (process,) = open_recording(recording).processes
    ((group,),) = (function.groups for function in process.functions)
    assert group.slowed.count == launches, group.slowed
    return group.slowed.total_ns / launches / 1e6


def _registers(program: Path) -> int:
    (entry,) = open_program(program, Options()).select("gemm")
    assert entry.info.registers is not None
    return entry.info.registers
