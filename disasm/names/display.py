"""Function names for people: demangled, and shortened without becoming ambiguous."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from ikp_wb.disasm.names.demangler import demangle, demangle_all
from ikp_wb.disasm.names.signature import Signature, split
from ikp_wb.disasm.names.summary import HASH_WIDTH, summarise

__all__ = ["demangle", "demangle_all", "own_identifier", "qualified_name", "short_names", "without_scopes"]

WIDTH = 80
_MIN_ARGUMENTS_WIDTH = 24  # A function's own name is never cut, so a very long one passes the width.
_WORTH_UNSCOPING = 4  # Arguments this many times too long will not fit even without their namespaces.

_SCOPES_AND_CASTS = re.compile(r"\b\w++::|\([\w: ]+\)(?=-?\d)")

Spread = Callable[[Callable[[str], dict[str, str]], Sequence[str]], Iterable[dict[str, str]]]


def short_names(names: Iterable[str], spread: Spread = map) -> dict[str, str]:
    """Map each symbol to a short name that no other of them has.

    A template's instances are all spelled in the first way that fits them all: in full, without namespaces, or by the
    words that matter. Overloads get their parameters back, and whatever still collides gets a hash of the symbol.
    `spread` maps a function over the templates, as `map` does.
    """
    declarations = demangle_all(names)
    signatures = {name: split(text) for name, text in declarations.items() if text != name}
    short = {name: signatures[name].base if name in signatures else name for name in declarations}
    templates: defaultdict[str, dict[str, str]] = defaultdict(dict)
    # The first of a group sets how all are spelled, and the symbols may come as a set, in no fixed order.
    for name, signature in sorted(signatures.items()):
        if signature.arguments:
            templates[signature.base][name] = signature.arguments
    bare = _bare_names(list(templates))
    longest_first = sorted(templates, key=lambda base: -sum(map(len, templates[base].values())))
    for instances in spread(lambda base: _instances(base, bare[base], templates[base]), longest_first):
        short.update(instances)

    for alike in _colliding(short):
        short.update(_overloads(short[alike[0]], {name: signatures[name] for name in alike if name in signatures}))
    while colliding := [name for alike in _colliding(short) for name in alike if short[name] != name]:
        for name in colliding:
            seed = (short[name] + name).encode(errors="backslashreplace")
            short[name] += "#" + hashlib.sha256(seed).hexdigest()[:5]
    return short


def qualified_name(declaration: str) -> str:
    """Return a demangled function without its return type and parameters."""
    return split(declaration).qualified


def own_identifier(symbol: str) -> str:
    """Return a function's name without its scopes, template arguments and parameters."""
    return split(demangle(symbol)).identifier


def without_scopes(text: str) -> str:
    """Return C++ without its namespaces, and without the casts before its numbers."""
    return _SCOPES_AND_CASTS.sub("", text)


def _bare_names(bases: list[str]) -> dict[str, str]:
    """Drop each name's scopes, but for the last where another has the same name, as `mbtopk::gatherTopK` does."""
    bare = {base: without_scopes(base) for base in bases}
    uses = Counter(bare.values())
    return {base: name if uses[name] == 1 else "::".join(base.split("::")[-2:]) for base, name in bare.items()}


def _instances(base: str, bare: str, arguments: Mapping[str, str]) -> dict[str, str]:
    distinct = len(set(arguments.values()))
    spare = HASH_WIDTH if distinct < len(arguments) else 0
    longest = max(map(len, arguments.values()))
    rooms = {base: WIDTH - len(base) - len("<>"), bare: _room(bare)}  # Scopes never take a name past the width.
    if longest + spare <= rooms[base]:
        return {name: f"{base}<{text}>" for name, text in arguments.items()}
    if longest <= _WORTH_UNSCOPING * _room(bare) and not any("'lambda" in text for text in arguments.values()):
        unscoped = {name: without_scopes(text) for name, text in arguments.items()}
        longest = max(map(len, unscoped.values()))
        for start in base, bare:
            if longest + spare <= rooms[start] and len(set(unscoped.values())) == distinct:
                return {name: f"{start}<{text}>" for name, text in unscoped.items()}
    return {name: f"{bare}<{words}>" for name, words in summarise(arguments, _room(bare)).items()}


def _overloads(short: str, signatures: Mapping[str, Signature]) -> dict[str, str]:
    """Add the parameters to functions of one short name, if it is the parameters in which they differ."""
    if len({signature.qualified for signature in signatures.values()}) != 1:
        return {}
    parameters = {name: signature.parameters for name, signature in signatures.items()}
    if all(len(short + text) <= WIDTH for text in parameters.values()):
        return {name: short + text for name, text in parameters.items()}
    if len(set(parameters.values())) == 1 or len(short) > WIDTH - _MIN_ARGUMENTS_WIDTH:
        return {}
    summaries = summarise({name: text[1:].rpartition(")")[0] for name, text in parameters.items()}, _room(short))
    return {name: f"{short}({words})" for name, words in summaries.items()}


def _room(base: str) -> int:
    return max(WIDTH - len(base) - len("<>"), _MIN_ARGUMENTS_WIDTH)


def _colliding(short: Mapping[str, str]) -> list[list[str]]:
    owners = defaultdict(list)
    for name, text in short.items():
        owners[text].append(name)
    return [sorted(names) for names in owners.values() if len(names) > 1]
