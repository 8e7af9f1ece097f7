"""Fatbins: a run of containers, one for each translation unit, each holding an entry for each architecture."""

import struct
from collections.abc import Iterable, Iterator
from itertools import count

from ikp_wb.disasm import limits
from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import Extent, Reader
from ikp_wb.disasm.containers.image import Codec, Image, Kind, Unit
from ikp_wb.disasm.errors import BadInputError

MAGIC = struct.pack("<I", 0xBA55ED50)

_CONTAINER = struct.Struct("<4s2xHQ")  # Magic, header size, size of the entries.
# Kind, header size, padded size, compressed size, architecture, flags, decompressed size.
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_KINDS = {1: Kind.PTX, 2: Kind.CUBIN, 8: Kind.LTO}
_LZ4, _ZSTD, _ARCH_SPECIFIC, _FAMILY_SPECIFIC = 0x2000, 0x8000, 0x100000, 0x200000
_PADDING_STEP = 4096


def read_fatbins(extents: Iterable[Extent]) -> Iterator[Unit]:
    """Yield each container's entries, numbered from 1 throughout, reading only their headers."""
    numbers = count(1)
    for extent in extents:
        yield from _containers(extent, numbers)


def _containers(extent: Extent, numbers: Iterator[int]) -> Iterator[Unit]:
    with extent.open() as reader:
        position = _skip_padding(reader, 0)
        for containers in count(1):
            if position == extent.size:
                return
            limits.require_within(containers, limits.MAX_IMAGES, extent.origin, "fatbins")
            magic, header_size, size = _CONTAINER.unpack(reader.read(position, _CONTAINER.size))
            if magic != MAGIC or header_size < _CONTAINER.size:
                raise BadInputError(f"{extent.origin} is damaged: no fatbin header at byte {position:,}")
            entries = Reader(extent.part(position + header_size, size), reader.file)
            if unit := tuple(_entries(entries, numbers)):
                yield unit
            position = _skip_padding(reader, position + header_size + size)


def _skip_padding(reader: Reader, position: int) -> int:
    """Step over the zeros with which a linker aligns each object's container."""
    while chunk := reader.peek(position, _PADDING_STEP):
        rest = chunk.lstrip(b"\0")
        position += len(chunk) - len(rest)
        if rest:
            break
    return position


def _entries(reader: Reader, numbers: Iterator[int]) -> Iterator[Image]:
    container, position = reader.extent, 0
    while position < container.size:
        kind, header_size, padded, compressed, sm, flags, size = _ENTRY.unpack(reader.read(position, _ENTRY.size))
        if header_size < _ENTRY.size:
            raise BadInputError(f"{container.origin} is damaged: a fatbin entry's header has {header_size} bytes")
        number = next(numbers)
        limits.require_within(number, limits.MAX_IMAGES, container.origin, "fatbin entries")
        payload = container.part(position + header_size, padded, f"{container.origin}#{number}")
        codec = Codec.ZSTD if flags & _ZSTD else Codec.LZ4 if flags & _LZ4 else Codec.PLAIN
        suffix = "a" if flags & _ARCH_SPECIFIC else "f" if flags & _FAMILY_SPECIFIC else ""
        stored, size = (payload, padded) if codec is Codec.PLAIN else (payload.part(0, compressed), size)
        yield Image(_KINDS.get(kind, Kind.OTHER), stored, size, codec, Arch(sm, suffix))
        position += header_size + padded
