"""Wheels and other zip files."""

import lzma
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.kinds import HEAD_SIZE
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.toolchain.scratch import Scratch

# zipfile says "encrypted" and "unknown method" with a RuntimeError, and passes on each decompressor's own errors.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OverflowError)


def unpack_wheel(extent: Extent, wanted: Callable[[bytes], bool], scratch: Scratch) -> Iterator[Extent]:
    """Unpack the members whose first bytes are wanted, under numbers: a member's own name never becomes a path."""
    whole = extent.size == extent.path.stat().st_size
    path = extent.path if whole else scratch.write(extent.read())
    try:
        with zipfile.ZipFile(path) as wheel:
            limits.require_within(len(wheel.infolist()), limits.MAX_FILES, extent.origin, "members")
            for member in wheel.infolist():
                with wheel.open(member) as stream:
                    if wanted(head := stream.read(HEAD_SIZE)):
                        yield _unpack(head, stream, member.file_size, f"{extent.origin}({member.filename})", scratch)
    except (*_ZIP_ERRORS, OSError) as error:
        raise BadInputError(f"{extent.origin} cannot be unpacked: {error}") from error


def _unpack(head: bytes, rest: IO[bytes], size: int, origin: str, scratch: Scratch) -> Extent:
    # zipfile stops at the size that a member declares, so the declared size is all there is to check.
    limits.require_within(size, limits.MAX_MEMBER_BYTES, origin, "bytes")
    scratch.reserve(size, origin)
    path = scratch.new_path()
    with path.open("wb") as file:
        file.write(head)
        shutil.copyfileobj(rest, file, 1 << 20)
    return Extent.of_file(path, origin)
