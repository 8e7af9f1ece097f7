"""Text from a user's files, made safe for a terminal or a spreadsheet."""

import re

# C0 and C1 controls, and the bidirectional overrides that reorder what a terminal shows.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return one line in which every control character is spelled out."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def ends_in_whole_words(text: str, start: int, end: int) -> tuple[str, str]:
    """Return at most so many characters of each end. A word is cut only where it would take half of them with it."""
    head, tail = _whole_words(text, start), _whole_words(text[::-1], end)
    return head, tail[::-1]


def _whole_words(text: str, most: int) -> str:
    breaks = (at for at in range(most, most // 2, -1) if not text[at - 1 : at + 1].isalnum())
    return text[: next(breaks, most)]


def spreadsheet_safe(text: str) -> str:
    """Return a cell that no spreadsheet runs as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
