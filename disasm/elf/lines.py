"""A cubin's line tables: DWARF 2 line programs, with NVIDIA's extension for inlined calls.

`.debug_line` maps SASS to source, and `.nv_debug_line_sass` maps it to PTX. pyelftools ignores the inlining and cannot
tie rows to functions, and `nvdisasm -gi` drops the function names and doubles the time.
"""

import posixpath
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from ikp_wb.disasm.elf.embedded_ptx import PTX_SECTION
from ikp_wb.disasm.elf.reader import Elf, Relocation, string_at
from ikp_wb.disasm.elf.source_paths import source_path

SOURCE_TABLE = ".debug_line"
PTX_TABLE = ".nv_debug_line_sass"

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS, _INLINED_CALL, _SET_FUNCTION_NAME = 1, 2, 0x90, 0x91
_SET_ADDRESS_PREFIX = 3  # Bytes before the operand, which is what a relocation points at.
_MAX_INLINE_DEPTH = 1000


class Frame(NamedTuple):
    file: str
    line: int
    function: str | None = None  # The mangled name of the inlined function that the line is in.

    def __str__(self) -> str:
        return f"{posixpath.basename(self.file)}:{self.line}"


Chain = tuple[Frame, ...]  # Innermost first.


class SourceFile(Struct, frozen=True):
    """A file as the compiler saw it. The time and the size are 0 where ptxas could not find it."""

    path: str
    modified: int
    size: int


class LineMap:
    """One function's rows, each of which holds until the next."""

    def __init__(self, rows: dict[int, Chain]) -> None:
        self._starts = sorted(rows)
        self.chains = [(), *(rows[start] for start in self._starts)]

    def at(self, offset: int) -> Chain:
        return self.chains[bisect_right(self._starts, offset)]

    def has_row(self, first: int, last: int) -> bool:
        """Return whether a row begins at either offset, or between them."""
        return bisect_right(self._starts, first - 1) < bisect_right(self._starts, last)


class _Unit(Struct, frozen=True):
    start: int  # Of its program, after the header.
    end: int
    instruction_bytes: int
    line_base: int
    line_range: int
    operand_counts: bytes  # Of each standard opcode, from 1 up.
    files: tuple[SourceFile, ...]
    names_base: int  # Where its function names begin in `.debug_str`.


class _Reader:
    def __init__(self, data: bytes, position: int) -> None:
        self.data, self.position = data, position

    def take(self, count: int) -> bytes:
        self.position += count
        if self.position > len(self.data):
            raise IndexError
        return self.data[self.position - count : self.position]

    def fixed(self, count: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.take(count), "little", signed=signed)

    def leb(self, *, signed: bool = False) -> int:
        value = 0
        for shift in range(7, 77, 7):
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift - 7
            if byte < 0x80:
                return value - (1 << shift) if signed and byte & 0x40 else value
        raise ValueError

    def strings(self) -> Iterator[bytes]:
        """Yield NUL-terminated strings up to an empty one."""
        while text := self.take(self.data.index(0, self.position) + 1 - self.position)[:-1]:
            yield text


