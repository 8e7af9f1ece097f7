"""Local accesses that go through a register, and yet always reach the same place.

ptxas often turns a variable's address into a generic one for a call, and back again to fill the variable in. That is
no index: the constants that it adds and subtracts cancel out.
"""

import re
from collections import Counter
from functools import cache

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import STACK_POINTER, mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.spills.origins import Holder, OriginFinder
from ikp_wb.workbench.analysis.code.spills.stack import Stack

ADDITIONS = frozenset(("IADD", "IADD3", "IADD32I", "VIADD", "UIADD3"))

_CONSTANT_LOADS = frozenset(("LDC", "LDCU", "ULDC", "MOV", "UMOV"))
_CONSTANT = re.compile(r"c\[0x\w+\]\[0x\w+\]")
_PREDICATE = re.compile(r"!?U?P[\dT]")
_DEEPEST = 6  # Additions between the stack pointer and an address. It also ends the search around a loop.
_ONE, _INPUT = "1", "input"

# How often each term is added: 1, a constant's name, an input of the function, or a frame by its routine's start.
_Sum = Counter[str | Offset]


class FixedAddresses(Struct, frozen=True):
    slots: dict[Offset, int]  # Those in the routine's own frame.
    handed_in: set[Offset]  # Those at a constant distance from a pointer that the caller gave.


def fixed_addresses(code: Function, dataflow: Dataflow, stack: Stack) -> FixedAddresses:
    """Return where the accesses that have no slot lead, as far as it is the same place each time."""
    adder = _Adder(code, dataflow, stack)
    found = FixedAddresses({}, set())
    for offset, access in stack.by_offset.items():
        if access.slot is not None:
            continue
        address = next(operand for operand in access.instruction.operands if "[" in operand)
        total = adder.add(offset, tuple(address.strip("[]").split("+")), _DEEPEST) or _Sum()
        match [(term, count) for term, count in total.items() if count and term != _ONE]:
            case [(frame, 1)] if frame == stack.frame_of(offset):
                found.slots[offset] = total[_ONE]
            case [(base, 1)] if base == _INPUT or isinstance(base, int):  # The second is a caller's frame.
                found.handed_in.add(offset)
    return found


def signed(immediate: str) -> int:
    """Return the value of a 32-bit immediate, which nvdisasm writes with a sign or in two's complement."""
    value = int(immediate, 16)
    return value - (1 << 32) if value >= 1 << 31 else value


class _Adder:
    """Each method returns None for a value that is not a sum of known terms."""

    def __init__(self, code: Function, dataflow: Dataflow, stack: Stack) -> None:
        self._code = code
        self._dataflow = dataflow
        self._stack = stack
        self._finder = OriginFinder(code, dataflow, stack)
        self._result = cache(self._find_result)

    def add(self, offset: Offset, operands: tuple[str, ...], depth: int) -> _Sum | None:
        total = _Sum()
        for operand in operands:
            if (value := self._operand(offset, operand.removeprefix("-"), depth)) is None:
                return None
            (total.subtract if operand.startswith("-") else total.update)(value)
        return total

    def _operand(self, offset: Offset, operand: str, depth: int) -> _Sum | None:
        if operand in ("RZ", "URZ"):
            return _Sum()
        if operand.startswith("0x"):
            return _Sum({_ONE: signed(operand)})
        if _CONSTANT.fullmatch(operand):
            return _Sum({operand: 1})
        if not (register := mask_of(operand)) or not depth:
            return None
        makers, complete = self._finder.find([Holder(offset, register)])
        if not complete or len(makers) > 1:
            return None
        return self._result(min(makers), depth - 1) if makers else _Sum({_INPUT: 1})

    def _find_result(self, offset: Offset, depth: int) -> _Sum | None:
        instruction = self._code.at(offset)
        if (addends := _addends(instruction)) is None:
            return None
        if self._dataflow.access(offset).writes & STACK_POINTER:
            # The prologue moves the stack pointer by a constant, and `alloca` by a register.
            opens_frame = all(mask_of(each.removeprefix("-")) in (0, STACK_POINTER) for each in addends)
            return _Sum({self._stack.frame_of(offset): 1}) if opens_frame else None
        return self.add(offset, addends, depth)


def _addends(instruction: Instruction) -> tuple[str, ...] | None:
    """Return the operands whose sum is the instruction's result, if it only adds or copies."""
    sources = tuple(operand for operand in instruction.operands[1:] if not _PREDICATE.fullmatch(operand))
    if "X" in instruction.modifiers:
        return None
    if instruction.opcode in ADDITIONS | _CONSTANT_LOADS:
        return sources
    if instruction.opcode == "IMAD" and len(sources) == 3:
        factor, multiplier, addend = sources
        return (addend,) if factor == "RZ" else (factor, addend) if multiplier == "0x1" else None
    return None
