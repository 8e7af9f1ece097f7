"""The lines on which regions begin and end, and how they pair off into ranges."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.embedded_ptx import ptx_sections
from ikp_wb.workbench.analysis.code.regions.region import Origin
from ikp_wb.workbench.model.marker_format import MARKER, marker_hash

# A marker stands in a member of a local class, whose symbol starts with that of the function around it.
_HOME = re.compile(rb"\.func\s+(\w+?)11ikp_wb_note4keep")


class Span(Struct, frozen=True):
    name: str
    origin: Origin
    first: int
    last: int
    certain: bool = True  # Else its lines are in the region only on some paths.


class Mark(Struct, frozen=True):
    line: int
    name: str
    begins: bool
    homes: frozenset[bytes] = frozenset()  # The functions that it stands in, one for each instance; or not known.


def file_hash(path: str) -> int:
    """Return the hash of the file's last name, as its markers carry it."""
    return marker_hash(re.split(r"[/\\]", path)[-1].encode(errors="surrogateescape"))


def markers_of(cubin: Cubin) -> dict[int, set[Mark]]:
    """Return the cubin's markers by file hash. A template repeats its markers for each instance."""
    homes: defaultdict[tuple[int, int, str, bool], set[bytes]] = defaultdict(set)
    for section in ptx_sections(cubin.elf):
        text, since = cubin.elf.read_named(section), 0
        for marker in MARKER.finditer(text):
            kind, name, line, file = marker.groups()
            found = homes[int(file), int(line), name.decode(errors="replace"), kind == b"b"]
            if home := _HOME.match(text, max(text.rfind(b".func", since, marker.start()), since)):
                found.add(home[1])
            since = marker.end()
    marks = defaultdict(set)
    for (hashed, number, label, begins), functions in homes.items():
        marks[hashed].add(Mark(number, label, begins, frozenset(functions)))
    return dict(marks)


def pair_marks(marks: Iterable[Mark], origin: Origin, warn: Callable[[int, str], None]) -> Iterator[Span]:
    """Pair one file's marks. A second begin or end in one function, as before a `return`, adds uncertain lines."""
    begun: dict[str, list[Mark]] = {}
    ended: dict[str, Mark] = {}
    ordered = sorted(set(marks), key=lambda mark: (mark.line, mark.name))
    for (line, name), on_line in groupby(ordered, key=lambda mark: (mark.line, mark.name)):
        # On one line, an open region ends and begins again; any other begins and ends.
        for mark in sorted(on_line, key=lambda mark: mark.begins, reverse=name not in begun):
            if mark.begins:
                if name in begun:
                    warn(begun[name][-1].line, f"region '{name}' does not end before it begins again on line {line}")
                begun.setdefault(name, []).append(mark)
                continue
            if name in begun:
                yield from _closed_by(mark, begun.pop(name), origin, warn)
            elif (before := ended.get(name)) and before.homes & mark.homes:
                warn(line, f"region '{name}' also ends on line {before.line}, so the lines between are uncertain")
                yield Span(name, origin, before.line + 1, line, certain=False)
            else:
                warn(line, f"region '{name}' ends without having begun")
            ended[name] = mark
    for name, begins in begun.items():
        warn(begins[-1].line, f"region '{name}' begins and never ends")


def _closed_by(end: Mark, begins: list[Mark], origin: Origin, warn: Callable[[int, str], None]) -> Iterator[Span]:
    *earlier, begin = begins
    if begin.homes and end.homes and not begin.homes & end.homes:
        problem = "ends in another function, so its code is not known: give its lines with --region"
        warn(begin.line, f"region '{end.name}' {problem}")
        return
    yield Span(end.name, origin, begin.line, end.line)
    if first := next((mark for mark in earlier if mark.homes & end.homes), None):
        yield Span(end.name, origin, first.line, begin.line - 1, certain=False)
