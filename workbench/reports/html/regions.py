"""A function's regions and its hottest lines."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.queries.hot import heaviest, hot_lines
from ikp_wb.workbench.queries.outline import Item, mainloop_region, outline, structure, way_in
from ikp_wb.workbench.queries.places import region_place
from ikp_wb.workbench.reports.html.code import file_names
from ikp_wb.workbench.reports.html.places import Link, Places
from ikp_wb.workbench.reports.html.tables import ShownTable, StackedBars, pick, records, shown_table, stacked_bars
from ikp_wb.workbench.reports.table import Column, Kind, Table
from ikp_wb.workbench.reports.topics import TABLES

_CHARTED = 16
_HOT_LINES = 10
_SHARES = {"issue_share": "issues", "sample_share": "waited here", "blamed_share": "waited for it"}
_FIGURES = {
    "instruction_count": "instructions",
    **_SHARES,
    "top_stall": None,
    "lanes": None,
    "coalescing": "sectors/ideal",
    "bank_conflicts": "bank ways",
}
_ROLE_COLUMNS = Column("role", Kind.TEXT), *map(Column, ("setmaxnreg", "peak_registers", "spill_sites"))
_WORK = {"global_bytes": None, "shared_bytes": None, "local_bytes": None, "flops": "FLOPs", "flops_per_byte": "FLOP/B"}


class Regions(NamedTuple):
    charts: list[StackedBars]
    table: ShownTable
    whole_table: ShownTable  # Empty unless `table` leaves some regions out.
    doubtful: list[Item]  # Those of `table` that may own more instructions.
    lines: dict[str, ShownTable]  # The hottest, in each frame.
    roles: ShownTable


def regions(analysis: FunctionAnalysis, frames: Mapping[str, FunctionAnalysis], places: Places) -> Regions:
    table = pick(TABLES["regions"](analysis), {"name": "region", "origin": "kind", **_FIGURES, **_WORK})
    rows = dict(zip(analysis.regions, table.rows, strict=True))

    def table_of(items: Sequence[Item]) -> ShownTable:
        chosen = Table(table.columns, [rows[item.region] for item in items])
        return shown_table(chosen, first=lambda row, _text: _link(analysis, places, items[row]))

    telling, every, parts = outline(analysis), outline(analysis, everything=True), structure(analysis)
    charted = set(heaviest(analysis, (item.region for item in parts), _CHARTED))
    bars = [
        (Link("whole function"), analysis.measure()),
        *((_link(analysis, places, it), analysis.measure(it.region.offsets)) for it in parts if it.region in charted),
    ]
    mix_title = f"Instruction mix by pipe, in {'counted issues' if analysis.is_counted else 'instructions'}"
    charts = (
        stacked_bars("Samples by stall reason", [(name, each.stalls or {}) for name, each in bars], stall_meaning),
        stacked_bars(mix_title, [(name, each.mix) for name, each in bars], lambda _pipe: ""),
    )
    return Regions(
        list(filter(None, charts)),
        table_of(telling),
        table_of(every if len(every) > len(telling) else []),
        [item for item in telling if item.region.possible],
        {name: _hot_lines(framed, places) for name, framed in frames.items()},
        shown_table(
            Table(_ROLE_COLUMNS, [(it.name, it.budget, it.peak_registers, it.spill_sites) for it in analysis.roles])
        ),
    )


def mainloop_link(analysis: FunctionAnalysis, places: Places) -> Link | None:
    region = mainloop_region(analysis)
    return _link(analysis, places, Item(region, 0, region.name)) if region else None


def _link(analysis: FunctionAnalysis, places: Places, item: Item) -> Link:
    region, text = item.region, f"{item.label} (mainloop)" if item.is_mainloop else item.label
    if not region.offsets:
        return Link(text, depth=item.depth)
    start = way_in(analysis, region)
    lead = {} if start is None else {"lead": hex(start)}
    place = places.add_group(region_place(analysis, region).id, region.offsets, item.label, **lead)
    return places.link(place, text, item.depth)


def _hot_lines(analysis: FunctionAnalysis, places: Places) -> ShownTable:
    if not (hottest := hot_lines(analysis)[:_HOT_LINES]):
        return ShownTable([], [], 0)
    every = TABLES["lines"](analysis)
    table = pick(every, {"file": None, **_SHARES, "source": None, **_FIGURES})  # A long line hides no share.
    rows = {(each["file"], each["line"]): row for each, row in zip(records(every), table.rows, strict=True)}
    names = file_names(analysis)

    def label(row: int, _text: str) -> Link:
        file, line, offsets, *_ = hottest[row]
        name = f"{names.get(file, file)}:{line}"
        return places.link(places.add_group(name, offsets, name), name)

    columns = [*table.columns, Column("called", Kind.SHARE, "in subroutines")]
    return shown_table(
        Table(columns, [[*rows[hot.file, hot.line], hot.called or None] for hot in hottest]), first=label
    )
