"""The width of a text report: sentences are wrapped, and names in tables are cut."""

import textwrap
from collections.abc import Iterable, Iterator

from ikp_wb.workbench.support.text import ends_in_whole_words, printable

MAX_WIDTH = 200  # No line is longer.
_WIDTH = 118  # Of prose.


def wrapped(text: str, first_indent: str, later_indent: str) -> list[str]:
    """Rules' names hold hyphens, so a line never breaks at one."""
    return textwrap.wrap(
        printable(text), _WIDTH, initial_indent=first_indent, subsequent_indent=later_indent, break_on_hyphens=False
    )


def within_width(lines: Iterable[str]) -> Iterator[str]:
    """Yield the lines made printable, with any that is too long continued under itself."""
    for line in map(printable, lines):
        if len(line) <= MAX_WIDTH:
            yield line
        else:
            indent = " " * min(len(line) - len(line.lstrip()), _WIDTH // 2)
            yield from wrapped(line.lstrip(), indent, indent + "    ")


def shortened(text: str, width: int) -> str:
    """Cut out the middle, since a name or a place ends in what tells it from the others."""
    if len(text) <= width:
        return text
    end = (width - 3) // 3
    return "...".join(ends_in_whole_words(text, width - 3 - end, end))
