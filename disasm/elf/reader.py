"""Sections, symbols and relocations of a 64-bit little-endian ELF, read in place.

pyelftools takes fifty times as long over a library's cubins, and refuses their relocations.
"""

import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from mmap import mmap
from typing import NamedTuple

from msgspec import Struct

from ikp_wb.disasm.errors import BadInputError

Buffer = bytes | bytearray | memoryview | mmap

MAGIC = b"\x7fELF"
MACHINE_CUDA = 190
TYPE_EXECUTABLE = 2
SECTION_PROGBITS = 1
SECTION_SYMTAB = 2
SECTION_STRTAB = 3
SECTION_NOBITS = 8
SECTION_SYMTAB_INDEX = 18
SYMBOL_FUNCTION = 2

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
_SECTION_IN_USE = struct.Struct("<IIQ8xQQII16x")  # Without its address, alignment and size of entries.
_REL = struct.Struct("<QII")
_RELA = struct.Struct("<QIIq")
_EXTENDED_INDEX = 0xFFFF
_MAX_SHARING = 8  # Sections and names may share bytes, but a small file must not spell gigabytes that way.


class Section(Struct, frozen=True, gc=False):
    number: int
    name: str
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int


class Symbol(Struct, frozen=True, gc=False):
    number: int
    name: str
    type: int
    other: int
    section: int
    value: int
    size: int


class Relocation(NamedTuple):
    offset: int
    symbol: Symbol
    addend: int | None  # None where it is stored at `offset` instead.


class Elf:
    def __init__(self, data: Buffer, origin: str) -> None:
        self.data = memoryview(data)
        self.origin = origin
        if self.data[:4] != MAGIC:
            raise BadInputError(f"{origin} is not an ELF file")
        if len(self.data) < HEADER.size:
            raise self.damaged("its ELF header is cut off")
        header = HEADER.unpack_from(self.data)
        self.ident: bytes = header[0]
        self.type: int = header[1]
        self.machine: int = header[2]
        self.version: int = header[3]
        self.flags: int = header[7]
        if self.ident[4:6] != b"\x02\x01":
            raise BadInputError(f"{origin} is not a 64-bit little-endian ELF file")
        self.sections = self._read_sections(table=header[6], count=header[12], names=header[13])
        # nvlink can repeat a name. nvdisasm leaves it to the first section that has it, and so do we.
        self._by_name = {section.name: section for section in reversed(self.sections)}

    def section(self, name: str) -> Section | None:
        return self._by_name.get(name)

    @property
    def repeats_a_name(self) -> bool:
        return len(self._by_name) < len(self.sections)

    def read(self, section: Section) -> memoryview:
        if section.type == SECTION_NOBITS:
            return self.data[:0]
        if (end := section.offset + section.size) > len(self.data):
            raise self._cut_off(f"section {section.name}", end)
        return self.data[section.offset : end]

    def read_named(self, name: str) -> bytes:
        """Return a section's bytes, or none where there is no such section."""
        section = self.section(name)
        return b"" if section is None else bytes(self.read(section))

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        return tuple(self._read_symbols(None))

    def function_symbols(self) -> list[Symbol]:
        """Return those of `symbols` that are functions, for a fraction of its work."""
        return self._read_symbols(SYMBOL_FUNCTION)

    def relocations(self, section_name: str) -> Iterator[Relocation]:
        for prefix, layout in ((".rel", _REL), (".rela", _RELA)):
            if table := self.section(prefix + section_name):
                for offset, _type, symbol, *addend in self._records(table, layout):
                    if symbol >= len(self.symbols):
                        raise self.damaged(f"{table.name} names a symbol that does not exist")
                    yield Relocation(offset, self.symbols[symbol], addend[0] if addend else None)

    def damaged(self, reason: str) -> BadInputError:
        return BadInputError(f"{self.origin} is truncated or damaged: {reason}")

    def _read_sections(self, table: int, count: int, names: int) -> tuple[Section, ...]:
        if table == 0:
            return ()
        # Past 65,279 sections, the count and the index of the names move into section 0.
        first = SECTION.unpack(self._slice(table, SECTION.size, "the section table"))
        count, names = count or first[5], first[6] if names == _EXTENDED_INDEX else names
        rows = self._slice(table, count * SECTION.size, "the section table")
        if names >= count:
            raise self.damaged("its sections have no names")
        starts, types, flags, offsets, sizes, links, infos = zip(*_SECTION_IN_USE.iter_unpack(rows), strict=True)
        strings = self._names(self._slice(offsets[names], sizes[names], "the table of section names"), starts)
        sections = tuple(map(Section, range(count), strings, types, flags, offsets, sizes, links, infos))
        whole = len(self.data)
        if sum(sizes) > _MAX_SHARING * whole:
            stored = (
                each.size for each in sections if each.type != SECTION_NOBITS and each.offset + each.size <= whole
            )
            if sum(stored) > _MAX_SHARING * whole:
                raise self.damaged("its sections overlap")
        return sections

    def _read_symbols(self, wanted_type: int | None) -> list[Symbol]:
        table = next((section for section in self.sections if section.type == SECTION_SYMTAB), None)
        if table is None:
            return []
        if table.link >= len(self.sections):
            raise self.damaged("its symbols have no string table")
        rows = {
            number: row
            for number, row in enumerate(self._records(table, SYMBOL))
            if wanted_type is None or row[1] & 15 == wanted_type
        }
        names = self._names(self.read(self.sections[table.link]), [row[0] for row in rows.values()])
        return [
            Symbol(
                number,
                name,
                info & 15,
                other,
                self._extended_index(number) if section == _EXTENDED_INDEX else section,
                value,
                size,
            )
            for name, (number, (_, info, other, section, value, size)) in zip(names, rows.items(), strict=True)
        ]

    def _names(self, table: memoryview, starts: Iterable[int]) -> list[str]:
        """Return the string at each of those places."""
        # Latin-1 keeps every byte in its place, and is right for ASCII, which nearly every table is.
        text, room, names = str(table, "latin-1") + "\0", _MAX_SHARING * len(self.data), []
        for start in starts:
            name = text[start : text.find("\0", start)]
            if (room := room - len(name)) < 0:
                raise self.damaged("its names overlap")
            names.append(name)
        return names if text.isascii() else [name.encode("latin-1").decode(errors="replace") for name in names]

    def _extended_index(self, symbol: int) -> int:
        return int.from_bytes(self._extended_indices[4 * symbol : 4 * symbol + 4], "little")

    @cached_property
    def _extended_indices(self) -> memoryview:
        tables = (section for section in self.sections if section.type == SECTION_SYMTAB_INDEX)
        return next(map(self.read, tables), self.data[:0])

    def _records(self, section: Section, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
        data = self.read(section)
        if len(data) % layout.size:
            raise self.damaged(f"section {section.name} ends inside a record")
        return layout.iter_unpack(data)

    def _slice(self, offset: int, size: int, what: str) -> memoryview:
        if offset + size > len(self.data):
            raise self._cut_off(what, offset + size)
        return self.data[offset : offset + size]

    def _cut_off(self, what: str, end: int) -> BadInputError:
        return self.damaged(f"{what} ends at byte {end:,} of {len(self.data):,}")


def string_at(table: bytes, start: int) -> str:
    """Return the NUL-terminated string at `start`."""
    end = table.find(0, start)
    return table[start : end if end >= 0 else None].decode(errors="replace")
