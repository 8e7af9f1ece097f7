"""What an address trace says of a function."""

from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.lanes import LanePicture, lane_picture
from ikp_wb.workbench.queries.memory import (
    CurvePoint,
    alike_streams,
    describe_buffer,
    miss_curve,
    stream_facts,
    trace_facts,
    use_facts,
)
from ikp_wb.workbench.reports.html.places import Link, Places
from ikp_wb.workbench.reports.html.tables import ShownTable, shown_table
from ikp_wb.workbench.reports.topics import TABLES
from ikp_wb.workbench.reports.topics.memory import stream_table

_PICTURES = 6


class Request(NamedTuple):
    link: Link
    facts: list[Fact]
    picture: LanePicture | None


class Memory(NamedTuple):
    facts: list[Fact]
    requests: list[Request]
    curve: list[CurvePoint]
    accesses: ShownTable
    places: ShownTable


def memory(analysis: FunctionAnalysis, places: Places) -> Memory | None:
    if (traced := analysis.memory) is None:
        return None
    buffers = [Fact("buffer", describe_buffer(traced, buffer)) for buffer in traced.buffers]
    sets = alike_streams(analysis)
    requests = [
        Request(
            Link(each.title) if each.first.offset is None else places.link_to_offset(each.first.offset, each.title),
            list(stream_facts(traced, each.first)),
            lane_picture(each.first),
        )
        for each in sets[:_PICTURES]
    ]
    return Memory(
        [*trace_facts(analysis), *buffers, *use_facts(traced.whole)],
        requests,
        miss_curve(traced, traced.whole),
        shown_table(stream_table(traced, sets), places),
        shown_table(TABLES["locality"](analysis)),
    )
