"""Opens a profile, or a folder of them, knowing each file by its content."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path

from ikp_wb.disasm.limits import MAX_FILES, require_within
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import MissingExtraError, ProfileError
from ikp_wb.workbench.importers.documents import read_bytes
from ikp_wb.workbench.importers.ikp import cupti as ikp_cupti
from ikp_wb.workbench.importers.ikp.nvbit import read_ikp_nvbit
from ikp_wb.workbench.importers.ikp.trace import is_trace, read_trace
from ikp_wb.workbench.importers.ncu import container as ncu_container
from ikp_wb.workbench.importers.ncu import report as ncu_rep
from ikp_wb.workbench.importers.ncu import source_csv as ncu_csv
from ikp_wb.workbench.model.profile import Profile
from ikp_wb.workbench.recording import is_recording, read_recording

_HEAD_BYTES = 1 << 16  # A mangled name can take kilobytes.
_NVBIT_KEYS = re.compile(r'"(?:pc2region|pc2region_format_version|bb_entries|branch_sites|marker_mismatch_count)"\s*:')
_FLAT_MAP = re.compile(r'\s*\{\s*"0x[0-9a-fA-F]+"\s*:\s*\d')
_CUPTI_TOOL = re.compile(r'"tool"\s*:\s*"(ikp_cupti_\w+)"')
# A file that was saved again with its keys sorted names its tool last.
_CUPTI_KEYS = re.compile(r'"(?:pc_records|metrics_profile|pcOffset)"\s*:')
_ACCEPTED = "A profile is a recording, an .ncu-rep, Nsight Compute's source CSV, or IKP's JSON files or their folder."


class _Format(Enum):
    RECORDING = auto()
    NCU_REPORT = auto()
    NCU_CSV = auto()
    IKP_NVBIT = auto()
    IKP_CUPTI = auto()
    TRACE = auto()


def is_profile(path: str | os.PathLike[str]) -> bool:
    path = Path(path)
    if is_recording(path):
        return True
    return any(map(_format_of, _files_under(path))) if path.is_dir() else _format_of(path) is not None


def load_profile(path: str | os.PathLike[str], rank: int | None = None) -> Profile:
    """Read a profile. `rank` picks one process of a recording."""
    path = Path(path)
    if is_recording(path):
        return read_recording(path, rank)
    if path.is_dir():
        return _read_folder(path, rank)
    if not path.exists():
        raise ProfileError(f"{path} does not exist")
    if (found := _format_of(path)) is None:
        raise _not_a_profile(path)
    return _read([path], found, rank)


def _read(paths: Sequence[Path], found: _Format, rank: int | None) -> Profile:
    if found is _Format.IKP_NVBIT:
        return read_ikp_nvbit(paths)
    readers: dict[_Format, Callable[[Path], Profile]] = {
        _Format.RECORDING: lambda path: read_recording(path, rank),
        _Format.NCU_REPORT: ncu_rep.read_ncu_rep,
        _Format.NCU_CSV: ncu_csv.read_ncu_csv,
        _Format.IKP_CUPTI: ikp_cupti.read_ikp_cupti,
        _Format.TRACE: read_trace,
    }
    return readers[found](paths[0])


def _format_of(path: Path) -> _Format | None:
    if not path.is_file() or not os.access(path, os.R_OK):
        return None
    if is_recording(path):
        return _Format.RECORDING
    head = read_bytes(path, _HEAD_BYTES)
    if head.startswith(ncu_container.MAGIC):
        return _Format.NCU_REPORT
    if head.startswith((b"\x7fELF", b"PK\x03\x04", b"!<arch>")):
        return None
    text = decode_text(head)
    if text.lstrip().startswith("{"):
        if tool := _CUPTI_TOOL.search(text):
            return _Format.IKP_CUPTI if tool[1] in ikp_cupti.TOOLS else None
        if _NVBIT_KEYS.search(text) or _FLAT_MAP.match(text):
            return _Format.IKP_NVBIT
        if _CUPTI_KEYS.search(text) and _CUPTI_TOOL.search(decode_text(read_bytes(path))):
            return _Format.IKP_CUPTI
    elif ncu_csv.delimiter_of(text):
        return _Format.NCU_CSV
    return _Format.TRACE if is_trace(path) else None


def _files_under(folder: Path) -> Iterator[Path]:
    seen = 0
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        seen += len(files)
        require_within(seen, MAX_FILES, str(folder), "files")
        yield from (Path(parent, name) for name in sorted(files))


def _read_folder(folder: Path, rank: int | None) -> Profile:
    """Return every profile under a folder as one, each function labelled with its build and its run."""
    runs: defaultdict[tuple[Path, _Format], list[Path]] = defaultdict(list)
    for path in _files_under(folder):
        if found := _format_of(path):
            # IKP's NVBit tool writes one run's launches as many files in one folder.
            runs[path.parent if found is _Format.IKP_NVBIT else path, found].append(path)
    if not runs:
        raise ProfileError(f"{folder} holds no profile", _ACCEPTED)
    parts: list[Profile] = []
    failures: list[ProfileError | MissingExtraError] = []
    for (run, found), paths in runs.items():
        try:
            part = _read(paths, found, rank)
        except (ProfileError, MissingExtraError) as error:
            failures.append(error)
            continue
        build = f"{run.parent} (IKP's CUPTI files)" if found is _Format.IKP_CUPTI else str(run)
        parts.append(replace(part, functions=tuple(replace(f, build=build, run=str(run)) for f in part.functions)))
    if not parts:
        raise failures[0]
    return Profile(
        origin=str(folder),
        functions=tuple(function for part in parts for function in part.functions),
        cubins={digest: data for part in parts for digest, data in part.cubins.items()},
        warnings=(*(f"{error}; it is left out" for error in failures), *(w for part in parts for w in part.warnings)),
        sources={name: text for part in parts for name, text in (part.sources or {}).items()} or None,
    )


def _not_a_profile(path: Path) -> ProfileError:
    head = decode_text(read_bytes(path, _HEAD_BYTES)) if path.is_file() else "?"
    if not head.strip():
        return ProfileError(f"{path} is empty")
    if not head.lstrip().startswith("{") and (_CUPTI_TOOL.search(head) or _NVBIT_KEYS.search(head)):
        return ProfileError(f"{path} is not JSON: there is other text before IKP's opening brace")
    if tool := _CUPTI_TOOL.search(head):
        return ProfileError(f"{path} is from {tool[1]}, which measures nothing by instruction", _ACCEPTED)
    if re.search(r"Kernel Name|Metric Name", head):
        return ProfileError(
            f"{path} is not the SASS view of Nsight Compute's source page, with counts or samples", ncu_csv.EXPORT_HINT
        )
    return ProfileError(f"{path} is not a profile", _ACCEPTED)
