"""What limits a kernel: its sentence, how busy each unit is, its hardware counters and its roofline."""

from collections.abc import Iterator
from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.counters import Counters, RooflinePoint
from ikp_wb.workbench.model.limiter import Load, Unit
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.totals import total_facts
from ikp_wb.workbench.support.figures import format_amount, format_duration, format_rate, format_share

UNIT_NAMES = {
    Unit.ISSUE: "issue slots",
    Unit.FP32: "FP32 pipe",
    Unit.FP16: "FP16 pipe",
    Unit.FP64: "FP64 pipe",
    Unit.INTEGER: "integer pipe",
    Unit.SPECIAL: "special functions",
    Unit.TENSOR: "tensor cores",
    Unit.SHARED: "shared memory",
    Unit.L1: "L1",
    Unit.L2: "L2",
    Unit.DRAM: "DRAM",
    Unit.BLOCK_LAUNCH: "block launch",
}
_BASES = {"counters": "by hardware counters", "derived": "derived from counts, time and the GPU's rates"}
_IDLE = 0.005


class Roof(NamedTuple):
    """The most that one kind of arithmetic could do at its intensity."""

    point: RooflinePoint
    flops_per_second: float
    is_dram: bool  # DRAM's bandwidth sets it, and not the arithmetic's own peak.

    @property
    def share(self) -> float:
        return self.point.flops_per_second / self.flops_per_second


def limit_sentence(analysis: FunctionAnalysis) -> str | None:
    """Return what limits a kernel, or why that is not known. A device function has no limit of its own."""
    if limiter := analysis.limiter:
        return limiter.sentence
    if analysis.code.info.kind != "kernel":
        return None
    measured = analysis.measured
    if not (measured.values or analysis.time):
        return "to learn what limits it, profile it with `ikp-wb record`"
    counts = analysis.evidence.counts
    if not (analysis.time and analysis.time.source):
        reason = "the profile has no time for it; `replay` times a capture, and `record --deep` a kernel that runs once"
    elif counts is None:
        reason = "it was counted on unlike launches" if measured.counts else "it was not counted"
    else:
        reason = "the GPU's rates are not known" if counts.exact else "its counts are not exact"
    return f"what limits it is unknown: {reason}"


def unit_name(unit: Unit) -> str:
    return UNIT_NAMES.get(unit, unit.value)


def busy_units(analysis: FunctionAnalysis) -> tuple[list[Load], str]:
    """Return the units that do any work, the busiest first, and how that is known."""
    limiter, counters = analysis.limiter, analysis.measured.counters
    loads = limiter.loads if limiter else counters.loads if counters else ()
    return [load for load in loads if load.share_of_peak >= _IDLE], _BASES[limiter.basis if limiter else "counters"]


def counter_facts(counters: Counters) -> Iterator[Fact]:
    """Yield the speed of light, DRAM's traffic, the caches' hit rates, achieved occupancy and the roofline."""
    if counters.compute_share is not None or counters.memory_share is not None:
        shares = f"compute {format_share(counters.compute_share)}, memory {format_share(counters.memory_share)}"
        yield Fact("speed of light", f"{shares} of peak")
    if counters.dram_read_bytes is not None and counters.dram_written_bytes is not None:
        yield Fact("DRAM", _dram(counters, counters.dram_read_bytes, counters.dram_written_bytes))
    if counters.l1_hit_rate is not None or counters.l2_hit_rate is not None:
        yield Fact("hit rates", f"L1 {format_share(counters.l1_hit_rate)}, L2 {format_share(counters.l2_hit_rate)}")
    if counters.achieved_occupancy is not None:
        yield Fact("occupancy", f"{format_share(counters.achieved_occupancy)} achieved")
    yield from (Fact("roofline", _describe_roof(roof)) for roof in roofs(counters))
    yield from total_facts(counters.totals) if counters.totals else ()
    launch = f" of {format_duration(counters.duration_ns)}" if counters.duration_ns else ""
    clock = f" at {format_amount(counters.sm_clock_hz, 'Hz')}" if counters.sm_clock_hz else ""
    yield Fact("counters", f"{counters.tool}, one launch{launch}{clock}")


def roofs(counters: Counters) -> list[Roof]:
    found = []
    for point in counters.roofline:
        by_dram = (point.intensity or 0) * (counters.dram_peak_bytes_per_second or 0)
        is_dram = 0 < by_dram < point.peak_flops_per_second
        found.append(Roof(point, by_dram if is_dram else point.peak_flops_per_second, is_dram))
    return found


def _dram(counters: Counters, read: float, written: float) -> str:
    text = f"{format_amount(read, 'B')} read, {format_amount(written, 'B')} written"
    if counters.duration_ns:
        text += f"; {format_rate((read + written) / counters.duration_ns * 1e9, 'B')}"
    if counters.dram_peak_bytes_per_second:
        text += f" of {format_rate(counters.dram_peak_bytes_per_second, 'B')}"
    return text


def _describe_roof(roof: Roof) -> str:
    point = roof.point
    unit = "OP" if "int" in point.arithmetic else "FLOP"
    intensity = "with no DRAM traffic" if point.intensity is None else f"at {_figure(point.intensity)} {unit}/byte"
    whose = "DRAM's" if roof.is_dram else "its own"
    return (
        f"{point.arithmetic} {format_rate(point.flops_per_second, unit)} {intensity}: "
        f"{format_share(roof.share)} of {whose} roof, {format_rate(roof.flops_per_second, unit)}"
    )


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
