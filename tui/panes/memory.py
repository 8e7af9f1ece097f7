"""An address trace by buffer, loop, line and instruction. The detail pane draws one request's lanes."""

from collections.abc import Iterator, Sequence

from ikp_wb.tui.explain import Entry, Explanation, entries, entry
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.panes.table import TablePane
from ikp_wb.tui.state.session import Selection, Session
from ikp_wb.tui.widgets.columns import Column
from ikp_wb.workbench.analysis.measured.memory import TracedMemory
from ikp_wb.workbench.analysis.measured.memory_wording import describe_pattern
from ikp_wb.workbench.model.locality import SECTOR_BYTES
from ikp_wb.workbench.queries.lanes import lane_picture
from ikp_wb.workbench.queries.memory import (
    MemoryPlace,
    describe_buffer,
    memory_places,
    miss_curve,
    most_wasteful,
    stream_facts,
    trace_facts,
    use_facts,
)
from ikp_wb.workbench.reports.memory_charts import curve_lines, lane_rows
from ikp_wb.workbench.support.figures import format_count, format_size

_WASTEFUL = 1.5
_PICTURE_ROWS = 8


class MemoryPane(TablePane[MemoryPlace]):
    KEYS_HINT = "Enter to the SASS  i detail"

    def __init__(self, session: Session, memory: TracedMemory) -> None:
        self._memory = memory
        super().__init__(session)

    def make_rows(self) -> Sequence[MemoryPlace]:
        return memory_places(self.session.analysis)

    def make_columns(self) -> Sequence[Column[MemoryPlace]]:
        def requests(place: MemoryPlace) -> str:
            return format_count(sum(traffic.requests for traffic in place.use.traffic.values()))

        def excess(place: MemoryPlace) -> Line:
            worst = max((traffic.excess for traffic in place.use.traffic.values()), default=1)
            return [(f"{worst:.1f}", Ink.WARN if worst >= _WASTEFUL else Ink.DIM)]

        def footprint(place: MemoryPlace) -> str:
            return format_size(place.use.footprint.sectors * SECTOR_BYTES if place.use.footprint else None)

        return [
            Column("place", 40, _describe, stretches=True),
            Column("requests", 8, requests, right=True, spare=1),
            Column("× ideal", 7, excess, right=True),
            Column("footprint", 9, footprint, right=True, spare=2),
        ]

    def selection_of(self, item: MemoryPlace) -> Selection | None:
        return Selection(item.name, item.offsets) if item.offsets and item.kind != "function" else None

    def item_at_cursor(self) -> MemoryPlace | None:
        return next((each for each in reversed(self.items[1:]) if self.session.offset in each.offsets), None)

    def explain_row(self, item: MemoryPlace) -> Explanation:
        memory = self._memory
        title = describe_buffer(memory, item.buffer) if item.kind == "buffer" else item.name
        opening = entries(trace_facts(self.session.analysis)) if item.kind == "function" else self._request(item)
        curve = [entry(None, line) for line in curve_lines(miss_curve(memory, item.use))]
        heading = [entry(None, "Line uses that would miss", Ink.STRONG)] if curve else []
        return [entry(None, title, Ink.STRONG), *opening, *entries(use_facts(item.use)), *heading, *curve]

    def _request(self, item: MemoryPlace) -> Iterator[Entry]:
        stream = most_wasteful(item.use)
        first, *rest = stream_facts(self._memory, stream)
        yield from entries([first])
        if picture := lane_picture(stream):
            for row in lane_rows(picture, _PICTURE_ROWS):
                yield None, [(text, Ink.WARN if is_waste else Ink.TEXT) for text, is_waste in row]
            yield entry(None, picture.legend, Ink.DIM)
        yield from entries(rest)


def _describe(place: MemoryPlace) -> Line:
    if place.kind == "function":
        return [(place.name, Ink.STRONG)]
    name = place.name, Ink.MEMORY if place.kind == "buffer" else Ink.TEXT
    return [name, (f"  {describe_pattern(most_wasteful(place.use))}", Ink.DIM)]
