"""What a PTX module asks for, read from its text before ptxas has had its say."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from math import prod

from msgspec import Struct

from ikp_wb.disasm.arch import Arch

_NOISE = re.compile(
    r"""
    "[^"\n]*+"? | //[^\n]*+ | /\*.*?(?:\*/|\Z)
    | \.loc\s[\d\s]*+ (?:,\s*+function_name[^,\n]*+ ,\s*+inlined_at[\d\s]*+)?  # The one directive with no semicolon.
    """,
    re.DOTALL | re.VERBOSE,
)
_VERSION = re.compile(r"\.version\s++(\d+\.\d+)")
_TARGET = re.compile(r"\.target\s++(?:[a-z_]++\s*+,\s*+){0,4}(?:sm|compute)_(\d{2,4})([af]?)")
_HEADER = re.compile(
    r"""
    \.(?P<keyword>entry|func)\b \s*+ (?:\.attribute\s*+\([^;{}()]*+(?:\([^;{}()]*+\))?\s*+\)\s*+)?
    (?:\([^;{}()]*+\)\s*+)?  # A function's results.
    (?P<name>[\w$%]++) (?P<tuning>(?:\.pragma\s*+;|[^;{])*+) (?P<opened>\{?)
    """,
    re.VERBOSE,
)
_BRACE = re.compile(r"[{}]")
_STATEMENT = re.compile(r"(?:[\s{}]|[\w$%]++\s*+:)*+(?:@\s*+!?\s*+[\w$%]++\s*+)?([\w.:]*+)(.*)", re.DOTALL)
_TYPE = re.compile(r"\.(?:pred|(?:bf|[bsuf])(\d{1,3})(x2)?)\b")
_VECTOR = re.compile(r"\.v([248])\b")
_NUMBER = re.compile(r"(?<![\w.$%])(0[xX][0-9a-fA-F]{1,16}|\d{1,18})U?\b")

_SPACES = frozenset({"global", "shared", "local", "const", "param"})
_MEMORY = frozenset({"ld", "ldu", "st", "atom", "red"})
_FAMILIES = frozenset({"wgmma", "wmma", "tcgen05", "cp", "mbarrier", "multimem"})  # The second word is the operation.


class RegisterRequest(Struct, frozen=True):
    """One `setmaxnreg`."""

    direction: str  # "inc" or "dec"
    registers: int


class PtxFunction(Struct, frozen=True):
    name: str
    kind: str  # "kernel" or "device"
    mix: Mapping[str, int]  # Instructions by operation ("fma", "ld.global", "wgmma.mma_async"), commonest first.
    virtual_registers: Mapping[str, int]  # Declared, by type ("b32", "pred").
    local_bytes: int  # Its local depot: arrays that the front end could not keep in registers. Spills come later.
    shared_bytes: int  # Declared inside the function.
    setmaxnreg: tuple[RegisterRequest, ...]
    directives: Mapping[str, int]  # maxntid and reqntid as a thread count, minnctapersm, maxnreg.

    @property
    def instruction_count(self) -> int:
        return sum(self.mix.values())


class PtxSummary(Struct, frozen=True):
    version: str | None
    target: Arch | None
    functions: Mapping[str, PtxFunction]


def summarize_ptx(text: str) -> PtxSummary:
    """Summarise each function that a module defines. Judging whether the PTX is valid is left to ptxas."""
    text = _NOISE.sub(" ", text)
    version = _VERSION.search(text)
    return PtxSummary(version[1] if version else None, _target(text), _Functions(text))


def ptx_target(text: str) -> Arch | None:
    """Return the architecture that a module's `.target` names."""
    return _target(_NOISE.sub(" ", text))


def _target(text: str) -> Arch | None:
    match = _TARGET.search(text)
    return Arch(int(match[1]), match[2]) if match else None


class _Functions(Mapping[str, PtxFunction]):
    """Reads a body only when it is asked for: a module may hold thousands."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._places: dict[str, tuple[re.Match[str], int]] = {}
        position = 0
        while header := _HEADER.search(text, position):
            position = header.end()
            if header["opened"]:
                position = _closing_brace(text, position)
                self._places[header["name"]] = header, position

    def __getitem__(self, name: str) -> PtxFunction:
        header, end = self._places[name]
        kind = "kernel" if header["keyword"] == "entry" else "device"
        return _function(name, kind, header["tuning"], self._text[header.end() : end])

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def _closing_brace(text: str, position: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, position):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return len(text)


def _function(name: str, kind: str, tuning: str, body: str) -> PtxFunction:
    mnemonics: Counter[str] = Counter()
    registers: Counter[str] = Counter()
    declared: Counter[str] = Counter()
    requests = []
    for match in filter(None, map(_STATEMENT.match, body.split(";"))):
        word, rest = match.groups()
        if word.startswith((".reg", ".local", ".shared")):
            space = word.split(".")[1]
            if typed := _TYPE.search(word + rest):
                count = _elements((word + rest)[typed.end() :])
                if space == "reg":
                    registers[typed[0][1:]] += count
                else:
                    declared[space] += count * _element_bytes(typed, word + rest)
        elif word[:1].isalpha():
            mnemonics[word] += 1
            if word.startswith("setmaxnreg.") and (numbers := _numbers(rest)):
                requests.append(RegisterRequest("dec" if ".dec" in word else "inc", numbers[0]))
    mix: Counter[str] = Counter()
    for mnemonic, count in mnemonics.items():
        mix[_operation(mnemonic)] += count
    return PtxFunction(
        name,
        kind,
        dict(mix.most_common()),
        dict(registers),
        declared["local"],
        declared["shared"],
        tuple(requests),
        _directives(tuning),
    )


def _operation(mnemonic: str) -> str:
    opcode, *modifiers = mnemonic.split(".")
    if opcode in _MEMORY:
        spaces = (space for modifier in modifiers if (space := modifier.partition("::")[0]) in _SPACES)
        return f"{opcode}.{next(spaces, 'generic')}"
    return ".".join([opcode, *modifiers[:1]]) if opcode in _FAMILIES else opcode


def _elements(names: str) -> int:
    """Count what `a, %r<9>, tile[4][8]` declares."""
    return sum(prod(_numbers(name)[:8]) for name in names.partition("=")[0].split(","))


def _element_bytes(typed: re.Match[str], declaration: str) -> int:
    vector = _VECTOR.search(declaration)
    return int(typed[1] or 8) // 8 * (2 if typed[2] else 1) * (int(vector[1]) if vector else 1)


def _directives(tuning: str) -> dict[str, int]:
    found = re.findall(r"\.(maxntid|reqntid|minnctapersm|maxnreg)\b([^.]*+)", tuning)
    return {name: prod(numbers[:3]) for name, values in found if (numbers := _numbers(values))}


def _numbers(text: str) -> list[int]:
    return [int(number, 16 if number[:2] in ("0x", "0X") else 10) for number in _NUMBER.findall(text)]
