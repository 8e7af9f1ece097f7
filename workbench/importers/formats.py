"""Which kind of profile a file is, by its content, and what to say of one that is none."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from ikp_wb.disasm.containers.kinds import HEAD_SIZE, WAYS_FORWARD, FileKind, kind_of
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.captures.files import is_capture
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.documents import read_bytes, read_text
from ikp_wb.workbench.importers.ikp import cupti as ikp_cupti
from ikp_wb.workbench.importers.ikp.mem_trace import is_mem_trace
from ikp_wb.workbench.importers.ikp.trace import is_trace
from ikp_wb.workbench.importers.ncu import source_csv as ncu_csv
from ikp_wb.workbench.recording import is_recording

ACCEPTED = (
    "A profile is a recording, Nsight Compute's report or source CSV, Nsight Systems' report or SQLite export, "
    "or IKP's JSON files or their folder."
)

_NVBIT_KEYS = re.compile(r'"(?:pc2region|pc2region_format_version|bb_entries|branch_sites|marker_mismatch_count)"\s*:')
_FLAT_MAP = re.compile(r'\s*\{\s*"0x[0-9a-fA-F]+"\s*:\s*\d')
_CUPTI_TOOL = re.compile(r'"tool"\s*:\s*"(ikp_cupti_\w+)"')
# A file that was saved again with its keys sorted names its tool last.
_CUPTI_KEYS = re.compile(r'"(?:pc_records|metrics_profile|pcOffset)"\s*:')
_PROFILE_NAME = re.compile(r"(\.ikp|\.ncu-repz?|ikp-wb-manifest\.json)(\.gz|\.bz2|\.xz|\.zst)?$")
_MAX_LOG_BYTES = 1 << 30


class Format(Enum):
    RECORDING = auto()
    CAPTURE = auto()
    NCU_REPORT = auto()
    NCU_CSV = auto()
    NSYS_EXPORT = auto()
    NSYS_REPORT = auto()
    IKP_NVBIT = auto()
    IKP_CUPTI = auto()
    TRACE = auto()
    PACKED = auto()  # An archive or a compressed file with a profile in it.


def format_of(path: Path, *, in_folder: bool = False) -> Format | None:
    """Among a folder's many files, only one that looks like a profile is read past its start."""
    if not path.is_file() or not os.access(path, os.R_OK):
        return None
    if is_recording(path):
        return Format.RECORDING
    if not in_folder and is_capture(path):
        return Format.CAPTURE
    head = read_bytes(path, HEAD_SIZE)
    kind = kind_of(head)
    if kind is FileKind.NCU_REPORT:
        return Format.NCU_REPORT
    if kind is FileKind.NSYS_REPORT:
        return None if in_folder else Format.NSYS_REPORT  # Exporting one takes too long to do unasked.
    if kind is FileKind.SQLITE:
        from ikp_wb.workbench.importers.nsys.database import is_export

        return Format.NSYS_EXPORT if is_export(path) else None
    if kind is FileKind.ZIP and in_folder:
        from ikp_wb.disasm.containers.packed import zip_names

        return Format.PACKED if any(map(_PROFILE_NAME.search, zip_names(path))) else None
    if kind is FileKind.COMPRESSED:
        return Format.PACKED if _PROFILE_NAME.search(path.name) else None
    if kind not in (FileKind.TEXT, FileKind.UNKNOWN):
        return None
    text = decode_text(head)
    if found := _json_format(path, text):
        return found
    # ncu prints its CSV after all that the program printed.
    may_follow_log = not in_folder or path.suffix.lower() == ".csv" or "==PROF==" in text
    if kind is FileKind.TEXT and may_follow_log and len(head) < path.stat().st_size <= _MAX_LOG_BYTES:
        text = read_text(path)
    return Format.NCU_CSV if ncu_csv.delimiter_of(text) else None


def _json_format(path: Path, head: str) -> Format | None:
    if head.lstrip().startswith("{"):
        if tool := _CUPTI_TOOL.search(head):
            return Format.IKP_CUPTI if tool[1] in ikp_cupti.TOOLS else None
        if _NVBIT_KEYS.search(head) or _FLAT_MAP.match(head) or is_mem_trace(path):
            return Format.IKP_NVBIT
        if _CUPTI_KEYS.search(head) and _CUPTI_TOOL.search(read_text(path)):
            return Format.IKP_CUPTI
    return Format.TRACE if is_trace(path) else None


def not_a_profile(path: Path) -> ProfileError:
    data = read_bytes(path, HEAD_SIZE) if path.is_file() else b"?"
    head = decode_text(data)
    if not head.strip():
        return ProfileError(f"{path} is empty")
    if (kind := kind_of(data)) not in (FileKind.TEXT, FileKind.UNKNOWN):
        is_wrapping = kind in (FileKind.LFS_POINTER, FileKind.OTHER_ARCHIVE, FileKind.NSYS_STREAM)
        return ProfileError(
            f"{path} is not a profile: it is {kind.value}", WAYS_FORWARD[kind] if is_wrapping else ACCEPTED
        )
    if not head.lstrip().startswith("{") and (_CUPTI_TOOL.search(head) or _NVBIT_KEYS.search(head)):
        return ProfileError(f"{path} is not JSON: there is other text before IKP's opening brace")
    if tool := _CUPTI_TOOL.search(head):
        return ProfileError(f"{path} is from {tool[1]}, which measures nothing by instruction", ACCEPTED)
    if re.search(r"Kernel Name|Metric Name", head):
        return ProfileError(
            f"{path} is not the SASS view of Nsight Compute's source page, with counts or samples", ncu_csv.EXPORT_HINT
        )
    return ProfileError(f"{path} is not a profile", ACCEPTED)
