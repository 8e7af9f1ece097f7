"""A demangled function, taken apart into its name, template arguments and parameters."""

import re
from typing import NamedTuple

_INTERNAL = re.compile(r"_INTERNAL_\w+::")  # nvcc's namespace for a file's static functions.
ABI_TAG = re.compile(r"\[abi:[^\]]*\]")  # Numba spells its compiler options in one, a hundred characters long.
_BRACKETS = re.compile(r"[<>() ]")
_NESTING = re.compile(r"[<>(){}\[\],]")


class Signature(NamedTuple):
    base: str  # ns::gemm
    arguments: str  # float, 128
    parameters: str  # (float*, int)

    @property
    def qualified(self) -> str:
        return f"{self.base}<{self.arguments}>" if self.arguments else self.base

    @property
    def identifier(self) -> str:
        return self.base.rpartition("::")[2]


def split(declaration: str) -> Signature:
    """Take a declaration apart, dropping its return type and the scopes and tags that no source spells."""
    text = ABI_TAG.sub("", _INTERNAL.sub("", declaration.replace("(anonymous namespace)::", "")))
    end = _opening(text, "(", ")") if ")" in text and not text.endswith(">") else len(text)
    head, parameters = text[:end], text[end:]
    if not head.endswith(">"):
        return Signature(head or text, "", parameters)
    # Nearly every template is a plain `void ns::kernel<...>`, whose first bracket is the one that the last closes.
    start = head.find("<")
    if not head.startswith("void ") or "(" in head[:start] or ">::" in head:
        start = _opening(head, "<", ">")
    base = head[:start]
    if start < len(head):  # Only templates have a return type in their symbol.
        base = base[_after_return_type(base) :]
    return Signature(base or head, head[start + 1 : -1] if base else "", parameters)


def split_list(text: str) -> list[str]:
    """Split at the commas that no bracket encloses."""
    items, start, depth = [], 0, 0
    for mark in _NESTING.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "<({[" else -1
        elif depth == 0:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*items, text[start:].strip()] if text else []


def _opening(text: str, opener: str, closer: str) -> int:
    """Return where the last closing bracket was opened, or the text's length if it never was."""
    position, depth = text.rfind(closer), 1
    while (previous := text.rfind(opener, 0, position)) >= 0:
        depth += text.count(closer, previous, position) - 1
        if depth == 0:
            return previous
        position = previous
    return len(text)


def _after_return_type(text: str) -> int:
    if text.startswith("void ") and text.count(" ") == 1:
        return len("void ")
    start = depth = 0
    for match in _BRACKETS.finditer(text):
        depth += (match[0] in "<(") - (match[0] in ">)")
        if match[0] == " " and depth == 0 and not text.endswith("operator", 0, match.start()):
            start = match.end()
    return start
