"""A kernel's hardware counters, for one launch: its speed of light, and its place on a roofline.

CUPTI and Nsight Compute give a metric the same name, so `counters_from` reads both.
"""

import math
from collections.abc import Iterator, Mapping

from msgspec import Struct

from ikp_wb.workbench.model.limiter import Load, Unit
from ikp_wb.workbench.model.totals import KernelTotals, totals_from

_OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
_DURATION = "gpu__time_duration.sum"
_CLOCK = "sm__cycles_elapsed.avg.per_second"
_COMPUTE = f"sm__throughput{_OF_PEAK}"
_MEMORY = f"gpu__compute_memory_throughput{_OF_PEAK}"
_DRAM_READ = ("dram__bytes_read.sum", "dram__bytes_op_read.sum")  # The second is its name on sm_120.
_DRAM_WRITTEN = ("dram__bytes_write.sum", "dram__bytes_op_write.sum")
_L1_HITS = "l1tex__t_sector_hit_rate.pct"
_L2_HITS = "lts__t_sector_hit_rate.pct"
_L2_LOOKUPS = ("lts__t_sectors_lookup_hit.sum", "lts__t_sectors_lookup_miss.sum")
_OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
_UNITS = {
    Unit.ISSUE: f"sm__issue_active{_OF_PEAK}",
    Unit.FP32: f"sm__pipe_fma_cycles_active{_OF_PEAK}",
    Unit.FP64: f"sm__pipe_fp64_cycles_active{_OF_PEAK}",
    Unit.INTEGER: f"sm__pipe_alu_cycles_active{_OF_PEAK}",
    Unit.SPECIAL: f"sm__inst_executed_pipe_xu{_OF_PEAK}",
    Unit.TENSOR: f"sm__pipe_tensor_cycles_active{_OF_PEAK}",
    Unit.SHARED: "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed",
    Unit.L1: f"l1tex__throughput{_OF_PEAK}",
    Unit.L2: f"lts__throughput{_OF_PEAK}",
    Unit.DRAM: f"gpu__dram_throughput{_OF_PEAK}",
}


class _Arithmetic(Struct, frozen=True):
    """The metrics that give one kind of arithmetic, each with the operations that it stands for."""

    name: str
    per_cycle: Mapping[str, int]
    peak_per_cycle: tuple[str, int]


def _scalar(name: str, letter: str) -> _Arithmetic:
    ran = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum.per_cycle_elapsed"
    weights = {ran.format(letter + opcode): weight for opcode, weight in (("add", 1), ("mul", 1), ("fma", 2))}
    return _Arithmetic(name, weights, (f"sm__sass_thread_inst_executed_op_{letter}fma_pred_on.sum.peak_sustained", 2))


def _tensor(name: str, path: str) -> _Arithmetic:
    metric = f"sm__ops_path_tensor_{path}_sparsity_off.sum"
    return _Arithmetic(f"tensor {name}", {f"{metric}.per_cycle_elapsed": 1}, (f"{metric}.peak_sustained", 1))


# From Hopper on, each kind of MMA instruction has a metric and a peak of its own.
_TENSOR_PATHS = {
    "bf16": [f"{unit}src_bf16_dst_fp32" for unit in ("", "op_hmma_", "op_hgmma_", "op_utchmma_")],
    "fp16": [*(f"{unit}src_fp16_dst_fp32" for unit in ("", "op_hmma_", "op_utchmma_")), "op_hgmma_src_fp16"],
    "tf32": [f"{unit}src_tf32_dst_fp32" for unit in ("", "op_hmma_", "op_hgmma_", "op_utchmma_")],
    "fp8": ["src_fp8", "src_fp8_dst_fp32", "op_utcqmma_src_fp4_fp6_fp8_dst_fp32"],
    "int8": [f"{unit}src_int8" for unit in ("", "op_imma_", "op_igmma_", "op_utcimma_")],
}
_ARITHMETIC = (
    _scalar("fp32", "f"),
    _scalar("fp64", "d"),
    *(_tensor(name, path) for name, paths in _TENSOR_PATHS.items() for path in paths),
)

# Every metric that `counters_from` reads. No GPU has them all.
METRIC_NAMES = (
    *(_DURATION, _CLOCK, _COMPUTE, _MEMORY, *_DRAM_READ, *_DRAM_WRITTEN, _L1_HITS, _L2_HITS, _OCCUPANCY),
    *_L2_LOOKUPS,
    *_UNITS.values(),
    *(metric for each in _ARITHMETIC for metric in (*each.per_cycle, each.peak_per_cycle[0])),
)


