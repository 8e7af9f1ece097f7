"""Finding the source files that a cubin's line info names, and noticing when they have changed."""

import codecs
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from functools import cache, partial
from pathlib import Path, PurePosixPath

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import SourceFile
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.marker_format import REGION_COMMENT
from ikp_wb.workbench.targets.source_fit import (
    MAX_STRAY_SHARE,
    Usage,
    has_source_suffix,
    is_named_as_source,
    may_hold_kernels,
    names_fit,
    stray_share,
    usages,
)

MAX_SOURCE_BYTES = 64 << 20
_TOOLKIT_PATH = re.compile(
    r"/(targets/[^/]+|nvidia/cu\w+|CUDA/v[\d.]+)/include/(?!(cccl/)?(cub|thrust)/)|/cuda/(std/|__)|/include/cuda/[^.]+$"
    r"|/MSVC/[\d.]+/include/|/include/(c\+\+|cooperative_groups|crt|ikp|intra_kernel_profiler)/|/ikp_wb/\w+\.cuh$|/triton/language/"
    r"|(^|/)(sm_\d+_\w+|(device(_atomic)?|vector)_functions|cuda_(fp|bf)\d+|cuda_(pipeline|awbarrier)\w*"
    r"|curand_\w+|cooperative_groups|mma|__nv_nvrtc_\w+)\.h(pp)?$"
)
_LIBRARY_PATH = re.compile(
    r"^/usr/(include|lib|local/cuda[^/]*)/|/(site|dist)-packages/|/include/(cccl|cub|cute|cutlass|thrust)/"
    r"|/cub/(agent|block|device|thread|warp)/|/cub/util_|/thrust/(detail|system)/"
)
_REGION_COMMENTS = re.compile(rf"(?<![ \t])[ \t]*{REGION_COMMENT}.*", re.IGNORECASE)


class Owner(IntEnum):
    """Whose a source file is. The lower, the more its lines tell the user."""

    USER = 0
    LIBRARY = 1  # Such as CUTLASS, CUB or an installed package, which may hold whole kernels.
    TOOLKIT = 2  # Intrinsics, and the language's own functions.


@cache
def owner_of(path: str) -> Owner:
    if _TOOLKIT_PATH.search(path):
        return Owner.TOOLKIT
    return Owner.LIBRARY if _LIBRARY_PATH.search(path) else Owner.USER


def is_library(path: str) -> bool:
    """Return whether the file is a toolkit's or a library's rather than the user's own."""
    return owner_of(path) is not Owner.USER


class Freshness(StrEnum):
    SAME = "same"  # As far as its size and time tell.
    TOUCHED = "touched"  # Saved since the build, with the same size.
    COMMENTED = "commented"  # Region comments were added, and `Source.lines` is numbered as it was built.
    CHANGED = "changed"


@dataclass(frozen=True, slots=True)
class Source:
    location: str  # Where it was found.
    lines: tuple[str, ...]
    freshness: Freshness
    may_hold_kernels: bool = True


class Misfit(Struct, frozen=True):
    """A file of the right name that is not what was compiled. Its text goes nowhere."""

    location: str


