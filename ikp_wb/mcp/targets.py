"""The targets that are open, each until its files change or others have been asked about since."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ikp_wb.disasm.limits import MAX_FILES, require_within
from ikp_wb.mcp.settings import Settings
from ikp_wb.workbench.captures.tested import tested_folder
from ikp_wb.workbench.program import Options, Program, open_program
from ikp_wb.workbench.queries.analyses import AnalysisCache
from ikp_wb.workbench.support.parallel import Progress

_TARGETS_KEPT = 4
_ANALYSES_KEPT = 16  # Of each target.
_SOURCE_SUFFIXES = (".cu", ".cuh")

Stamp = tuple[tuple[Path, int, int, int], ...]


@dataclass(slots=True)
class Opened:
    program: Program
    analyses: AnalysisCache
    stamp: Stamp
    overviews: dict[str | None, str] = field(default_factory=dict)  # By pattern. Each takes many analyses.


class Targets:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._kept: dict[object, Opened] = {}  # The one used longest ago is first.

    def open(self, path: str, profiles: Sequence[str] = (), arch: str | None = None, rank: int | None = None) -> Opened:
        target, *measured = paths = tuple(map(self._settings.inside, (path, *profiles)))
        # Taken before the files are read, so that a build which ends meanwhile is noticed by the next question.
        stamp = tuple(mark for each in paths for mark in self._marks(each))
        with suppress(OSError):  # A `try` since then changes the findings' savings.
            stamp += ((tested_folder(), 0, 0, tested_folder().stat().st_mtime_ns),)
        opened = self._kept.pop((paths, arch, rank), None)
        # What source compiles to depends on headers too, which no stamp covers.
        if opened is None or opened.stamp != stamp or target.suffix in _SOURCE_SUFFIXES:
            options = Options(
                arch=arch,
                profiles=measured,
                rank=rank,
                progress=self._progress,
                source_roots=[Path(root) for root in self._settings.roots],
                may_compile=self._settings.allow_run,
            )
            program = open_program(target, options)
            opened = Opened(program, AnalysisCache(program, _ANALYSES_KEPT), stamp)
        self._kept[paths, arch, rank] = opened
        if len(self._kept) > _TARGETS_KEPT:
            del self._kept[next(iter(self._kept))]
        return opened

    def _marks(self, target: Path) -> Iterator[tuple[Path, int, int, int]]:
        """Yield what changes when a file is rebuilt. A link that leads out of the roots is an error."""
        for count, path in enumerate(_files_read_for(target)):
            require_within(count, MAX_FILES, str(target), "files")
            if path.is_symlink() or path.parent.is_symlink():
                self._settings.inside(path)
            with suppress(OSError):  # Opening the target says what is wrong with it.
                status = path.stat()
                yield path, status.st_ino, status.st_size, status.st_ctime_ns


def _files_read_for(target: Path) -> Iterator[Path]:
    if not target.is_dir():
        yield target
        if target.suffix == ".cubin":  # Triton's notes on it.
            yield from (target.with_suffix(suffix) for suffix in (".json", ".ttir"))
            yield from target.parent.glob("*/*.best_config")
        return
    yield from target.glob("*/*.best_config")  # These are found through linked folders too.
    for parent, folders, names in os.walk(target):
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from (Path(parent, name) for name in sorted(names))
