"""JSON values to the model's types, checked against their annotations."""

from typing import Annotated, TypeVar

import msgspec

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


def decode(kind: type[T], value: object) -> T:
    """Return `value` as a `kind`, or raise ValueError. Keys that the model lacks are a later version's, and ignored."""
    try:
        return msgspec.convert(value, kind, str_keys=True)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error
