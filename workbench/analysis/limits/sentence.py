"""A limiter in words."""

from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.model.limiter import Load, Unit
from ikp_wb.workbench.support.figures import format_duration, format_share

_AT_THE_LIMIT = 0.9  # Of what the unit can attain.
# Each unit's name, and what relieves it.
_UNITS = {
    Unit.ISSUE: ("instruction issue", "running fewer instructions"),
    Unit.FP32: ("the FP32 pipe", "doing less arithmetic"),
    Unit.FP16: ("the FP16 pipe", "doing less arithmetic"),
    Unit.FP64: ("the FP64 pipe", "doing less in FP64"),
    Unit.INTEGER: ("the integer pipe", "doing less integer and logic work"),
    Unit.SPECIAL: ("the special-function pipe", "fewer conversions and special functions"),
    Unit.TENSOR: ("the tensor cores", "fewer or narrower matrix operations"),
    Unit.SHARED: ("shared memory", "fewer passes through it"),
    Unit.L1: ("L1", "fewer or better coalesced accesses"),
    Unit.L2: ("L2", "moving fewer sectors"),
    Unit.DRAM: ("DRAM", "moving fewer bytes"),
    Unit.ATOMICS: ("atomics on the same addresses", "fewer of them"),
    Unit.BLOCK_LAUNCH: ("block launch", "fewer blocks, each with more work"),
}
_WAITS = {
    "long_scoreboard": "global or local memory",
    "lg_throttle": "the queue to global and local memory",
    "short_scoreboard": "shared memory or special functions",
    "mio_throttle": "the queue to shared memory and special functions",
    "barrier": "barriers",
    "wait": "their own last results",
    "no_instructions": "their code to be fetched",
    "drain": "their stores to finish",
    "membar": "fences",
}


def unit_name(unit: Unit) -> str:
    return _UNITS[unit][0] if unit in _UNITS else "latency"


def bound_by(load: Load, usage: float, uneven: GridFill | None) -> str:
    """`uneven` is the grid, where it leaves some SMs much more of this unit's work than others."""
    name, relief = _UNITS[load.unit]
    if uneven:
        return (
            f"bound by {name} on the SMs with the most blocks, but at {format_share(load.share_of_peak)} of the "
            f"device's peak: {_describe_grid(uneven)}"
        )
    help_ = f"only {relief} will help" if usage >= _AT_THE_LIMIT else f"{relief} will help most"
    return f"bound by {name} at {_of_peak(load)}: {help_}"


def bound_by_latency(busiest: Load, stall: str | None, uneven: GridFill | None, *, is_partial: bool) -> str:
    load = f"the busiest unit, {unit_name(busiest.unit)}, is at {format_share(busiest.share_of_peak)} of its peak"
    if is_partial:
        return f"bound by latency, or by TMA, texture or tcgen05 work, which counts do not size: of the rest, {load}"
    reasons = [load]
    if stall in _WAITS:
        reasons.append(f"warps wait most for {_WAITS[stall]}")
    if uneven:
        reasons.append(_describe_grid(uneven))
    return f"bound by latency: {'; '.join(reasons)}"


def too_short(time_ns: float) -> str:
    return f"bound by its launch: it runs for {format_duration(time_ns)}, so only fewer launches will help"


def _of_peak(load: Load) -> str:
    whose = "their" if load.unit in (Unit.TENSOR, Unit.ATOMICS) else "its"
    return f"{format_share(load.share_of_peak)} of {whose} peak"


def _describe_grid(fill: GridFill) -> str:
    if fill.blocks < fill.sm_count:
        return f"only {fill.blocks} of {fill.sm_count} SMs get a block"
    return f"{fill.blocks:,} blocks do not divide evenly among {fill.sm_count} SMs"
