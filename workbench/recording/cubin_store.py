"""The cubins in one spool, and which of them a function is in."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ikp_wb.workbench.recording.spool import Payload

# CUPTI's counts have room for only this much of a key.
_SHORT = 0xFFFFFFFF

Place = tuple[int | None, str]  # A cubin's key, if that is known, and a function's name.


class CubinStore:
    def __init__(self) -> None:
        self._payloads: dict[int, Payload] = {}
        self._aliases: defaultdict[int, set[int]] = defaultdict(set)
        self._digests: dict[int, str] = {}

    def add(self, key: int, checksum: int, payload: Payload) -> None:
        """`checksum` is CUPTI's own name for the cubin, or 0. Builds that differ only in a constant share it."""
        self._payloads[key] = payload
        self._aliases[key & _SHORT].add(key)
        if checksum:
            self._aliases[checksum].add(key)

    def candidates(self, key: int | None) -> set[int]:
        """Return the keys of the cubins that a record's key may mean."""
        if key is None:
            return set(self._payloads)
        return {key} if key in self._payloads else self._aliases[key]

    def resolve(self, places: Iterable[Place]) -> dict[Place, str | None]:
        """Map each place to the digest of the one cubin that fits it and holds the function, or to None."""
        holders: dict[Place, set[str]] = {place: set() for place in places}
        asked: defaultdict[int, list[Place]] = defaultdict(list)
        for place in holders:
            for key in self.candidates(place[0]):
                asked[key].append(place)
        for key, wanted in asked.items():
            data = self._payloads[key].read()
            self._digests[key] = hashlib.sha256(data).hexdigest()
            for place in wanted:
                if f".text.{place[1]}\0".encode(errors="replace") in data:
                    holders[place].add(self._digests[key])
        return {place: digests.pop() if len(digests) == 1 else None for place, digests in holders.items()}

    def read(self, digests: Iterable[str | None]) -> Mapping[str, bytes]:
        chosen = set(digests)
        return {digest: self._payloads[key].read() for key, digest in self._digests.items() if digest in chosen}
