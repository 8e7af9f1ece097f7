"""Decode which registers an instruction reads and writes, from its text."""

import re
from functools import lru_cache

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.operand_widths import widths
from ikp_wb.disasm.sass.registers import PREDICATES, UNIFORM_PREDICATES, Access, RegisterSet, mask_of

# Which leading operands are results, as a pattern over the operands' kinds:
# r(egister), p(redicate), m(emory or descriptor), o(ther).
_USUAL_RESULTS = re.compile("p{0,2}rp{0,2}|p{0,2}")  # LOP3 P0, R0, ...; IADD3 R0, P0, P1, ...
_RESULTS = {
    opcode: re.compile(pattern)
    for pattern, opcodes in {
        "": "BAR BPT BRA BREAK BRK BRX BRXU BSSY BSYNC CALL CCTLT ENDCOLLECTIVE EXIT JMP JMX JMXU KILL NANOSLEEP "
        "NANOTRAP PMTRIG RET SETCTAID SETLMEMBASE USETSHMSZ UVIRTCOUNT WARPSYNC YIELD",
        "p{0,2}": "CSETP DSETP FCHK FSETP HSETP2 ISETP PLOP3 PSETP UFSETP UISETP UPLOP3 UPSETP VSETP",
        "r?p": "VOTE VOTEU",
        "p?r": "ELECT",
        "r": "PSET",
        "p?r{0,2}(?=m)": "LDG",  # A 256-bit load names two groups of four.
        "r{0,2}(?=m)": "LDCU",
        "p?rr": "TEX TLD TLD4 TXD TMML TXQ TEXS TLDS TLD4S",
    }.items()
    for opcode in opcodes.split()
}
_ONE_RESULT_BEFORE_VOLTA = frozenset(("TEX", "TLD", "TLD4", "TXD", "TMML", "TXQ"))
_REGISTER = re.compile(r"[-~!|]*(U?R(?:\d+|Z)|U?P[\dT])\b")
_IN_BRACKETS = re.compile(r"(\b(?:desc|cx)\[|\+)?\b(U?R(?:\d+|Z))\b(\.64|\.U32)?")
_CONDITION_CODE = mask_of("CC")
_GUESSED = Trait.UNKNOWN | Trait.UNSIZED
_MEMO_LIMIT = 200_000

_memo: dict[tuple[str, int], Access] = {}


def access_of(instruction: Instruction, sm: int) -> Access:
    """Return what the instruction itself reads and writes: what a call's callee does is not in it."""
    key = instruction.text, sm
    access = _memo.get(key)
    if access is None:
        if len(_memo) >= _MEMO_LIMIT:
            _memo.clear()
        access = _memo[key] = _decode(instruction, sm)
    return access


def operand_registers(instruction: Instruction, sm: int) -> tuple[RegisterSet, ...]:
    """Return the registers behind each operand, at its full width."""
    if not (sizes := widths(instruction, sm)):
        return tuple(map(_narrow_registers, instruction.operands))
    remaining = iter(sizes)
    return tuple([_registers(each, 1 if _kind(each) == "p" else next(remaining, 1)) for each in instruction.operands])


def writes_some_lanes(instruction: Instruction) -> bool:
    """`MOV R7, R4, 0x2` writes only those lanes of each group of four that its mask names."""
    return instruction.opcode in ("MOV", "MOV32I") and instruction.operands[2:] not in ((), ("0xf",))


def copied_register(instruction: Instruction) -> RegisterSet:
    """Return the source of a plain copy from one register to another, or nothing for any other instruction."""
    is_copy = Trait.MOVE in describe(instruction.opcode).traits or "MOV" in instruction.modifiers
    return mask_of(instruction.operands[-1]) if is_copy and "64" not in instruction.modifiers else 0


def _decode(instruction: Instruction, sm: int) -> Access:
    results = _count_results(instruction, sm)
    reads, writes = _implicit(instruction, sm)
    for index, registers in enumerate(operand_registers(instruction, sm)):
        if index < results:
            writes |= registers
        else:
            reads |= registers
    guard = instruction.guard
    always = guard is None or (guard.register.endswith("PT") and not guard.negated)
    if guard is not None:
        reads |= mask_of(guard.register)
    kills = writes if always and not writes_some_lanes(instruction) else 0
    return Access(reads, writes, kills, exact=not describe(instruction.opcode).traits & _GUESSED)


def _count_results(instruction: Instruction, sm: int) -> int:
    pattern = _RESULTS.get(instruction.opcode, _USUAL_RESULTS)
    if sm < 70 and instruction.opcode in _ONE_RESULT_BEFORE_VOLTA:
        pattern = _USUAL_RESULTS
    match = pattern.match("".join(map(_kind, instruction.operands)))
    return match.end() if match else 0


def _implicit(instruction: Instruction, sm: int) -> tuple[RegisterSet, RegisterSet]:
    """Return the reads and writes that no operand names."""
    opcode = instruction.opcode
    if opcode in ("P2R", "UP2UR"):
        return _masked_predicates(instruction), 0
    if opcode in ("R2P", "UR2UP"):
        packed = _masked_predicates(instruction)
        # With the mask in a register, any predicate may keep its value.
        return (0 if instruction.operands[-1].startswith("0x") else packed), packed
    if sm >= 70:
        return 0, 0
    carries_in = "X" in instruction.modifiers or any(operand.startswith("CC") for operand in instruction.operands)
    carries_out = any(".CC" in operand for operand in instruction.operands)
    return carries_in * _CONDITION_CODE, carries_out * _CONDITION_CODE


def _masked_predicates(instruction: Instruction) -> RegisterSet:
    """P2R and R2P move the predicates that their last operand has a bit for."""
    predicates = UNIFORM_PREDICATES if instruction.opcode.startswith("U") else PREDICATES
    mask = instruction.operands[-1]
    return predicates & int(mask, 16) * (predicates & -predicates) if mask.startswith("0x") else predicates


@lru_cache(maxsize=1 << 16)
def _kind(operand: str) -> str:
    if register := _REGISTER.match(operand):
        return "p" if "P" in register[1] else "r"
    return "m" if "[" in operand else "o"


@lru_cache(maxsize=1 << 16)
def _narrow_registers(operand: str) -> RegisterSet:
    return _registers(operand, 1)


@lru_cache(maxsize=1 << 16)
def _registers(operand: str, width: int) -> RegisterSet:
    if register := _REGISTER.match(operand):
        return mask_of(register[1], width)
    if "[" not in operand:
        return 0
    registers = 0
    for prefix, name, suffix in _IN_BRACKETS.findall(operand):
        if prefix == "+":  # A uniform base is as wide as the address; the register before it may be a 32-bit offset.
            count = 2 if ".64" in operand else width
        else:
            count = 2 if prefix or suffix == ".64" else 1 if suffix else width
        registers |= mask_of(name, count)
    return registers
