"""Function names for people: demangled, and shortened without becoming ambiguous."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from ikp_wb.disasm.names.demangler import demangle, demangle_all

__all__ = ["demangle", "demangle_all", "own_identifier", "qualified_name", "short_names"]

WIDTH = 72  # A template's arguments are cut down until its name fits.
_MIN_ARGUMENTS_WIDTH = 52
_WORTH_UNSCOPING = 4  # Arguments this many times too long will not fit even without their namespaces.

_INTERNAL = re.compile(r"_INTERNAL_\w+::")  # nvcc's namespace for a file's static functions.
_BRACKETS = re.compile(r"[<>() ]")
_SCOPES_AND_CASTS = re.compile(r"\b\w+::|\([\w: ]+\)(?=-?\d)")
_LONG_WORD = re.compile(r"\b(\w{4})\w{3,}(\w{9})\b")
_SEPARATORS = str.maketrans("<>", ",,")


@dataclass(frozen=True, slots=True)
class _Signature:
    base: str  # ns::gemm
    arguments: str  # float, 128
    parameters: str  # (float*, int)


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Map each symbol to a short name that no other of them has.

    A long template keeps only the arguments in which its instances differ. Overloads get their parameters back, and
    whatever still collides gets a hash of the symbol.
    """
    signatures = {name: _split(text) if text != name else None for name, text in demangle_all(names).items()}
    short: dict[str, str] = {}
    long_templates: dict[tuple[str, int], dict[str, list[str]]] = defaultdict(dict)
    for name, signature in signatures.items():
        if signature is None or not signature.arguments:
            short[name] = signature.base if signature else name
            continue
        room = _room(signature.base)
        arguments = signature.arguments
        if room < len(arguments) <= _WORTH_UNSCOPING * room:
            arguments = _SCOPES_AND_CASTS.sub("", arguments)
        if len(arguments) > room and "," in arguments:
            atoms = arguments.translate(_SEPARATORS).split(",")
            long_templates[signature.base, len(atoms)][name] = atoms
        else:
            short[name] = f"{signature.base}<{arguments}>"
    for (base, _), instances in long_templates.items():
        short.update(_by_differences(base, instances))

    for name in _colliding(short):
        if (signature := signatures[name]) and len(short[name] + signature.parameters) <= WIDTH:
            short[name] += signature.parameters
    while colliding := _colliding(short):
        for name in colliding:
            if short[name] != name:
                seed = (short[name] + name).encode(errors="backslashreplace")
                short[name] += "#" + hashlib.sha256(seed).hexdigest()[:5]
    return short


def qualified_name(declaration: str) -> str:
    """Return a demangled function without its return type and parameters."""
    signature = _split(declaration)
    return f"{signature.base}<{signature.arguments}>" if signature.arguments else signature.base


def own_identifier(symbol: str) -> str:
    """Return a function's name without its scopes, template arguments and parameters."""
    return _split(demangle(symbol)).base.rpartition("::")[2]


def _room(base: str) -> int:
    return max(WIDTH - len(base) - 2, _MIN_ARGUMENTS_WIDTH)


def _split(text: str) -> _Signature:
    """Take a demangled function apart, dropping its return type."""
    text = _INTERNAL.sub("", text.replace("(anonymous namespace)::", ""))
    end = _opening(text, "(", ")") if ")" in text else len(text)
    head, parameters = text[:end], text[end:]
    start = _opening(head, "<", ">") if head.endswith(">") else len(head)
    base = head[:start]
    if start < len(head):  # Only templates have a return type in their symbol.
        base = base[_after_return_type(base) :]
    return _Signature(base or head or text, head[start + 1 : -1] if base else "", parameters)


def _opening(text: str, opener: str, closer: str) -> int:
    """Return where the last closing bracket was opened, or the text's length if it never was."""
    position, depth = text.rfind(closer), 1
    while (previous := text.rfind(opener, 0, position)) >= 0:
        depth += text.count(closer, previous, position) - 1
        if depth == 0:
            return previous
        position = previous
    return len(text)


def _after_return_type(text: str) -> int:
    start = depth = 0
    for match in _BRACKETS.finditer(text):
        depth += (match[0] in "<(") - (match[0] in ">)")
        if match[0] == " " and depth == 0 and not text.endswith("operator", 0, match.start()):
            start = match.end()
    return start


def _by_differences(base: str, instances: dict[str, list[str]]) -> dict[str, str]:
    """Name instances of one template by the arguments that tell them apart."""
    columns = dict.fromkeys(zip(*instances.values(), strict=True))
    varying = _telling(columns)
    room = _room(base) - 2
    short = {}
    for name, atoms in zip(instances, zip(*(varying or columns), strict=True), strict=True):
        shown = ",".join(filter(None, map(_bare, atoms)))
        if len(shown) > room:
            shown = _LONG_WORD.sub(r"\1…\2", shown)
        short[name] = f"{base}<…{shown[:room]}…>" if varying else f"{base}<{shown[:room]}…>"
    return short


@lru_cache(maxsize=4096)
def _bare(argument: str) -> str:
    return _SCOPES_AND_CASTS.sub("", argument.strip())


def _telling(columns: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Keep each column that separates rows which the columns before it do not."""
    kept: list[tuple[str, ...]] = []
    groups = 1
    for column in columns:
        if groups == len(column):
            break
        if (finer := len(set(zip(*kept, column, strict=True)))) > groups:
            kept.append(column)
            groups = finer
    return kept


def _colliding(short: dict[str, str]) -> list[str]:
    owners = defaultdict(list)
    for name, text in short.items():
        owners[text].append(name)
    return [name for names in owners.values() if len(names) > 1 for name in names]
