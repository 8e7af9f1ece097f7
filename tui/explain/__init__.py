"""Plain words for the detail pane. They word what the analyses found, and work nothing out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from ikp_wb.tui.look.ink import Ink, Line, text_of
from ikp_wb.workbench.queries.fact import Fact, Tone
from ikp_wb.workbench.support.text import printable

Item = TypeVar("Item")
Entry = tuple[str | None, Line]  # A label and its text; with None for a label, the text has the whole width.
Explanation = Sequence[Entry]

_INKS = {Tone.PLAIN: Ink.TEXT, Tone.GOOD: Ink.GOOD, Tone.WARN: Ink.WARN}


def entry(label: str | None, text: str, ink: Ink = Ink.TEXT) -> Entry:
    return label, [(text, ink)]


def entries(facts: Iterable[Fact]) -> Iterator[Entry]:
    """A label that repeats is shown once."""
    last = None
    for fact in facts:
        yield entry("" if last and fact.label == last else fact.label, fact.body, _INKS[fact.tone])
        last = fact.label


def listed(label: str, items: Sequence[Item], paint: Callable[[Item], Line], most: int) -> Iterator[Entry]:
    """Yield the first few items under one label, and say how many more there are."""
    shown = items if len(items) <= most + 1 else items[:most]
    for index, item in enumerate(shown):
        yield "" if index else label, paint(item)
    if len(shown) < len(items):
        yield entry("", f"and {len(items) - most:,} more", Ink.DIM)


def plain_lines(explanation: Explanation) -> Iterable[str]:
    for label, line in explanation:
        margin = "" if label is None else f"{label}: " if label else "  "
        yield printable(margin + text_of(line))
