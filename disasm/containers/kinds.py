"""What a file is, from its first bytes."""

import re
from enum import Enum

from ikp_wb.disasm.containers import archive, fatbin
from ikp_wb.disasm.textfile import decode_text

HEAD_SIZE = 1 << 16  # Room for a licence above PTX's first directive.

_ELF = b"\x7fELF"
_EM_CUDA = (190).to_bytes(2, "little")
_PTX_START = re.compile(r"(?:\s|//[^\n]*+|/\*.*?\*/)*+\.version\s+\d", re.DOTALL)


class FileKind(Enum):
    CUBIN = "a cubin"
    HOST_ELF = "a host binary"
    FATBIN = "a fatbin"
    ARCHIVE = "a static library"
    THIN_ARCHIVE = "a thin archive, which only names its members"
    ZIP = "a zip file"
    PTX = "PTX"
    LTO = "LTO IR"
    BITCODE = "LLVM bitcode"
    WINDOWS = "a Windows binary"
    TEXT = "text"
    EMPTY = "empty"
    UNKNOWN = "of no kind that ikp-wb knows"


_MAGICS = {
    fatbin.MAGIC: FileKind.FATBIN,
    archive.MAGIC: FileKind.ARCHIVE,
    archive.THIN_MAGIC: FileKind.THIN_ARCHIVE,
    b"PK\x03\x04": FileKind.ZIP,
    b"PK\x05\x06": FileKind.ZIP,
    b"\xedCN\x7f": FileKind.LTO,
    b"BC\xc0\xde": FileKind.BITCODE,
    b"MZ\x90\x00": FileKind.WINDOWS,
}


def kind_of(head: bytes) -> FileKind:
    """Tell a file's kind from up to HEAD_SIZE bytes of it."""
    if head.startswith(_ELF):
        return FileKind.CUBIN if head[18:20] == _EM_CUDA else FileKind.HOST_ELF
    for magic, kind in _MAGICS.items():
        if head.startswith(magic):
            return kind
    text = decode_text(head)
    if _PTX_START.match(text):
        return FileKind.PTX
    if not text:
        return FileKind.EMPTY
    return FileKind.UNKNOWN if "\0" in text else FileKind.TEXT
