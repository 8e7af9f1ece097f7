"""The first view of a report on several functions: where the run's time went, and what is worth fixing."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.findings import Found, found_in, ranked
from ikp_wb.workbench.queries.launchers import TITLES, UNNAMED, Grouping, groupings, launchers, site_label
from ikp_wb.workbench.queries.limits import unit_name
from ikp_wb.workbench.queries.overview import Kernel, Overview
from ikp_wb.workbench.queries.overview_cells import cells, legend
from ikp_wb.workbench.reports.html.places import Link, address
from ikp_wb.workbench.reports.html.tables import ShownTable, shown_table, worded_table
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table
from ikp_wb.workbench.support.figures import NOT_MEASURED, format_count, format_duration, format_share

Views = Mapping[Entry, str]  # The id of each function's view, for those that the page holds.

_FUNCTION_COLUMNS = (
    Column("function", Kind.TEXT),
    Column("arch", Kind.TEXT),
    *map(Column, ("registers", "stack_bytes", "shared_bytes", "instructions", "spill_sites")),
    Column("bound by", Kind.TEXT),
)
_KERNEL_COLUMNS = (
    *(Column(title, Kind.TEXT) for title in ("kernel", "library")),
    Column("share", Kind.SHARE),
    *map(Column, ("time", "launches", "a launch", "spread", "warps/SM", "grid x block")),
    *(Column(title, Kind.TEXT) for title in ("top finding", "launched from")),
)


class Listed(NamedTuple):
    found: Found[Any]
    link: Link


class Front(NamedTuple):
    facts: Sequence[Fact]
    findings: list[Listed]
    minor_findings: list[Listed]
    kernels: ShownTable | None
    legend: str
    launchers: dict[str, ShownTable]  # By what they are: "launch site", "NVTX range".
    functions: ShownTable
    without_findings: str = "No findings."


def front(analyses: Sequence[FunctionAnalysis], views: Views, run: Overview | None) -> Front:
    """The findings of `run` know their functions by their entries."""

    def listed(found: Found[Any]) -> Listed:
        return Listed(found, Link(found.function.display_name, _finding_address(found, views)))

    functions = _functions(analyses, views)
    if run is None:
        found = ranked(each for analysis in analyses for each in found_in(analysis, analysis.entry))
        return Front((), list(map(listed, found)), [], None, "", {}, functions)
    top = run.top_findings(most=len(run.findings))
    return Front(
        facts=run.facts,
        findings=list(map(listed, top)),
        minor_findings=[listed(each) for each in run.findings if each not in top],
        kernels=worded_table(_KERNEL_COLUMNS, [_kernel_row(run, kernel, views) for kernel in run.kernels]),
        legend=legend(run, run.kernels),
        launchers={TITLES[by]: _launchers(run, by, views) for by in groupings(run)[1:]},
        functions=functions,
        without_findings=run.without_top_findings,
    )


def _finding_address(found: Found[Any], views: Views) -> str:
    return address(views[found.function], "findings", found.finding.id)


def _kernel_link(kernel: Kernel, views: Views) -> Link:
    return Link(kernel.name, f"#{views[kernel.entry]}" if kernel.entry and kernel.entry in views else None)


def _kernel_row(run: Overview, kernel: Kernel, views: Views) -> list[tuple[Cell, Link]]:
    words, spread = cells(run, kernel), kernel.spread_ns
    figures = (
        (kernel.share, words.share),
        (kernel.time_ns or None, words.time),
        (kernel.launches, words.launches),
        (kernel.typical_ns or None, words.typical),
        (spread[1] / max(spread[0], 1) if spread else None, words.spread),
        (kernel.warps.count if kernel.warps else None, words.warps),
        (kernel.groups[0].shape.blocks if kernel.groups else None, words.shape),
    )
    finding = Link(words.finding, _finding_address(kernel.findings[0], views)) if words.finding else Link("")
    names = finding, Link(site_label(kernel.sites[0]) if kernel.sites else "")
    return [
        (kernel.name, _kernel_link(kernel, views)),
        (kernel.library or "", Link(kernel.library or "")),
        *((value, Link(text or NOT_MEASURED)) for value, text in figures),
        *((link.text, link) for link in names),
    ]


def _launchers(run: Overview, by: Grouping, views: Views) -> ShownTable:
    figures = Column("share", Kind.SHARE), *map(Column, ("time", "launches", "kernels"))
    rows: list[list[tuple[Cell, Link]]] = [
        [
            (each.label or UNNAMED[by], Link(each.label or UNNAMED[by])),
            (each.share, Link(format_share(each.share))),
            (each.time_ns, Link(format_duration(each.time_ns))),
            (each.launches, Link(format_count(each.launches))),
            (len(each.parts), Link(format_count(len(each.parts)))),
            (each.parts[0].kernel.name, _kernel_link(each.parts[0].kernel, views)),
        ]
        for each in launchers(run, by)
    ]
    return worded_table((Column(TITLES[by], Kind.TEXT), *figures, Column("longest kernel", Kind.TEXT)), rows)


def _functions(analyses: Sequence[FunctionAnalysis], views: Views) -> ShownTable:
    rows = [
        (
            *(each.entry.display_name, each.entry.arch),
            *(each.entry.info.registers, each.entry.info.stack_bytes, each.entry.info.known_shared_bytes),
            *(len(each.code.instructions), len(each.spills.sites)),
            unit_name(each.limiter.unit) if each.limiter else None,
        )
        for each in analyses
    ]

    def link(row: int, name: str) -> Link:
        return Link(name, f"#{views[analyses[row].entry]}")

    return shown_table(Table(_FUNCTION_COLUMNS, rows), first=link, most=len(rows))
