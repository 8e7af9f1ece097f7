"""A kernel's row of the overview, in the words that every view for people shows."""

from collections.abc import Sequence
from typing import NamedTuple

from ikp_wb.workbench.queries.findings import saving_figure
from ikp_wb.workbench.queries.overview import Kernel, Overview
from ikp_wb.workbench.support.figures import format_count, format_duration, format_share


class Cells(NamedTuple):
    """None was not measured."""

    share: str | None
    time: str | None
    launches: str | None
    typical: str | None
    spread: str | None
    warps: str | None
    shape: str | None
    name: str
    library: str | None
    finding: str | None


def cells(overview: Overview, kernel: Kernel) -> Cells:
    about = "~" if overview.is_estimated else ""

    def time(nanoseconds: float | None) -> str | None:
        """An estimate of 0 says only that no sample fell in the kernel."""
        return about + format_duration(nanoseconds) if nanoseconds else None

    return Cells(
        share=None if kernel.share is None else format_share(kernel.share),
        time=time(kernel.time_ns),
        launches=None if kernel.launches is None else format_count(kernel.launches),
        typical=time(kernel.typical_ns),
        spread=_spread(kernel),
        warps=_warps(kernel),
        shape=_shape(kernel),
        name=kernel.name,
        library=kernel.library,
        finding=_top_finding(kernel),
    )


def legend(overview: Overview, shown: Sequence[Kernel]) -> str:
    """Explain the marks that these rows use."""
    rows = [cells(overview, kernel) for kernel in shown]
    notes = {
        "~ on a time: estimated from samples": any(row.time and overview.is_estimated for row in rows),
        "a launch is the median, and 80% of them lie within the spread": any(row.spread for row in rows),
        "<= at most, from the grid": any(kernel.warps and kernel.warps.basis == "grid" for kernel in shown),
        "+N other launch shapes": any(len(kernel.groups) > 1 for kernel in shown),
    }
    return "; ".join(note for note, used in notes.items() if used)


def _spread(kernel: Kernel) -> str | None:
    if kernel.spread_ns is None or not (median := kernel.typical_ns):
        return None
    low, high = kernel.spread_ns
    factor = max(high / median, median / max(low, 1))
    return f"{factor:.1f}x" if factor >= 2 else format_share(max(high - median, median - low) / median)


def _warps(kernel: Kernel) -> str | None:
    if (warps := kernel.warps) is None:
        return None
    count = f"{warps.count:.0f}" if warps.count >= 9.95 else f"{max(warps.count, 0.1):.1f}"
    return f"<={count}" if warps.basis == "grid" else count


def _shape(kernel: Kernel) -> str | None:
    if not kernel.groups:
        return None
    shape, others = kernel.groups[0].shape, len(kernel.groups) - 1
    return f"{shape.blocks:,} x {shape.threads}" + (f" +{others}" if others else "")


def _top_finding(kernel: Kernel) -> str | None:
    if not kernel.findings:
        return None
    finding = kernel.findings[0].finding
    return finding.rule + (f", saves {saving_figure(finding.saving)}" if finding.saving else "")
