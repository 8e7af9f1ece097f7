"""Fatbins: a run of containers, one for each translation unit, each holding an entry for each architecture."""

import struct
from collections.abc import Iterable, Iterator, Mapping
from itertools import count

from msgspec.structs import replace

from ikp_wb.disasm import limits
from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import Extent, Reader
from ikp_wb.disasm.containers.image import Codec, Image, Kind, Unit
from ikp_wb.disasm.elf.reader import MAGIC as ELF_MAGIC
from ikp_wb.disasm.errors import BadInputError

MAGIC = struct.pack("<I", 0xBA55ED50)

_CONTAINER = struct.Struct("<4s2xHQ")  # Magic, header size, size of the entries.
# Kind, header size, padded size, compressed size, architecture, flags, decompressed size.
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
# Inside a `--concat` entry's header: kind, version, start in the payload, size, architecture, flags.
_PART = struct.Struct("<H2sIQ12xI8xQ16x")
_CUBIN, _CONCATENATED = 2, 0x100
_KINDS = {1: Kind.PTX, _CUBIN: Kind.CUBIN, 8: Kind.LTO, 0x80: Kind.TILE}
_LZ4, _ZSTD = 0x2000, 0x8000
_SUFFIXES = {"a": 0x100000, "f": 0x200000}
_PADDING_STEP = 4096


def read_fatbins(extents: Iterable[Extent]) -> Iterator[Unit]:
    """Yield each container's entries, numbered from 1 throughout, reading only their headers."""
    numbers = count(1)
    for extent in extents:
        yield from _containers(extent, numbers)


def plain_fatbin(cubins: Mapping[Arch, bytes]) -> bytes:
    """Return cubins in a fatbin that `read_fatbins` takes. It has too few fields for a driver."""
    entries = b"".join(
        _ENTRY.pack(_CUBIN, _ENTRY.size, len(cubin), 0, arch.sm, _SUFFIXES.get(arch.suffix, 0), 0) + cubin
        for arch, cubin in cubins.items()
    )
    return _CONTAINER.pack(MAGIC, _CONTAINER.size, len(entries)) + entries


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
        payload = container.part(position + header_size, padded)
        codec = Codec.ZSTD if flags & _ZSTD else Codec.LZ4 if flags & _LZ4 else Codec.PLAIN
        stored, size = (payload, padded) if codec is Codec.PLAIN else (payload.part(0, compressed), size)
        entry = Image(_KINDS.get(kind, Kind.OTHER), stored, size, codec, _arch(sm, flags))
        if entry.kind is not Kind.CUBIN and reader.peek(position + header_size, len(ELF_MAGIC)) == ELF_MAGIC:
            entry = replace(entry, kind=Kind.OTHER)  # Its kind is damaged, and it would be passed over as that.
        is_several = kind == _CONCATENATED
        for image in _parts(reader.read(position, header_size), entry) if is_several else [entry]:
            number = next(numbers)
            limits.require_within(number, limits.MAX_IMAGES, container.origin, "fatbin entries")
            yield replace(image, stored=replace(stored, origin=f"{container.origin}#{number}"))
        position += header_size + padded


def _parts(header: bytes, entry: Image) -> list[Image]:
    """Split an entry of `fatbinary --concat`, whose one payload holds several images end to end.

    Its header goes on with their count, then a header for each. Where these do not account for the whole payload, it
    stays one entry of an unknown kind, which is reported as unread.
    """
    count = int.from_bytes(header[_ENTRY.size : _ENTRY.size + 4], "little")
    limits.require_within(count, limits.MAX_CONCATENATED, entry.origin, "images in one entry")
    parts: list[Image] = []
    position, end = _ENTRY.size + 8, 0
    while len(parts) < count and position + _PART.size <= len(header):
        kind, version, start, size, sm, flags = _PART.unpack_from(header, position)
        if version != header[2:4] or not end <= start < end + 8:
            position += 8  # The name or the options of the part before, whose length nothing states.
            continue
        parts.append(
            replace(
                entry, kind=_KINDS.get(kind, Kind.OTHER), size=size, arch=_arch(sm, flags), within=(start, entry.size)
            )
        )
        position, end = position + _PART.size, start + size
    return parts if len(parts) == count > 0 and 0 <= entry.size - end < 8 else [replace(entry, arch=None)]


def _arch(sm: int, flags: int) -> Arch:
    return Arch(sm, next((suffix for suffix, flag in _SUFFIXES.items() if flags & flag), ""))
