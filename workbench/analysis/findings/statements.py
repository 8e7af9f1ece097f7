"""Which source lines make one statement, however it is wrapped."""

import re

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.workbench.targets.sources import Freshness, Sources

_COMMENT = re.compile(r"//.*|/\*.*?\*/")
_LONGEST = 30  # Lines either way.


def statement_at(sources: Sources, frame: Frame) -> dict[int, str] | None:
    """Return the statement's lines by number, without comments. None without the C++ source that was compiled."""
    source, lines = sources.find(frame.file), sources.lines(frame.file)
    if not (source and lines and 0 < frame.line <= len(lines)) or source.freshness is Freshness.CHANGED:
        return None
    if frame.file.endswith(".py"):
        return None

    def text(number: int) -> str:
        return _COMMENT.sub("", lines[number - 1]).strip()

    def ends(number: int) -> bool:
        return text(number).endswith((";", "{", "}")) or text(number).startswith("#")

    first = last = frame.line
    while first > max(1, frame.line - _LONGEST) and not ends(first - 1):
        first -= 1
    while last < min(len(lines), frame.line + _LONGEST) and not ends(last):
        last += 1
    return {number: text(number) for number in range(first, last + 1)}
