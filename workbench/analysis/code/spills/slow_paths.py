"""The code that runs only for an unusual operand of a division, a square root, a sine, a cosine or a tangent."""

import re
import struct

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset

_TRIG_SUBROUTINE = "__internal_trig_reduction_slowpath"
_QUARTER_PI_LOW = "0x2168c235"  # The low word of pi/4 as a 64-bit fraction.
_SLOW_SUBROUTINE = re.compile(rf"__cuda_\w*(slowpath|mediumpath|_f64_full)|{_TRIG_SUBROUTINE}")
# sinf, cosf and tanf inline their slow path. It is taken from this argument up, and ends by scaling a 64-bit integer.
_TRIG_THRESHOLD = "105615"
_TRIG_ENDING = frozenset(("I2F.F64.S64", "DMUL", "F2F.F32.F64"))


def trig_blocks(code: Function) -> set[Offset]:
    """Return the blocks that reduce a huge argument of a sine, cosine or tangent."""
    routines = _trig_routines(code)
    blocks = {block.start for block in code.cfg.blocks if routines and code.routine_of(block.start) in routines}
    if not _has_trig_threshold(code):
        return blocks
    for ending in filter(_ends_trig_slow_path, code.cfg.blocks):
        pending = [ending.start]
        while pending:
            block = pending.pop()
            if block not in blocks and code.post_dominators.dominates(ending.start, block):
                blocks.add(block)
                pending += code.cfg.by_start[block].predecessors
    return blocks


def _trig_routines(code: Function) -> set[Routine]:
    """Return FP64's slow paths. A listing or a stripped library does not name them, so a constant tells."""
    named = {routine for routine in code.routines if _TRIG_SUBROUTINE in routine.name}
    if named or len(code.routines) < 2:
        return named
    marked = {code.routine_of(each.offset) for each in code.instructions if _QUARTER_PI_LOW in each.operands}
    return marked - {code.routines[0]}


def _has_trig_threshold(code: Function) -> bool:
    """Before Volta an instruction has no room for it, so it lies in the function's own bank of constants."""
    if code.cubin.sm < 70:
        bank = code.cubin.elf.read_named(f".nv.constant2.{code.info.name}")
        if struct.pack("<f", int(_TRIG_THRESHOLD)) in bank:
            return True
    return any(_TRIG_THRESHOLD in instruction.operands for instruction in code.instructions)


def slow_call_blocks(code: Function) -> set[Offset]:
    """Return the blocks of the subroutines that handle unusual operands, and the side branches that call them."""
    routines = {routine for routine in code.routines if _SLOW_SUBROUTINE.search(routine.name)}
    calling = [
        code.cfg.block_at(call.offset)
        for call in code.calls
        if _SLOW_SUBROUTINE.search(call.callee or "") and code.at(call.offset).guard is None
    ]
    inside = [block for block in code.cfg.blocks if code.routine_of(block.start) in routines] if routines else []
    return {block.start for block in (*inside, *(block for block in calling if _is_side_branch(code, block)))}


def _is_side_branch(code: Function, block: Block) -> bool:
    return len(block.predecessors) == 1 and not code.post_dominators.dominates(block.start, block.predecessors[0])


def _ends_trig_slow_path(block: Block) -> bool:
    return _TRIG_ENDING.issubset(instruction.mnemonic for instruction in block.instructions)
