"""Spills and other local-memory traffic, register pressure and occupancy."""

from collections.abc import Iterator

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.spills import SpilledValue
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries import spills as query
from ikp_wb.workbench.reports.json.spills import sites, spill_cost
from ikp_wb.workbench.reports.table import Column, Kind, Table, format_table, table_of
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.support.text import printable

_VALUES_SHOWN = 4
_PLACES_SHOWN = 3
_PLACE_COLUMNS = (Column("file", Kind.TEXT), Column("line"), Column("loop", Kind.OFFSET), Column("regions", Kind.TEXT))
_COST_COLUMNS = (Column("executed"), Column("bytes_moved"), Column("samples"), Column("estimated_accesses"))
_SITE_COLUMNS = (
    Column("offset", Kind.OFFSET),
    Column("op", Kind.TEXT),
    Column("space", Kind.TEXT),
    Column("bytes"),
    Column("loop_depth"),
    Column("slot", Kind.OFFSET),
    Column("kind", Kind.TEXT),
    Column("value"),
    *_PLACE_COLUMNS,
    Column("executed"),
    Column("blamed_samples"),
)
_VALUE_COLUMNS = (
    Column("value", heading="#"),
    Column("space", Kind.TEXT),
    Column("slot", Kind.OFFSET),
    Column("bytes"),
    Column("made_by", Kind.TEXT),
    Column("made_at", Kind.TEXT),
    Column("stores"),
    Column("reloads"),
    Column("loop_depth"),
    *_COST_COLUMNS,
)
_PRESSURE_COLUMNS = (Column("offset", Kind.OFFSET), Column("live"), Column("spilled"), Column("demand"), Column("cap"))


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    lines = list(_brief(analysis) if detail is Detail.BRIEF else _report(analysis, detail is Detail.FULL))
    return ["Spills and registers", *("  " + printable(line) for line in lines)] if lines else []


def _brief(analysis: FunctionAnalysis) -> Iterator[str]:
    spilling = [query.spill_summary(analysis), query.register_peak(analysis)] if analysis.spills.sites else []
    return map(str, (*spilling, *query.other_traffic(analysis)))


def _report(analysis: FunctionAnalysis, full: bool) -> Iterator[str]:
    yield from map(str, query.register_facts(analysis, 20 if full else 3))
    yield from query.occupancy_steps(analysis.occupancy)
    if not (values := analysis.spills.values):
        return
    basis = "measured" if values[0].cost.is_measured else "estimated from loop depth"
    yield f"{plural(len(values), 'spilled value')}, the most costly first ({basis})"
    yield from format_table(_values_table(analysis), None if full else _VALUES_SHOWN)
    for number, value in enumerate(values if full else values[:1], 1):
        yield f"#{number}: {query.describe_value(analysis, value)}"
        yield from ("  " + line for line in query.history_lines(analysis, value, None if full else 2))


def _values_table(analysis: FunctionAnalysis) -> Table:
    rows = [
        (
            *(number, value.space.value, value.slot, value.bytes),
            " ".join(dict.fromkeys(_maker(analysis, origin) for origin in value.origins)),
            _made_at(analysis, value),
            *(len(value.stores), len(value.reloads), query.loop_depth(analysis, value)),
            *(getattr(spill_cost(value.cost), column.key) for column in _COST_COLUMNS),
        )
        for number, value in enumerate(analysis.spills.values, 1)
    ]
    return Table(_VALUE_COLUMNS, rows)


def _made_at(analysis: FunctionAnalysis, value: SpilledValue) -> str:
    places = list(dict.fromkeys(str(analysis.user_line(origin) or hex(origin)) for origin in value.origins))
    return " ".join(places[:_PLACES_SHOWN]) + (" ..." if len(places) > _PLACES_SHOWN else "")


def _maker(analysis: FunctionAnalysis, origin: Offset) -> str:
    """The only store that makes a value is one of RZ."""
    site = analysis.spills.traffic_at(origin)
    return "constant" if site and site.op == "store" else analysis.code.at(origin).opcode


def _pressure_table(analysis: FunctionAnalysis) -> Table:
    pressure = analysis.pressure
    rows = [
        (at, pressure.at(at), pressure.spilled_at(at), pressure.demand_at(at), pressure.cap_at(at).registers)
        for at in analysis.code.index_of
    ]
    return Table(_PRESSURE_COLUMNS, rows)


TOPIC = Topic(
    _text,
    {
        "spills": lambda analysis: table_of(_SITE_COLUMNS, sites(analysis, analysis.spills.sites)),
        "spilled_values": _values_table,
        "local_traffic": lambda analysis: table_of(_SITE_COLUMNS, sites(analysis, analysis.spills.traffic)),
        "pressure": _pressure_table,
    },
)
