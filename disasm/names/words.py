"""The words in a template's arguments, sorted by what they say about the kernel.

    BinaryFunctor<c10::Half, c10::Half, at::native::MulFunctor<float>>, 4

has the subject MulFunctor, the types Half, Half and float, the value 4 and the detail BinaryFunctor.
"""

import re
from enum import IntEnum
from functools import lru_cache

from ikp_wb.disasm.names import libraries


class Kind(IntEnum):
    SUBJECT = 0  # What it computes: a functor, the function that a lambda is in, a policy.
    TYPE = 1
    TILE = 2  # 128x128x64
    TUNING = 3  # 4stages, cluster2x1x1
    VALUE = 4
    DETAIL = 5
    LAMBDA = 6  # Which of a function's lambdas it is.


Words = tuple[list[str], ...]  # By kind, each in the order of the source.

_BUILT_IN_TYPES = {
    "float": "f32",
    "double": "f64",
    "bool": "bool",
    "char": "char",
    "signed char": "i8",
    "unsigned char": "u8",
    "short": "i16",
    "unsigned short": "u16",
    "int": "i32",
    "unsigned int": "u32",
    "long": "i64",
    "unsigned long": "u64",
    "long long": "i64",
    "unsigned long long": "u64",
}
_COMPLEX_TYPES = {"float": "c64", "double": "c128", "Half": "c32", "BFloat16": "cbf16"}
_TYPES = {
    **_BUILT_IN_TYPES,
    **libraries.NUMBER_TYPES,
    **{f"complex<{part}>": brief for part, brief in _COMPLEX_TYPES.items()},
}
_BRIEF = {**_TYPES, **libraries.BRIEF, "true": "1", "false": "0"}

# Casts, and the parameters of the function that a lambda is in. A lambda's own parameters stay: they name the types.
_PARENTHESISED = re.compile(r"\((?<!'\()(?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)")
_COMPLEX = re.compile(r"complex<(?:\w+::)?(\w+)>")
_SEPARATORS = str.maketrans("<>()", ",,,,")
_QUALIFIERS = re.compile(r"\b(?:const|volatile|restrict)\b|[*&]")
_LAMBDA = re.compile(r"'(lambda\d*)'")
_VALUE = re.compile(r"(-?\d+)[ul]*|(true|false)")
_TILE = re.compile(r"\d+x\d+x\d+")
_TUNING = re.compile(r"\d+stages|cluster\d+x\d+x\d+")


def in_plain_terms(arguments: str) -> str:
    """Return the arguments with the known libraries' idioms spelled as people say them: 128x128x64, 4stages."""
    for mark, rewrites in libraries.REWRITES.items():
        if mark in arguments:
            for pattern, replacement in rewrites:
                arguments = pattern.sub(replacement, arguments)
    return arguments


def words_of(arguments: str) -> Words:
    arguments = _COMPLEX.sub(_join_complex, _PARENTHESISED.sub("", in_plain_terms(arguments)))
    words: Words = ([], [], [], [], [], [], [])
    for piece in filter(None, arguments.translate(_SEPARATORS).split(",")):
        for kind, word in _classify(piece):
            words[kind].append(word)
    for kind in Kind.SUBJECT, Kind.DETAIL:
        words[kind][:] = dict.fromkeys(words[kind])
    return words


@lru_cache(maxsize=1 << 12)
def brief(word: str) -> str:
    """Return the shortest spelling that a reader still knows: bf16 for BFloat16, add for add_kernel_cuda."""
    return _BRIEF.get(word) or libraries.FILLER.sub("", word).replace("lambda", "fn") or word


def leading_words(identifier: str, room: int) -> str:
    """Return as many of a snake_case identifier's words as fit, marked if that is not all of them."""
    if len(identifier) <= room:
        return identifier
    kept = identifier[: max(room - len("…"), 0)].rpartition("_")[0]
    return f"{kept}_…" if kept else ""


def _join_complex(match: re.Match[str]) -> str:
    """Keep a complex type in one piece."""
    return f"complex[{match[1]}]"


@lru_cache(maxsize=1 << 14)
def _classify(piece: str) -> tuple[tuple[Kind, str], ...]:
    """Return the words in the text between two brackets or commas, as in `void ns::launch::'lambda2'`."""
    lambdas = tuple((Kind.LAMBDA, name) for name in _LAMBDA.findall(piece))
    scopes = [scope.strip() for scope in _QUALIFIERS.sub("", piece).partition("'")[0].split("::")]
    scopes = [scope for scope in scopes if scope not in ("", "operator", "void", "type")]
    if not scopes:
        return lambdas
    word = scopes[-1].replace("[", "<").replace("]", ">")
    if value := _VALUE.fullmatch(word):
        return ((Kind.VALUE, value[1] or value[2]),)
    for kind, matches in (Kind.TYPE, _TYPES.get), (Kind.TILE, _TILE.fullmatch), (Kind.TUNING, _TUNING.fullmatch):
        if matches(word):
            return ((kind, word),)
    scoped = "::".join(scopes).rpartition(" ")[2]  # A function template is spelled with its return type.
    word = scoped.rpartition("::")[2]
    kind = Kind.DETAIL if libraries.DETAIL.fullmatch(scoped) else Kind.SUBJECT
    return ((kind, libraries.ALIASES.get(word, word)), *lambdas)
