"""What the bars say of the function, and of the heat on show."""

from collections.abc import Sequence

from ikp_wb.tui.look.ink import Ink, Line, clip_middle, width_of
from ikp_wb.tui.state.session import Session
from ikp_wb.tui.widgets.bars import as_many_as_fit
from ikp_wb.workbench.analysis.code.attribution import MOST_TELLING
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.queries.headline import provenance, resources
from ikp_wb.workbench.queries.heat import Measure


def headline(analysis: FunctionAnalysis, tour: Sequence[Entry], width: int) -> tuple[Line, Line]:
    """Return the name and resources, and how the figures are known: in full, or in a word where room is short."""
    name: Line = [(clip_middle(analysis.entry.display_name, width * 2 // 5), Ink.STRONG), (" ", Ink.TEXT)]
    if len(tour) > 1 and analysis.entry in tour:
        name += [
            ("<", Ink.ACCENT),
            (f" {tour.index(analysis.entry) + 1:,}/{len(tour):,} ", Ink.DIM),
            ("> ", Ink.ACCENT),
        ]
    facts: list[Line] = [
        [(" · " if index else " ", Ink.FRAME), (fact, Ink.TEXT)] for index, fact in enumerate(resources(analysis))
    ]
    word, ink = _trust(analysis)
    known: Line = [("  ".join(provenance(analysis.measured)) or word, ink)]
    if width_of(name) + sum(map(width_of, facts[:3])) + width_of(known) >= width:
        known = [(word, ink)]
    return as_many_as_fit([name, *facts], width - width_of(known) - 2), known


def _trust(analysis: FunctionAnalysis) -> tuple[str, Ink]:
    sources = [source for source in (analysis.measured.counts, analysis.measured.samples) if source]
    if not sources:
        return "only timed" if analysis.time and analysis.time.source else "not measured", Ink.DIM
    if not all(source.exact for source in sources):
        return "not exact", Ink.WARN
    return ("measured", Ink.GOOD) if all(source.verified for source in sources) else ("unverified", Ink.WARN)


def heat_caption(session: Session, width: int) -> Line:
    caption = str(session.measure)
    if session.measure is Measure.SAMPLES:
        caption = "waited for" if session.blamed else "waited here"
        if width > 100:
            caption = "samples, by " + ("what it waited for" if session.blamed else "where it waited")
    line: Line = [("heat: ", Ink.DIM), (caption, Ink.STRONG)]
    if (choice := session.analysis.attribution.choice) is not MOST_TELLING:
        line = [("frame: ", Ink.DIM), (f"{choice.name}  ", Ink.STRONG), *line]
    return line
