"""One cubin, PTX module or other payload, and how to decompress it."""

import threading
from enum import Enum
from typing import cast

from msgspec import Struct

from ikp_wb.disasm import limits
from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.containers.extent import Extent
from ikp_wb.disasm.errors import BadInputError

_LZ4_BEST_RATIO = 255
_per_thread = threading.local()  # A decompressor is worth keeping, and is not to be shared.


class Kind(Enum):
    CUBIN = "cubin"
    PTX = "PTX"
    LTO = "LTO IR"
    TILE = "Tile IR"
    OTHER = "code of an unknown kind"


class Codec(Enum):
    PLAIN = "plain"
    ZSTD = "zstd"
    LZ4 = "LZ4"


class Image(Struct, frozen=True):
    kind: Kind
    stored: Extent
    size: int  # Once decompressed.
    codec: Codec = Codec.PLAIN
    arch: Arch | None = None  # As a fatbin's entry states it. A bare file has to be read to know.
    within: tuple[int, int] | None = None  # Where several share a payload: its start there, and the size of the whole.

    @classmethod
    def plain(cls, kind: Kind, stored: Extent) -> "Image":
        return cls(kind, stored, stored.size)

    @property
    def origin(self) -> str:
        return self.stored.origin

    def read(self) -> bytes:
        """Return the payload. A decompressor is never given more room than the size that the entry declares."""
        start, whole = self.within or (0, self.size)
        limits.require_within(max(whole, self.stored.size), limits.MAX_IMAGE_BYTES, self.origin, "bytes")
        data = self.stored.read()
        if self.codec is not Codec.PLAIN:
            unpacked = _unzstd(data, whole) if self.codec is Codec.ZSTD else _unlz4(data, whole)
            if unpacked is None or len(unpacked) != whole:
                raise BadInputError(f"{self.origin} is damaged: its {self.codec.value} data does not decompress")
            data = unpacked
        data = data[start : start + self.size]
        # A fatbin ends PTX with NULs, which in a UTF-16 file would be half of a character.
        return data.rstrip(b"\0") if self.kind is Kind.PTX and self.arch else data


# The images of one translation unit: the same code, for several architectures.
Unit = tuple[Image, ...]


def _unzstd(data: bytes, size: int) -> bytes | None:
    import zstandard

    if not hasattr(_per_thread, "zstd"):
        _per_thread.zstd = zstandard.ZstdDecompressor()
    try:
        if zstandard.frame_content_size(data) not in (size, -1):
            return None
        return cast(bytes, _per_thread.zstd.decompress(data, max_output_size=size))
    except zstandard.ZstdError:
        return None


def _unlz4(data: bytes, size: int) -> bytes | None:
    import lz4.block

    if size > len(data) * _LZ4_BEST_RATIO:
        return None
    try:
        return bytes(lz4.block.decompress(data, uncompressed_size=size))
    except lz4.block.LZ4BlockError:
        return None
