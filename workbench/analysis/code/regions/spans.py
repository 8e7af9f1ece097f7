"""Regions that are ranges of source lines: our markers, comments and `--region`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import combinations
from weakref import WeakKeyDictionary

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import Chain
from ikp_wb.workbench.analysis.code.regions.comments import comment_marks
from ikp_wb.workbench.analysis.code.regions.marks import Mark, Span, file_hash, markers_of, pair_marks
from ikp_wb.workbench.analysis.code.regions.region import Origin, Path, Paths
from ikp_wb.workbench.analysis.code.regions.request import RegionRequest
from ikp_wb.workbench.targets.sources import Freshness, Owner, SourceFinder, Sources, owner_of


class Spans:
    """The spans in each file of one cubin, outer ones first, and what is wrong with its markers."""

    def __init__(self, cubin: Cubin, sources: Sources, request: RegionRequest) -> None:
        self.by_file: dict[str, list[Span]] = {}
        self.warnings: defaultdict[str, list[str]] = defaultdict(list)  # By file.
        self.empty = list(request.ranges)  # Those that no code in the cubin comes from.
        markers = markers_of(cubin)
        namesakes = defaultdict(list)
        for path in sources.files:
            namesakes[file_hash(path)].append(path)
        for path in sources.files:
            spans = [*self._paired(path, Origin.MARKER, self._markers_in(path, markers, namesakes, sources))]
            spans += self._paired(path, Origin.COMMENT, self._comments_in(path, sources))
            spans += self._requested(path, sources, request, cubin)
            if spans:
                self.by_file[path] = sorted(spans, key=lambda span: (span.first, -span.last, span.name))
                self.warnings[path] += _crossings(path, self.by_file[path])

    def paths(self, chain: Chain) -> Paths:
        """Return the regions that an inline chain lies in."""
        found: set[Path] = {()}
        for frame in reversed(chain):
            inside = [span for span in self.by_file.get(frame.file, ()) if span.first <= frame.line <= span.last]
            # Line info cannot tell the sides of a line on which one region ends and the next begins.
            ending = [s for s in inside if s.first < s.last == frame.line and s.origin is not Origin.OPTION]
            beginning = [s for s in inside if s.last > s.first == frame.line and s.origin is not Origin.OPTION]
            sides = [ending, beginning] if ending and beginning else [[]]
            if doubtful := [s for s in inside if not s.certain]:
                sides += [[*side, *doubtful] for side in sides]
            found = {(*path, *(s.name for s in inside if s not in other)) for path in found for other in sides}
        return frozenset(tuple(dict.fromkeys(path)) for path in found)

    def _markers_in(
        self, path: str, markers: dict[int, set[Mark]], namesakes: dict[int, list[str]], sources: Sources
    ) -> set[Mark]:
        marks, alike = markers.get(file_hash(path), set()), namesakes[file_hash(path)]
        if len(alike) == 1 or not marks:
            return marks
        # A marker knows only its file's last name. The text, where we have it, tells which file is meant.
        if any(sources.find(other) is None for other in alike):
            self.warnings[path].append(f"markers are left out: they could be in any of {', '.join(alike)}")
            return set()
        return {mark for mark in marks if re.search(rf"\(\s*{mark.name}\s*\)", sources.text(path, mark.line) or "")}

    def _comments_in(self, path: str, sources: Sources) -> list[Mark]:
        # A library's main loop, or an installed package's Triton kernel, may be the very thing being worked on.
        source = None if owner_of(path) is Owner.TOOLKIT else sources.find(path)
        marks = comment_marks(source.lines, partial(self._warn, path)) if source else []
        if source and marks and source.freshness is Freshness.CHANGED:
            self.warnings[path].append(
                f"the ikp:begin comments in {source.location} are left out: it has changed since the build. "
                "Build again, or give the lines as they were with --region"
            )
            return []
        return marks

    def _requested(self, path: str, sources: Sources, request: RegionRequest, cubin: Cubin) -> Iterator[Span]:
        source = sources.find(path) if request.ranges and owner_of(path) is not Owner.TOOLKIT else None
        for asked in request.ranges:
            if asked.matches(path, source.location if source else None) and any(
                file == path and asked.first <= line <= asked.last for file, line in debug_info(cubin).lines_with_code
            ):
                self.empty = [other for other in self.empty if other != asked]
                yield Span(asked.name, Origin.OPTION, asked.first, asked.last)

    def _paired(self, path: str, origin: Origin, marks: Iterable[Mark]) -> Iterator[Span]:
        return pair_marks(marks, origin, partial(self._warn, path))

    def _warn(self, path: str, line: int, problem: str) -> None:
        self.warnings[path].append(f"{posixpath.basename(path)}:{line}: {problem}")


def _crossings(path: str, spans: list[Span]) -> Iterator[str]:
    for outer, inner in combinations((span for span in spans if span.certain), 2):
        if outer.name != inner.name and outer.first < inner.first < outer.last < inner.last:
            yield (
                f"{posixpath.basename(path)}:{outer.last}: regions cross: '{outer.name}' ends inside "
                f"'{inner.name}' (lines {inner.first}-{inner.last}), so the lines that they share count in both"
            )


_last: WeakKeyDictionary[Cubin, tuple[SourceFinder, RegionRequest, Spans]] = WeakKeyDictionary()


def spans_of(cubin: Cubin, sources: Sources, request: RegionRequest) -> Spans:
    """Return the cubin's spans. Its functions share them, so that the sources are searched only once."""
    if cubin not in _last or _last[cubin][:2] != (sources.finder, request):
        _last[cubin] = sources.finder, request, Spans(cubin, sources, request)
    return _last[cubin][2]
