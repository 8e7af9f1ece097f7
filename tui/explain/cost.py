"""Samples and stalls, as one instruction and a group both show them."""

from collections.abc import Iterator, Mapping

from ikp_wb.tui.explain import Entry
from ikp_wb.tui.look.ink import Ink, Line
from ikp_wb.tui.state.session import Session
from ikp_wb.workbench.model.stalls import stall_meaning
from ikp_wb.workbench.support.figures import format_share

_REASONS_SHOWN = 3
_LEAST_REASON = 0.05


def samples_entry(session: Session, waited: float | None, blamed: float | None) -> Iterator[Entry]:
    """Yield both shares of the function's samples, the one on show first."""
    if waited is None or blamed is None:
        return
    shares = [(format_share(waited), " waited here"), (format_share(blamed), " waited for this")]
    (first, meaning), (second, other) = shares[::-1] if session.blamed else shares
    yield "samples", [(first, Ink.STRONG), (meaning, Ink.TEXT), (f", {second}{other}", Ink.DIM)]


def stall_entries(stalls: Mapping[str, int] | None) -> Iterator[Entry]:
    whole = sum((stalls or {}).values())
    ranked = sorted((stalls or {}).items(), key=lambda item: -item[1])[:_REASONS_SHOWN]
    for index, (reason, samples) in enumerate(item for item in ranked if whole and item[1] >= whole * _LEAST_REASON):
        line: Line = [(f"{format_share(samples / whole)} {reason}", Ink.WARN), (f": {stall_meaning(reason)}", Ink.TEXT)]
        yield "" if index else "stalls", line
