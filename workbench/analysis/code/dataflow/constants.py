"""Which registers hold a constant, through copies and whichever path was taken."""

import re

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import GPRS, RegisterSet, mask_of, names, singles
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.terms import constant, copied_by
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places

_BANK = re.compile(r"c\[(0x\w+)\] ?\[(0x\w+|U?RZ)\]")
_WIDE_LOADS = ("LDC.64", "ULDC.64", "LDCU.64", "LDCU.128")
_MOST_COPIES = 4
_MOST_WRITERS = 32

_Value = tuple[int | None, int]  # A bank and an address in it, or no bank and a number.


class Constants:
    def __init__(self, code: Function, dataflow: Dataflow) -> None:
        self.code = code
        self.dataflow = dataflow
        self._crowded = 0  # Registers that are given up on, since asking about them at every meeting is quadratic.

    def number(self, offset: Offset, operand: str) -> int | None:
        """Return the number that an instruction finds in an operand, if it is always the same."""
        value = self._held(offset, mask_of(operand), _MOST_COPIES) if mask_of(operand) else (None, constant(operand))
        return value[1] if value and value[0] is None else None

    def among(self, offset: Offset, places: Places) -> RegisterSet:
        """Return those of the registers that hold one and the same constant, whichever path led to `offset`.

        ptxas often loads a constant again on one side of a branch. The lanes then still agree on it when they meet.
        """
        # Within a block, the definitions that a guarded instruction finds are only those for its own lanes.
        if self.code.at(offset).guard and offset not in self.code.cfg.by_start:
            return 0
        return sum(register for register in singles(places & GPRS) if self._held(offset, register, _MOST_COPIES))

    def _held(self, offset: Offset, register: RegisterSet, copies: int) -> _Value | None:
        writers = () if register & self._crowded else self.dataflow.definitions(offset, register)
        if len(writers) > _MOST_WRITERS:
            self._crowded |= register
        value = None
        for writer in writers:
            written = self._written(self.code.at(writer), register, copies)
            if written is None or value not in (None, written):
                return None
            value = written
        return None if value is None or self.dataflow.from_entry(offset, register) else value

    def _written(self, instruction: Instruction, register: RegisterSet, copies: int) -> _Value | None:
        if instruction.mnemonic in _WIDE_LOADS:
            place = register.bit_length() - mask_of(instruction.operands[0]).bit_length()
            return _in_bank(instruction.operands[1], 4 * place)
        if instruction.operands[:1] != names(register) or (operand := copied_by(instruction)) is None:
            return None
        if (number := constant(operand)) is not None:
            return None, number
        if source := mask_of(operand):
            return self._held(instruction.offset, source, copies - 1) if copies else None
        return _in_bank(operand, 0)


def _in_bank(operand: str, further: int) -> _Value | None:
    found = _BANK.fullmatch(operand)
    return (int(found[1], 16), (constant(found[2]) or 0) + further) if found else None
