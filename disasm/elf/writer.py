"""Writing a cubin that `Cubin` can read. It is no more than that: no driver or tool would take it."""

import struct
from collections.abc import Sequence

from msgspec import Struct

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.elf import reader

_HEADER_SIZE = 64
_IDENT = reader.MAGIC + b"\x02\x01\x01\x33\x07"  # ABI 7, whose flags hold the architecture in their lowest byte.
_RELOCATABLE = 1
_ACCELERATED = 0x800


class NewSection(Struct, frozen=True):
    name: str
    contents: bytes | int  # Or the size of one that takes no room in the file.


class NewFunction(Struct, frozen=True):
    name: str
    section: str
    start: int
    size: int
    other: int = 0


def write_cubin(arch: Arch, sections: Sequence[NewSection], functions: Sequence[NewFunction]) -> bytes:
    """The functions' symbols are numbered from 1, in their order."""
    strings = bytearray(1)

    def name_at(name: str) -> int:
        start = len(strings)
        strings.extend(name.encode(errors="replace") + b"\0")
        return start

    number_of = {section.name: number for number, section in enumerate(sections, 3)}
    symbols = bytes(reader.SYMBOL.size) + b"".join(
        reader.SYMBOL.pack(name_at(f.name), reader.SYMBOL_FUNCTION, f.other, number_of[f.section], f.start, f.size)
        for f in functions
    )
    listed = [(name_at(section.name), reader.SECTION_PROGBITS, section.contents) for section in sections]
    symbols_name, strings_name = name_at(".symtab"), name_at(".strtab")
    tables = [(strings_name, reader.SECTION_STRTAB, bytes(strings)), (symbols_name, reader.SECTION_SYMTAB, symbols)]
    body, headers = bytearray(), bytearray(reader.SECTION.size)
    for name, kind, contents in [*tables, *listed]:
        kind, size = (reader.SECTION_NOBITS, contents) if isinstance(contents, int) else (kind, len(contents))
        headers += reader.SECTION.pack(name, kind, 0, 0, _HEADER_SIZE + len(body), size, 1, 0, 1, 0)
        body += b"" if isinstance(contents, int) else contents
    flags = arch.sm | (_ACCELERATED if arch.suffix == "a" else 0)
    layout = _HEADER_SIZE + len(body), flags, _HEADER_SIZE, 0, 0, reader.SECTION.size, len(sections) + 3, 1
    return reader.HEADER.pack(_IDENT, _RELOCATABLE, reader.MACHINE_CUDA, 1, 0, 0, *layout) + body + headers


def attribute(key: int, *words: int) -> bytes:
    """Return one record of an `.nv.info` section."""
    return struct.pack(f"<BBH{len(words)}I", 4, key, 4 * len(words), *words)
