"""A function's regions and its hottest lines."""

from typing import NamedTuple

from ikp_wb.workbench.analysis.code.regions import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.queries.hot import heaviest, hot_lines
from ikp_wb.workbench.reports.html.code import file_names
from ikp_wb.workbench.reports.html.places import Link, Places
from ikp_wb.workbench.reports.html.tables import ShownTable, StackedBars, pick, records, shown_table, stacked_bars
from ikp_wb.workbench.reports.table import Column, Kind, Table
from ikp_wb.workbench.reports.topics import TABLES

_CHARTED = 12
_HOT_LINES = 10
_FIGURES = {
    "instruction_count": "instructions",
    "issue_share": "issues",
    "sample_share": "waited here",
    "blamed_share": "waited for it",
    "top_stall": None,
    "lanes": None,
    "coalescing": "sectors/ideal",
    "bank_conflicts": "bank ways",
}
_WORK = {"global_bytes": None, "shared_bytes": None, "local_bytes": None, "flops": "FLOPs", "flops_per_byte": "FLOP/B"}


class Regions(NamedTuple):
    charts: list[StackedBars]
    table: ShownTable
    doubtful: list[Region]
    lines: ShownTable


def regions(analysis: FunctionAnalysis, places: Places) -> Regions:
    found = list(analysis.regions)
    table = pick(TABLES["regions"](analysis), {"name": "region", "origin": "kind", **_FIGURES, **_WORK})

    def label(region: Region) -> Link:
        if not region.offsets:
            return Link(region.name, depth=region.depth)
        return places.link(
            places.add_group(f"region:{region.name}", region.offsets, region.name), region.name, region.depth
        )

    charted = heaviest(analysis, [*analysis.regions.user, *analysis.regions.roles, *analysis.regions.loops], _CHARTED)
    bars = [
        (Link("whole function"), analysis.measure()),
        *((label(region), analysis.measure(region.offsets)) for region in charted),
    ]
    mix_title = f"Instruction mix by pipe, in {'counted issues' if analysis.is_counted else 'instructions'}"
    charts = (
        stacked_bars("Samples by stall reason", [(name, each.stalls or {}) for name, each in bars], stall_meaning),
        stacked_bars(mix_title, [(name, each.mix) for name, each in bars], lambda _pipe: ""),
    )
    return Regions(
        list(filter(None, charts)),
        shown_table(table, first=lambda row, _text: label(found[row])),
        [region for region in found if region.possible],
        _hot_lines(analysis, places),
    )


def _hot_lines(analysis: FunctionAnalysis, places: Places) -> ShownTable:
    every = TABLES["lines"](analysis)
    table = pick(every, {"file": None, "source": None, **_FIGURES})
    rows = {(each["file"], each["line"]): row for each, row in zip(records(every), table.rows, strict=True)}
    names = file_names(analysis)
    hottest = hot_lines(analysis)[:_HOT_LINES]

    def label(row: int, _text: str) -> Link:
        file, line, offsets, *_ = hottest[row]
        name = f"{names.get(file, file)}:{line}"
        return places.link(places.add_group(name, offsets, name), name)

    columns = [*table.columns, Column("called", Kind.SHARE, "in subroutines")]
    return shown_table(
        Table(columns, [[*rows[hot.file, hot.line], hot.called or None] for hot in hottest]), first=label
    )
