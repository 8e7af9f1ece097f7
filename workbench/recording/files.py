"""A recording's forms on disk: a zip, unzipped or not, a spool, a killed run's folder, or a zip for each rank."""

import re
import zipfile
from collections.abc import Container
from pathlib import Path

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.recording.archive import MANIFEST, is_unpacked_recording, read_archive, starts_archive
from ikp_wb.workbench.recording.gather import RUN_FILE, gather_folder, gather_spools
from ikp_wb.workbench.recording.model import Recording
from ikp_wb.workbench.recording.periods import at_one_period
from ikp_wb.workbench.recording.spool import MAGIC, SUFFIX
from ikp_wb.workbench.recording.unread import Unread

RANK_MARK = "%r"


def is_recording(path: Path) -> bool:
    """Tell by content whether `read_recording` takes the path. One with %r in it stands for a file for each rank."""
    if path.is_dir():
        return _is_spool_folder(path) or is_unpacked_recording(path) or len(_rank_files(path)) > 1
    if not path.exists():
        return bool(_rank_files(path))
    return _head(path).startswith(MAGIC) or _is_archive(path)


def open_recording(path: Path, payloads: Container[str] | None = None) -> Recording:
    """`payloads` names the kinds of attachment whose bytes are needed, if not all are."""
    if _is_spool_folder(path):
        return gather_folder(path)
    if path.is_file() or is_unpacked_recording(path):
        return gather_spools([path]) if _head(path).startswith(MAGIC) else read_archive(path, payloads)
    files = _rank_files(path)
    if not files:
        raise ProfileError(f"{path} names no recording")
    return _joined(path, [gather_folder(file) if file.is_dir() else read_archive(file, payloads) for file in files])


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(64)


def _is_archive(path: Path) -> bool:
    head = _head(path)
    if starts_archive(head) or not head.startswith(b"PK"):
        return starts_archive(head)
    # Unpacked and zipped again, it may have its members in any order.
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def _is_spool_folder(path: Path) -> bool:
    return path.is_dir() and (
        (path / RUN_FILE).is_file() or any(_head(file).startswith(MAGIC) for file in path.glob(f"*{SUFFIX}"))
    )


def _rank_files(path: Path) -> list[Path]:
    """Return the recordings in a folder, or those that a name with %r fits."""
    if path.is_dir():
        return _named(path, r".+\.ikp")
    if RANK_MARK not in path.name or not path.parent.is_dir():
        return []
    return _named(path.parent, r"\d+".join(map(re.escape, path.name.split(RANK_MARK))))


def _named(folder: Path, name: str) -> list[Path]:
    """Return the file of each name that fits or, for a rank whose `record` was killed, its latest spool folder.

    Damaged files are among them, to be refused: without one rank, the sums would be wrong and nothing would say so.
    """
    pattern = re.compile(rf"({name})(\.\w{{8}}{re.escape(SUFFIX)})?")
    matches = [(match, path) for path in folder.iterdir() if (match := pattern.fullmatch(path.name))]
    killed = [(match[1], path) for match, path in matches if match[2] and _is_spool_folder(path)]
    found = dict(sorted(killed, key=lambda pair: pair[1].stat().st_mtime))
    found |= {match[1]: path for match, path in matches if not match[2] and path.is_file()}
    return sorted(found.values()) if killed or any(map(_is_archive, found.values())) else []


def _joined(path: Path, recordings: list[Recording]) -> Recording:
    """Return the ranks of one job as one recording. Separate runs are refused: their sum would mean nothing."""
    ranks = [{process.rank for process in each.processes if process.functions} for each in recordings]
    if len(recordings) > 1 and (any(None in held for held in ranks) or sum(map(len, ranks)) > len(set().union(*ranks))):
        raise ProfileError(
            f"{path} holds {len(recordings)} recordings that are not the ranks of one job",
            "Name one of them, or a job's as 'run-%r.ikp'",
        )
    processes = sorted((process for each in recordings for process in each.processes), key=lambda p: p.rank or 0)
    return Recording(
        run=max(recordings, key=lambda each: each.partial).run,
        processes=tuple(at_one_period(processes)),
        cubins=Unread.of_all(each.cubins for each in recordings),
        sources=Unread.of_all(each.sources for each in recordings),
        stretches=tuple(stretch for each in recordings for stretch in each.stretches),
    )
