"""Subroutines that have no symbol. cuBLAS's kernels that were written in assembly call them by a label."""

from collections.abc import Sequence

from msgspec.structs import replace

from ikp_wb.disasm.elf.cubin import FunctionInfo, Routine
from ikp_wb.disasm.sass.instruction import Instruction, Offset


def with_named_routines(
    info: FunctionInfo, instructions: Sequence[Instruction]
) -> tuple[FunctionInfo, Sequence[Instruction]]:
    """Return the function as it would be if each such subroutine had a symbol: `subroutine_1`, and so on."""
    starts = sorted({instruction.targets[0] for instruction in instructions if _calls_a_label(instruction)})
    if not starts:
        return info, instructions
    names = {start: f"subroutine_{number}" for number, start in enumerate(starts, 1)}
    names |= {routine.start: routine.name for routine in info.subroutines}
    ordered = sorted(names)
    ends = [*ordered[1:], info.size]
    routines = tuple(Routine(names[start], start, Offset(end)) for start, end in zip(ordered, ends, strict=True))
    named = [_call_to(names[each.targets[0]], each) if _calls_a_label(each) else each for each in instructions]
    return info._replace(subroutines=routines), named


def _calls_a_label(instruction: Instruction) -> bool:
    # ptxas's `CALL.REL.NOINC label` is a plain jump.
    return instruction.opcode == "CALL" and bool(instruction.targets) and "NOINC" not in instruction.modifiers


def _call_to(name: str, call: Instruction) -> Instruction:
    return replace(call, operands=(*call.operands[:-1], f"`({name})"), targets=(), callee=name)
