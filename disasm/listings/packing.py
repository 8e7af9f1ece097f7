"""A listing's functions as cubins that carry their own text, with warnings of what the text does not say."""

import hashlib
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from msgspec import Struct

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.elf import attributes, padding
from ikp_wb.disasm.elf.cubin import KERNEL_SYMBOL, LISTING, TEXT, UNENCODED
from ikp_wb.disasm.elf.writer import NewFunction, NewSection, attribute, write_cubin
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.listings.branches import Resolved, resolve_branches
from ikp_wb.disasm.listings.model import ListedFunction, Row

_FRAME = re.compile(r"(?:IADD3?|IADD32I|VIADD) R1, (?:PT, )*R1, (-?0x[0-9a-f]{1,8})\b")
# What gives an architecture away, and the first that has it. The stack pointer moved twice in constant bank 0.
_TELLTALES = (
    (r"\b(UTC\w*MMA|LDTM|STTM)\b", Arch(100, "a")),
    (r"\b[QO]MMA\.SF", Arch(120, "a")),
    (r"c\[0x0\]\[0x37c\]|\bLDCU\b", Arch(100)),
    (r"\b([HIQ]GMMA|USETMAXREG)\b", Arch(90, "a")),
    (r"LDC R1, c\[0x0\]\[0x28\]|desc\[UR", Arch(90)),
    (r"R1, c\[0x0\]\[0x20\]|\bXMAD\b", Arch(61)),
    (r"\b(LDG|STG)\S*\.SYS\b", Arch(75)),
    ("", Arch(80)),
)
_OLDEST, _NEWEST = 50, 255
_FUNCTIONS_IN_A_CUBIN = 10_000  # Each has several sections, and an ELF header counts to 65,279.
_NO_SCOREBOARDS = 0x3F << 5  # Control bits that wait for nothing, and hold nothing.
_NO_DESCRIPTOR = 63  # URZ, in the two fields where Ampere keeps a descriptor's register.


class Packed(Struct, frozen=True):
    cubins: list[bytes]
    warnings: list[str]
    unread: list[str]  # Why functions are left out, or are only partly there.


def pack_listing(functions: Sequence[ListedFunction], origin: str, arch: Arch | None = None) -> Packed:
    """`arch` is for functions whose text does not say. Failing that too, it is guessed."""
    warnings, unread = [], []
    if unplaced := [function for function in functions if function.arch is None]:
        if arch is None:
            text = "\n".join(row.text for function in unplaced for row in function.rows)
            arch = next(guess for telltale, guess in _TELLTALES if re.search(telltale, text))
            warnings.append(f"{origin} does not name its architecture, and reads like {arch}; --arch says otherwise")
        functions = [replace(function, arch=function.arch or arch) for function in functions]
    cubins: list[_NewCubin] = []
    guessed = []
    for function in functions:
        try:
            function = _at_true_offsets(function)
        except BadInputError as error:
            unread.append(f"{origin}: {error}")
            continue
        resolved = resolve_branches(function)
        if not cubins or not cubins[-1].takes(function):
            cubins.append(_NewCubin(function))
        cubins[-1].add(function, resolved)
        guessed += [function.name] * resolved.has_guessed_tables
        if not resolved.is_whole:
            unread.append(f"the rest of {function.name}: {origin} has only a part of it, so its analysis may be wrong")
    if guessed:
        others = f" and {len(guessed) - 1} more" if len(guessed) > 1 else ""
        warnings.append(
            f"{origin} has no jump tables, so where a switch goes in {guessed[0]}{others} is guessed, and its loops "
            "and joins may be wrong; nvdisasm prints them"
        )
    if lacks := _lacks(functions):
        warnings.append(f"{origin} has its code only as a listing, with no {lacks}")
    return Packed([cubin.written() for cubin in cubins], warnings, unread)


def _lacks(functions: Sequence[ListedFunction]) -> str:
    lacks = []
    if any(function.registers is None for function in functions):
        lacks.append("register counts or sizes of shared memory (so no occupancy)")
    if any(len(function.words) < len(function.rows) for function in functions):
        lacks.append("control bits (so stalls are not traced to what they wait for)")
    return " and no ".join(lacks)


