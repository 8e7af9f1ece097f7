"""A sentence of a text report, over as many lines as it needs."""

import textwrap

from ikp_wb.workbench.support.text import printable

_WIDTH = 118


def wrapped(text: str, first_indent: str, later_indent: str) -> list[str]:
    """Rules' names hold hyphens, so a line never breaks at one."""
    return textwrap.wrap(
        printable(text), _WIDTH, initial_indent=first_indent, subsequent_indent=later_indent, break_on_hyphens=False
    )
