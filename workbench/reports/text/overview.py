"""The run overview as text: the first screen of a recording's report, and of `record`'s summary."""

from collections.abc import Iterator, Sequence

from ikp_wb.workbench.queries.launchers import TITLES, UNNAMED, Grouping, Launcher, groupings, launchers
from ikp_wb.workbench.queries.overview import Kernel, Overview
from ikp_wb.workbench.queries.overview_cells import cells, legend
from ikp_wb.workbench.reports.table import Column, Kind, Table, format_table
from ikp_wb.workbench.reports.wrapping import wrapped
from ikp_wb.workbench.support.figures import format_duration, format_share, plural
from ikp_wb.workbench.support.text import printable

_TOP_LAUNCHERS = 5
_KERNEL_COLUMNS = (
    *(Column(title) for title in ("share", "time", "launches", "a launch", "spread", "warps/SM")),
    *(Column(title, Kind.TEXT) for title in ("grid x block", "kernel")),
)


def overview_lines(overview: Overview, *, full: bool = False) -> Iterator[str]:
    yield from summary_lines(overview)
    shown = overview.kernels if full else overview.top_kernels
    yield ""
    yield from kernel_lines(overview, shown)
    if notes := legend(overview, shown):
        yield from wrapped(notes, "  ", "  ")
    for grouping in groupings(overview)[1:]:
        yield ""
        yield from launcher_lines(launchers(overview, grouping), grouping, None if full else _TOP_LAUNCHERS)


def summary_lines(overview: Overview) -> Iterator[str]:
    for fact in overview.facts:
        yield from wrapped(str(fact), "", "  ")


def kernel_lines(overview: Overview, shown: Sequence[Kernel], more: str = "--full") -> Iterator[str]:
    yield from format_table(Table(_KERNEL_COLUMNS, [_row(overview, kernel) for kernel in shown]))
    listed = set(shown)
    if rest := [kernel for kernel in overview.kernels if kernel not in listed]:
        share = format_share(sum(kernel.share or 0 for kernel in rest))
        yield f"  ... and {plural(len(rest), 'more kernel')}, {share} of the time ({more})"


def _row(overview: Overview, kernel: Kernel) -> list[str | None]:
    row = cells(overview, kernel)
    name = row.name + (f"  [{row.library}]" if row.library else "") + (f"  <- {row.finding}" if row.finding else "")
    return [row.share, row.time, row.launches, row.typical, row.spread, row.warps, row.shape, name]


def launcher_lines(found: Sequence[Launcher], by: Grouping, limit: int | None) -> Iterator[str]:
    columns = (Column("share", Kind.SHARE), Column("time"), Column("launches"), Column(TITLES[by], Kind.TEXT))
    rows = [
        (each.share, format_duration(each.time_ns), each.launches, printable(each.label or UNNAMED[by]))
        for each in found
    ]
    yield from format_table(Table(columns, rows), limit)
