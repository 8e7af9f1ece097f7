"""-k for the collectors, which match with POSIX expressions."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ikp_wb.workbench.errors import USER_ERRORS, UsageError
from ikp_wb.workbench.record.request import DEFAULT_OUTPUT

_CLASSES = {"d": "0-9", "w": "A-Za-z0-9_", "s": " \t"}
_LIST_THEM = "List the kernels: a|b"
_SPELLED_MANY_WAYS = re.compile(r"\w[<(]| \[|\.\.\.$")  # A template, parameters, a label, or a cut.
_TOKEN = re.compile(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|\(\?.|[*+?}][?+]|.", re.DOTALL)


def selection_settings(pattern: str | None, command: Sequence[str] = ()) -> dict[str, str]:
    """Return the settings that select each kernel whose name holds the pattern, as text or as an expression."""
    if not pattern:
        return {}
    if _SPELLED_MANY_WAYS.search(pattern) and (symbols := _known_symbols(pattern, command)):
        return {"KERNEL": pattern, "KERNEL_REGEX": "|".join(f"^{re.escape(symbol)}$" for symbol in symbols)}
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return {"KERNEL": pattern}  # A name such as `scale(float**, int)`.
    return {"KERNEL": pattern, "KERNEL_REGEX": "".join(_translate(token, pattern) for token in _TOKEN.findall(pattern))}


def _known_symbols(name: str, command: Sequence[str]) -> list[str]:
    """A collector knows only c++filt's spelling, so look the name up in the last recording, or else in the program."""
    from ikp_wb.workbench.program import open_program
    from ikp_wb.workbench.targets.entries import entries_named

    for path in DEFAULT_OUTPUT, *map(shutil.which, command[:1]):
        with suppress(*USER_ERRORS, OSError):
            if path and Path(path).is_file() and (entries := entries_named(open_program(path).entries, name)):
                return sorted({entry.name for entry in entries})
    return []


def _translate(token: str, pattern: str) -> str:
    if token == "(?:":
        return "("
    if token.startswith("(?"):
        raise UsageError(f"-k {pattern}: `record` takes no look-around, flags or named groups", _LIST_THEM)
    if token.startswith("["):
        return _translate_class(token, pattern)
    if token.startswith("\\"):
        letter = token[1]
        if letter.lower() in _CLASSES:
            return f"[{'^' if letter.isupper() else ''}{_CLASSES[letter.lower()]}]"
        # To glibc, \< and \> are the ends of a word.
        return {"A": "^", "Z": "$", "<": "<", ">": ">"}.get(letter, token)
    return token[0]  # Whether a repeat is lazy does not change whether a name matches.


def _translate_class(token: str, pattern: str) -> str:
    """Inside POSIX brackets a backslash is itself, a plain `]` comes first, and a plain `^` and `-` last."""
    negated = "^" if token.startswith("[^") else ""
    items = re.findall(r"\\.|.", token[1 + len(negated) : -1], re.DOTALL)
    if any(item[1:].isalnum() and item[1] not in _CLASSES for item in items):
        raise UsageError(f"-k {pattern}: in brackets, `record` takes only the classes \\d, \\w and \\s", _LIST_THEM)
    if items[-1] == "-":
        items[-1] = r"\-"
    placed = {escape: escape[1] * (escape in items) for escape in (r"\]", r"\^", r"\-")}
    plain = "".join(_CLASSES.get(item[1:], item[-1]) for item in items if item not in placed)
    bracket, caret, dash = placed.values()
    if caret and not (negated or bracket or plain):
        return "[-^]" if dash else r"\^"
    return f"[{negated}{bracket}{plain}{caret}{dash}]"
