"""A bounded cache of bytes on disk, which may be shared, damaged or read-only without harm."""

import hashlib
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ikp_wb.disasm.atomic import draft_of

DEFAULT_CAPACITY = 1 << 30

# Each shard is trimmed to its share when it is written to, so no run has to walk the whole cache.
_SHARDS = 256
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_OUR_FILE = re.compile(r"[0-9a-f]{64}|\.?[0-9a-f]+\.[0-9a-f]+\.tmp")
_WRITE_GRACE_SECONDS = 600


class Cache(Struct, frozen=True):
    """Values are found by key and by `version`. With no folder, nothing is kept."""

    folder: Path | None = None
    version: str = ""
    capacity: int = DEFAULT_CAPACITY

    def get(self, *key: str) -> bytes | None:
        if (path := self._path(key)) is None:
            return None
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, packed = stored[:_CHECKSUM_SIZE], stored[_CHECKSUM_SIZE:]
        if checksum != _checksum(path, packed):
            return None
        with suppress(OSError):
            os.utime(path)
        try:
            return zlib.decompress(packed)
        except zlib.error:
            return None

    def put(self, value: bytes, *key: str) -> None:
        """Store a value so that a concurrent reader sees all of it or none."""
        if (path := self._path(key)) is None:
            return
        packed = zlib.compress(value, 1)
        if len(packed) > self.capacity // _SHARDS:
            return
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft_of(path) as draft:
                draft.write_bytes(_checksum(path, packed) + packed)
            _trim(path.parent, self.capacity // _SHARDS)

    def fetch(self, make: Callable[[], bytes], *key: str) -> bytes:
        """Return the stored value, making and storing it if there is none."""
        if (value := self.get(*key)) is None:
            value = make()
            self.put(value, *key)
        return value

    def _path(self, key: tuple[str, ...]) -> Path | None:
        if self.folder is None:
            return None
        name = hashlib.sha256(ascii((self.version, *key)).encode()).hexdigest()
        return self.folder / f"{int(name, 16) % _SHARDS:02x}" / name


def _checksum(path: Path, packed: bytes) -> bytes:
    # With the name in it, one entry's file cannot pass for another's.
    digest = hashlib.sha256(path.name.encode())
    digest.update(packed)
    return digest.digest()


def _trim(shard: Path, capacity: int) -> None:
    """Remove the least recently used entries, and the drafts of runs that were killed."""
    files = []
    for entry in os.scandir(shard):
        with suppress(OSError):
            if _OUR_FILE.fullmatch(entry.name):
                status = entry.stat()
                if not entry.name.endswith(".tmp") or status.st_mtime < time.time() - _WRITE_GRACE_SECONDS:
                    files.append((status.st_mtime_ns, status.st_size, entry.path))
    used = 0
    for _, size, name in sorted(files, reverse=True):
        used += size
        if used > capacity or name.endswith(".tmp"):
            Path(name).unlink(missing_ok=True)
