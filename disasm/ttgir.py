"""Triton's GPU IR (TTGIR), as its cache keeps it: the text, and the source lines that each operation came from.

An operation ends in a location, and aliases at the top and the foot of the file spell the locations out:

    %k = tt.load %p : tensor<64x!tt.ptr<f16>> loc(#loc4)
    #loc1 = loc("attention.py":11:20)
    #loc2 = loc("k"(#loc1))
    #loc4 = loc(callsite(#loc2 at #loc3))
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ikp_wb.disasm.elf.lines import Chain, Frame

_ALIAS = re.compile(r"(#loc\d*) = loc\((.*)\)")
_STRING = r'"(?:\\.|[^"\\])*"'
_PART = re.compile(rf"(?P<alias>#loc\d*)|(?P<file>{_STRING}):(?P<line>\d+)|{_STRING}")
_TOKEN = re.compile(rf"{_STRING}| ?\bloc\(|[()]")
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|.)")
_DEEPEST = 64  # Frames in a chain. A damaged file could make them double with each alias.


class IrLine(NamedTuple):
    number: int  # In the file, from 1.
    text: str  # Without its locations.
    source: Chain  # Innermost first. Empty where the IR does not say.


def parse_ttgir(text: str) -> list[IrLine]:
    """Return every line but the blank ones and the aliases of locations."""
    chains: dict[str, Chain] = {}
    code = []
    for number, line in enumerate(text.split("\n"), start=1):
        if alias := _ALIAS.fullmatch(line.strip()):
            chains[alias[1]] = _chain(alias[2], chains)  # An alias comes after those that it uses.
        elif line.strip():
            code.append((number, *_without_locations(line.rstrip())))
    return _with_openings([IrLine(number, shown, _chain(location, chains)) for number, shown, location in code])


def _chain(location: str, chains: Mapping[str, Chain]) -> Chain:
    """A call site names the callee first. Of a fused location, which is a list, the first stands for all."""
    frames: list[Frame] = []
    for part in _PART.finditer(location):
        if part["alias"]:
            frames += chains.get(part["alias"], ())
        elif part["file"]:
            frames.append(Frame(_unquoted(part["file"]), int(part["line"][:9])))
        if len(frames) >= _DEEPEST or (frames and location.startswith("fused")):
            break
    return tuple(frames[:_DEEPEST])


def _unquoted(string: str) -> str:
    """MLIR writes each byte outside ASCII as a backslash and two hexadecimal digits."""
    data = _ESCAPE.sub(lambda m: bytes.fromhex(m[1].decode()) if len(m[1]) == 2 else m[1], string[1:-1].encode())
    return data.decode(errors="replace")


def _without_locations(line: str) -> tuple[str, str]:
    """Return the line without any `loc(...)`, and what is inside the one that ends it."""
    kept, location = [], ""
    depth = outside_from = inside_from = 0
    for token in _TOKEN.finditer(line):
        if not depth and token[0].endswith("loc("):
            kept.append(line[outside_from : token.start()])
            depth, inside_from, outside_from = 1, token.end(), len(line)
        elif depth and token[0].endswith(("(", ")")):
            depth += 1 if token[0].endswith("(") else -1
            if not depth:
                outside_from = token.end()
                location = line[inside_from : token.start()] if outside_from == len(line) else ""
    return "".join([*kept, line[outside_from:]]), location


def _with_openings(lines: list[IrLine]) -> list[IrLine]:
    """A loop or a reduction has its location after its closing brace. Give it to the line that opens it, too."""
    open_at: list[int] = []
    for index, line in enumerate(lines):
        closes, opens = line.text.lstrip().startswith("}"), line.text.endswith("{")
        if closes and not opens and open_at:
            first = open_at.pop()
            lines[first] = lines[first]._replace(source=line.source)
        elif opens and not closes:
            open_at.append(index)
    return lines
