"""Where each of a kernel's parameters lies, as the cubin's `.nv.info` says."""

import struct
from typing import NamedTuple

from ikp_wb.disasm.elf.attributes import attributes
from ikp_wb.disasm.elf.cubin import Cubin

# Both are `u32 index, u16 ordinal, u16 offset, u32 flags`. The second is for kernels with over 4 KB of parameters.
_PARAMETER, _LARGE_PARAMETER = 0x17, 0x45
_RECORD = struct.Struct("<IHHI")


class Parameter(NamedTuple):
    offset: int
    size: int


def parameter_layout(cubin: Cubin, kernel: str) -> tuple[Parameter, ...]:
    found = []
    for key, value in attributes(cubin.elf, f".nv.info.{kernel}", (_PARAMETER, _LARGE_PARAMETER)):
        if len(value) >= _RECORD.size:
            _, _, offset, flags = _RECORD.unpack_from(value)
            found.append(Parameter(offset, flags >> 18 if key == _PARAMETER else flags & 0xFFFF))
    return tuple(sorted(found))
