"""Reading other tools' text and JSON files, so that a damaged one is an error that names it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import ProfileError

Layout = TypeVar("Layout")
Count = Annotated[int, msgspec.Meta(ge=0, le=(1 << 63) - 1)]
AddressText = Annotated[str, msgspec.Meta(pattern="^(0[xX][0-9a-fA-F]{1,16}|[0-9]{1,19})$")]
Address = Count | AddressText


def read_bytes(path: Path, limit: int = -1) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(limit)
    except OSError as error:
        raise ProfileError(f"{path} cannot be read: {error.strerror}") from error


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))


@contextmanager
def expecting(path: Path, layout: str) -> Iterator[None]:
    """Turn bad JSON, a missing key or a value of the wrong type into an error that names the file."""
    try:
        yield
    except (json.JSONDecodeError, RecursionError) as error:
        hint = "A run that was killed leaves its files unfinished: profile again."
        raise ProfileError(f"{path} is cut short or is not JSON: {error}", hint) from error
    except (ValueError, msgspec.ValidationError) as error:
        raise ProfileError(f"{path} is not a valid {layout}: {error}") from error


def parse(text: str, layout: type[Layout]) -> Layout:
    """Unlike msgspec's own decoder, `json` takes the NaN that Python writes, which may be in a key that we skip."""
    return convert(json.loads(text), layout)


def convert(value: Any, layout: type[Layout]) -> Layout:
    """A number may be spelled 256, 256.0 or "256"."""
    return msgspec.convert(value, layout, strict=False)


def offset_of(address: Address) -> Offset:
    return Offset(address if isinstance(address, int) else int(address, 16 if "x" in address.lower() else 10))
