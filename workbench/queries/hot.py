"""Where a function's time goes: its costliest source lines and its heaviest regions."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.regions import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.region_metrics import RegionMetrics
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES


class HotLine(NamedTuple):
    file: str
    line: int
    offsets: Collection[Offset]
    figures: RegionMetrics
    called: float = 0  # Its share of the subroutines that it and other lines call.

    @property
    def cost(self) -> float:
        """What was blamed on it, or without samples its issues. A line that only waits counts for half."""
        figures = self.figures
        if figures.blamed_share is None:
            return (figures.issue_share or 0) + self.called
        return max(figures.blamed_share, (figures.sample_share or 0) / 2) + self.called


def hot_lines(analysis: FunctionAnalysis) -> list[HotLine]:
    """Return the source lines that have a measured cost, the costliest first."""
    if not analysis.is_counted and analysis.blame is None:
        return []
    lines = (
        HotLine(*line, offsets, analysis.measure(offsets), sum(called_shares(analysis, offsets).values()))
        for line, offsets in analysis.by_line.items()
    )
    return sorted((line for line in lines if line.cost), key=lambda line: -line.cost)


def called_shares(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> dict[Routine, float]:
    """Return the share of the samples, or else of the issues, that some code causes in each of ptxas's subroutines."""
    shares = {}
    for routine, part in analysis.callers.called_from(offsets).items():
        figures = analysis.measure(analysis.callers.offsets_of(routine))
        if share := figures.issue_share if figures.blamed_share is None else figures.blamed_share:
            shares[routine] = share * part
    return shares


def heaviest(analysis: FunctionAnalysis, regions: Iterable[Region], most: int) -> list[Region]:
    """Return the `most` heaviest regions, in the order given. An outer loop outweighs those inside it."""

    def weight(region: Region) -> float:
        offsets = region.offsets
        return share_of(analysis, offsets) if analysis.measured.values else sum(map(analysis.weight, offsets))

    regions = list(regions)
    kept = set(sorted(regions, key=weight, reverse=True)[:most])
    return [region for region in regions if region in kept]


def share_of(analysis: FunctionAnalysis, offsets: Collection[Offset]) -> float:
    """Return a part of the function by the best measure at hand, which `share_basis` names."""
    for metric in (SAMPLES, EXECUTED):
        if whole := analysis.totals().get(metric):
            return (analysis.measured.total(metric, offsets) or 0) / whole
    return len(offsets) / len(analysis.code.instructions)


def share_basis(analysis: FunctionAnalysis) -> str:
    return "samples" if analysis.totals().get(SAMPLES) else "issues" if analysis.is_counted else "instructions"
