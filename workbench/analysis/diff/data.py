"""What a function reads from its cubin besides code: literals, jump tables and variables' first values.

An instruction names these by address, so its text can stay while the value changes, or change while the value stays.
"""

import hashlib
import re
import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

from ikp_wb.disasm.elf import attributes
from ikp_wb.disasm.elf.cubin import TEXT, Cubin
from ikp_wb.disasm.elf.reader import SECTION_NOBITS, Symbol
from ikp_wb.workbench.analysis.diff.names import stable_name

PARAMETER_BANK, LITERAL_BANK, USER_BANK, ADDRESS_BANK = 0, 2, 3, 4

_OBJECT_TYPES = (1, 13)  # STT_OBJECT, and what unlinked cubins use for it.
_JUMP_TABLES = 0x34
_CLUSTER_SHAPE = 0x3D
_COMPILER_NAMED = re.compile(r"\$str(\$\d+)?|__unnamed_\d+|__T\d+")
_SHOWN_BYTES = 60


class Variables:
    """The variables of one cubin."""

    def __init__(self, cubin: Cubin) -> None:
        self._elf = cubin.elf
        self._objects = {s.name: s for s in self._elf.symbols if s.type in _OBJECT_TYPES}
        self._values: dict[str, str] = {}

    def label(self, symbol: str) -> str:
        """Return what to call a symbol. One that the compiler numbered, as it does strings, goes by its content."""
        if symbol in self._objects and _COMPILER_NAMED.fullmatch(symbol):
            content = self._content(self._objects[symbol])
            more = f"#{self.value(symbol)}" if len(content) > _SHOWN_BYTES else ""
            return repr(content.removesuffix(b"\0")[:_SHOWN_BYTES])[1:] + more
        return stable_name(symbol)

    def value(self, symbol: str) -> str | None:
        """Return a digest of a variable's first value, and of what its pointers lead to. None for anything else."""
        if symbol not in self._objects:
            return None
        if symbol not in self._values:
            digest = hashlib.sha256()
            reached, seen = [symbol], {symbol}
            for name in reached:
                if (variable := self._objects.get(name)) is None:
                    digest.update(stable_name(name).encode(errors="replace"))
                    continue
                digest.update(self._content(variable))
                targets = self._pointers_in(variable)
                reached += [target for target in dict.fromkeys(targets) if target not in seen]
                seen.update(targets)
            self._values[symbol] = digest.hexdigest()[:12]
        return self._values[symbol]

    def in_bank(self, bank: int) -> list[tuple[int, str]]:
        """Return a shared constant bank's variables, or the symbols whose addresses it holds, each at its offset."""
        return self._banks.get(bank, [])

    def at(self, bank: int, offset: int) -> tuple[str, int] | None:
        """Return the symbol at an offset of a bank, and how far into it the offset is."""
        members = self.in_bank(bank)
        place = bisect_right(members, offset, key=lambda member: member[0])
        return (members[place - 1][1], offset - members[place - 1][0]) if place else None

    @cached_property
    def digest(self) -> bytes:
        """Of every variable and bank: equal digests mean that equal addresses hold equal values."""
        values = sorted((self.label(name), self.value(name)) for name in self._objects)
        banks = [(bank, at, self.label(name)) for bank in (USER_BANK, ADDRESS_BANK) for at, name in self.in_bank(bank)]
        shared = [self._elf.read_named(f".nv.constant{bank}") for bank in (LITERAL_BANK, USER_BANK)]
        return hashlib.sha256(ascii((values, banks, shared)).encode()).digest()

    @cached_property
    def _banks(self) -> dict[int, list[tuple[int, str]]]:
        user = self._elf.section(f".nv.constant{USER_BANK}")
        variables = [s for s in self._objects.values() if user and s.section == user.number]
        addresses = self._elf.relocations(f".nv.constant{ADDRESS_BANK}")
        return {
            USER_BANK: sorted((symbol.value, symbol.name) for symbol in variables),
            ADDRESS_BANK: sorted((address.offset, address.symbol.name) for address in addresses),
        }

    def _content(self, symbol: Symbol) -> bytes:
        if not 0 < symbol.section < len(self._elf.sections):
            return b""
        section = self._elf.sections[symbol.section]
        if section.type == SECTION_NOBITS or section.name.startswith(".nv.shared") or section.name == ".nv.global":
            return b""
        return bytes(self._elf.read(section)[symbol.value : symbol.value + symbol.size])

    def _pointers_in(self, symbol: Symbol) -> list[str]:
        pointers = self._pointers[symbol.section]
        first, last = (bisect_right(pointers, (at, "")) for at in (symbol.value, symbol.value + symbol.size))
        return [name for _, name in pointers[first:last]]

    @cached_property
    def _pointers(self) -> defaultdict[int, list[tuple[int, str]]]:
        found: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
        for number in {symbol.section for symbol in self._objects.values() if symbol.section < len(self._elf.sections)}:
            relocations = self._elf.relocations(self._elf.sections[number].name)
            found[number] = sorted((relocation.offset, relocation.symbol.name) for relocation in relocations)
        return found


_variables: WeakKeyDictionary[Cubin, Variables] = WeakKeyDictionary()


def variables_of(cubin: Cubin) -> Variables:
    if cubin not in _variables:
        _variables[cubin] = Variables(cubin)
    return _variables[cubin]


def literals(cubin: Cubin, function: str) -> bytes:
    """Return the bank where ptxas puts what does not fit an instruction. Linking merges the functions' banks."""
    bank = f".nv.constant{LITERAL_BANK}"
    return cubin.elf.read_named(f"{bank}.{function}") or cubin.elf.read_named(bank)


def jump_tables(cubin: Cubin, function: str) -> Mapping[int, tuple[int, ...]]:
    """Return each indirect branch's targets, case by case. A record is `u32 offset, u32 0, u32 n`, then n targets."""
    tables = {}
    for words in _attribute(cubin, function, _JUMP_TABLES):
        position = 0
        while position + 3 <= len(words):
            end = position + 3 + words[position + 2]
            tables[words[position]] = words[position + 3 : end]
            position = end
    return tables


def literals_without_tables(cubin: Cubin, function: str) -> bytes:
    """Return the literal bank without its jump tables, which hold addresses."""
    bank = literals(cubin, function)
    for targets in jump_tables(cubin, function).values():
        bank = bank.replace(struct.pack(f"<{len(targets)}I", *targets), b"", 1)
    return bank


def cluster_shape(cubin: Cubin, function: str) -> tuple[int, ...] | None:
    return next(iter(_attribute(cubin, function, _CLUSTER_SHAPE)), None)


def fingerprint(cubin: Cubin, function: str) -> bytes:
    """Return a digest of a function's bytes and all that they can refer to. It needs no disassembly."""
    variables = variables_of(cubin)
    relocations = [
        (relocation.offset, relocation.addend, variables.label(relocation.symbol.name))
        for relocation in cubin.elf.relocations(TEXT + function)
    ]
    digest = hashlib.sha256(cubin.code(function))
    digest.update(ascii((cubin.sm, relocations, literals(cubin, function), variables.digest)).encode())
    return digest.digest()


def _attribute(cubin: Cubin, function: str, wanted: int) -> Iterable[tuple[int, ...]]:
    found = attributes.attributes(cubin.elf, f".nv.info.{function}", (wanted,))
    return [attributes.words(value) for _, value in found]
