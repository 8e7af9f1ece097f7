"""Temporary files that last as long as the target that they were unpacked or compiled from."""

import os
import weakref
from pathlib import Path

from ikp_wb.disasm import limits
from ikp_wb.disasm.atomic import writing


class Scratch:
    """A private folder, made on first use and removed with this object."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._files = 0
        self._reserved = 0

    def reserve(self, size: int, origin: str) -> None:
        """Count bytes that are about to be unpacked, and refuse too many."""
        self._reserved += size
        limits.require_within(
            self._reserved, limits.MAX_UNPACKED_BYTES, origin, "bytes to unpack, with what precedes it"
        )

    def new_path(self) -> Path:
        if self._folder is None:
            import tempfile

            self._folder = Path(tempfile.mkdtemp(prefix="ikp-wb-"))
            weakref.finalize(self, _remove, self._folder, os.getpid())
        self._files += 1
        return self._folder / str(self._files)

    def write(self, data: bytes) -> Path:
        path = self.new_path()
        with writing(path):
            path.write_bytes(data)
        return path


def _remove(folder: Path, owner: int) -> None:
    import shutil

    if os.getpid() == owner:  # A forked worker shares the folder.
        shutil.rmtree(folder, ignore_errors=True)
