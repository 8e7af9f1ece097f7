"""100 million lane accesses must be traced and analysed in a minute and 2 GB, and ten times as many in no more memory.

With no GPU or no NVBit, a generator stands in for the tracer.
"""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

import ikp_wb
from benchmarks.harness import Bench, Row
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.locality import analyze_trace
from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.model.accesses import ACCESS, CacheSizes, Site, Span, Trace
from ikp_wb.workbench.record.tracing import CHUNK, tracer_variables
from tests.gpu.replaying import built
from tests.gpu.support import PROGRAMS

_LANE_ACCESSES = 100_000_000
_ACCESSES_A_TRIP = 1 << 22  # Of long_trace.cu.
_MOST_SECONDS, _MOST_MB = 60, 2000
_MOST_GROWTH, _NOISE = 12, 1.1
_SITES = [
    Site(Offset(0x10), "global", "load", 4),  # A stream.
    Site(Offset(0x20), "global", "load", 4),  # A random gather from 256 MiB, which is the costliest to analyse.
    Site(Offset(0x30), "shared", "load", 4),  # A tile's column.
    Site(Offset(0x40), "global", "store", 4),
]
_SPANS = [Span(f"parameter {number}", number << 40, number + 1 << 40) for number in (1, 2, 3)]
_CACHES = CacheSizes(256 << 10, 50 << 20, 2)


def run(bench: Bench) -> Iterator[Row]:
    program = _in_own_process(_program_to_trace, bench.scratch)

    def measured(lane_accesses: int) -> Any:
        if program:
            return _in_own_process(_traced, _in_own_process(_captured, program, lane_accesses), lane_accesses)
        return _in_own_process(_generated, lane_accesses)

    seconds, peak = measured(_LANE_ACCESSES)
    work = f"{'trace and analyse' if program else 'analyse a generated'} 100 million lane accesses"
    yield Row(work, seconds, "a minute", _MOST_SECONDS, "s", 1, None, peak, _MOST_MB)
    more_seconds, more_peak = measured(10 * _LANE_ACCESSES)
    work = "ten times as many"
    yield Row(work, more_seconds, "100 million", seconds, "s", _MOST_GROWTH, None, more_peak, round(_NOISE * peak))


def _in_own_process(work: Callable[..., Any], *arguments: object) -> Any:
    """A fork of this process would be weighed with it, and could not start CUDA if an earlier benchmark has."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def _peak_mb(*whose: int) -> float:
    return sum(resource.getrusage(each).ru_maxrss for each in whose) * 1024 / 1e6


def _program_to_trace(folder: Path) -> Path | None:
    try:
        tracer_variables(lambda _note: None)
    except USER_ERRORS as error:
        print(f"locality: a generator stands in for the tracer, since {error}", file=sys.stderr)
        return None
    program: Path = built(PROGRAMS / "long_trace.cu", folder)
    return program


def _captured(program: Path, lane_accesses: int) -> Path:
    trips = ceil(lane_accesses / _ACCESSES_A_TRIP)
    return ikp_wb.capture([program, str(trips)], output=program.with_name(f"{trips}.ikpc"))


def _traced(capture: Path, lane_accesses: int) -> tuple[float, float]:
    """Return the time of the whole `replay`, and the peak of this process plus that of its largest child."""
    started = time.perf_counter()
    recording = ikp_wb.replay(capture, capture.with_suffix(".ikp"), trace_memory=True)
    figures = time.perf_counter() - started, _peak_mb(resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    memory = ikp_wb.open(recording)["mixed"].analysis.memory
    assert memory
    assert sum(stream.lanes for stream in memory.locality.streams) >= lane_accesses
    return figures


def _generated(lane_accesses: int) -> tuple[float, float]:
    started = time.process_time()
    analyze_trace(Trace("generated", _SITES, lambda: _chunks(lane_accesses // 32), _SPANS, _CACHES))
    return time.process_time() - started, _peak_mb(resource.RUSAGE_SELF)


def _chunks(requests: int) -> Iterator[Any]:
    random, lanes = np.random.default_rng(0), np.arange(32)
    for first in range(0, requests, CHUNK):
        numbers = np.arange(first, first + CHUNK)
        warps, chunk = numbers[::4] // 4, np.zeros(CHUNK, ACCESS)
        chunk["site"], chunk["lanes"] = numbers % 4, 2**32 - 1
        chunk["warp"], chunk["block"], chunk["sm"] = numbers // 4 % 8, numbers // 32, numbers // 32 % 132
        addresses = chunk["addresses"]
        addresses[0::4] = _SPANS[0].start + 128 * warps[:, None] + 4 * lanes
        addresses[1::4] = _SPANS[1].start + 4 * random.integers(0, 1 << 26, (len(warps), 32))
        addresses[2::4] = 4 * (warps[:, None] % 32) + 128 * lanes
        addresses[3::4] = _SPANS[2].start + 128 * warps[:, None] + 4 * lanes
        yield chunk
