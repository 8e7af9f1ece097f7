"""A 32-bit division rounds its divisor up to a float, takes the reciprocal, refines it, and multiplies by it."""

from collections.abc import Iterator

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.code.dataflow import Dataflow


def starts_division(instruction: Instruction) -> bool:
    return instruction.opcode in ("I2F", "UI2F") and "RP" in instruction.modifiers


def quotients_from(code: Function, dataflow: Dataflow, start: Offset) -> list[Offset]:
    """Return the multiplies that estimate a quotient: ptxas shares a divisor's reciprocal between divisions."""
    reached = [start]
    for step in ("MUFU.RCP", "", "F2I", "IMAD.HI", "IMAD.HI"):
        uses = {use for offset in reached for use in _users(code, dataflow, offset)}
        reached = sorted(use for use in uses if code.at(use).mnemonic.startswith(step))
    return reached


def _users(code: Function, dataflow: Dataflow, offset: Offset) -> Iterator[Offset]:
    """Yield the instructions that read a result, or a copy of it."""
    for use in dataflow.uses(offset):
        instruction = code.at(use)
        is_copy = instruction.opcode in ("MOV", "R2UR") or instruction.mnemonic == "IMAD.MOV.U32"
        yield from dataflow.uses(use) if is_copy else (use,)
