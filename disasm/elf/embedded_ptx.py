"""The PTX that -lineinfo embeds in a cubin."""

from collections.abc import Iterator

from ikp_wb.disasm.elf.reader import Elf

PTX_SECTION = ".nv_debug_ptx_txt"  # Under -rdc, with a number after it that the PTX line table names.


def embedded_ptx(elf: Elf, section_name: str) -> tuple[str, ...]:
    """Return the lines, numbered as in the original. ptxas blanks comments, `.loc` and `.file`."""
    text = elf.read_named(section_name).decode(errors="replace")
    return tuple(text.removesuffix("\0").split("\0")) if text else ()


def ptx_sections(elf: Elf) -> Iterator[str]:
    """Yield the names of the sections that hold PTX: one, or under -rdc one for each translation unit."""
    return (section.name for section in elf.sections if section.name.startswith(PTX_SECTION))
