"""What a cubin's ELF says about its functions, with no disassembly."""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from msgspec import Struct

from ikp_wb.disasm.elf import attributes as attr
from ikp_wb.disasm.elf.namesakes import later_namesakes, with_suffixes
from ikp_wb.disasm.elf.padding import count_instructions
from ikp_wb.disasm.elf.reader import MACHINE_CUDA, SYMBOL_FUNCTION, TYPE_EXECUTABLE, Buffer, Elf, Section, Symbol
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.sass.instruction import Offset

TEXT = ".text."
# A cubin that was made from a listing has these sections too: a function's text, and a mark if it gave no encoding.
LISTING, UNENCODED = ".ikp_wb.listing.", ".ikp_wb.unencoded."
KERNEL_SYMBOL = 0x10
_RESERVED_SECTIONS = 0xFF00  # From here on, a section's number has a special meaning.
_UNBOUNDED_STACK = 0xFFFFFFFF
_RESERVED_SHARED_BYTES = 1024
# Under -rdc or -G, each marker of <ikp_wb/region.cuh> leaves an empty function that nothing calls.
_MARKER_NOTE = "11ikp_wb_note4keepE"
_ADDRESS_TAKEN, _CALLS_INDIRECTLY = 0xFFFFFFFE, 0xFFFFFFFD  # Headings of two lists in `.nv.callgraph`.
_TOOL_NOTE = ".note.nv.tkinfo"
# The attributes that describe a function: in the cubin's `.nv.info`, where a symbol comes first, and in its own.
_BY_SYMBOL = frozenset({attr.FRAME_SIZE, attr.MIN_STACK_SIZE, attr.REGISTER_COUNT})
_OWN = frozenset(
    {
        attr.ANNOTATIONS,
        attr.BARRIER_COUNT,
        attr.MAX_REGISTERS,
        attr.MAX_THREADS,
        attr.PARAMETER_BANK,
        attr.REQUIRED_THREADS,
    }
)
_TWO_WORDS = struct.Struct("<2I")
_DIMENSIONS = struct.Struct("<3I")
_PARAMETER_BANK = struct.Struct("<4xHH")  # After the bank's symbol: the parameters' start and size.

Dimensions = tuple[int, int, int]
Value = TypeVar("Value")


class Routine(Struct, frozen=True):
    """A function's body, or a subroutine that ptxas put after it in the same section."""

    name: str
    start: Offset
    end: Offset

    @property
    def symbol(self) -> str:
        """Its name without the kernel's, which ptxas puts before a subroutine's: `$kernel$symbol`."""
        return self.name.rpartition("$")[2]

    @property
    def is_builtin(self) -> bool:
        """Whether it is ptxas's own, such as the slow path of a division, and has no source."""
        return self.name.startswith(("$__internal_", "__cuda_")) or "$__cuda_" in self.name


class FunctionInfo(NamedTuple):
    """A tuple, because a library has tens of thousands and a frozen dataclass is slow to make."""

    name: str
    kind: Literal["kernel", "device"]
    symbol_index: int
    size: int  # Bytes of code, padding included.
    registers: int | None
    stack_bytes: int
    shared_bytes: int  # Static, as `ptxas -v` counts it: without the kilobyte that the driver reserves.
    spill_offsets: tuple[Offset, ...]  # As the compiler marks them. See `Cubin.marks_spills`.
    max_registers: int | None  # The cap that ptxas worked under, whatever set it.
    max_threads: Dimensions | None  # From `__launch_bounds__` or `.maxntid`.
    required_threads: Dimensions | None  # From `.reqntid`.
    barriers: int
    parameters: range  # Where the kernel's arguments lie in constant bank 0.
    subroutines: tuple[Routine, ...]
    is_shared_known: bool = True  # A listing may not say, and `shared_bytes` is then 0.

    @property
    def known_shared_bytes(self) -> int | None:
        return self.shared_bytes if self.is_shared_known else None


