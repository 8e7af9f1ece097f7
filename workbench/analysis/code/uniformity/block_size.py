"""`blockDim.x` in the code, and what is worked out by dividing by it."""

import re
from collections.abc import Iterator

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.registers import GPRS, UNIFORM_GPRS
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.quotients import starts_division

_BEFORE_VOLTA = re.compile(r"c\[0x0\] ?\[0x8\]")
_BEFORE_BLACKWELL = re.compile(r"c\[0x0\] ?\[(?:0x0|U?RZ)\]")
_SINCE_BLACKWELL = re.compile(r"c\[0x0\]\[0x360\]")
_MOST_COPIES = 6  # Between the load of a divisor and the division, which may be in a subroutine.
_NEAREST_WRITERS = 4


def is_block_dim_x(operand: str, sm: int) -> bool:
    spelling = _SINCE_BLACKWELL if sm >= 100 else _BEFORE_BLACKWELL if sm >= 70 else _BEFORE_VOLTA
    return spelling.fullmatch(operand) is not None


def after_dividing_by_block_size(code: Function, dataflow: Dataflow) -> set[Offset]:
    """Return the instructions that compute with a quotient or a remainder by `blockDim.x`.

    That is how a bound is rounded up so that all of a block's threads make the same trips, and how a thread's index is
    turned back into its block's. Either way the lanes agree, though the long division hides it.
    """
    starts = filter(starts_division, code.instructions)
    pending = [start.offset for start in starts if _reads_block_size(code, dataflow, start, _MOST_COPIES)]
    found = set(pending)
    while pending:
        fresh = set(_users(code, dataflow, code.at(pending.pop()))) - found
        found |= fresh
        pending += fresh
    return found


def _users(code: Function, dataflow: Dataflow, instruction: Instruction) -> Iterator[Offset]:
    """Yield what computes with its result, or reloads what it spilled."""
    if instruction.opcode == "STL":
        slot = instruction.operands[0]
        return (each.offset for each in code.instructions if each.opcode == "LDL" and each.operands[-1] == slot)
    uses = dataflow.near_uses(instruction.offset)[0]
    return (use for use in uses if Trait.LOAD not in describe(code.at(use).opcode).traits)


def _reads_block_size(code: Function, dataflow: Dataflow, instruction: Instruction, copies: int) -> bool:
    if any(is_block_dim_x(operand, code.cubin.sm) for operand in instruction.operands):
        return True
    only_copies = Trait.MOVE in describe(instruction.opcode).traits or instruction.mnemonic.endswith(
        ("MOV.U32", "IABS")
    )
    if not copies or not (only_copies or starts_division(instruction)):
        return False
    registers = dataflow.access(instruction.offset).reads & (GPRS | UNIFORM_GPRS)
    writers = dataflow.definitions(instruction.offset, registers, _NEAREST_WRITERS)
    return any(_reads_block_size(code, dataflow, code.at(writer), copies - 1) for writer in writers)
