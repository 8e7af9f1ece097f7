"""A copy of a cubin without the code that is not asked for: nvdisasm reads all it is given, even under -fun."""

import struct
from collections.abc import Collection

from ikp_wb.disasm.elf.cubin import TEXT, Cubin
from ikp_wb.disasm.elf.reader import SECTION_NOBITS, SECTION_PROGBITS, SECTION_SYMTAB, Elf, Section

_HEADER_SIZE = 64
_SECTION_HEADER_SIZE = 64
_SYMBOL_SIZE = 24
_ALIGNMENT = 128
_TABLES = struct.Struct("<32xQQ6xHHHH")  # Where the program and section headers are, then each one's size and count.
_PER_FUNCTION = (TEXT, ".rel.text.", ".rela.text.", ".nv.info.", ".nv.constant0.", ".nv.capmerc.text.")
_UNREAD = (".debug_", ".nv_debug_", ".rel.debug_", ".rela.debug_", ".rel.nv_debug_", ".rela.nv_debug_", ".nv.merc.")


def trimmed(cubin: Cubin, names: Collection[str]) -> bytes:
    """Empty the debug sections and those of other functions. Every section and symbol keeps its number."""
    elf = cubin.elf
    (table_at,) = struct.unpack_from("<Q", elf.data, 40)
    table = bytearray(elf.data[table_at : table_at + len(elf.sections) * _SECTION_HEADER_SIZE])
    copy = bytearray(elf.data[:_HEADER_SIZE])
    emptied = {section.number for section in elf.sections if not _is_needed(section, names)}
    for section in elf.sections[1:]:
        data = bytearray(elf.read(section) if has_bytes(section) and section.number not in emptied else b"")
        if section.type == SECTION_SYMTAB:
            _empty_symbols(data, [symbol.number for symbol in elf.symbols if symbol.section in emptied])
        size = 0 if section.number in emptied else section.size
        copy += bytes(-len(copy) % _ALIGNMENT)
        struct.pack_into("<QQ", table, section.number * _SECTION_HEADER_SIZE + 24, len(copy), size)
        copy += data
        if len(copy) > len(elf.data) + _ALIGNMENT * len(elf.sections):
            raise elf.damaged("its sections overlap")
    copy += bytes(-len(copy) % _ALIGNMENT)
    struct.pack_into("<QQ", copy, 32, 0, len(copy))  # No program headers; the section table comes last.
    struct.pack_into("<H", copy, 56, 0)
    return bytes(copy + table)


def cubin_size(data: memoryview) -> int:
    """Return the size of the cubin that `data` begins with. It ends with whichever section or table ends last."""
    ends = [section.offset + section.size for section in Elf(data, "").sections if has_bytes(section)]
    programs_at, sections_at, program_size, programs, section_size, sections = _TABLES.unpack_from(data)
    return int(max(programs_at + program_size * programs, sections_at + section_size * sections, 0, *ends))


def has_bytes(section: Section) -> bool:
    """Whether a section takes room in the file.

    Before linking, device memory's have types of their own and take none. cuBLAS's `ampere_*` kernels store theirs.
    """
    name = section.name.removeprefix(".nv.merc")
    return section.type == SECTION_PROGBITS or (
        section.type != SECTION_NOBITS and name != ".nv.global" and not name.startswith((".nv.shared.", ".nv.local."))
    )


def _empty_symbols(table: bytearray, numbers: list[int]) -> None:
    """Zero their values and sizes: nvdisasm refuses a symbol that ends past its section."""
    for number in numbers:
        table[number * _SYMBOL_SIZE + 8 : (number + 1) * _SYMBOL_SIZE] = bytes(16)


def _is_needed(section: Section, names: Collection[str]) -> bool:
    for prefix in _PER_FUNCTION:
        if section.name.startswith(prefix):
            return section.name.removeprefix(prefix) in names
    return not section.name.startswith(_UNREAD)
