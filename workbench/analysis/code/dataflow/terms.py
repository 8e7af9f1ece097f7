"""The integer arithmetic that indexes are made with, read from its many spellings."""

import struct
from collections.abc import Sequence
from contextlib import suppress

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.registers import GPRS, UNIFORM_GPRS, mask_of

Terms = Sequence[tuple[str, ...]]  # A sum of products of operands.

WORD = 0xFFFFFFFF
_PLAIN = frozenset(("U32", "MOV", "SHL", "IADD", "L", "WIDE", "64"))  # They leave the low word what it looks like.
_LOGIC = ("LOP3", "ULOP3", "LOP", "LOP32I")
AND_TABLE, OR_TABLE = "0xc0", "0xfc"  # LOP3's, for its first two inputs.


def constant(operand: str) -> int | None:
    if operand in ("RZ", "URZ"):
        return 0
    digits = operand.removeprefix("-")
    return int(operand, 16) & WORD if digits.startswith("0x") and digits.isalnum() else None


def terms_of(instruction: Instruction) -> Terms | None:
    """Return the result's low word as a sum of products, if it is one."""
    if not _PLAIN.issuperset(instruction.modifiers):
        return None
    inputs = _inputs(instruction)
    match instruction.opcode.removeprefix("U"), inputs:
        case "MOV" | "MOV32I" | "LDC" | "LDCU" | "R2UR", [value]:
            return [(value,)]
        case "IADD3" | "IADD" | "IADD32I" | "VIADD", _:
            return [(value,) for value in inputs]
        case "IMAD", [left, right, added]:
            return [(left, right), (added,)]
        case "LEA" | "ISCADD", [value, added, shift] if (bits := constant(shift)) is not None and bits < 32:
            return [(value, hex(1 << bits)), (added,)]
        case ("SHF", [value, shift, _]) | ("SHL", [value, shift]) if (
            bits := constant(shift)
        ) is not None and bits < 32:
            return [(value, hex(1 << bits))]
    return None


def copied_by(instruction: Instruction) -> str | None:
    """Return the operand that the instruction only copies, however the copy is spelled."""
    match instruction.mnemonic, instruction.operands[1:]:
        # To spare the integer pipe, ptxas may load a number as two halves that are added to zero.
        case "HFMA2" | "HFMA2.MMA", ("-RZ", "RZ", high, low):
            with suppress(ValueError, OverflowError):
                return hex(int.from_bytes(struct.pack(">ee", float(high), float(low))))
    if (terms := terms_of(instruction)) is None:
        return None
    match [term for term in terms if not {"RZ", "URZ"}.intersection(term)]:
        case []:
            return "RZ"
        case [(operand,)]:
            return operand
    return None


def shift_right(instruction: Instruction, operand: str) -> int | None:
    """Return by how many bits the instruction shifts the operand right, if that is all it does."""
    if instruction.opcode not in ("SHF", "SHR"):
        return None
    match instruction.mnemonic, _inputs(instruction):
        case ("SHF.R.U32.HI" | "SHF.R.S32.HI", ["RZ", shift, value]) | ("SHR" | "SHR.U32", [value, shift]):
            return constant(shift) if value == operand else None
        case "SHF.R.U64" | "SHF.R.S64", [low, shift, high]:
            return constant(shift) if low == operand != high else None
    return None


def shift_right_and_add(instruction: Instruction, operand: str) -> int | None:
    """Return by how many bits a LEA.HI shifts the operand right before it adds another."""
    if instruction.opcode != "LEA":
        return None
    match instruction.mnemonic, _inputs(instruction):
        case ("LEA.HI", [value, added, "RZ", shift]) | ("LEA.HI.SX32", [value, added, shift]):
            bits = constant(shift)
            return 32 - bits if value == operand != added and bits is not None and bits < 32 else None
    return None


def low_bits(instruction: Instruction, operand: str, width: int) -> int | None:
    """Return how many of the operand's low `width` bits can show in the result of bitwise logic, if it is that."""
    if picked := bytes_picked(instruction):
        return 0 if all(source != operand or 8 * byte >= width for source, byte in picked) else None
    if instruction.opcode not in _LOGIC:
        return None
    mask = and_mask(instruction) if _inputs(instruction)[:1] == [operand] else None
    return width if mask is None else (mask & (1 << width) - 1).bit_length()


def and_mask(instruction: Instruction) -> int | None:
    """Return the constant that the instruction ANDs its first input with, if that is all it does."""
    if instruction.opcode not in _LOGIC:
        return None
    inputs = _inputs(instruction)
    return constant(inputs[1]) if inputs[3:] == [AND_TABLE] or ("AND" in instruction.modifiers and inputs[1:]) else None


def bytes_picked(instruction: Instruction) -> list[tuple[str, int]]:
    """Return the operand and the byte of it behind each byte of a PRMT's result; nothing for another instruction."""
    if instruction.mnemonic not in ("PRMT", "UPRMT") or (selector := constant(instruction.operands[2])) is None:
        return []
    sources = instruction.operands[1], instruction.operands[3]
    picks = (selector >> 4 * place & 7 for place in range(4))
    return [(sources[pick // 4], pick % 4) for pick in picks]


def _inputs(instruction: Instruction) -> list[str]:
    """Return the operands after the result, without predicates: the carries that matter come with a modifier."""
    values = [operand for operand in instruction.operands if not operand.lstrip("!U").startswith("P")]
    is_register = bool(values) and (values[0] in ("RZ", "URZ") or mask_of(values[0]) & (GPRS | UNIFORM_GPRS))
    return values[1:] if is_register else []
