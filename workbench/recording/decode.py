"""JSON values to the model's types, checked against their annotations."""

from typing import TypeVar

import msgspec

from ikp_wb.workbench.model.times import Count

T = TypeVar("T")

__all__ = ["Count", "decode"]


def decode(kind: type[T], value: object) -> T:
    """Return `value` as a `kind`, or raise ValueError. Keys that the model lacks are a later version's, and ignored."""
    try:
        return msgspec.convert(value, kind, str_keys=True)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error
