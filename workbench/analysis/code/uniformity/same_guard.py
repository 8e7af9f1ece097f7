"""A guarded write leaves the old value in the lanes that it skips. That matters only if those lanes read it.

@P1 SHF.L.U32 R0, R80, 0x1f, RZ
@P1 SYNCS.PHASECHK P0, [R2], R0         the lanes that skipped the first skip this too
"""

from ikp_wb.disasm.flow.cfg import is_call
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.register_access import writes_some_lanes
from ikp_wb.disasm.sass.registers import RegisterSet, mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow

_FARTHEST = 128  # Instructions to look ahead.


def is_read_only_under_its_guard(code: Function, dataflow: Dataflow, writer: Instruction, kept: RegisterSet) -> bool:
    """Follow every path from the write, for as long as any of the `kept` registers is live."""
    if writer.guard is None or is_call(writer) or writes_some_lanes(writer):
        return False
    predicate, first = mask_of(writer.guard.register), code.index_of[writer.offset]
    pending, seen = [first], {first}
    while pending:
        index = pending.pop()
        instruction, access = code.instructions[index], dataflow.accesses[index]
        if index != first and access.reads & kept and instruction.guard != writer.guard:
            return False
        if access.kills & kept == kept or not dataflow.liveness.after[index] & kept:
            continue
        block = code.cfg.block_at(instruction.offset)
        returns = instruction is block.last and instruction.opcode == "RET"
        if access.writes & predicate or returns or len(seen) > _FARTHEST:
            return False
        following = map(code.index_of.__getitem__, block.successors) if instruction is block.last else [index + 1]
        for later in following:
            if later not in seen:
                seen.add(later)
                pending.append(later)
    return True
