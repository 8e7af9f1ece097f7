"""What limits a kernel: how busy each unit is, its speed of light, and its roofline."""

import math
from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.counters import Counters
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.limits import Roof, busy_units, counter_facts, roofs, unit_name
from ikp_wb.workbench.support.figures import format_rate

_LEFT, _RIGHT, _TOP, _BOTTOM = 84, 580, 12, 230  # The roofline's axes, in the picture's units.
_Point = tuple[float, float]


class DrawnRoof(NamedTuple):
    roof: Roof
    line: list[_Point]  # Up DRAM's slope, then level at the arithmetic's peak.
    point: _Point  # Where the kernel is.
    label: str


class Roofline(NamedTuple):
    across: dict[float, str]  # The ticks, by their x.
    up: dict[float, str]
    roofs: list[DrawnRoof]
    dram: str


class Limits(NamedTuple):
    units: dict[str, float]  # Each one's share of its peak.
    basis: str
    speed_of_light: dict[str, float]
    facts: list[Fact]
    roofline: Roofline | None


def limits(analysis: FunctionAnalysis) -> Limits | None:
    (loads, basis), counters = busy_units(analysis), analysis.measured.counters
    units = {unit_name(load.unit): load.share_of_peak for load in loads}
    if counters is None:
        return Limits(units, basis, {}, [], None) if units else None
    shares = {"compute": counters.compute_share, "memory": counters.memory_share}
    known = {name: share for name, share in shares.items() if share is not None}
    return Limits(units, basis, known, list(counter_facts(counters)), _roofline(counters))


def _roofline(counters: Counters) -> Roofline | None:
    """Both axes are logarithmic, in whole powers of ten. Arithmetic with no DRAM traffic has no place on them."""
    placed = {roof: roof.point.intensity for roof in roofs(counters) if roof.point.intensity}
    if not placed or not (dram := counters.dram_peak_bytes_per_second):
        return None
    peaks = [roof.point.peak_flops_per_second for roof in placed]
    across = _powers_around([*placed.values(), *(peak / dram for peak in peaks)])
    up = _powers_around([*peaks, *(roof.point.flops_per_second for roof in placed)])

    def x(intensity: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log10(intensity) - across[0]) / (len(across) - 1), 1)

    def y(rate: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (math.log10(rate) - up[0]) / (len(up) - 1), 1)

    foot = max(10.0 ** across[0], 10.0 ** up[0] / dram)  # Where the slope enters the picture.
    drawn = [
        DrawnRoof(
            roof,
            line=[(x(foot), y(foot * dram)), (x(peak / dram), y(peak)), (_RIGHT, y(peak))],
            point=(x(intensity), y(roof.point.flops_per_second)),
            label=f"{roof.point.arithmetic}, {format_rate(peak, 'OP')}",
        )
        for (roof, intensity), peak in zip(placed.items(), peaks, strict=True)
    ]
    return Roofline(
        {x(10.0**power): f"{10.0**power:g}" for power in across},
        {y(10.0**power): format_rate(10.0**power, "OP") for power in up},
        drawn,
        format_rate(dram, "B"),
    )


def _powers_around(values: list[float]) -> range:
    """Return the powers of ten of an axis that leaves some room around the values."""
    return range(math.floor(math.log10(min(values) / 1.5)), math.ceil(math.log10(max(values) * 1.5)) + 1)
