"""The form of an answer: small enough for an agent to read many, with a mark at any cut, and a next step."""

import json
from collections.abc import Sequence

from ikp_wb.workbench.errors import USER_ERRORS
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.support.text import printable

ANSWER_BYTES = 4000
_LINE_WIDTH = 600
_WARNINGS_SHOWN = 2


def answer(lines: Sequence[str], next_step: str = "", *, warnings: Sequence[str] = (), rest: str = "") -> str:
    """Return the lines that fit, then the warnings and the next step. `rest` says how to get the others."""
    ending = [*warning_lines(warnings), *(["", f"Next: {clipped(next_step)}"] if next_step else [])]
    lines = list(map(clipped, lines))
    room = ANSWER_BYTES - sum(map(_size, [*ending, f"[cut: 10,000 more lines. {rest}]"]))
    kept: list[str] = []
    for line in lines:
        if (room := room - _size(line)) < 0:
            kept.append(f"[cut: {plural(len(lines) - len(kept), 'more line')}. {rest}".rstrip() + "]")
            break
        kept.append(line)
    return "\n".join([*kept, *ending])


def call(tool: str, **arguments: str) -> str:
    """Spell a call to another tool, whose other arguments stay as they were."""
    spelled = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    return f"{tool}({', '.join(spelled)})"


def warning_lines(warnings: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    lines = [clipped(f"warning: {warning}", _LINE_WIDTH // 2) for warning in distinct[:_WARNINGS_SHOWN]]
    more = len(distinct) - _WARNINGS_SHOWN
    return ["", *lines, *([f"[cut: {plural(more, 'more warning')}]"] if more > 0 else [])] if lines else []


def clipped(line: str, width: int = _LINE_WIDTH) -> str:
    line = printable(line)
    return line if len(line) <= width else line[: width - 3] + "..."


def _size(line: str) -> int:
    return len(line.encode()) + len("\n")


def error_text(error: Exception) -> str:
    """Return what happened, and what to do about it."""
    if isinstance(error, USER_ERRORS):
        message, hint = str(error), error.hint
    elif isinstance(error, OSError):
        message, hint = f"{error.filename}: {error.strerror}" if error.filename else str(error), None
    else:
        message, hint = f"internal error: {error!r}", "This is a bug in ikp-wb."
    return answer(message.split("\n"), hint or "")
