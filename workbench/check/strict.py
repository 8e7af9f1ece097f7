"""Reading files that people edit. An unknown key is an error, since a misspelt one would switch a check off."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Annotated, TypeVar

import msgspec
from msgspec.inspect import StructType, multi_type_info

T = TypeVar("T")

Natural = Annotated[int, msgspec.Meta(ge=0)]


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of such a file."""


def convert(value: object, kind: type[T], *tables: type[Strict]) -> T:
    """Return `value` as a `kind`, or raise a ValueError that says where. `tables` are those that `kind` holds."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        unknown = re.search(r"unknown field `(.*?)`", str(error))
        structs = [each for each in multi_type_info([kind, *tables]) if isinstance(each, StructType)]
        keys = [field.encode_name for struct in structs for field in struct.fields]
        raise ValueError(f"{error} ({suggestion(unknown[1], keys)})" if unknown else str(error)) from error


def suggestion(name: str, known: Iterable[str]) -> str:
    others = sorted(set(known) - {name})
    near = get_close_matches(name, others, 1)
    return f"did you mean '{near[0]}'?" if near else f"the names are {', '.join(others)}"
