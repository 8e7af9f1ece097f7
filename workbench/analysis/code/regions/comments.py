"""Regions that are marked by comments, as people really type them."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from itertools import takewhile

from ikp_wb.workbench.analysis.code.regions.marks import Mark
from ikp_wb.workbench.model.marker_format import REGION_COMMENT

_MARK = re.compile(rf"{REGION_COMMENT}[\s:=(\"'`]*(\w[\w.-]*(?: \w[\w.-]*)*)?", re.IGNORECASE)
_NEAR_MISS = re.compile(r"(?://|#|/\*).*?\bikp(?:[-_]wb)?\s*:+\s*(\w+)", re.IGNORECASE)
_MEANT = ("begin", "end", "start", "stop", "finish", "region")
_STRING = re.compile(r'(?://|#|/\*).*|("(?:[^"\\]|\\.)*")')

Warn = Callable[[int, str], None]


def comment_marks(lines: Sequence[str], warn: Warn) -> list[Mark]:
    """Return a file's marks. An end with no name ends the innermost region.

    A name may have several words. Where its begin and its end differ after some of them, the rest is a remark:
    `ikp:begin load the next tile` and `ikp:end load` mark the region `load`.
    """
    marks = []
    begun: list[tuple[int, list[str]]] = []  # Each open region's line and words, outermost first.
    for line, begins, words in _typed_marks(lines, warn):
        if begins:
            begun.append((line, words))
            continue
        opening = _opening_of(words, begun)
        if opening:
            begun.remove(opening)
            words = _first_in_common(words, opening[1]) if words else opening[1]
            marks.append(Mark(opening[0], " ".join(words), begins=True))
        if words:
            marks.append(Mark(line, " ".join(words), begins=False))
        else:
            warn(line, "a region ends without having begun")
    return [*marks, *(Mark(line, " ".join(words), begins=True) for line, words in begun)]


def _opening_of(words: list[str], begun: list[tuple[int, list[str]]]) -> tuple[int, list[str]] | None:
    """Return the open region whose name has the most first words in common; of several, the innermost."""
    candidates = [each for each in reversed(begun) if not words or each[1][0] == words[0]]
    return max(candidates, key=lambda each: (each[1] == words, len(_first_in_common(words, each[1]))), default=None)


def _first_in_common(left: list[str], right: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(left, right, strict=False))]


def _typed_marks(lines: Sequence[str], warn: Warn) -> Iterator[tuple[int, bool, list[str]]]:
    for number, line in enumerate(lines, start=1):
        if "ikp" not in line.lower():
            continue
        text = _STRING.sub(lambda found: "" if found[1] else found[0], line)
        typed = _MARK.findall(re.sub(r"[ \t]+", " ", text))
        for kind, name in typed:
            if kind.lower() == "begin" and not name:
                warn(number, "this ikp:begin names no region")
            else:
                yield number, kind.lower() == "begin", name.split()
        if not typed and (miss := _NEAR_MISS.search(text)) and get_close_matches(miss[1].lower(), _MEANT, cutoff=0.65):
            warn(number, "this comment marks no region: it must start with ikp:begin NAME or ikp:end NAME")
