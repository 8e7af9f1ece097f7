"""`--ascii`: one filter over all that reaches the terminal, so that no view needs two sets of glyphs."""

from functools import cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

_STAND_INS = {
    "-": "─╸╴╶–—▔▃",
    "_": "▁",
    "|": "│┃╵╷▕",
    "=": "━═▌▋▊▉≡▄▅",
    "!": "║",
    ":": "╎┆▎▍▒",
    "#": "█▓■▇▆▀▐",
    ".": "·╌┄▏░▂∙",
    ">": "▶▸►→↳»",
    "<": "◀◂◄←«",
    "v": "▼▾↓",
    "^": "▲▴↑",
    "x": "×✗",
    "*": "●•◆★",
    "o": "○◇↻□",
    "~": "≈…",
    "u": "µ",
}
_TABLE = {glyph: plain for plain, glyphs in _STAND_INS.items() for glyph in glyphs}


@cache
def _stand_in(glyph: str) -> str:
    if glyph.isascii():
        return glyph
    return _TABLE.get(glyph) or ("+" if "\u2500" <= glyph <= "\u257f" else "?" * cell_len(glyph))


def to_ascii(text: str) -> str:
    """Return text of the same width with nothing outside ASCII."""
    return text if text.isascii() else "".join(map(_stand_in, text))


class AsciiFilter(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(to_ascii(text), style, control) for text, style, control in segments]
