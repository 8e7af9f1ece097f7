"""100 million lane accesses must be analysed in a minute and 2 GB, and ten times as many in no more memory.

With no GPU, a generator stands in for the tracer.
"""

import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.harness import Bench, Row
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.locality import analyze_trace
from ikp_wb.workbench.model.accesses import ACCESS, CacheSizes, Site, Span, Trace
from ikp_wb.workbench.record.tracing import CHUNK

_LANE_ACCESSES = 100_000_000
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


def run(_bench: Bench) -> Iterator[Row]:
    (seconds, peak), (more_seconds, more_peak) = (_in_own_process(n * _LANE_ACCESSES) for n in (1, 10))
    yield Row("analyse 100 million lane accesses", seconds, "a minute", _MOST_SECONDS, "s", 1, None, peak, _MOST_MB)
    work = "ten times as many"
    yield Row(work, more_seconds, "100 million", seconds, "s", _MOST_GROWTH, None, more_peak, round(_NOISE * peak))


def _in_own_process(lane_accesses: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_cpu_seconds_and_mb, lane_accesses).result()


def _cpu_seconds_and_mb(lane_accesses: int) -> tuple[float, float]:
    started = time.process_time()
    analyze_trace(Trace("generated", _SITES, lambda: _chunks(lane_accesses // 32), _SPANS, _CACHES))
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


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
