"""JSON values to the model's dataclasses, checked against their annotations."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

T = TypeVar("T")
_Decoder = Callable[[Any], Any]


def decode(kind: type[T], value: object) -> T:
    """Return `value` as a `kind`, or raise ValueError. Keys that the model lacks are a later version's, and ignored."""
    return cast(T, _decoder(cast(Any, kind))(value))


def _expect(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise ValueError(f"{value!r:.40} is no {kind.__name__}")
    return value


@cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if dataclasses.is_dataclass(kind):
        return _record(kind)
    if origin is UnionType:
        present = _decoder(next(argument for argument in arguments if argument is not NoneType))
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        return _sequence(_decoder(arguments[0]), None if arguments[-1] is ... else len(arguments))
    if origin is Mapping:
        key, item = arguments[0], _decoder(arguments[1])
        return lambda value: {key(name): item(each) for name, each in _expect(dict, value).items()}
    return _count if kind is int else lambda value: _expect(kind, value)


def _count(value: Any) -> Any:
    if not 0 <= _expect(int, value) < 1 << 64:
        raise ValueError(f"{value!s:.40} is no count")
    return value


def _sequence(item: _Decoder, length: int | None) -> _Decoder:
    def decode_sequence(value: Any) -> tuple[Any, ...]:
        if length not in (None, len(_expect(list, value))):
            raise ValueError(f"{value!r:.40} should have {length} items")
        return tuple(map(item, value))

    return decode_sequence


def _record(kind: Any) -> _Decoder:
    decoders = {field.name: _decoder(cast(Any, field.type)) for field in dataclasses.fields(kind)}

    def decode_record(value: Any) -> Any:
        known = {name: decoders[name](each) for name, each in _expect(dict, value).items() if name in decoders}
        try:
            return kind(**known)
        except TypeError as error:
            raise ValueError(f"a {kind.__name__.lower()} lacks a key: {str(error).rpartition(': ')[2]}") from error

    return decode_record