class RooflinePoint(Struct, frozen=True):
    """One kind of arithmetic. Its roof is the lesser of its peak, and `intensity` times DRAM's."""

    arithmetic: str  # "fp32", "tensor bf16", ...
    flops_per_second: float
    peak_flops_per_second: float
    intensity: float | None  # Operations for each byte of DRAM traffic. None if there was none.


class Counters(Struct, frozen=True):
    """Shares and rates run from 0 to 1. None was not measured."""

    tool: str  # "CUPTI" or "Nsight Compute".
    duration_ns: float | None = None  # Of the launch while the counters ran.
    sm_clock_hz: float | None = None
    compute_share: float | None = None  # Speed of light: how near their peak the SMs are.
    memory_share: float | None = None  # Likewise for the memory system.
    loads: tuple[Load, ...] = ()  # Each unit's share of its peak, the busiest first.
    dram_read_bytes: float | None = None
    dram_written_bytes: float | None = None
    dram_peak_bytes_per_second: float | None = None
    l1_hit_rate: float | None = None
    l2_hit_rate: float | None = None
    achieved_occupancy: float | None = None
    roofline: tuple[RooflinePoint, ...] = ()  # The arithmetic that ran, the nearest to its peak first.
    totals: KernelTotals | None = None  # Where the metrics have them, as Nsight Compute's do.


def counters_from(metrics: Mapping[str, float], tool: str) -> Counters | None:
    """Return the counters among NVIDIA's metrics, given in base units (ns, bytes, Hz, %), or None."""
    known = {name: metrics[name] for name in METRIC_NAMES if math.isfinite(metrics.get(name, math.nan))}
    totals = totals_from(metrics)
    if not (known.keys() - {_DURATION, _CLOCK} or totals):
        return None

    def share(name: str) -> float | None:
        return known[name] / 100 if name in known else None

    read, written = (next((known[n] for n in names if n in known), None) for names in (_DRAM_READ, _DRAM_WRITTEN))
    duration_ns, dram_share = known.get(_DURATION), share(_UNITS[Unit.DRAM])
    dram_rate = (
        (read + written) / duration_ns * 1e9 if read is not None and written is not None and duration_ns else None
    )
    loads = (Load(unit, known[name] / 100) for unit, name in _UNITS.items() if name in known)
    points = _roofline(known, dram_rate)
    return Counters(
        tool=tool,
        duration_ns=duration_ns,
        sm_clock_hz=known.get(_CLOCK),
        compute_share=share(_COMPUTE),
        memory_share=share(_MEMORY),
        loads=tuple(sorted(loads, key=lambda load: -load.share_of_peak)),
        dram_read_bytes=read,
        dram_written_bytes=written,
        dram_peak_bytes_per_second=dram_rate / dram_share if dram_rate and dram_share else None,
        l1_hit_rate=share(_L1_HITS),
        l2_hit_rate=_steadied(share(_L2_HITS), known) if tool == "CUPTI" else share(_L2_HITS),
        achieved_occupancy=share(_OCCUPANCY),
        roofline=tuple(sorted(points, key=lambda point: -point.flops_per_second / point.peak_flops_per_second)),
        totals=totals,
    )


def _steadied(l2_hit_rate: float | None, known: Mapping[str, float]) -> float | None:
    """L2 counts one thing at a time, so NVIDIA's rate divides one launch's hits by another's look-ups.

    Those vary by several per cent, and in a short kernel by far more. Misses hardly vary. They include sectors that
    were only fetched along, so with the hits they give the least that the rate can be.
    """
    hits, misses = (known.get(name) for name in _L2_LOOKUPS)
    if l2_hit_rate is None or not hits or misses is None:
        return l2_hit_rate
    return min(max(l2_hit_rate, hits / (hits + misses)), 1)


def _roofline(known: Mapping[str, float], dram_rate: float | None) -> Iterator[RooflinePoint]:
    clock = known.get(_CLOCK, 0)
    for arithmetic in _ARITHMETIC:
        rate = clock * sum(known.get(metric, 0) * weight for metric, weight in arithmetic.per_cycle.items())
        metric, weight = arithmetic.peak_per_cycle
        peak = clock * known.get(metric, 0) * weight
        if rate and peak and arithmetic.per_cycle.keys() <= known.keys():
            yield RooflinePoint(arithmetic.name, rate, peak, rate / dram_rate if dram_rate else None)
