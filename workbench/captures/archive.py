"""A capture as one zip file, whose members are Zstandard frames."""

import os
import zipfile
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import zstandard

from ikp_wb.disasm.atomic import draft_of
from ikp_wb.workbench.captures.files import MANIFEST
from ikp_wb.workbench.captures.model import FORMAT, Block, Capture, CaptureError, Manifest, Moment

_CUBIN, _PTX = "code.cubin.zst", "code.ptx.zst"
_LARGEST_MANIFEST = 64 << 20
_LARGEST_CODE = 1 << 30
_COMPRESSORS = 8
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, zstandard.ZstdError, msgspec.MsgspecError),
    *(EOFError, NotImplementedError, RuntimeError, ValueError, KeyError, OSError),
)


def write_capture(capture: Capture, path: Path, *, overwrite: bool) -> None:
    """Write the file whole or not at all, for its owner alone. Raises FileExistsError if it may not be replaced."""
    manifest = msgspec.json.format(msgspec.json.encode(capture.manifest), indent=1)
    with draft_of(path, overwrite=overwrite) as draft:
        draft.touch(mode=0o600, exist_ok=False)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(MANIFEST), manifest, zipfile.ZIP_DEFLATED)
                for name, frame in _compressed(_members(capture)):
                    archive.writestr(zipfile.ZipInfo(name), frame)
            file.flush()
            os.fsync(file.fileno())


def _members(capture: Capture) -> Iterator[tuple[str, bytes]]:
    yield _CUBIN, capture.cubin
    if capture.ptx:
        yield _PTX, capture.ptx.encode()
    for moment in ("before", "after"):
        for number, (_, data) in enumerate(capture.memory(moment)):
            yield f"{moment}/{number}.zst", data


def _compressed(members: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """Compress on several cores, holding only as many members as there are cores at work."""
    cores = min(len(os.sched_getaffinity(0)), _COMPRESSORS)
    pending: deque[Future[tuple[str, bytes]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for member in members:
            pending.append(pool.submit(lambda name, data: (name, zstandard.compress(data, 1)), *member))
            if len(pending) > cores:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)


@dataclass(frozen=True, slots=True)
class _Version:
    format: int


def read_capture(path: Path) -> Capture:
    """Read all but the memory, which is read and checked when it is asked for."""
    with _opened(path) as archive:
        text = _member(archive, MANIFEST, _LARGEST_MANIFEST)
        if (version := msgspec.json.decode(text, type=_Version).format) > FORMAT:
            raise CaptureError(f"{path} is a capture of format {version}", "Upgrade ikp-wb to open it")
        manifest = msgspec.json.decode(text, type=Manifest)
        manifest.validate()
        ptx = _frame(archive, _PTX, _LARGEST_CODE).decode() if _PTX in archive.namelist() else None
        return Capture(manifest, _frame(archive, _CUBIN, _LARGEST_CODE), ptx, _ArchiveStore(path.absolute()))


@dataclass(frozen=True, slots=True)
class _ArchiveStore:
    path: Path

    def read(self, moment: Moment, blocks: Sequence[Block]) -> Iterator[bytes]:
        with _opened(self.path) as archive:
            for number, block in enumerate(blocks):
                data = _frame(archive, f"{moment}/{number}.zst", block.size)
                if len(data) != block.size:
                    raise ValueError(f"{moment}/{number}.zst is shorter than the manifest says")
                yield data


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except _DAMAGE as error:
            cause = "it is cut off" if "not a zip" in str(error) else str(error).strip('"')
            raise CaptureError(f"{path} is a damaged capture: {cause}", "Copy it again, or capture again") from error


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    if archive.getinfo(name).file_size > most:
        raise ValueError(f"{name} is larger than it can be")
    return archive.read(name)


def _frame(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    # Bytes that do not compress grow by less than a hundredth.
    frame = _member(archive, name, most + most // 100 + 1024)
    if not 0 <= zstandard.frame_content_size(frame) <= most:
        raise ValueError(f"{name} is larger than it can be")
    return zstandard.decompress(frame)
