"""A run of bytes in a file, read only when asked for, so that a 500 MB library costs no memory."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from ikp_wb.disasm.errors import BadInputError


class Extent(Struct, frozen=True):
    path: Path
    start: int
    size: int
    origin: str  # How messages and reports name it: "libfoo.a(gemm.o)".
    stamp: tuple[int, int]  # The file's size and time of change, to notice a rebuild while it is open.

    @classmethod
    def of_file(cls, path: Path, origin: str) -> "Extent":
        status = path.stat()
        return cls(path, 0, status.st_size, origin, _stamp(status))

    def part(self, start: int, size: int, origin: str | None = None) -> "Extent":
        self.require(start, size)
        return Extent(self.path, self.start + start, size, origin or self.origin, self.stamp)

    def require(self, start: int, size: int) -> None:
        if start < 0 or size < 0 or start + size > self.size:
            raise BadInputError(f"{self.origin} is cut short or damaged: a part of it ends past its end")

    def read(self) -> bytes:
        with self.open() as reader:
            return reader.read(0, self.size)

    @contextmanager
    def open(self) -> Iterator["Reader"]:
        with self.path.open("rb", buffering=0) as file:
            if _stamp(os.fstat(file.fileno())) != self.stamp:
                raise self.changed()
            yield Reader(self, file)

    def changed(self) -> BadInputError:
        return BadInputError(f"{self.origin} changed while it was open", "Open it again.")


class Reader(Struct, frozen=True):
    """An open extent, for many small reads."""

    extent: Extent
    file: BinaryIO

    def read(self, start: int, size: int) -> bytes:
        self.extent.require(start, size)
        data = os.pread(self.file.fileno(), size, self.extent.start + start)
        if len(data) < size:
            raise self.extent.changed()
        return data

    def peek(self, start: int, size: int) -> bytes:
        """Read up to `size` bytes."""
        return self.read(start, min(size, self.extent.size - start))


def read_each(extents: Iterable[Extent]) -> Iterator[bytes]:
    """Yield each one's bytes, opening a file once for all the neighbours that lie in it."""
    for _, (first, *others) in groupby(extents, lambda extent: (extent.path, extent.stamp)):
        with first.open() as reader:
            for extent in (first, *others):
                yield Reader(extent, reader.file).read(0, extent.size)


def _stamp(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns
