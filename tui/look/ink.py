"""What the views paint with: lines of spans, each with a role that the palette turns into a style."""

from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from operator import itemgetter

from rich.cells import cached_cell_len, cell_len, chop_cells, set_cell_size

from ikp_wb.workbench.support.text import ends_in_whole_words, printable


class Ink(IntEnum):  # An Enum hashes in Python, and each span painted is a look-up.
    TEXT = auto()
    STRONG = auto()
    DIM = auto()
    FRAME = auto()
    ACCENT = auto()
    GOOD = auto()
    WARN = auto()
    BAD = auto()
    OPCODE = auto()
    MEMORY = auto()
    FLOW = auto()
    REGISTER = auto()
    PREDICATE = auto()
    NUMBER = auto()
    TAKEN = auto()
    BACK = auto()
    COOL = auto()
    WARM = auto()
    HOT = auto()
    # These lie under other inks.
    CURSOR = auto()  # The cursor's row, in the pane that has the keys.
    SHADOW = auto()  # The same, in the other panes.
    LIT = auto()  # What belongs to the selection.
    PANEL = auto()


Span = tuple[str, Ink] | tuple[str, Ink, Ink]  # Text, its ink, and the one under it. Never read as markup.
Line = list[Span]

_EIGHTHS = " ▏▎▍▌▋▊▉"
_TEXT = itemgetter(0)
_END = 24
_HOT, _WARM = 0.6, 0.2


def text_of(line: Iterable[Span]) -> str:
    return "".join(map(_TEXT, line))


def width_of(line: Iterable[Span]) -> int:
    return sum(map(cached_cell_len, map(_TEXT, line)))


def under(line: Iterable[Span], backing: Ink | None) -> Line:
    """Lay `backing` under a line."""
    return list(line) if backing is None else [(span[0], span[1], backing) for span in line]


def clip(text: str, width: int) -> str:
    """Return text that is safe to show and at most `width` cells wide, with an ellipsis where it was cut."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1) + "…" if width > 0 else ""


def clip_middle(text: str, width: int) -> str:
    """Like `clip`, for a function's name: a library's start alike, and differ at their ends."""
    text = printable(text)
    if cell_len(text) <= width or width < 3:
        return clip(text, width)
    return clip("…".join(ends_in_whole_words(text, width // 2, (width - 1) // 2)), width)


def fit(line: Iterable[Span], width: int, fill: Span = (" ", Ink.TEXT)) -> Line:
    """Pad or cut a line to exactly `width` cells."""
    spans = list(line)
    spare = width - width_of(spans)
    if spare >= 0:
        return [*spans, _retext(fill, fill[0] * spare)]
    if text_of(spans).endswith(" " * -spare):  # Only padding is lost.
        return list(crop(spans, 0, width))
    return [*crop(spans, 0, width - 1), ("…", Ink.DIM)] if width > 0 else []


def crop(line: Iterable[Span], start: int, end: int) -> Iterator[Span]:
    """Yield what lies in the cells from `start` up to `end`."""
    x = 0
    for span in line:
        text, width = span[0], cached_cell_len(span[0])
        if start < x and x + width < end:
            yield span
        elif x + width > start and x < end:
            if x + width > end:
                text = set_cell_size(text, end - x)
            if x < start:
                kept = cell_len(text) - (start - x)
                text = set_cell_size(text[::-1], kept)[::-1]
            yield _retext(span, text)
        x += width


def crop_middle(line: Line, width: int) -> Line:
    """Cut a line to `width` cells, and keep its end: of "loop at a_long_name.hpp:529", the line matters most."""
    whole, end = width_of(line), min(width // 3, _END)
    if whole <= width:
        return line
    # What comes before the place, such as a wait's caller, matters more than the end of the file's name.
    what, at, place = text_of(line).rpartition(" at ")
    if at and ":" in place:
        end = max(min(end, width - cell_len(what + at) - 1), min(end, len(place) - place.rindex(":")))
    return [*crop(line, 0, width - end - 1), ("…", Ink.DIM), *crop(line, whole - end, whole)]


def wrap(line: Iterable[Span], width: int) -> list[Line]:
    """Break a line at its spaces, and inside any word that is longer than a whole line."""
    lines: list[Line] = [[]]
    used = 0
    for span in line:
        for index, word in enumerate(printable(span[0]).split(" ")):
            for part, piece in enumerate(chop_cells(word, max(width, 2)) or [""]):
                space = " " if index > 0 and part == 0 else ""
                if used and used + len(space) + cell_len(piece) > width:
                    lines.append([])
                    used, space = 0, ""
                lines[-1].append(_retext(span, space + piece))
                used += len(space) + cell_len(piece)
    return lines


def bar(fraction: float, width: int) -> str:
    """Return `width` cells filled to `fraction`; anything above zero shows."""
    eighths = max(round(min(fraction, 1.0) * width * 8), fraction > 0)
    return ("█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip()).ljust(width)


def heat_ink(fraction: float) -> Ink:
    """Return the ink for a value that is `fraction` of the hottest."""
    return Ink.HOT if fraction >= _HOT else Ink.WARM if fraction >= _WARM else Ink.COOL


def _retext(span: Span, text: str) -> Span:
    return (text, span[1]) if len(span) == 2 else (text, span[1], span[2])
