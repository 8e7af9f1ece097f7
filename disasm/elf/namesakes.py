"""nvlink keeps each module's local functions, so different functions of one cubin can have the same name.

nvdisasm and all of ikp-wb know a function by its name. So the later ones are renamed in a copy of the file: the second
`helper` becomes `helper.2`, which is how compilers name a clone.
"""

import struct
from collections import defaultdict

from ikp_wb.disasm.elf.reader import HEADER, SECTION, SECTION_SYMTAB, SYMBOL, Elf, Section

_NAME = struct.Struct("<I")  # The first field of a section's header, and of a symbol.
_PLACE = struct.Struct("<QQ")  # A section's offset and size,
_PLACE_AT = 24  # this far into its header.


def later_namesakes(elf: Elf, prefix: str) -> dict[Section, str]:
    """Return a suffix for each code section whose name an earlier one has, unless their code is the same too."""
    versions: defaultdict[str, list[bytes]] = defaultdict(list)
    suffixes = {}
    for section in elf.sections if elf.repeats_a_name else ():
        if section.name.startswith(prefix) and (first := elf.section(section.name)) and first is not section:
            seen = versions[section.name] = versions[section.name] or [bytes(elf.read(first))]
            if (code := bytes(elf.read(section))) not in seen:
                seen.append(code)
                suffixes[section] = f".{len(seen)}"
    return suffixes


def with_suffixes(elf: Elf, prefix: str, suffixes: dict[Section, str]) -> Elf:
    """Return a copy in which each of those sections has its suffix, as do its symbol and the sections about it."""
    header = HEADER.unpack_from(elf.data)
    headers_at, symbols = header[6], next((each for each in elf.sections if each.type == SECTION_SYMTAB), None)
    if symbols is None or not elf.symbols or header[13] >= len(elf.sections):
        return elf
    data = bytearray(elf.data)
    tables = {number: bytearray(elf.read(elf.sections[number])) for number in (header[13], symbols.link)}

    def rename(field_at: int, table: int, name: str) -> None:
        _NAME.pack_into(data, field_at, len(tables[table]))
        tables[table] += name.encode(errors="surrogateescape") + b"\0"

    by_number = {section.number: (section.name.removeprefix(prefix), suffix) for section, suffix in suffixes.items()}
    for section in elf.sections:
        # `.nv.info.helper` and `.rela.text.helper` name their function's section in `info`.
        name, suffix = by_number.get(section.number) or by_number.get(section.info) or ("", "")
        if suffix and section.name.endswith(f".{name}"):
            rename(headers_at + section.number * SECTION.size, header[13], section.name + suffix)
    for symbol in elf.symbols:
        name, suffix = by_number.get(symbol.section, ("", ""))
        if suffix and symbol.name in (name, prefix + name):
            rename(symbols.offset + symbol.number * SYMBOL.size, symbols.link, symbol.name + suffix)
    for number, strings in tables.items():
        _PLACE.pack_into(data, headers_at + number * SECTION.size + _PLACE_AT, len(data), len(strings))
        data += strings
    return Elf(bytes(data), elf.origin)
