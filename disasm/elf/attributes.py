"""The attribute lists in a cubin's `.nv.info` and `.nv.compat` sections."""

import struct
from collections.abc import Container
from functools import lru_cache

from ikp_wb.disasm.elf.reader import Elf

MAX_THREADS = 0x05
PARAMETER_BANK = 0x0A
REQUIRED_THREADS = 0x10
FRAME_SIZE = 0x11
MIN_STACK_SIZE = 0x12
MAX_REGISTERS = 0x1B
REGISTER_COUNT = 0x2F
BARRIER_COUNT = 0x4C
ANNOTATIONS = 0x55
COMPAT_ACCELERATED = 0x09

_SIZED = 4
_SPILL_OR_REFILL = 1


def attributes(elf: Elf, section_name: str, wanted: Container[int]) -> list[tuple[int, bytes]]:
    """Return the id and value of each attribute that is wanted.

    A record is `u8 format, u8 id, u16 value`. In format 4 that is the size of the value, which follows.
    """
    data = elf.read_named(section_name)
    found, position, last = [], 0, len(data) - 4
    while position <= last:
        key = data[position + 1]
        if data[position] == _SIZED:
            start = position + 4
            position = start + data[position + 2] + 256 * data[position + 3]
        else:
            start = position + 2
            position += 4
        if key in wanted:
            found.append((key, data[start:position]))
    if position > len(data):
        raise elf.damaged(f"an attribute runs past the end of {section_name}")
    return found


def words(value: bytes) -> tuple[int, ...]:
    return _words_of(len(value) // 4).unpack_from(value)


@lru_cache(maxsize=64)
def _words_of(count: int) -> struct.Struct:
    return struct.Struct(f"<{count}I")


def spill_marks(annotations: bytes) -> list[int]:
    """Return the offsets that ptxas marks as spill stores or reloads, from pairs of `u32 kind, u32 offset`."""
    pairs = words(annotations)
    return [offset for kind, offset in zip(pairs[::2], pairs[1::2], strict=False) if kind == _SPILL_OR_REFILL]