class LineTable:
    """Decodes only the sequences of the function asked for. Damage raises BadInputError."""

    def __init__(self, elf: Elf, section_name: str) -> None:
        self._elf, self._name = elf, section_name
        self._data = elf.read_named(section_name)

    @property
    def files(self) -> dict[str, SourceFile]:
        return {file.path: file for unit in self._units for file in unit.files}

    def of_section(self, number: int) -> LineMap:
        rows: dict[int, Chain] = {}
        for relocation, previous in self._sequences.get(number, ()):
            unit = self._units[max(bisect_right(self._units, relocation.offset, key=lambda unit: unit.start) - 1, 0)]
            # A sequence need not begin with its address, so run through the one before it.
            start = max(unit.start, previous - _SET_ADDRESS_PREFIX)
            try:
                for address, chain in self._run(unit, start, relocation):
                    if chain is not None or address not in rows:
                        rows[address] = chain or ()
            except (IndexError, ValueError) as error:
                raise self._elf.damaged(f"{self._name} holds a row that cannot be read") from error
        return LineMap(rows)

    @cached_property
    def _sequences(self) -> dict[int, list[tuple[Relocation, int]]]:
        """For each code section, the relocations that place a sequence in it, with the offset of the one before."""
        found = defaultdict(list)
        previous = 0
        for relocation in sorted(self._elf.relocations(self._name) if self._units else (), key=lambda r: r.offset):
            if self._data[relocation.offset - _SET_ADDRESS_PREFIX : relocation.offset] == b"\x00\x09\x02":
                found[relocation.symbol.section].append((relocation, previous))
                previous = relocation.offset
        return found

    @cached_property
    def _units(self) -> list[_Unit]:
        units: list[_Unit] = []
        position = 0
        try:
            while position + 4 < len(self._data):
                units.append(_read_header(_Reader(self._data, position)))
                position = units[-1].end
        except (IndexError, ValueError) as error:
            raise self._elf.damaged(f"{self._name} has a header that cannot be read") from error
        return units

    @cached_property
    def _function_names(self) -> bytes:
        return self._elf.read_named(".debug_str")

    def _run(self, unit: _Unit, start: int, relocation: Relocation) -> Iterator[tuple[int, Chain | None]]:
        """Yield the rows of the sequence that `relocation` places, and None at the address where it ends."""
        reader = _Reader(self._data, start)
        opcode_base = len(unit.operand_counts) + 1
        address, file, line, context, name, wanted = 0, 1, 1, 0, None, False
        chains: list[Chain] = []
        while reader.position < unit.end:
            opcode = self._data[reader.position]
            reader.position += 1
            if opcode >= opcode_base or opcode == _COPY:
                if opcode != _COPY:
                    steps, lines = divmod(opcode - opcode_base, unit.line_range)
                    address, line = address + steps * unit.instruction_bytes, line + unit.line_base + lines
                if wanted:
                    # A context is the number of the row, in this sequence, that made the inlined call.
                    callers = chains[context - 1][:_MAX_INLINE_DEPTH] if context else ()
                    path = unit.files[file - 1].path if unit.files else PTX_SECTION
                    chains.append((Frame(path, line, name if context else None), *callers))
                    yield address, chains[-1]
            elif opcode == _ADVANCE_LINE:
                line += reader.leb(signed=True)
            elif opcode == _ADVANCE_PC:
                address += reader.leb() * unit.instruction_bytes
            elif opcode == _SET_FILE:
                file = reader.leb()
            elif opcode == _CONST_ADD_PC:
                address += (255 - opcode_base) // unit.line_range * unit.instruction_bytes
            elif opcode == _FIXED_ADVANCE_PC:
                address += reader.fixed(2)
            elif opcode:
                for _ in range(unit.operand_counts[opcode - 1]):
                    reader.leb()
            else:
                after = reader.leb() + reader.position
                extended = reader.fixed(1)
                if extended == _END_SEQUENCE:
                    if wanted:
                        yield address, None
                        return
                    address, file, line, context = 0, 1, 1, 0
                elif extended == _SET_ADDRESS and reader.position == relocation.offset:
                    stored = reader.fixed(8) if relocation.addend is None else relocation.addend
                    address, wanted = relocation.symbol.value + stored, True
                elif extended in (_INLINED_CALL, _SET_FUNCTION_NAME):
                    context = reader.leb() if extended == _INLINED_CALL else context
                    name = string_at(self._function_names, unit.names_base + reader.leb()) or None
                reader.position = after


def _read_header(reader: _Reader) -> _Unit:
    end = reader.fixed(4) + reader.position
    version = reader.fixed(2)
    start = reader.fixed(4) + reader.position
    instruction_bytes = reader.fixed(1)
    reader.take(2 if version >= 4 else 1)
    line_base, line_range = reader.fixed(1, signed=True), reader.fixed(1)
    operand_counts = reader.take(max(reader.fixed(1) - 1, 0))
    folders = [b"", *reader.strings()]
    files = tuple(
        SourceFile(source_path(folders[reader.leb()], name), reader.leb(), reader.leb()) for name in reader.strings()
    )
    if not 2 <= version <= 4 or line_range == 0 or not reader.position <= start <= end <= len(reader.data):
        raise ValueError
    names_base = reader.fixed(4) if start - reader.position >= 4 else 0
    return _Unit(start, end, instruction_bytes, line_base, line_range, operand_counts, files, names_base)
