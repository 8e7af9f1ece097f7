"""Sections, symbols and relocations of a 64-bit little-endian ELF, read in place.

pyelftools takes fifty times as long over a library's cubins, and refuses their relocations.
"""

import struct
from collections.abc import Iterator, Sequence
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
        table = next((section for section in self.sections if section.type == SECTION_SYMTAB), None)
        if table is None:
            return ()
        if table.link >= len(self.sections):
            raise self.damaged("its symbols have no string table")
        rows = list(self._records(table, SYMBOL))
        names = self._names(self.read(self.sections[table.link]), rows)
        return tuple(
            Symbol(
                number,
                name,
                info & 15,
                other,
                self._extended_index(number) if section == _EXTENDED_INDEX else section,
                value,
                size,
            )
            for number, (name, (_, info, other, section, value, size)) in enumerate(zip(names, rows, strict=True))
        )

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
        rows = list(SECTION.iter_unpack(self._slice(table, count * SECTION.size, "the section table")))
        if names >= len(rows):
            raise self.damaged("its sections have no names")
        strings = self._names(self._slice(rows[names][4], rows[names][5], "the table of section names"), rows)
        whole = len(self.data)
        if sum(row[5] for row in rows if row[1] != SECTION_NOBITS and row[4] + row[5] <= whole) > _MAX_SHARING * whole:
            raise self.damaged("its sections overlap")
        return tuple(
            Section(number, strings[number], kind, flags, offset, size, link, info)
            for number, (_, kind, flags, _, offset, size, link, info, _, _) in enumerate(rows)
        )

    def _names(self, table: memoryview, rows: Sequence[tuple[int, ...]]) -> list[str]:
        """Return the string that each row's first field points to."""
        strings, room, names = bytes(table) + b"\0", _MAX_SHARING * len(self.data), []
        for row in rows:
            name = strings[row[0] : strings.find(0, row[0])]
            if (room := room - len(name)) < 0:
                raise self.damaged("its names overlap")
            names.append(name.decode("utf-8", "replace"))
        return names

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
