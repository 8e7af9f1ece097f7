"""Spills and other local-memory traffic, register pressure and occupancy."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache, partial

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.registers import names
from ikp_wb.workbench.analysis.code.spills import Cost, Site, SpilledValue, TrafficKind
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.metrics import EXECUTED
from ikp_wb.workbench.queries import spills as query
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, format_table
from ikp_wb.workbench.reports.topics.topic import Detail, Json, Topic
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


def _json(analysis: FunctionAnalysis, _full: bool) -> Json:
    spills = analysis.spills
    numbers = _value_numbers(analysis)
    step = cache(partial(_step_json, analysis))
    return {
        "spills": {
            "evidence": spills.evidence,
            "store_bytes": spills.store_bytes,
            "load_bytes": spills.load_bytes,
            "callee_saved_store_bytes": spills.callee_saved_store_bytes,
            "callee_saved_load_bytes": spills.callee_saved_load_bytes,
            "builtin_store_bytes": spills.builtin_store_bytes,
            "builtin_load_bytes": spills.builtin_load_bytes,
            "shared_store_bytes": spills.shared_store_bytes,
            "shared_load_bytes": spills.shared_load_bytes,
            "sites": [_site_json(analysis, site, numbers) for site in spills.sites],
            "other_sites": [
                _site_json(analysis, site, numbers) for site in spills.traffic if site.kind is not TrafficKind.SPILL
            ],
            "values": [_value_json(value, step) for value in spills.values],
        },
        "pressure": _pressure_json(analysis),
        "occupancy": _occupancy_json(analysis),
    }


def _site_json(analysis: FunctionAnalysis, site: Site, numbers: dict[Offset, int]) -> Json:
    row = zip(_SITE_COLUMNS, _site_row(analysis, site, numbers), strict=True)
    keys: Json = {column.key: cell for column, cell in row}
    return keys | {"regions": analysis.regions.at(site.offset), "builtin": site.builtin}


def _value_json(value: SpilledValue, step: Callable[[Offset], Json]) -> Json:
    return {
        "space": value.space.value,
        "slot": value.slot,
        "bytes": value.bytes,
        "complete": value.complete,
        "origins": [step(origin) for origin in value.origins],
        "stores": [step(store.offset) | {"reaches": value.reloads_reached_by(store.offset)} for store in value.stores],
        "reloads": [
            step(reload.site.offset) | {"stores": reload.stores, "consumers": reload.consumers}
            for reload in value.reloads
        ],
        "consumers": [step(consumer) for consumer in value.consumers],
        "cost": {
            "basis": "measured" if value.cost.is_measured else "estimated",
            **{column.key: cell for column, cell in zip(_COST_COLUMNS, _cost_cells(value.cost), strict=True)},
            "share": value.cost.share,
        },
    }


def _step_json(analysis: FunctionAnalysis, offset: Offset) -> Json:
    file, line, loop, _ = _place_cells(analysis, offset)
    text, regions = analysis.code.at(offset).text, analysis.regions.at(offset)
    return {"offset": offset, "text": text, "file": file, "line": line, "loop": loop, "regions": regions}


def _pressure_json(analysis: FunctionAnalysis) -> Json:
    pressure = analysis.pressure
    peak = pressure.peak_offset
    cap = pressure.cap_at(peak)
    return {
        "peak_live": pressure.peak,
        "peak_demand": pressure.demand_at(peak),
        "peak_offset": peak,
        "cap": cap.registers,
        "cap_cause": cap.cause.value,
        "allowed": cap.allowed,
        "live_at_peak": [
            {
                "file": line.source and line.source.file,
                "line": line.source and line.source.line,
                "origin": line.origin,
                "registers": line.registers,
                "spilled": line.spilled,
            }
            for line in pressure.live_lines(peak)
        ],
    }


def _occupancy_json(analysis: FunctionAnalysis) -> Json | None:
    if (occupancy := analysis.occupancy) is None:
        return None
    return asdict(occupancy) | {"steps": [step._asdict() for step in occupancy.steps]}


def _instruction_json(analysis: FunctionAnalysis, offset: Offset) -> Json:
    access, site = analysis.dataflow.access(offset), analysis.spills.traffic_at(offset)
    return {
        "reads": names(access.reads),
        "writes": names(access.writes),
        "live_registers": analysis.pressure.at(offset),
        "stack_access": site and site.kind.value,
    }


def _sites_table(analysis: FunctionAnalysis, sites: tuple[Site, ...]) -> Table:
    numbers = _value_numbers(analysis)
    return Table(_SITE_COLUMNS, [_site_row(analysis, site, numbers) for site in sites])


def _site_row(analysis: FunctionAnalysis, site: Site, numbers: dict[Offset, int]) -> tuple[Cell, ...]:
    offset = site.offset
    return (
        *(offset, site.op, site.space.value, site.bytes, site.loop_depth, site.slot, site.kind.value),
        numbers.get(offset),
        *_place_cells(analysis, offset),
        analysis.measured.at(EXECUTED, offset),
        analysis.blame.samples.get(offset, 0) if analysis.blame else None,
    )


def _values_table(analysis: FunctionAnalysis) -> Table:
    rows = [
        (
            *(number, value.space.value, value.slot, value.bytes),
            " ".join(dict.fromkeys(_maker(analysis, origin) for origin in value.origins)),
            _made_at(analysis, value),
            *(len(value.stores), len(value.reloads), query.loop_depth(analysis, value)),
            *_cost_cells(value.cost),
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


def _value_numbers(analysis: FunctionAnalysis) -> dict[Offset, int]:
    """Return, for each spill site, its value's rank from 1."""
    return {site.offset: number for number, value in enumerate(analysis.spills.values, 1) for site in value.sites}


def _place_cells(analysis: FunctionAnalysis, offset: Offset) -> tuple[Cell, ...]:
    frame, loop = analysis.user_line(offset), analysis.code.loop_at(offset)
    return *(frame[:2] if frame else (None, None)), loop.header if loop else None, "/".join(analysis.regions.at(offset))


def _cost_cells(cost: Cost) -> tuple[Cell, ...]:
    return cost.executed, cost.bytes, cost.samples, cost.weight if cost.executed is None else None


TOPIC = Topic(
    _text,
    _json,
    _instruction_json,
    {
        "spills": lambda analysis: _sites_table(analysis, analysis.spills.sites),
        "spilled_values": _values_table,
        "local_traffic": lambda analysis: _sites_table(analysis, analysis.spills.traffic),
        "pressure": _pressure_table,
    },
)
