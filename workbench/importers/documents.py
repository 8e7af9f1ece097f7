"""Reading other tools' text and JSON files, so that a damaged one is an error that names it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import ProfileError

Record = Mapping[str, Any]


def read_bytes(path: Path, limit: int = -1) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(limit)
    except OSError as error:
        raise ProfileError(f"{path} cannot be read: {error.strerror}") from error


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))


def read_json(path: Path) -> Record:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        hint = "A run that was killed leaves its files unfinished: profile again."
        raise ProfileError(f"{path} is cut short or is not JSON: {error}", hint) from error
    if not isinstance(document, dict):
        raise ProfileError(f"{path} does not hold a JSON object")
    return document


@contextmanager
def expecting(path: Path, layout: str) -> Iterator[None]:
    """Turn a missing key or a value of the wrong type into an error that names the file."""
    try:
        yield
    except KeyError as error:
        raise ProfileError(f"{path} is not a valid {layout}: a record has no {error}") from error
    except (TypeError, ValueError, AttributeError) as error:
        raise ProfileError(f"{path} is not a valid {layout}: {error}") from error


def count_of(value: object) -> int:
    """Return a whole, non-negative number, however JSON spells it: 256, 256.0, "256" or "0x100"."""
    if isinstance(value, str):
        value = int(value, 16 if value.lower().startswith("0x") else 10)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int) or not 0 <= value < 1 << 64:
        raise ValueError(f"{value!r} is not a count")
    return value


def count_in(record: Record, *spellings: str) -> int:
    """Return the count under the first of a key's spellings that the record has."""
    return count_of(record[next((key for key in spellings if key in record), spellings[0])])


def text_in(record: Record, key: str) -> str:
    if not isinstance(text := record[key], str):
        raise ValueError(f"a record's {key} is {json.dumps(text)[:40]}, and not text")
    return text


def offset_in(record: Record, *spellings: str) -> Offset:
    return Offset(count_in(record, *spellings))
