"""One place as JSON."""

from collections.abc import Sequence

from msgspec import Struct, structs, to_builtins

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.place_view import Awaited, PlaceView, PtxRow, SassRow, SourceRow
from ikp_wb.workbench.queries.places import Place
from ikp_wb.workbench.queries.trip import Trip
from ikp_wb.workbench.reports.json import figures, findings
from ikp_wb.workbench.reports.json.report import SCHEMA, encode

_LONGEST_SYMBOL = 400  # A CUTLASS kernel's would fill the answer.
_MOST_WARNINGS = 2


class Named(Struct):
    id: str
    title: str


class Mention(Struct):
    id: str
    message: str


class Answer(Struct):
    schema: int
    name: str | None  # None if the symbol is too long; `display_name` selects the function as well.
    display_name: str
    arch: str
    place: Named
    instruction_count: int
    within: list[Named]
    holds: list[Named]
    finding: findings.Finding | None
    findings: list[Mention]
    totals: figures.Totals
    metrics: figures.Metrics
    waits: Sequence[Awaited]
    trip: Trip
    source: Sequence[SourceRow]
    sass: Sequence[SassRow]
    ptx: Sequence[PtxRow] | None
    ttgir: Sequence[PtxRow] | None
    left_out: Sequence[str]
    warnings: Sequence[str]


class PlaceJson:
    """Renders any cut of one place's view. The figures are those of the whole place, so they are worked out once."""

    def __init__(self, analysis: FunctionAnalysis, place: Place, warnings: Sequence[str], *, full: bool) -> None:
        self._entry = entry = analysis.entry
        self._symbol = entry.name if full or len(entry.name) <= _LONGEST_SYMBOL else None
        self._totals, self._metrics = figures.totals(analysis, place.offsets), figures.metrics(analysis, place.offsets)
        self._finding = findings.finding(place.finding) if place.finding else None
        if self._finding and not full:  # The same is there in words, and the room is better spent on code.
            self._finding = structs.replace(self._finding, facts=None, costs=())
        self._warnings = warnings if full else [warning[:_LONGEST_SYMBOL] for warning in warnings[:_MOST_WARNINGS]]

    def __call__(self, view: PlaceView) -> str:
        place = view.place
        answer = Answer(
            SCHEMA,
            self._symbol,
            self._entry.display_name,
            self._entry.arch,
            _named(place),
            len(place.offsets),
            list(map(_named, view.around)),
            list(map(_named, view.inside)),
            self._finding,
            [Mention(each.id, each.message) for each in view.findings],
            self._totals,
            self._metrics,
            view.waits,
            view.trip,
            view.source,
            view.sass,
            view.ptx,
            view.ttgir,
            view.left_out,
            self._warnings,
        )
        return encode(to_builtins(answer)) + "\n"


def _named(place: Place) -> Named:
    return Named(place.id, place.title)