class Cubin:
    def __init__(self, data: Buffer, origin: str) -> None:
        self.elf = Elf(data, origin)
        if self.elf.machine != MACHINE_CUDA:
            raise BadInputError(f"{origin} is an ELF file, but not a cubin")
        if self.elf.section(".symtab") is None:
            raise self.elf.damaged("it has no symbol table")
        self.data = self.elf.data  # As it was given. `elf` may be of a copy, with other names.
        suffixes = later_namesakes(self.elf, TEXT)
        # The name of each function that shared it with an earlier one, and what that name was.
        self.renamed = {(name := each.name.removeprefix(TEXT)) + suffix: name for each, suffix in suffixes.items()}
        if suffixes:
            self.elf = with_suffixes(self.elf, TEXT, suffixes)
        self.origin = origin
        self.abi = self.elf.ident[8]
        self.sm = self.elf.flags & 0xFF if self.abi < 8 else self.elf.flags >> 8 & 0xFF

    @cached_property
    def arch(self) -> str:
        """`sm_90`, `sm_90a` or `sm_100f`."""
        # Only the compiler's options tell a family build from a plain one.
        family = f"sm_{self.sm}f"
        if family.encode() in self.elf.read_named(_TOOL_NOTE) and re.search(rf"\b{family}\b", self.ptxas_options):
            return family
        compat = dict(attr.attributes(self.elf, ".nv.compat", (attr.COMPAT_ACCELERATED,)))
        accelerated = self.elf.flags & (0x800 if self.abi < 8 else 0x8) or any(compat.get(attr.COMPAT_ACCELERATED, b""))
        return f"sm_{self.sm}{'a' if accelerated else ''}"

    @property
    def instruction_bytes(self) -> int:
        return 16 if self.sm >= 70 else 8

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def ptxas_version(self) -> tuple[int, int] | None:
        if self.abi < 8:
            return divmod(self.elf.version, 10) if self.elf.version >= 50 else None
        release = re.search(r"release (\d{1,3})\.(\d{1,3})", " ".join(self._tool_note))
        return (int(release[1]), int(release[2])) if release else None

    @property
    def ptxas_options(self) -> str:
        """The options that ptxas ran with, which only ABI 8 keeps."""
        # Under -G they begin with the input file.
        return next((text.strip() for text in self._tool_note if re.search(r"(^| )-\w", text)), "")

    @property
    def marks_spills(self) -> bool:
        """Whether a function with no spill marks has no spills: ptxas writes them from 12.6 on."""
        return (
            self.abi >= 8
            or (self.ptxas_version or (0, 0)) >= (12, 6)
            or any(info.spill_offsets for info in self.functions.values())
        )

    @cached_property
    def function_names(self) -> Sequence[str]:
        """The keys of `functions`, for a tenth of its work."""
        return list(dict.fromkeys(section.name.removeprefix(TEXT) for section in self._text_sections()))

    @cached_property
    def functions(self) -> Mapping[str, FunctionInfo]:
        """One for each `.text.*` section but our markers' own, in the file's order."""
        symbols: defaultdict[int, list[Symbol]] = defaultdict(list)
        for symbol in self.elf.function_symbols():
            symbols[symbol.section].append(symbol)
        if any(len(self.elf.sections) <= number < _RESERVED_SECTIONS for number in symbols):
            raise self.elf.damaged("a function's section is missing")
        by_symbol = {
            (key, pair[0]): pair[1]
            for key, value in attr.attributes(self.elf, ".nv.info", _BY_SYMBOL)
            if len(value) // 4 == 2 and (pair := _TWO_WORDS.unpack_from(value))
        }
        infos = (
            self._describe(section, symbols[section.number], by_symbol)
            for section in self._text_sections()
            if self.elf.section(section.name) is section
        )
        return {info.name: info for info in infos}

    def code(self, name: str) -> bytes:
        return self.elf.read_named(TEXT + name)

    def instruction_count(self, name: str) -> int:
        """Count a function's instructions, without the padding."""
        section = self.elf.section(TEXT + name)
        return count_instructions(self.elf.read(section), self.instruction_bytes) if section else 0

    def listing(self, name: str) -> str:
        """Return a function's text if the cubin was made from a listing, and else nothing."""
        return self.elf.read_named(LISTING + name).decode(errors="replace")

    @cached_property
    def is_listing(self) -> bool:
        return any(section.name.startswith(LISTING) for section in self.elf.sections)

    def is_encoded(self, name: str) -> bool:
        """Whether `code` is the machine code, with its control bits. Some listings leave it out."""
        return self.elf.section(UNENCODED + name) is None

    @cached_property
    def references(self) -> Mapping[str, frozenset[str]]:
        """For each function, the other functions that it calls or takes the address of, under -rdc or -G."""
        return {
            name: frozenset(
                relocation.symbol.name
                for relocation in self.elf.relocations(TEXT + name)
                if relocation.symbol.type == SYMBOL_FUNCTION and relocation.symbol.name != name
            )
            for name in self.function_names
        }

    @cached_property
    def indirect_callees(self) -> Mapping[str, frozenset[str]]:
        """For each function that calls through a pointer, under -rdc or -G, the functions whose address is taken."""
        lists: defaultdict[int, set[str]] = defaultdict(set)
        words, heading = attr.words(self.elf.read_named(".nv.callgraph")), 0
        # Each list is a pair of 0 and its heading, then pairs that begin with a symbol.
        for symbol, value in zip(words[::2], words[1::2], strict=False):
            if symbol == 0:
                heading = value
            elif symbol < len(self.elf.symbols):
                lists[heading].add(self.elf.symbols[symbol].name)
        helpers = frozenset(name for name, info in self.functions.items() if info.kind == "device")
        return dict.fromkeys(lists[_CALLS_INDIRECTLY], helpers & lists[_ADDRESS_TAKEN])

    @cached_property
    def _tool_note(self) -> list[str]:
        """The strings in `.note.nv.tkinfo` from ptxas's name on; a linked cubin has nvlink's too."""
        strings = self.elf.read_named(_TOOL_NOTE).decode("latin-1").split("\0")
        return strings[strings.index("ptxas") :] if "ptxas" in strings else strings

    def _text_sections(self) -> list[Section]:
        return [s for s in self.elf.sections if s.name.startswith(TEXT) and s.size and _MARKER_NOTE not in s.name]

    def _describe(
        self, section: Section, symbols: list[Symbol], by_symbol: Mapping[tuple[int, int], int]
    ) -> FunctionInfo:
        name = section.name.removeprefix(TEXT)
        own = _own_symbol(name, symbols)
        if own is None:
            raise self.elf.damaged(f"{section.name} has no symbol")
        self.elf.read(section)  # Raises if the code is cut off.
        attributes = attr.attributes(self.elf, f".nv.info.{name}", _OWN)
        values = dict(attributes)
        frame = by_symbol.get((attr.FRAME_SIZE, own.number), 0)
        with_callees = by_symbol.get((attr.MIN_STACK_SIZE, own.number), 0)
        bank = values.get(attr.PARAMETER_BANK, b"")
        start, size = _PARAMETER_BANK.unpack_from(bank) if len(bank) // 4 == 2 else (0, 0)
        shared = self.elf.section(f".nv.shared.{name}")
        return FunctionInfo(
            name=name,
            kind="kernel" if own.other & KERNEL_SYMBOL else "device",
            symbol_index=own.number,
            size=section.size,
            # Before sm_90 the section header holds the count too.
            registers=by_symbol.get((attr.REGISTER_COUNT, own.number), section.info >> 24 or None),
            stack_bytes=frame if with_callees == _UNBOUNDED_STACK else max(frame, with_callees),
            shared_bytes=self._shared_bytes(shared) if shared else 0,
            spill_offsets=_spill_offsets(attributes) if attr.ANNOTATIONS in values else (),
            max_registers=int.from_bytes(values.get(attr.MAX_REGISTERS, b""), "little") or None,
            max_threads=_dimensions(values.get(attr.MAX_THREADS, b"")),
            required_threads=_dimensions(values.get(attr.REQUIRED_THREADS, b"")),
            barriers=int.from_bytes(values.get(attr.BARRIER_COUNT, b""), "little") or section.flags >> 20 & 0x1F,
            is_shared_known=shared is not None or not self.is_listing,
            parameters=range(start, start + size),
            subroutines=_subroutines(section, symbols) if len(symbols) > 1 or own.value else (),
        )

    def _shared_bytes(self, section: Section) -> int:
        # From sm_90 on, a linked cubin lays a kernel's variables out after the reserved bytes, and counts both.
        counts_reserved = self.sm >= 90 and self.elf.type == TYPE_EXECUTABLE and section.size >= _RESERVED_SHARED_BYTES
        return section.size - _RESERVED_SHARED_BYTES * counts_reserved


