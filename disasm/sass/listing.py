"""nvdisasm's text, turned into instructions."""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from ikp_wb.disasm.errors import ToolError
from ikp_wb.disasm.sass.instruction import Control, Instruction, Offset, Predicate
from ikp_wb.disasm.sass.opcodes import UNLISTED, Trait, describe

# What stands for a newline and a comma in the symbols that nvdisasm is given.
HIDE_SEPARATORS = str.maketrans("\n,", "\x10\x11")
_SHOW_SEPARATORS = {hidden: shown for shown, hidden in HIDE_SEPARATORS.items()}
_SECTION = re.compile(r"^\t\.section\t([^,\n]*),", re.MULTILINE)
_LINE = re.compile(r"^(?: +/\*([0-9a-f]{4,16})\*/ +(.*)|(\.L\w+):)$", re.MULTILINE)
_LABEL = re.compile(r"`\((\.L_\w+)\)|(\.L_\w+)")
_NOTE = re.compile(r'\s*\(\*"(.*?)"\*\)')
_PARTS = re.compile(r"(?:@(!?)(U?P[0-9T]{1,2}) )?([A-Z][A-Z0-9_]*)((?:\.\S+)?)(?: (.*))?")
_SYMBOL = re.compile(r"`\((.+)\)")
_SPACED_OPERANDS = Trait.CALL | Trait.RETURN | Trait.INDIRECT  # `RET.REL.NODEC R20 0x0` has no comma.


# Text, guard, opcode, modifiers, operands and callee.
_Parts = tuple[str, Predicate | None, str, tuple[str, ...], tuple[str, ...], str | None]


def split_listing(text: str) -> dict[str, str]:
    """Return the part of nvdisasm's output that lists each function."""
    _, *pieces = _SECTION.split(text)
    sections = zip(pieces[::2], pieces[1::2], strict=True)
    return {
        name.removeprefix(".text.").translate(_SHOW_SEPARATORS): body
        for name, body in sections
        if name.startswith(".text.")
    }


def parse_listing(text: str, code: bytes, instruction_bytes: int = 16) -> tuple[Instruction, ...]:
    """Return one function's instructions, without the padding after the last. `code` gives the control bits."""
    rows: list[tuple[Offset, str]] = []
    labels: dict[str, Offset] = {}
    waiting: list[str] = []
    for address, body, label in _LINE.findall(text):
        if label:
            waiting.append(label)
            continue
        offset = Offset(int(address, 16))
        rows.append((offset, body))
        while waiting:
            labels[waiting.pop()] = offset
    labels.update(dict.fromkeys(waiting, Offset(len(code))))
    if instruction_bytes == 16 and rows and len(rows) <= rows[-1][0] // 16 < len(code) // 16:
        rows = _with_unlisted(rows, labels, code)
    control_at = _control_at if instruction_bytes == 16 else _pre_volta_control_at
    instructions = []
    for offset, body in rows:
        targets: tuple[Offset, ...] = ()
        if ".L_" in body:
            body, targets = _resolve_labels(body, labels)
        shown, guard, opcode, modifiers, operands, callee = _parse(body)
        control = control_at(code, offset)
        instructions.append(Instruction(offset, shown, guard, opcode, modifiers, operands, control, targets, callee))
    return _without_padding(instructions if instruction_bytes == 16 else _with_return_edges(instructions))


def _with_unlisted(rows: list[tuple[Offset, str]], labels: dict[str, Offset], code: bytes) -> list[tuple[Offset, str]]:
    """Fill the listing's gaps. A label in a gap is left out with it, so add those that a branch's bytes point to."""
    listed = dict(rows)
    offsets = [Offset(offset) for offset in range(0, rows[-1][0] + 1, 16)]
    for offset, body in rows:
        if "BRA" in body and (label := _LABEL.search(body)) and label[1]:
            target = Offset(offset + 16 + (int.from_bytes(code[offset + 4 : offset + 8], "little", signed=True) & ~3))
            if 0 <= target < offsets[-1] and target % 16 == 0 and target not in listed:
                labels.setdefault(label[1], target)
    return [(offset, listed.get(offset, UNLISTED)) for offset in offsets]


