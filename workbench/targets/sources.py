"""Finding the source files that a cubin's line info names, and noticing when they have changed."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from functools import cache
from pathlib import Path, PurePosixPath

from ikp_wb.disasm.elf.lines import SourceFile
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import UsageError

MAX_SOURCE_BYTES = 64 << 20
_TOOLKIT_PATH = re.compile(
    r"/(targets/[^/]+|nvidia/cu\w+|CUDA/v[\d.]+)/include/(?!(cccl/)?(cub|thrust)/)|/cuda/(std/|__)|/include/cuda/[^.]+$"
    r"|/include/(c\+\+|cooperative_groups|crt|ikp|intra_kernel_profiler)/|/ikp_wb/\w+\.cuh$|/triton/language/"
    r"|(^|/)(sm_\d+_\w+|(device(_atomic)?|vector)_functions|cuda_(fp|bf)\d+|cuda_(pipeline|awbarrier)\w*"
    r"|curand_\w+|cooperative_groups|mma|__nv_nvrtc_\w+)\.h(pp)?$"
)
_LIBRARY_PATH = re.compile(
    r"^/usr/(include|lib|local/cuda[^/]*)/|/(site|dist)-packages/|/include/(cccl|cub|cute|cutlass|thrust)/"
    r"|/cub/(agent|block|device|thread|warp)/|/cub/util_|/thrust/(detail|system)/"
)
_REGION_COMMENTS = re.compile(r"(?<![ \t])[ \t]*(?://|#|/\*)\s*ikp:(begin|end)\b.*")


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
    """Looks under --source-map, among a recording's embedded files, at the path itself, then near the target."""

    def __init__(
        self,
        source_map: Sequence[tuple[str, str]] = (),
        near: Sequence[Path] = (),
        embedded: Mapping[str, bytes] | None = None,
    ) -> None:
        self._source_map = source_map
        self._near = near
        self._embedded = {os.path.normpath(path): data for path, data in (embedded or {}).items()}
        self._found: dict[SourceFile, Source | None] = {}

    def find(self, file: SourceFile) -> Source | None:
        if file not in self._found:
            # A file that fits the build is worth more than one found sooner.
            fallback = None
            for source in self._versions(file):
                if source.freshness is not Freshness.CHANGED:
                    self._found[file] = source
                    return source
                fallback = fallback or source
            self._found[file] = fallback
        return self._found[file]

    def _versions(self, file: SourceFile) -> Iterator[Source]:
        built = PurePosixPath(file.path)
        for old, new in self._source_map:
            if built.is_relative_to(old) and (mapped := _read(Path(new).expanduser() / built.relative_to(old), file)):
                yield mapped
                return
        if (data := self._embedded.get(file.path)) is not None:
            yield _source("the recording", data, file, touched=False)
        if original := _read(Path(built), file, original=True):
            yield original
        elif not is_library(file.path):
            tails = [built.parts[first:] for first in range(1, len(built.parts))] or [built.parts]
            candidates = (folder.joinpath(*tail) for folder in self._near for tail in tails)
            yield from filter(None, (_read(candidate, file) for candidate in candidates))


class Sources:
    """The source files of one cubin, by the paths in its line info."""

    def __init__(self, finder: SourceFinder, files: Mapping[str, SourceFile]) -> None:
        self.finder = finder
        self.files = files

    def find(self, path: str) -> Source | None:
        return self.finder.find(self.files[path]) if path in self.files else None

    def lines(self, path: str) -> tuple[str, ...] | None:
        return source.lines if (source := self.find(path)) else None

    def text(self, path: str, line: int) -> str | None:
        """Return one line, counted from 1."""
        lines = self.lines(path) or ()
        return lines[line - 1] if 1 <= line <= len(lines) else None

    def warnings(self, paths: Iterable[str]) -> Iterator[str]:
        """Say which files among `paths` are missing, or are not what was compiled. The toolkit's do not matter."""
        found = {path: self.find(path) for path in paths if owner_of(path) is not Owner.TOOLKIT}
        if owners := [owner_of(path) for path, source in found.items() if source is None]:
            # All such files that the cubin lacks, so that its functions share one hint.
            missing = [path for path in self.files if owner_of(path) is min(owners) and self.find(path) is None]
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            yield (
                f"source not found: {missing[0]}{others}. Put it beside the target, "
                f"or pass --source-map {PurePosixPath(missing[0]).parent}=FOLDER"
            )
        for source in filter(None, found.values()):
            if source.freshness is Freshness.CHANGED:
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
    elif "ikp:" in text and file.size in _sizes_as_saved(_without_region_comments(text), mark):
        freshness, text = Freshness.COMMENTED, _with_region_comments_folded(text)
    else:
        freshness = Freshness.CHANGED
    return Source(location, tuple(text.removesuffix("\n").split("\n")), freshness)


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
        elif comment[1] == "end" and lines and not begun:
            lines[-1] += f"  {line.strip()}"
        else:
            begun += f"  {line.strip()}"
    return "\n".join(lines)


def _sizes_as_saved(text: str, mark: int) -> set[int]:
    """Return the sizes that the same text has under other encodings and line endings, with its mark or none."""
    plain = {len(text.encode(errors="replace")), len(text)}
    return {size + returns + extra for size in plain for returns in (0, text.count("\n")) for extra in (0, mark)}