def per_cubin(compute: Callable[[Cubin], Value]) -> Callable[[Cubin], Value]:
    """Cache a function of a cubin for as long as the cubin lives. Its result must not refer to the cubin."""
    known: WeakKeyDictionary[Cubin, Value] = WeakKeyDictionary()

    def cached(cubin: Cubin) -> Value:
        if cubin not in known:
            known[cubin] = compute(cubin)
        return known[cubin]

    return cached


def _own_symbol(name: str, symbols: Sequence[Symbol]) -> Symbol | None:
    for symbol in symbols:
        if symbol.name == name:
            return symbol
    return next((symbol for symbol in symbols if symbol.value == 0), None)


def _subroutines(section: Section, symbols: Sequence[Symbol]) -> tuple[Routine, ...]:
    inner = {symbol.value: symbol for symbol in symbols if 0 < symbol.value < section.size}
    return tuple(Routine(symbol.name, Offset(at), Offset(at + symbol.size)) for at, symbol in sorted(inner.items()))


def _spill_offsets(attributes: Sequence[tuple[int, bytes]]) -> tuple[Offset, ...]:
    marks = {mark for key, value in attributes if key == attr.ANNOTATIONS for mark in attr.spill_marks(value)}
    return cast(tuple[Offset, ...], tuple(sorted(marks)))


def _dimensions(value: bytes) -> Dimensions | None:
    return _DIMENSIONS.unpack_from(value) if len(value) // 4 == 3 else None
