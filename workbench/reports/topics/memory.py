"""What an address trace says: patterns, buffers, reuse and the caches."""

from collections.abc import Iterable

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.memory import TracedMemory
from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.model.locality import WINDOWS
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.lanes import lane_picture
from ikp_wb.workbench.queries.memory import (
    Alike,
    alike_streams,
    describe_buffer,
    miss_curve,
    stream_facts,
    target_of,
    trace_facts,
    use_facts,
)
from ikp_wb.workbench.reports.json.locality import locality
from ikp_wb.workbench.reports.memory_charts import curve_lines, lane_lines
from ikp_wb.workbench.reports.table import Column, Kind, Table, format_table, row_of, table_of
from ikp_wb.workbench.reports.topics.topic import Detail, Topic
from ikp_wb.workbench.reports.wrapping import wrapped

_SHOWN = 8
_PICTURES, _PICTURE_ROWS = 2, 4
_WASTEFUL = 1.5

_STREAMS = (
    Column("offset", Kind.OFFSET),
    *(Column(title, Kind.TEXT) for title in ("source", "access")),
    Column("requests"),
    Column("x ideal", Kind.NUMBER),
    Column("pattern", Kind.TEXT),
)
_ACCESSES = (
    Column("offset", Kind.OFFSET),
    *(Column(key, Kind.TEXT) for key in ("memory", "target", "operation")),
    *map(Column, ("width", "requests", "lanes", "used_bytes", "transfers", "ideal_transfers", "low", "high")),
    Column("description", Kind.TEXT),
)
_PATTERN = (Column("kind", Kind.TEXT), *map(Column, ("stride", "run", "jump")))
_NAMES = (Column("kind", Kind.TEXT), Column("name", Kind.TEXT))
_PLACES = (
    *_NAMES,
    *map(Column, ("requests", "used_bytes", "moved_bytes", "lines", "footprint_bytes")),
    Column("lines_per_request", Kind.NUMBER),
    *(Column(key, Kind.SHARE) for key in ("error", "lines_of_several_warps", "lines_of_several_blocks")),
    *(Column(key, Kind.NUMBER) for key in ("warps_per_line", "blocks_per_line", "block_bytes", "uses_per_block")),
    *map(Column, ("shared_wavefronts", "shared_wavefronts_ideal", "local_sectors")),
)
_WORKING_SETS = tuple(Column(f"working_set_{window}", Kind.NUMBER) for window in WINDOWS)
_REUSE = (*_NAMES, Column("scope", Kind.TEXT), Column("least_distance"), Column("line_uses"))
_CURVE = (
    Column("cache_bytes"),
    Column("on_each_sm", Kind.SHARE),
    Column("for_the_grid", Kind.SHARE),
    Column("mark", Kind.TEXT),
)


def stream_table(memory: TracedMemory, sets: Iterable[Alike]) -> Table:
    rows = [
        (
            each.first.offset,
            each.source,
            f"{each.first.operation} {target_of(memory, each.first)}" + f" (x{each.copies})" * (each.copies > 1),
            each.traffic.requests,
            each.traffic.excess,
            describe_pattern(each.first),
        )
        for each in sets
    ]
    return Table(_STREAMS, rows)


def _text(analysis: FunctionAnalysis, detail: Detail) -> list[str]:
    memory = analysis.memory
    if memory is None or detail is Detail.BRIEF:
        return []
    most = None if detail is Detail.FULL else _SHOWN
    sets = alike_streams(analysis)
    lines = ["Memory", *_facts(trace_facts(analysis))]
    lines += [f"  {describe_buffer(memory, buffer)}" for buffer in memory.buffers[:most]]
    lines += format_table(stream_table(memory, sets), most)
    notable = [each for each in sets if each.traffic.excess >= _WASTEFUL or each.first.atomics]
    for each in notable[: most and _PICTURES]:
        picture = lane_picture(each.first)
        lines += [f"  {each.title}", *(f"  {line}" for line in _facts(stream_facts(memory, each.first)))]
        lines += [f"    {line}" for line in lane_lines(picture, most and _PICTURE_ROWS)] if picture else []
    lines += _facts(use_facts(memory.whole))
    if curve := curve_lines(miss_curve(memory, memory.whole)):
        lines += ["  line uses that would miss:", *(f"  {line}" for line in curve)]
    if detail is Detail.FULL:
        lines += format_table(_places(analysis))
    return lines


def _facts(facts: Iterable[Fact]) -> list[str]:
    return [line for fact in facts for line in wrapped(str(fact), "  ", "    ")]


def _accesses(analysis: FunctionAnalysis) -> Table:
    accesses = found.accesses if (found := locality(analysis)) else []
    rows = [[*row_of(_ACCESSES, each), *row_of(_PATTERN, each.pattern)] for each in accesses]
    return Table((*_ACCESSES, *_PATTERN), rows)


def _places(analysis: FunctionAnalysis) -> Table:
    rows = []
    for place in found.places if (found := locality(analysis)) else ():
        means = {each.window: each.mean for each in place.working_sets}
        rows.append([*row_of(_PLACES, place), *map(means.get, WINDOWS)])
    return Table((*_PLACES, *_WORKING_SETS), rows)


def _reuse(analysis: FunctionAnalysis) -> Table:
    """A first use has no distance."""
    places = found.places if (found := locality(analysis)) else []
    rows = [
        (place.kind, place.name, scope.value, least, count)
        for place in places
        for scope, reuse in place.reuse.items()
        for least, count in [(None, reuse.first), *((1 << bits >> 1, n) for bits, n in enumerate(reuse.bins))]
        if count
    ]
    return Table(_REUSE, rows)


def _curve(analysis: FunctionAnalysis) -> Table:
    return table_of(_CURVE, miss_curve(analysis.memory, analysis.memory.whole) if analysis.memory else ())


TOPIC = Topic(_text, {"accesses": _accesses, "locality": _places, "reuse": _reuse, "miss_curve": _curve})
