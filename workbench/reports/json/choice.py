"""`--keys`: which parts of a function go into the JSON report. `spills.store_bytes` names a key inside another."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import inspect

from ikp_wb.workbench.errors import UsageError

Choice = dict[str, "Choice"]  # The keys to keep, each with those to keep inside it. An empty one keeps everything.


def parse_choice(given: Iterable[str], types: Mapping[str, object]) -> Choice:
    """Return what lists such as "findings.id,spills" choose. `types` has the type of each outermost key."""
    paths = [path.strip().split(".") for text in given for path in text.split(",") if path.strip()]
    if not paths:
        raise UsageError("--keys names no key", f"The keys are: {', '.join(types)}.")
    for path in paths:
        _check(path, types)
    return _tree(paths)


def narrowed(value: Any, choice: Choice) -> Any:
    """Return only the chosen keys of an object, or of each object in a list."""
    if choice and isinstance(value, dict):
        return {key: narrowed(inner, choice[key]) for key, inner in value.items() if key in choice}
    if choice and isinstance(value, list | tuple):
        return [narrowed(item, choice) for item in value]
    return value


def _tree(paths: list[list[str]]) -> Choice:
    if [] in paths:  # The whole was asked for, as well as a part.
        return {}
    return {key: _tree([path[1:] for path in paths if path[0] == key]) for key, *_ in paths}


def _check(path: list[str], types: Mapping[str, object]) -> None:
    keys: Mapping[str, inspect.Type] | None = {name: inspect.type_info(each) for name, each in types.items()}
    for depth, name in enumerate(path):
        if keys is None:
            return
        if name not in keys:
            owner = f"'{'.'.join(path[:depth])}'" if depth else "a function"
            hint = f"Its keys are: {', '.join(keys)}." if keys else "It holds no keys."
            raise UsageError(f"--keys: {owner} has no key '{name}'", hint)
        keys = _keys_of(keys[name])


def _keys_of(kind: inspect.Type) -> Mapping[str, inspect.Type] | None:
    """Return None for a mapping, whose keys come from the data."""
    match kind:
        case inspect.UnionType():
            return _keys_of(next(each for each in kind.types if not isinstance(each, inspect.NoneType)))
        case inspect.CollectionType():
            return _keys_of(kind.item_type)
        case inspect.StructType() | inspect.DataclassType():
            return {field.encode_name: field.type for field in kind.fields}
        case inspect.DictType():
            return None
    return {}
