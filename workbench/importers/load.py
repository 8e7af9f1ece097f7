"""Opens a profile, or a folder of them, knowing each file by its content."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.containers.staging import Staged, stage
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.limits import MAX_FILES, MAX_NESTING, require_within
from ikp_wb.workbench.errors import MissingExtraError, ProfileError
from ikp_wb.workbench.importers.formats import ACCEPTED, Format, format_of, not_a_profile
from ikp_wb.workbench.importers.ikp.cupti import read_ikp_cupti
from ikp_wb.workbench.importers.ikp.nvbit import read_ikp_nvbit
from ikp_wb.workbench.importers.ikp.trace import read_trace
from ikp_wb.workbench.importers.ncu.report import read_ncu_rep
from ikp_wb.workbench.importers.ncu.source_csv import read_ncu_csv
from ikp_wb.workbench.model.profile import Profile
from ikp_wb.workbench.recording import is_recording, read_recording
from ikp_wb.workbench.recording.archive import is_unpacked_recording

_READERS: dict[Format, Callable[[Path], Profile]] = {
    Format.NCU_REPORT: read_ncu_rep,
    Format.NCU_CSV: read_ncu_csv,
    Format.IKP_CUPTI: read_ikp_cupti,
    Format.TRACE: read_trace,
}


def is_profile(path: str | os.PathLike[str]) -> bool:
    path = Path(path)
    if is_recording(path):
        return True
    return any(_profiles_under(path)) if path.is_dir() else format_of(path) is not None


def load_profile(path: str | os.PathLike[str], rank: int | None = None) -> Profile:
    """Read a profile from a file, a folder, a pipe or an archive. `rank` picks one process of a recording."""
    return _load(Path(path), rank, depth=0)


def _load(path: Path, rank: int | None, depth: int) -> Profile:
    require_within(depth, MAX_NESTING, str(path), "containers around it")
    scratch = Scratch()  # Holds what is unpacked until it has been read.
    staged = stage(path, scratch)
    profile = read_staged(staged, rank, depth)
    return replace(profile, warnings=(*(f"{fault}; it is left out" for fault in staged.unread), *profile.warnings))


def read_staged(staged: Staged, rank: int | None, depth: int = 0) -> Profile:
    """Read what `stage` made ready, and name every file as the user knows it."""
    with staged.rewording():
        profile = _read_path(staged.path, rank, depth)
    if not staged.copies:
        return profile
    functions = (replace(f, build=staged.reworded(f.build), run=staged.reworded(f.run)) for f in profile.functions)
    warnings = map(staged.reworded, profile.warnings)
    return replace(profile, origin=staged.origin, functions=tuple(functions), warnings=tuple(warnings))


def _read_path(path: Path, rank: int | None, depth: int) -> Profile:
    if is_recording(path):
        return read_recording(path, rank)
    if path.is_dir():
        return _read_folder(path, rank, depth)
    if not path.exists():
        raise ProfileError(f"{path} does not exist")
    if (found := format_of(path)) is None:
        raise not_a_profile(path)
    return _read([path], found, rank, depth)


def _read(paths: Sequence[Path], found: Format, rank: int | None, depth: int) -> Profile:
    if found is Format.IKP_NVBIT:
        return read_ikp_nvbit(paths)
    if found is Format.RECORDING:
        return read_recording(paths[0], rank)
    if found is Format.CAPTURE:
        from ikp_wb.workbench.captures.profile import read_capture_profile

        return read_capture_profile(paths[0])
    if found in (Format.NSYS_EXPORT, Format.NSYS_REPORT):
        from ikp_wb.workbench.importers.nsys.profile import read_nsys_export, read_nsys_report

        return (read_nsys_export if found is Format.NSYS_EXPORT else read_nsys_report)(paths[0], rank)
    if found is Format.PACKED:
        return _load(paths[0], rank, depth + 1)
    return _READERS[found](paths[0])


def _profiles_under(folder: Path) -> Iterator[tuple[Path, Format]]:
    seen = 0
    for parent, folders, files in os.walk(folder):
        if is_unpacked_recording(Path(parent)):
            folders.clear()
            yield Path(parent), Format.RECORDING
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        seen += len(files)
        require_within(seen, MAX_FILES, str(folder), "files")
        paths = (Path(parent, name) for name in sorted(files))
        yield from ((path, found) for path in paths if (found := format_of(path, in_folder=True)))


def _read_folder(folder: Path, rank: int | None, depth: int) -> Profile:
    """Return every profile under a folder as one, each function labelled with its build and its run."""
    runs: defaultdict[tuple[Path, Format], list[Path]] = defaultdict(list)
    for path, found in _profiles_under(folder):
        # IKP's NVBit tool writes one run's launches as many files in one folder.
        runs[path.parent if found is Format.IKP_NVBIT else path, found].append(path)
    if not runs:
        raise ProfileError(f"{folder} holds no profile", ACCEPTED)
    parts: list[Profile] = []
    failures: list[Exception] = []
    for (run, found), paths in runs.items():
        try:
            part = _read(paths, found, rank, depth)
        except (ProfileError, MissingExtraError, BadInputError) as error:
            failures.append(error)
            continue
        build = f"{run.parent} (IKP's CUPTI files)" if found is Format.IKP_CUPTI else str(run)
        parts.append(replace(part, functions=tuple(replace(f, build=build, run=str(run)) for f in part.functions)))
    if not parts:
        raise failures[0]
    whole_runs = [part.run for part in parts if part.run]  # Of several, none stands for the folder.
    return Profile(
        origin=str(folder),
        functions=tuple(function for part in parts for function in part.functions),
        cubins={digest: data for part in parts for digest, data in part.cubins.items()},
        warnings=(*(f"{error}; it is left out" for error in failures), *(w for part in parts for w in part.warnings)),
        sources={name: text for part in parts for name, text in (part.sources or {}).items()} or None,
        run=whole_runs[0] if len(whole_runs) == 1 else None,
    )
