"""Undoing what the driver's loader did to a cubin. Nsight Compute 2020 and 2021 kept cubins in that state.

nvdisasm refuses a symbol that holds an address, and spins on a call or a `.debug_frame` that does.
"""

import struct

from ikp_wb.disasm.elf.cubin import TEXT, Cubin
from ikp_wb.disasm.elf.reader import SECTION_SYMTAB, SYMBOL, Elf, Section

_ADDRESS = struct.Struct("<Q")
_LOWEST_ADDRESS = 1 << 32
_VALUE_IN_SYMBOL = 8
# By opcode, the bytes of an instruction that the loader fills in: half an address in MOV and UMOV, all in CALL and JMP.
_FILLED_IN = {0x802: slice(4, 8), 0x882: slice(4, 8), 0x943: slice(4, 10), 0x94A: slice(4, 10)}


def as_built(cubin: Cubin) -> bytes:
    """Return the cubin with no load address in its symbols, code or debug sections."""
    elf, data = cubin.elf, bytearray(cubin.data)
    loaded = sorted((symbol for symbol in elf.symbols if symbol.value >= _LOWEST_ADDRESS), key=lambda s: s.value)
    if not loaded:
        return bytes(data)
    table = next(section for section in elf.sections if section.type == SECTION_SYMTAB)
    starts: dict[int, int] = {}
    for symbol in loaded:
        # A section's lowest symbol is at its start.
        start = starts.setdefault(symbol.section, symbol.value)
        _ADDRESS.pack_into(data, table.offset + symbol.number * SYMBOL.size + _VALUE_IN_SYMBOL, symbol.value - start)
    for section in elf.sections:
        if "debug_" in section.name:
            _unload_addresses(elf, section, data)
        elif section.name.startswith(TEXT) and cubin.instruction_bytes == 16:
            _unload_code(elf, section, data)
    return bytes(data)


def _unload_addresses(elf: Elf, section: Section, data: bytearray) -> None:
    for offset, symbol, _ in elf.relocations(section.name):
        if offset + _ADDRESS.size <= len(elf.read(section)):
            (stored,) = _ADDRESS.unpack_from(data, section.offset + offset)
            if _LOWEST_ADDRESS <= symbol.value <= stored:
                _ADDRESS.pack_into(data, section.offset + offset, stored - symbol.value)


def _unload_code(elf: Elf, section: Section, data: bytearray) -> None:
    """As built these fields are 0: an addend goes in the relocation."""
    for offset, _, _ in elf.relocations(section.name):
        if offset + 16 <= len(elf.read(section)):
            instruction = memoryview(data)[section.offset + offset :][:16]
            if field := _FILLED_IN.get(int.from_bytes(instruction[:2], "little") & 0xFFF):
                instruction[field] = bytes(field.stop - field.start)
