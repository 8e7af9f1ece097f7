"""Files of a recording that are read only when they are asked for."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial


class Unread(Mapping[str, bytes]):
    def __init__(self, readers: Mapping[str, Callable[[], bytes]]) -> None:
        self._readers = {name: cache(read) for name, read in readers.items()}

    @classmethod
    def of_all(cls, parts: Iterable[Mapping[str, bytes]]) -> "Unread":
        return cls({name: partial(part.__getitem__, name) for part in parts for name in part})

    def __getitem__(self, name: str) -> bytes:
        return self._readers[name]()

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
