"""The inks' styles and Textual's themes, for dark and light terminals with 256, 16 or no colours."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from functools import cache, lru_cache
from operator import itemgetter

from rich.cells import cached_cell_len
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.theme import BUILTIN_THEMES, Theme

from ikp_wb.tui.look.ink import Ink, Span
from ikp_wb.workbench.support.text import printable

_KEPT_SEGMENTS = 4096


class Depth(Enum):
    FULL = auto()
    SIXTEEN = auto()
    NONE = auto()


# Every colour is one of xterm's 256, since SSH seldom forwards COLORTERM and rounding turns dark reds olive.
# Columns: dark, light, 16 colours on dark, 16 colours on light, no colour.
_STYLES: Mapping[Ink, tuple[str, str, str, str, str]] = {
    Ink.TEXT: ("#d0d0d0", "#262626", "default", "default", ""),
    Ink.STRONG: ("bold #eeeeee", "bold #000000", "bold", "bold", "bold"),
    Ink.DIM: ("#8a8a8a", "#6c6c6c", "dim", "dim", "dim"),
    Ink.FRAME: ("#6c6c6c", "#949494", "dim", "dim", "dim"),
    Ink.ACCENT: ("bold #5fd7ff", "bold #005fd7", "bold cyan", "bold blue", "bold"),
    Ink.GOOD: ("#87d787", "#008700", "green", "green", ""),
    Ink.WARN: ("#ffd75f", "#af5f00", "yellow", "magenta", ""),
    Ink.BAD: ("bold #ff5f5f", "bold #d70000", "bold red", "bold red", "bold"),
    Ink.OPCODE: ("#87afff", "#005faf", "bold", "bold", ""),
    Ink.MEMORY: ("#ffaf5f", "#af5f00", "yellow", "blue", ""),
    Ink.FLOW: ("bold #d787ff", "bold #8700af", "bold magenta", "bold magenta", "bold"),
    Ink.REGISTER: ("#d0d0d0", "#262626", "default", "default", ""),
    Ink.PREDICATE: ("#d7afd7", "#875f87", "magenta", "magenta", ""),
    Ink.NUMBER: ("#87d7af", "#00875f", "cyan", "cyan", ""),
    Ink.TAKEN: ("#5faf5f", "#008700", "green", "green", ""),
    Ink.BACK: ("#af87ff", "#8700d7", "magenta", "magenta", ""),
    Ink.COOL: ("#5f87af", "#5f87af", "cyan", "blue", ""),
    Ink.WARM: ("#ffaf00", "#d78700", "yellow", "magenta", ""),
    Ink.HOT: ("#ff5f5f", "#d70000", "bright_red", "red", "bold"),
    Ink.CURSOR: ("on #005f87", "on #afd7ff", "not dim reverse default", "not dim reverse default", "not dim reverse"),
    Ink.SHADOW: ("on #444444", "on #d0d0d0", "bold underline", "bold underline", "bold underline"),
    Ink.LIT: ("on #303030", "on #ffffd7", "", "", ""),
    Ink.PANEL: ("on #303030", "on #e4e4e4", "", "", ""),
}

THEMES = (
    Theme(
        "dark",
        primary="#005f87",
        accent="#5fd7ff",
        foreground="#d0d0d0",
        background="#1c1c1c",
        surface="#262626",
        panel="#303030",
        variables={"border": "#5fd7ff", "border-blurred": "#585858"},
    ),
    Theme(
        "light",
        primary="#005fd7",
        accent="#005fd7",
        foreground="#262626",
        background="#ffffff",
        surface="#eeeeee",
        panel="#e4e4e4",
        dark=False,
        variables={"border": "#005fd7", "border-blurred": "#b2b2b2"},
    ),
)


def themes_for(depth: Depth) -> tuple[Theme, ...]:
    """Return the dark and the light theme; with few colours they are the terminal's own."""
    if depth is Depth.FULL:
        return THEMES
    themes = []
    for name, focus in (("dark", "ansi_cyan"), ("light", "ansi_blue")):
        base = BUILTIN_THEMES[f"ansi-{name}"]
        variables = {**base.variables, "border": focus, "border-blurred": "ansi_default"}
        themes.append(Theme(**{**vars(base), "name": name, "accent": focus, "variables": variables}))
    return tuple(themes)


class Brush:
    """Turns lines into what Textual draws. No control character from a binary gets through to the terminal."""

    def __init__(self, depth: Depth, dark: bool, base: Style) -> None:
        self._base = base
        self._column = 4 if depth is Depth.NONE else 2 * (depth is Depth.SIXTEEN) + (not dark)
        self._distinct: dict[Style, Style] = {}  # Inks that look alike share one, so that their spans merge.
        self._style = cache(self._style_of)
        self._segment = lru_cache(_KEPT_SEGMENTS)(self._segment_of)

    def strip(self, line: Iterable[Span], width: int) -> Strip:
        segments: list[Segment] = []
        last = None
        for segment in map(self._segment, filter(itemgetter(0), line)):
            if segment.style is last:
                segments[-1] = Segment(segments[-1].text + segment.text, last)
            else:
                segments.append(segment)
                last = segment.style
        if sum(map(cached_cell_len, map(itemgetter(0), segments))) != width:
            segments = Segment.adjust_line_length(segments, width, self._base)
        return Strip(segments, width)

    def _segment_of(self, span: Span) -> Segment:
        return Segment(printable(span[0]), self._style(span[1:]))

    def _style_of(self, inks: tuple[Ink, ...]) -> Style:
        style = Style.chain(self._base, *(Style.parse(_STYLES[ink][self._column]) for ink in inks))
        return self._distinct.setdefault(style, style)


brush_for = cache(Brush)
