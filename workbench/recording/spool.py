"""The file that a process appends to: lines of JSON, some followed by raw bytes."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ikp_wb.workbench.recording.model import FORMAT

SUFFIX = ".spool"
HEADER = "ikp-wb spool"
MAGIC = f'{{"kind":"{HEADER}"'.encode()


@dataclass(frozen=True, slots=True)
class Payload:
    """Bytes that stay in the file until they are asked for: most cubins that are loaded never run."""

    file: BinaryIO
    start: int
    size: int

    def read(self) -> bytes:
        return os.pread(self.file.fileno(), self.size, self.start)


class TornSpoolError(ValueError):
    """The rest of a spool cannot be read."""


def read_records(file: BinaryIO) -> Iterator[tuple[dict[str, Any], Payload]]:
    """Yield each whole record. A last one that a kill cut short is left out; damage before the end raises."""
    length = os.fstat(file.fileno()).st_size
    while (line := file.readline()).endswith(b"\n"):
        try:
            record = json.loads(line.decode(errors="replace"))
            size = record.pop("payload", 0)
            if type(size) is not int or size < 0 or type(record["kind"]) is not str:
                raise ValueError(size)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise TornSpoolError(f"no record at byte {file.tell() - len(line):,}") from error
        payload = Payload(file, file.tell(), size)
        if payload.start + size > length:
            return
        file.seek(size, os.SEEK_CUR)
        yield record, payload


def write_spool(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    """Write a whole spool of what was measured from outside the program. Each record has a "kind"."""
    header = {"kind": HEADER, "format": FORMAT, "collector": "ikp-wb"}
    with path.open("w", encoding="utf-8") as file:
        file.writelines(
            json.dumps(record, separators=(",", ":")) + "\n" for record in (header, *records, {"kind": "end"})
        )