def _resolve_labels(body: str, labels: Mapping[str, Offset]) -> tuple[str, tuple[Offset, ...]]:
    """Replace labels by offsets. A bare label is a target in a jump table's note, and elsewhere an address."""
    named = [quoted for quoted, _ in _LABEL.findall(body) if quoted]
    for note in _NOTE.findall(body):
        if note.startswith(("BRANCH_TARGETS", "TARGET")):
            named += [bare for _, bare in _LABEL.findall(note)]

    def offset_of(match: re.Match[str]) -> str:
        offset = labels.get(match[1] or match[2])
        return match[0] if offset is None else hex(offset)

    return _LABEL.sub(offset_of, body), tuple(dict.fromkeys(labels[name] for name in named if name in labels))


@lru_cache(maxsize=1 << 15)
def _parse(body: str) -> _Parts:
    text = " ".join((_NOTE.sub("", body) if "(*" in body else body).rstrip("; ").split())
    match = _PARTS.fullmatch(text)
    if match is None:
        raise ToolError(f"nvdisasm printed a line that ikp-wb cannot read: {text[:200]}")
    negated, register, opcode, modifiers, rest = match.groups()
    operands = rest.replace(".reuse", "").split(", ") if rest else []
    callee = None
    if _has_spaced_operands(opcode):
        operands = [word for operand in operands for word in operand.split(" ", 1)]
        # After a register, a symbol is only the base of an indirect call.
        through_register = any(re.fullmatch(r"U?R\d+", operand) for operand in operands)
        if Trait.CALL in describe(opcode).traits and operands and not through_register:
            callee = symbol[1].translate(_SHOW_SEPARATORS) if (symbol := _SYMBOL.fullmatch(operands[-1])) else None
    guard = Predicate(register, bool(negated)) if register else None
    return text, guard, opcode, _modifiers(modifiers), tuple(operands), callee


@lru_cache(maxsize=1 << 12)
def _modifiers(suffix: str) -> tuple[str, ...]:
    return tuple(suffix.split(".")[1:])


@lru_cache(maxsize=1024)
def _has_spaced_operands(opcode: str) -> bool:
    return bool(describe(opcode).traits & _SPACED_OPERANDS)


_control = lru_cache(maxsize=1 << 14)(Control.from_bits)


def _control_at(code: bytes, offset: int) -> Control:
    return _control(int.from_bytes(code[offset + 13 : offset + 16], "little") >> 1 & 0x1FFFFF)


def _pre_volta_control_at(code: bytes, offset: int) -> Control:
    """Maxwell and Pascal put one word of control bits before every three instructions."""
    group, slot = offset & ~31, max(offset % 32 // 8 - 1, 0)
    return _control(int.from_bytes(code[group : group + 8], "little") >> 21 * slot & 0x1FFFFF)


def _with_return_edges(instructions: list[Instruction]) -> list[Instruction]:
    """Before Volta an indirect call is `PRET L`, then a jump through a register with no table. It goes on at L."""
    returns_to: tuple[Offset, ...] = ()
    for index, instruction in enumerate(instructions):
        if instruction.opcode == "PRET":
            returns_to = instruction.targets
        elif Trait.INDIRECT in describe(instruction.opcode).traits and not instruction.targets:
            instructions[index], returns_to = replace(instruction, targets=returns_to), ()
    return instructions


def _without_padding(instructions: list[Instruction]) -> tuple[Instruction, ...]:
    """A section ends with a branch to itself, then NOPs."""
    while instructions and instructions[-1].opcode == "NOP":
        instructions.pop()
    if len(instructions) > 1 and (last := instructions[-1]).targets == (last.offset,) and last.guard is None:
        instructions.pop()
        if any(last.offset in instruction.targets for instruction in instructions):
            instructions.append(last)
    return tuple(instructions)
