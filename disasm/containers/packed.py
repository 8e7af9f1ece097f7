"""Zip files, wheels, tar files and compressed files, as streams of members."""

import bz2
import errno
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import zstandard
from msgspec import Struct

from ikp_wb.disasm import limits
from ikp_wb.disasm.atomic import writing
from ikp_wb.disasm.containers.kinds import COMPRESSIONS, HEAD_SIZE, FileKind, kind_of
from ikp_wb.disasm.containers.scratch import Scratch
from ikp_wb.disasm.errors import BadInputError

# zipfile says "encrypted" and "unknown method" with a RuntimeError, and passes on each decompressor's own errors.
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstandard.ZstdError),
    *(EOFError, RuntimeError, ValueError, OverflowError, OSError),
)
_CHUNK = 1 << 20
_ZSTD_STEP = 1 << 10  # So much can grow to 32 MiB.


class Member(Struct, frozen=True):
    name: str
    origin: str  # "build.zip(lib/k.cubin)"
    size: int | None  # As the archive declares it.
    open: Callable[[], Any]


def members(path: Path, origin: str, kind: FileKind) -> Iterator[Member]:
    """Yield the regular files of an archive, or the one that a compressed file holds. Read each before the next."""
    with _unpacking(origin):
        if kind is FileKind.ZIP:
            yield from _zip_members(path, origin)
            return
        with _decompressed(path) as stream:
            is_tar = kind_of(stream.read(HEAD_SIZE)) is FileKind.TAR
        if is_tar:
            yield from _tar_members(path, origin)
        else:
            yield Member(PurePath(origin).stem, origin, None, partial(_decompressed, path))


def unpack(member: Member, wanted: Callable[[bytes], bool], place: Callable[[], Path], scratch: Scratch) -> Path | None:
    """Write a member whose first bytes are wanted to `place()`. A damaged one raises, and leaves no file."""
    with _unpacking(member.origin), member.open() as stream:
        if not wanted(head := stream.read(HEAD_SIZE)):
            return None
        limits.require_within(member.size or 0, limits.MAX_MEMBER_BYTES, member.origin, "bytes")
        path = place()
        try:
            copy_within_limits(head, stream, path, member.origin, scratch)
        except _DAMAGE:
            path.unlink(missing_ok=True)
            raise
        return path


def copy_within_limits(head: bytes, rest: IO[bytes], path: Path, origin: str, scratch: Scratch) -> None:
    with writing(path), path.open("wb") as file:
        chunk = head or rest.read(_CHUNK)
        while chunk:
            limits.require_within(file.tell() + len(chunk), limits.MAX_MEMBER_BYTES, origin, "bytes")
            scratch.reserve(len(chunk), origin)
            file.write(chunk)
            chunk = rest.read(_CHUNK)


def zip_names(path: Path) -> list[str]:
    """Return the names in a zip file, or none if it is damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except _DAMAGE:
        return []


def _zip_members(path: Path, origin: str) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        limits.require_within(len(archive.infolist()), limits.MAX_FILES, origin, "members")
        for info in archive.infolist():
            if not info.filename.endswith("/"):
                yield Member(info.filename, f"{origin}({info.filename})", info.file_size, partial(archive.open, info))


def _tar_members(path: Path, origin: str) -> Iterator[Member]:
    total = 0
    with _decompressed(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        for count, info in enumerate(archive, 1):
            # Even a member that is passed over has to be decompressed.
            total += info.size
            limits.require_within(total, limits.MAX_UNPACKED_BYTES, origin, "bytes to unpack")
            limits.require_within(count, limits.MAX_FILES, origin, "members")
            if info.isfile():
                yield Member(info.name, f"{origin}({info.name})", info.size, partial(archive.extractfile, info))
        # tarfile takes a damaged header for the end, and a compressed file's checksum comes last.
        while padding := stream.read(_CHUNK):
            limits.require_within(total := total + len(padding), limits.MAX_UNPACKED_BYTES, origin, "bytes to unpack")
            if padding.strip(b"\0"):
                raise ValueError("a member's header is damaged")


def _decompressed(path: Path) -> Any:
    with path.open("rb") as file:
        head = file.read(8)
    openers: dict[str, Callable[..., Any]] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open, "zstd": _open_zstd}
    method = next((name for magic, name in COMPRESSIONS.items() if head.startswith(magic)), "")
    return openers.get(method, open)(path, "rb")


def _open_zstd(path: Path, mode: str) -> Any:
    return io.BufferedReader(_Pieces(_zstd_pieces(path, mode)))


def _zstd_pieces(path: Path, mode: str) -> Iterator[bytes]:
    """zstandard's own reader takes a file that is cut short for a shorter file."""
    with path.open(mode) as file:
        data = file.read(_ZSTD_STEP)
        while data:
            frame = zstandard.ZstdDecompressor().decompressobj()
            while not frame.eof:
                if not data:
                    raise EOFError("it is cut short")
                yield frame.decompress(data)
                data = frame.unused_data + file.read(_ZSTD_STEP - len(frame.unused_data))


class _Pieces(io.RawIOBase):
    """Pieces of bytes as a stream."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._ready = self._ready or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size


@contextmanager
def _unpacking(origin: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise  # The fault is not the archive's.
        raise BadInputError(f"{origin} cannot be unpacked: {error}") from error
