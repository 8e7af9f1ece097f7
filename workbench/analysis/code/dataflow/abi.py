"""CUDA's calling convention, for calls whose callee is in another section and returns whose caller is."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import or_

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.registers import (
    GPRS,
    PREDICATES,
    STACK_POINTER,
    UNIFORM_PREDICATES,
    Access,
    RegisterSet,
    mask_of,
)
from ikp_wb.workbench.analysis.code.dataflow.flow import local_callees

ARGUMENTS = mask_of("R4", 12)  # Results come back in the same registers.
RETURN_ADDRESS = mask_of("R20", 2)
# From R32 up, the caller and the callee take turns, four registers each.
CALLEE_SAVED = mask_of("R2") | mask_of("R16", 16) | reduce(or_, (mask_of(f"R{n}", 4) for n in range(36, 255, 8)))

_SCRATCH = GPRS & ~CALLEE_SAVED & ~STACK_POINTER | PREDICATES | UNIFORM_PREDICATES | mask_of("UR4", 32)
_USUAL_RESULT = mask_of("R4", 2)


def with_convention(code: Function, accesses: Sequence[Access]) -> list[Access]:
    """Return the accesses with what the convention adds. A cubin holds no signatures, so these are not exact."""
    result = list(accesses)
    local = local_callees(code)
    allocated = mask_of("R0", code.info.registers or 255)
    clobbered = _SCRATCH & (allocated | ~GPRS)
    for offset in sorted([*(call.offset for call in code.calls), *_calls_by_jump(code)]):
        if (index := code.index_of[offset]) not in local:
            reads = accesses[index].reads | _handed_over(code, result, index) | RETURN_ADDRESS | STACK_POINTER
            result[index] = Access(reads, clobbered, 0 if code.instructions[index].guard else clobbered, exact=False)
    if code.info.kind == "device":
        restored = CALLEE_SAVED & reduce(or_, [access.writes for access in accesses])
        for block in code.cfg.blocks:
            if block.start < code.routines[0].end and Trait.RETURN in describe(block.last.opcode).traits:
                index = code.index_of[block.last.offset]
                results = _USUAL_RESULT | _handed_over(code, result, index)
                result[index] = Access(accesses[index].reads | results | restored | STACK_POINTER, 0, 0, exact=False)
    return result


def _calls_by_jump(code: Function) -> list[Offset]:
    """Before Volta an indirect call is a jump through a register, whose one edge goes to the next instruction."""
    return [
        block.last.offset
        for block, following in (pairwise(code.cfg.blocks) if code.cubin.sm < 70 else ())
        if block.last.targets == (following.start,) and Trait.INDIRECT in describe(block.last.opcode).traits
    ]


def _handed_over(code: Function, accesses: Sequence[Access], index: int) -> RegisterSet:
    """Arguments fill registers from R4 up, to the last one that the block sets and then does not read itself."""
    first = code.index_of[code.cfg.block_at(code.instructions[index].offset).start]
    unread = 0
    touched = accesses[index].reads
    for earlier in range(index - 1, first - 1, -1):
        access = accesses[earlier]
        if Trait.CALL in describe(code.instructions[earlier].opcode).traits:
            break
        unread |= access.writes & ARGUMENTS & ~touched
        touched |= access.reads | access.kills
    return ARGUMENTS & ((1 << unread.bit_length()) - 1)
