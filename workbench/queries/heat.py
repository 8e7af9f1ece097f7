"""The per-instruction figures that a view can paint as heat."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import repeat

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.support.figures import format_count, format_share


class Measure(StrEnum):
    SAMPLES = "samples"
    EXECUTED = "executed"
    IDLE_LANES = "idle lanes"
    EXTRA_SECTORS = "extra sectors"
    EXTRA_WAVEFRONTS = "extra wavefronts"
    ESTIMATED = "estimated issues"
    REGISTERS = "live registers"


_FULL_HEAT_SHARE = 0.25
# Each is the first metric, times a factor, less the second.
_EXCESS = {
    Measure.IDLE_LANES: (metrics.EXECUTED, WARP_LANES, metrics.THREAD_EXECUTED),
    Measure.EXTRA_SECTORS: (metrics.GLOBAL_SECTORS, 1, metrics.GLOBAL_SECTORS_IDEAL),
    Measure.EXTRA_WAVEFRONTS: (metrics.SHARED_WAVEFRONTS, 1, metrics.SHARED_WAVEFRONTS_IDEAL),
}


@dataclass(frozen=True, eq=False)
class Heat:
    measure: Measure
    values: Mapping[Offset, int]

    @cached_property
    def total(self) -> int:
        return sum(self.values.values())

    @cached_property
    def peak(self) -> int:
        return max(self.values.values(), default=0)

    @property
    def is_even(self) -> bool:
        """Whether all the instructions of a block have about the same."""
        return self.measure in (Measure.EXECUTED, Measure.ESTIMATED, Measure.IDLE_LANES)

    def at(self, offset: Offset) -> int:
        return self.values.get(offset, 0)

    def of(self, offsets: Iterable[Offset]) -> int:
        """Return the sum; of live registers, the most."""
        values = map(self.values.get, offsets, repeat(0))
        return max(values, default=0) if self.measure is Measure.REGISTERS else sum(values)

    def warmth(self, value: int, peak: int) -> float:
        """Return how hot a value is, from 0 to 1, among others that reach `peak`. In a flat profile nothing is hot."""
        scale = peak if self.measure is Measure.REGISTERS else max(peak, self.total * _FULL_HEAT_SHARE)
        return min(value / scale, 1) if scale else 0

    def hottest(self, offsets: Iterable[Offset]) -> Offset:
        """Return the hottest of some instructions; of equals, the first."""
        return max(offsets, key=lambda offset: (self.at(offset), -offset))

    def show(self, value: int, *, single: bool = False) -> str:
        """Return the value of a group, or of a `single` instruction, in at most six characters. ~ marks an estimate."""
        if single and self.measure is Measure.ESTIMATED:
            return f"~{format_count(value)}"
        if self.measure not in (Measure.SAMPLES, Measure.ESTIMATED):
            return format_count(value)
        share = format_share(value / self.total if self.total else 0)
        return f"~{share}" if self.measure is Measure.ESTIMATED and share[0].isdigit() else share


def measures_of(analysis: FunctionAnalysis) -> list[Measure]:
    """Return what can be shown of this function, the most telling first."""
    measured = analysis.measured
    return [
        *([Measure.SAMPLES] if measured.total(metrics.SAMPLES) else []),
        Measure.EXECUTED if analysis.is_counted else Measure.ESTIMATED,
        *(name for name, (actual, _, ideal) in _EXCESS.items() if measured.has(actual) and measured.has(ideal)),
        Measure.REGISTERS,
    ]


def heat_of(analysis: FunctionAnalysis, measure: Measure, *, blamed: bool = False) -> Heat:
    """With `blamed`, samples count against what a warp waited for, not where it waited."""
    columns, offsets = analysis.measured.values, analysis.code.index_of
    if measure is Measure.SAMPLES:
        return Heat(measure, analysis.blame.samples if blamed and analysis.blame else columns[metrics.SAMPLES])
    if measure is Measure.REGISTERS:
        return Heat(measure, dict(zip(offsets, analysis.pressure.live, strict=True)))
    if measure in _EXCESS:
        actual, factor, ideal = _EXCESS[measure]
        excess = ((at, value * factor - columns[ideal].get(at, 0)) for at, value in columns[actual].items())
        return Heat(measure, {at: value for at, value in excess if value > 0})
    if measure is Measure.EXECUTED:
        return Heat(measure, columns[metrics.EXECUTED])
    weights = ((block, analysis.weight(block.start)) for block in analysis.code.cfg.blocks)
    return Heat(measure, {each.offset: weight for block, weight in weights for each in block.instructions})
