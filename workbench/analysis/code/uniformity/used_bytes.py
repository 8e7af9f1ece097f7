"""ptxas sets a bool or a short with a PRMT that keeps the upper half of the register, whatever was left there.

    PRMT R12, RZ, 0x7610, R12                       bytes 0 and 1 from RZ; bytes 2 and 3 stay
    LOP3.LUT P0, RZ, R12, 0xff, RZ, 0xc0, !PT       only byte 0 is ever read

So the old R12 has no say in the branch on P0, however much it varied.
"""

from enum import Enum, auto

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.register_access import copied_register
from ikp_wb.disasm.sass.registers import RegisterSet, mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.terms import and_mask, bytes_picked

_MOST_CARRIERS = 16  # Instructions that one upper half is followed through.
_NARROW = frozenset(("U8", "S8", "U16", "S16"))


class _Use(Enum):
    """What an instruction does with the upper half of a register that it reads."""

    IGNORES = auto()
    CARRIES = auto()  # Into the upper half of its result, and nowhere else.
    READS = auto()


def unused_input(code: Function, dataflow: Dataflow, permute: Instruction) -> RegisterSet:
    """Return the register that gives a PRMT's upper half and nothing else, if no instruction reads that half."""
    picked = bytes_picked(permute)
    kept = {operand for operand, _ in picked[2:]} - {operand for operand, _ in picked[:2]}
    stays_in_place = [byte for _, byte in picked[2:]] == [2, 3]
    if len(kept) != 1 or not stays_in_place or not (register := mask_of(kept.pop())):
        return 0
    pending, seen = [permute], {permute.offset}
    while pending:
        carrier = pending.pop()
        uses, are_all = dataflow.near_uses(carrier.offset)
        for reader in map(code.at, uses):
            use = _use_of(reader, carrier.operands[0])
            if use is _Use.READS:
                return 0
            if use is _Use.CARRIES and reader.offset not in seen:
                seen.add(reader.offset)
                pending.append(reader)
        if not are_all or len(seen) > _MOST_CARRIERS:
            return 0
    return register


def _use_of(reader: Instruction, register: str) -> _Use:
    operands = reader.operands
    if picked := bytes_picked(reader):
        places = [place for place, (operand, byte) in enumerate(picked) if operand == register and byte >= 2]
        return _Use.IGNORES if not places else _Use.CARRIES if min(places) >= 2 else _Use.READS
    if (mask := and_mask(reader)) is not None and mask >> 16 == 0:
        return _Use.IGNORES
    is_narrow_store = Trait.STORE in describe(reader.opcode).traits and not _NARROW.isdisjoint(reader.modifiers)
    if is_narrow_store and operands[-1] == register and register not in "".join(operands[:-1]):
        return _Use.IGNORES
    is_copy = copied_register(reader) == mask_of(register) or reader.mnemonic == "SEL"
    return _Use.CARRIES if is_copy else _Use.READS
