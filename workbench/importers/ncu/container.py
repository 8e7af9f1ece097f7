"""The two things about an .ncu-rep that NVIDIA's reader does not tell: whether it is whole, and the cubins in it."""

import re
from collections.abc import Iterator

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.trim import cubin_size
from ikp_wb.disasm.elf.unload import as_built
from ikp_wb.disasm.errors import DisasmError

MAGIC = b"NVR\0"
# A 64-bit little-endian ELF whose machine is CUDA (190).
_CUBIN_HEADER = re.compile(rb"\x7fELF\x02\x01.{12}\xbe\x00.{44}", re.DOTALL)
_PAYLOAD_SIZE = 5  # The field of a block's header.
_VARINT, _BYTES = 0, 2  # Protocol Buffers' wire types.


def is_cut_short(data: bytes) -> bool:
    """Return whether the last block runs past the end. The reader would return the launches before it, silently.

    After the magic come a file header, then blocks: a header, and a payload whose size the header gives. Each header is
    a Protocol Buffers message with a 32-bit length before it.
    """
    position, first = len(MAGIC), True
    while position < len(data):
        end = position + 4 + int.from_bytes(data[position : position + 4], "little")
        if end > len(data):
            return True
        payload = 0 if first else _payload_size(data[position + 4 : end])
        if payload is None:
            return False  # A layout that we do not know is for the reader to judge.
        position, first = end + payload, False
    return first or position > len(data)


def _payload_size(header: bytes) -> int | None:
    position = 0
    while position < len(header):
        key, position = _varint(header, position)
        value, position = _varint(header, position)
        if key == _PAYLOAD_SIZE << 3 | _VARINT:
            return value
        if key & 7 == _BYTES:
            position += value
        elif key & 7 != _VARINT:
            return None
    return 0


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    return value, len(data)


def embedded_cubins(data: bytes, origin: str) -> Iterator[Cubin]:
    """A report holds each module verbatim, and its reader has no call that returns one."""
    seen = set()
    end = 0
    for header in _CUBIN_HEADER.finditer(data):
        if header.start() < end:
            continue
        try:
            rest = memoryview(data)[header.start() :]
            cubin = Cubin(as_built(Cubin(rest[: cubin_size(rest)], origin)), origin)
            end = header.start() + len(cubin.data)
            if cubin.digest not in seen and cubin.functions:
                seen.add(cubin.digest)
                yield cubin
        except DisasmError:
            continue  # Bytes that only look like a header. The report's own SASS text still verifies the build.
