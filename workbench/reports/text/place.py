"""One place as text: what it is, its figures, what it waits for, one trip, and its source and code."""

import posixpath
from collections.abc import Iterable, Iterator

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.findings import finding_facts
from ikp_wb.workbench.queries.headline import provenance
from ikp_wb.workbench.queries.place_view import PlaceView, SassRow
from ikp_wb.workbench.queries.places import Place
from ikp_wb.workbench.queries.trip import trip_facts
from ikp_wb.workbench.support.figures import format_count, format_share
from ikp_wb.workbench.support.text import printable


def place_text(analysis: FunctionAnalysis, view: PlaceView, everything: str = "--full") -> str:
    """`everything` is how the reader asks for an answer with no cut."""
    sections = [
        _heading(analysis, view),
        _section("Findings here", (f"{each.id} ({each.severity}): {each.message}" for each in view.findings)),
        _section("Figures", _facts(view.facts)),
        _section("Waits for (shares of the function's samples)", _waits(view)),
        _trip(view),
        _section("Source", _source(view)),
        _section(_sass_heading(view), _sass(view.sass, analysis.code.cubin.instruction_bytes)),
        _section("TTGIR", (f"{row.line:>5} {row.text}" for row in view.ttgir or ())),
        _ptx(view),
        _section(f"Left out ({everything} shows all)", view.left_out),
    ]
    return "\n\n".join("\n".join(map(printable, section)) for section in sections if section) + "\n"


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    body = [f"  {line}".rstrip() for line in lines]
    return [heading, *body] if body else []


def _heading(analysis: FunctionAnalysis, view: PlaceView) -> list[str]:
    place, entry = view.place, analysis.entry
    lines = [f"{_named(place)}", f"  in {entry.display_name} ({entry.arch})"]
    if measured := provenance(analysis.measured):
        lines.append(f"  {'; '.join(measured)}")
    for label, places in ("within", view.around), ("holds", view.inside):
        if places:
            lines.append(f"  {label} {'; '.join(map(_named, places))}")
    if place.finding:
        lines += [f"  {fact}" for fact in finding_facts(place.finding)]
    return lines


def _named(place: Place) -> str:
    title = place.title.removesuffix(f" ({place.id.removeprefix('loop:')})")
    return place.id if title in (place.id, place.id.replace(":", " ", 1)) else f"{place.id} ({title})"


def _facts(facts: Iterable[Fact]) -> Iterator[str]:
    return (f"{fact.label or '':<9} {fact.body}" for fact in facts)


def _waits(view: PlaceView) -> Iterator[str]:
    for wait in view.waits:
        line = f", {wait.source}" if wait.source else ""
        outside = "" if wait.offset in view.place.offsets else ", outside"
        yield f"{format_share(wait.share):>4} {wait.mnemonic} at {wait.offset:#x}{line} ({wait.reason}{outside})"


def _trip(view: PlaceView) -> list[str]:
    trip = view.trip
    if len(view.place.offsets) == 1:
        return []
    if trip.basis == "counted":
        basis = f"the mean of {format_count(trip.trips)} counted trips"
    else:
        basis = "in the code: every branch, and any inner loop once"
    heading = f"{'One trip' if view.place.loop else 'One pass'}: {trip.instructions:,g} instructions ({basis})"
    return _section(heading, _facts(trip_facts(trip)))


def _source(view: PlaceView) -> Iterator[str]:
    for row in view.source:
        blamed = "" if row.blamed is None else f"{format_share(row.blamed):>4} "
        yield f"{blamed}{posixpath.basename(row.file)}:{row.line}  {'(not found)' if row.text is None else row.text}"


def _sass_heading(view: PlaceView) -> str:
    legend = ["> marks the place"] if not all(row.inside for row in view.sass) else []
    if any(row.waited is not None for row in view.sass):
        legend.append("samples that waited at it, and those blamed on it")
    if any(row.executed is not None for row in view.sass):
        legend.append("x: issues from there on")
    return f"SASS ({'; '.join(legend)})" if legend else "SASS"


def _sass(rows: tuple[SassRow, ...], step: int) -> Iterator[str]:
    marked = not all(row.inside for row in rows)
    previous = None
    for row in rows:
        if previous and row.offset > previous.offset + 2 * step:  # Before Volta, a control word may lie between.
            yield "..."
        notes = [row.source] if row.source and not (previous and previous.source == row.source) else []
        if row.executed is not None and not (previous and previous.executed == row.executed):
            notes.append(f"x{format_count(row.executed)}")
        mark = ("> " if row.inside else "  ") if marked else ""
        shares = "" if row.waited is None else f"{_share(row.waited):>3} {_share(row.blamed):>3} "
        yield f"{mark}{row.offset:#06x} {shares}{row.text}" + (f"  // {' '.join(notes)}" if notes else "")
        previous = row


def _share(share: float | None) -> str:
    return f"{share:.0%}" if share and share >= 0.005 else "."


def _ptx(view: PlaceView) -> list[str]:
    if view.ptx == () and not view.left_out:
        return ["PTX: none is tied to this code. Build with -lineinfo."]
    return _section("PTX", (f"{row.line:>5} {row.text}" for row in view.ptx or ()))
