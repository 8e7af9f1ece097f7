"""Executables, objects and shared libraries."""

import mmap
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ikp_wb.disasm import limits
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.containers.fatbin import read_fatbins
from ikp_wb.disasm.containers.image import Image, Kind, Unit
from ikp_wb.disasm.elf.reader import SECTION_NOBITS, Elf
from ikp_wb.disasm.elf.trim import cubin_size
from ikp_wb.disasm.errors import BadInputError

_LINKED, _RELOCATABLE = ".nv_fatbin", "__nv_relfatbin"
_ET_REL = b"\x01\x00"
# A 64-bit ELF header with a CUDA ABI and machine, or a fatbin header of version 1.
_EMBEDDED = re.compile(
    rb"\x7fELF\x02\x01\x01[\x33\x41].{10}\xbe\x00.{44}|\x50\xed\x55\xba\x01\x00\x10\x00.{8}", re.DOTALL
)


def read_host(extent: Extent) -> list[Unit]:
    """Return the device code in a host ELF."""
    with extent.open() as reader:
        # Mapped, so that only the headers are ever paged in. It is unmapped with its last view.
        data = memoryview(mmap.mmap(reader.file.fileno(), 0, access=mmap.ACCESS_READ))
    data = data[extent.start : extent.start + extent.size]
    sections = [section for section in Elf(data, extent.origin).sections if section.type != SECTION_NOBITS]
    parts = {
        name: [extent.part(section.offset, section.size) for section in sections if section.name == name]
        for name in (_LINKED, _RELOCATABLE)
    }
    if not any(parts.values()):
        return list(_embedded(extent, data))
    # After device linking, the relocatable code is only a leftover: the linked copy is the one that runs.
    leftover = parts[_LINKED] and data[16:18] != _ET_REL
    return list(read_fatbins(parts[_LINKED] + ([] if leftover else parts[_RELOCATABLE])))


def _embedded(extent: Extent, data: memoryview) -> Iterator[Unit]:
    """Find code that a driver-API program keeps as plain data, as bin2c and include_bytes! leave it."""
    end = 0
    for match in islice(_EMBEDDED.finditer(data), limits.MAX_IMAGES):
        start = match.start()
        if start < end:
            continue
        with suppress(BadInputError):  # Code that reads such files holds their magic too.
            is_cubin = match[0].startswith(b"\x7fELF")
            size = cubin_size(data[start:]) if is_cubin else len(match[0]) + int.from_bytes(match[0][8:], "little")
            part = extent.part(start, size, f"{extent.origin}@{start:#x}")
            yield from [(Image.plain(Kind.CUBIN, part),)] if is_cubin else list(read_fatbins([part]))
            end = start + size