def parse_source_map(pairs: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Turn `OLD=NEW` options into pairs of path prefixes."""
    parsed = []
    for pair in pairs:
        old, _, new = pair.partition("=")
        if not old or not new:
            raise UsageError(f"--source-map {pair} is not OLD=NEW", "For example: --source-map /build/src=$HOME/src")
        parsed.append((old, new))
    return tuple(parsed)


class SourceFinder:
    """Looks under --source-map, among a recording's embedded files, at the path itself, then near the target.

    A file that the user did not map, and that was not embedded, is given out only if it fits the build.
    """

    def __init__(
        self,
        source_map: Sequence[tuple[str, str]] = (),
        near: Sequence[Path] = (),
        embedded: Mapping[str, bytes] | None = None,
        roots: Sequence[Path] | None = None,
    ) -> None:
        self._roots = roots  # If given, no file outside them is read.
        self._source_map = source_map
        self._near = near
        self.embedded = {os.path.normpath(path): data for path, data in (embedded or {}).items()}
        self._read = cache(self._read_if_allowed)
        self._read_embedded = cache(_source)

    def find(self, file: SourceFile, usage: Callable[[], Usage] = Usage) -> Source | Misfit | None:
        """`usage` is asked only where the file has moved, or the build recorded no size."""
        built = PurePosixPath(file.path)
        for old, new in self._source_map:
            if built.is_relative_to(old) and (
                mapped := self._read(Path(new).expanduser() / built.relative_to(old), file)
            ):
                return mapped
        embedded = None
        if (data := self.embedded.get(file.path)) is not None:
            embedded = self._read_embedded("the recording", data, file, touched=False)
            if embedded.freshness is not Freshness.CHANGED:
                return embedded
        misfit = None
        for path, source in self._candidates(file):
            if fitting := _if_it_fits(path, source, file, usage):
                return fitting
            misfit = misfit or Misfit(source.location)
        return embedded or misfit

    def _candidates(self, file: SourceFile) -> Iterator[tuple[Path, Source]]:
        built = Path(file.path)
        # The C++ library's headers, such as <cuda/atomic>, have no suffix.
        is_header = owner_of(file.path) is Owner.TOOLKIT and not built.suffix and "/include/" in file.path
        if (is_header or is_named_as_source(built)) and (original := self._read(built, file, original=True)):
            yield built, original
        if not is_library(file.path):
            tails = [built.parts[first:] for first in range(1, len(built.parts))] or [built.parts]
            for path in (folder.joinpath(*tail) for folder in self._near for tail in tails):
                if is_named_as_source(path) and (source := self._read(path, file)):
                    yield path, source

    def may_read(self, path: Path) -> bool:
        return self._roots is None or any(map(Path(os.path.realpath(path)).is_relative_to, self._roots))

    def _read_if_allowed(self, path: Path, file: SourceFile, *, original: bool = False) -> Source | None:
        return _read(path, file, original=original) if self.may_read(path) else None


def _if_it_fits(path: Path, source: Source, file: SourceFile, usage: Callable[[], Usage]) -> Source | None:
    if not source.may_hold_kernels and not is_library(file.path):
        return None
    if source.freshness is Freshness.CHANGED:
        return None
    text = "\n".join(source.lines)
    if str(path) != file.path and not names_fit(usage(), text, size_fits=bool(file.size)):
        return None
    if file.size:
        return source
    # With no size to tell by, region comments came after the build if the code fits better without their lines.
    folded = tuple(_with_region_comments_folded(text).split("\n"))
    as_built = replace(source, lines=folded, freshness=Freshness.COMMENTED)
    best = min(source, as_built, key=lambda version: stray_share(usage(), version.lines, path))
    return best if stray_share(usage(), best.lines, path) <= MAX_STRAY_SHARE else None


class Sources:
    """The source files of one cubin, by the paths in its line info."""

    def __init__(
        self, finder: SourceFinder, files: Mapping[str, SourceFile], usage: Callable[[], Mapping[str, Usage]] = dict
    ) -> None:
        self.finder = finder
        self.files = files
        self._usage = usage
        self._found: dict[str, Source | Misfit | None] = {}

    @classmethod
    def of(cls, cubin: Cubin, finder: SourceFinder) -> "Sources":
        return cls(finder, debug_info(cubin).files, partial(usages, cubin))

    def find(self, path: str) -> Source | None:
        return found if isinstance(found := self._look_up(path), Source) else None

    def _look_up(self, path: str) -> Source | Misfit | None:
        if path not in self._found and path in self.files:
            self._found[path] = self.finder.find(self.files[path], lambda: self._usage().get(path, Usage()))
        return self._found.get(path)

    def lines(self, path: str) -> tuple[str, ...] | None:
        return source.lines if (source := self.find(path)) else None

    def text(self, path: str, line: int) -> str | None:
        """Return one line, counted from 1."""
        lines = self.lines(path) or ()
        return lines[line - 1] if 1 <= line <= len(lines) else None

    def warnings(self, paths: Iterable[str]) -> Iterator[str]:
        """Say which files among `paths` are missing, or are not what was compiled. The toolkit's do not matter."""
        found = {path: self._look_up(path) for path in paths if owner_of(path) is not Owner.TOOLKIT}
        for path in [path for path, source in found.items() if source is None and not has_source_suffix(Path(path))]:
            # No hint to map it: whoever built the binary may be hoping for just that.
            del found[path]
            yield f"the line info names {path}, which is not named as source code, so it is not read"
        if owners := [owner_of(path) for path, source in found.items() if source is None]:
            # All such files that the cubin lacks, so that its functions share one hint.
            missing = [path for path in self.files if owner_of(path) is min(owners) and self._look_up(path) is None]
            missing = [path for path in missing if has_source_suffix(Path(path))]
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            yield (
                f"source not found: {missing[0]}{others}. Put it beside the target, "
                f"or pass --source-map {PurePosixPath(missing[0]).parent}=FOLDER"
            )
        for path, source in found.items():
            if source is None:
                continue
            if isinstance(source, Misfit):
                yield (
                    f"{source.location} has changed since the build, or is another file, so it is not shown. Rebuild, "
                    f"or pass --source-map {PurePosixPath(path).parent}={Path(source.location).parent}"
                )
            elif source.freshness is Freshness.CHANGED:
                yield f"{source.location} has changed since the build, so its lines may not be the ones compiled"
            elif source.freshness is Freshness.TOUCHED:
                yield f"{source.location} may have changed since the build: it has been saved since, at the same size"
            elif source.freshness is Freshness.COMMENTED:
                yield f"{source.location} has changed since the build by its ikp comments; lines are numbered as built"


def _read(path: Path, file: SourceFile, *, original: bool = False) -> Source | None:
    try:
        # The path comes from a binary, and may name a device or a pipe.
        if not path.is_file() or not 0 < (status := path.stat()).st_size <= MAX_SOURCE_BYTES:
            return None
        # A copy has a time of its own, so only the original's says anything.
        touched = original and 0 < file.modified < int(status.st_mtime)
        return _source(str(path), path.read_bytes(), file, touched=touched)
    except (OSError, ValueError):
        return None


def _source(location: str, data: bytes, file: SourceFile, *, touched: bool) -> Source:
    text = decode_text(data)
    mark = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    if file.size in (0, len(data)) or file.size in _sizes_as_saved(text, mark):
        freshness = Freshness.TOUCHED if touched else Freshness.SAME
    elif "ikp" in text.lower() and file.size in _sizes_as_saved(_without_region_comments(text), mark):
        freshness, text = Freshness.COMMENTED, _with_region_comments_folded(text)
    else:
        freshness = Freshness.CHANGED
    plausible = may_hold_kernels(Path(file.path), text, size_fits=bool(file.size))
    return Source(location, tuple(text.removesuffix("\n").split("\n")), freshness, plausible)


def _without_region_comments(text: str) -> str:
    kept = (line for line in text.split("\n") if not _REGION_COMMENTS.fullmatch(line))
    return "\n".join(_REGION_COMMENTS.sub("", line) for line in kept)


def _with_region_comments_folded(text: str) -> str:
    """Move each region comment that has a line to itself onto the first or the last line of its region."""
    lines: list[str] = []
    begun = ""
    for line in text.split("\n"):
        if not (comment := _REGION_COMMENTS.fullmatch(line)):
            lines.append(line + begun)
            begun = ""
        elif comment[1].lower() == "end" and lines and not begun:
            lines[-1] += f"  {line.strip()}"
        else:
            begun += f"  {line.strip()}"
    return "\n".join(lines)


def _sizes_as_saved(text: str, mark: int) -> set[int]:
    """Return the sizes that the same text has under other encodings and line endings, with its mark or none."""
    plain = {len(text.encode(errors="replace")), len(text)}
    return {size + returns + extra for size in plain for returns in (0, text.count("\n")) for extra in (0, mark)}