def _at_true_offsets(function: ListedFunction) -> ListedFunction:
    """Return the function with offsets that start at 0 and follow its architecture's layout."""
    assert function.arch is not None
    if not _OLDEST <= function.arch.sm <= _NEWEST:
        raise BadInputError(f"{function.name} is for {function.arch}, and ikp-wb reads sm_{_OLDEST} and later")
    rows = function.rows
    if function.arch.sm >= 70:
        offsets = [16 * index for index in range(len(rows))]
    else:  # A control word comes before every three instructions.
        offsets = [index // 3 * 32 + index % 3 * 8 + 8 for index in range(len(rows))]
    listed = [row.offset for row in rows]
    if listed == offsets:
        return function
    if gaps := [before for before, after in pairwise(listed) if after - before > 16]:
        raise BadInputError(f"instructions of {function.name} are missing after {gaps[0]:#x}")
    moved = dict(zip(listed, offsets, strict=True))

    def shifted(row: Row) -> Row:
        """In a part cut from a function, a numeric target moves with its row."""
        target = re.search(r"\b(?:BRA|BSSY|CALL\.REL)\b.* (0x[0-9a-f]+)$", row.text) if listed[0] > 8 else None
        text = f"{row.text[: target.start(1)]}{moved.get(int(target[1], 16), -1):#x}" if target else row.text
        return replace(row, offset=moved[row.offset], text=text)

    labels = {label: moved[offset] for label, offset in function.labels.items()}
    return replace(function, rows=list(map(shifted, rows)), labels=labels)


class _NewCubin:
    def __init__(self, first: ListedFunction) -> None:
        assert first.arch is not None
        self._arch, self._module = first.arch, first.module
        self._names: set[str] = set()
        self._sections: list[NewSection] = []
        self._symbols: list[NewFunction] = []
        self._attributes = bytearray()

    def takes(self, function: ListedFunction) -> bool:
        has_room = function.name not in self._names and len(self._names) < _FUNCTIONS_IN_A_CUBIN
        return has_room and (function.arch, function.module) == (self._arch, self._module)

    def add(self, function: ListedFunction, resolved: Resolved) -> None:
        name, rows = function.name, resolved.rows
        size = rows[-1].offset + (16 if self._arch.sm >= 70 else 8)
        is_encoded = 8 * len(function.words) == size
        code = struct.pack(f"<{len(function.words)}Q", *function.words) if is_encoded else _stand_in(rows, self._arch)
        self._names.add(name)
        self._sections += [NewSection(TEXT + name, code), NewSection(LISTING + name, _listing(rows))]
        self._sections += [] if is_encoded else [NewSection(UNENCODED + name, 0)]
        body = [row for row in rows if row.offset < min(resolved.subroutines, default=size)]
        is_kernel = all(row.opcode != "RET" for row in body) if function.is_kernel is None else function.is_kernel
        self._symbols.append(NewFunction(name, TEXT + name, 0, size, KERNEL_SYMBOL if is_kernel else 0))
        self._add_resources(function, rows, symbol=len(self._symbols))
        for start, end in pairwise([*resolved.subroutines, size]):
            self._symbols.append(NewFunction(resolved.subroutines[start], TEXT + name, start, end - start))

    def _add_resources(self, function: ListedFunction, rows: Sequence[Row], symbol: int) -> None:
        if function.registers is not None:
            self._attributes += attribute(attributes.REGISTER_COUNT, symbol, function.registers)
        stack = _frame_bytes(rows) if function.stack_bytes is None else function.stack_bytes
        self._attributes += attribute(attributes.FRAME_SIZE, symbol, stack)
        if function.shared_bytes is not None:
            self._sections.append(NewSection(f".nv.shared.{function.name}", function.shared_bytes))
        marks = (attribute(attributes.ANNOTATIONS, 1, row.offset) for row in rows if "SpillRefill" in row.text)
        self._sections.append(NewSection(f".nv.info.{function.name}", b"".join(marks)))

    def written(self) -> bytes:
        return write_cubin(
            self._arch, [*self._sections, NewSection(".nv.info", bytes(self._attributes))], self._symbols
        )


def _frame_bytes(rows: Sequence[Row]) -> int:
    """A function makes its frame by lowering R1, the stack pointer."""
    steps = (-int(frame[1], 16) % (1 << 32) for row in rows if (frame := _FRAME.match(row.text)))
    return next((step for step in steps if step < 1 << 31), 0)


def _listing(rows: Sequence[Row]) -> bytes:
    """Return the text as nvdisasm prints it."""
    labelled = {label for row in rows for label in re.findall(r"\.L_[0-9a-f]+\b", row.text)}

    def lines(row: Row) -> Iterator[str]:
        if (label := f".L_{row.offset:x}") in labelled:
            yield f"{label}:"
        yield from (f'//## File "{file}", line {line}' for file, line in row.source or ())
        yield f"        /*{row.offset:04x}*/ {row.text} ;"

    return "\n".join(line for row in rows for line in lines(row)).encode(errors="replace")


def _stand_in(rows: Sequence[Row], arch: Arch) -> bytes:
    """Return bytes in place of the encoding. They are equal where the text is, and show the padding as padding."""
    code = bytearray()
    for row in rows:
        is_spin = row.text == f"BRA `(.L_{row.offset:x})"
        digest = bytearray(hashlib.sha256(row.text.encode(errors="replace")).digest()[:12])
        if arch.sm < 70:
            if row.offset % 32 == 8:
                code += sum(_NO_SCOREBOARDS << 21 * slot for slot in range(3)).to_bytes(8, "little")
            code += padding.OLD_NOP if row.opcode == "NOP" else padding.OLD_SELF_BRANCHES[0] if is_spin else digest[:8]
        else:
            digest[4] = digest[8] = _NO_DESCRIPTOR
            code += padding.NOP if row.opcode == "NOP" else padding.SELF_BRANCHES[0] if is_spin else digest
            code += (_NO_SCOREBOARDS << 9).to_bytes(4, "little")
    return bytes(code)
