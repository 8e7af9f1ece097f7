"""Spin-waits: loops that do nothing but ask, again and again, whether something has happened.

ptxas writes the first try in line, and puts the loop that tries again after the function's end:

    0x1be0  SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR24], R15     the first try
    0x1bf0  @!P0 BRA 0x6ca0
    ...
    0x6ca0  SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR24], R15     the loop
    0x6cb0  @!P0 BRA 0x6ca0
    0x6cc0  BRA 0x1c00                                         the way back

All five are one wait.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from operator import or_

from ikp_wb.disasm.flow.cfg import Cfg, is_call, jump_targets
from ikp_wb.disasm.flow.loops import Loop, LoopForest
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, Trait, describe
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import RegisterSet

_LONGEST = 64  # Instructions. cuda::barrier's wait, which sleeps longer as time passes, has about 40.
_BOOKKEEPING = (Pipe.INTEGER, Pipe.UNIFORM, Pipe.CONTROL, Pipe.OTHER)
_CLOCKS = ("SR_CLOCK", "SR_GLOBALTIMER")


class Awaited(StrEnum):
    MBARRIER = "mbarrier"
    REGISTERS = "registers"  # `setmaxnreg` waits until other warps have given some back.
    TENSOR_MEMORY = "tensor memory"
    LOCK = "lock"
    FLAG = "flag"
    CLOCK = "clock"


@dataclass(frozen=True, slots=True, eq=False)
class SpinWait:
    awaited: Awaited
    loop: Loop
    start: Offset  # The first try. It is in the loop, unless ptxas wrote one ahead of it.
    offsets: frozenset[Offset]  # The loop, with the first try, its branch and the way back.


def find_spin_waits(cfg: Cfg, loops: LoopForest, sm: int) -> Iterator[SpinWait]:
    for loop in loops:
        if loop.size <= _LONGEST and loops.is_innermost(loop):
            body = [instruction for start in loop.blocks for instruction in cfg.by_start[start].instructions]
            if awaited := _awaited_by(body, _exits(cfg, loop), sm):
                first_try = _first_try(cfg, loop, awaited)
                offsets = frozenset((*(each.offset for each in body), *first_try, *_way_back(cfg, loop)))
                in_loop = next(each.offset for each in body if _asks_for(each) is awaited)
                yield SpinWait(awaited, loop, first_try[0] if first_try else in_loop, offsets)


def _asks_for(instruction: Instruction) -> Awaited | None:
    """Return what the instruction could be waiting for, if a loop did nothing but repeat it."""
    opcode, modifiers = describe(instruction.opcode), instruction.modifiers
    if "PHASECHK" in modifiers:
        return Awaited.MBARRIER
    if "TRY_ALLOC" in modifiers:
        return Awaited.REGISTERS
    if "FIND_AND_SET" in modifiers:
        return Awaited.TENSOR_MEMORY
    if Trait.ATOMIC in opcode.traits:
        return Awaited.LOCK if Trait.LOAD in opcode.traits and {"CAS", "EXCH"} & {*modifiers} else None
    if instruction.opcode in ("LD", "LDG", "LDS"):
        return Awaited.FLAG
    return Awaited.CLOCK if any(operand.startswith(_CLOCKS) for operand in instruction.operands) else None


def _awaited_by(body: Sequence[Instruction], exits: Sequence[Instruction], sm: int) -> Awaited | None:
    """A loop waits if it does no work, asks the same question each time, and ends on the answer."""
    if not all(_asks_for(each) or _is_bookkeeping(each) for each in body):
        return None
    questions = [each for each in body if _asks_for(each)]
    kinds = {_asks_for(each) for each in questions}
    # A wait for something else may look at the clock to decide how long to sleep.
    awaited = next((kind for kind in Awaited if kind in kinds), None)
    if awaited in (Awaited.LOCK, Awaited.FLAG, Awaited.CLOCK):
        if any(describe(each.opcode).space is Space.LOCAL for each in body):
            return None  # What changes on each trip may be kept there.
        changing = _changing_registers(body, sm)
        if any(access_of(question, sm).reads & changing for question in questions):
            return None  # A search, or an update by compare-and-swap.
        answers = _computed_from([each for each in questions if _asks_for(each) is awaited], body, sm)
        if not any(access_of(branch, sm).reads & answers for branch in exits):
            return None
    return awaited


def _is_bookkeeping(instruction: Instruction) -> bool:
    opcode = describe(instruction.opcode)
    if opcode.traits & (Trait.UNKNOWN | Trait.BARRIER) or is_call(instruction):
        return False
    # Short of registers, ptxas spills even here. An acquiring load invalidates the cache after each try.
    return opcode.pipe in _BOOKKEEPING or opcode.space in (Space.CONSTANT, Space.LOCAL) or instruction.opcode == "CCTL"


def _changing_registers(body: Sequence[Instruction], sm: int) -> RegisterSet:
    """Return the registers that the loop writes, but for those that it sets to the same value on every trip."""
    changing = reduce(or_, (access_of(each, sm).writes for each in body))
    while True:
        moving = (each for each in body if _asks_for(each) or access_of(each, sm).reads & changing)
        still = reduce(or_, (access_of(each, sm).writes for each in moving), 0)
        if still == changing:
            return changing
        changing = still


def _computed_from(sources: Sequence[Instruction], body: Sequence[Instruction], sm: int) -> RegisterSet:
    found, before = reduce(or_, (access_of(each, sm).writes for each in sources), 0), 0
    while found != before:
        before = found
        found = reduce(or_, (access_of(each, sm).writes for each in body if access_of(each, sm).reads & found), found)
    return found


def _exits(cfg: Cfg, loop: Loop) -> list[Instruction]:
    blocks = (cfg.by_start[start] for start in loop.blocks)
    return [block.last for block in blocks if block.leaves or not {*block.successors} <= {*loop.blocks}]


def _first_try(cfg: Cfg, loop: Loop, awaited: Awaited) -> tuple[Offset, ...]:
    """Return the try ahead of the loop, the branch on its answer, and any moves between; nothing if there is none."""
    # Any load may stand before a loop, so only the hardware's own questions are sure to be a first try.
    ahead = [cfg.by_start[start] for start in cfg.by_start[loop.header].predecessors if start not in loop.blocks]
    if len(ahead) != 1 or awaited in (Awaited.LOCK, Awaited.FLAG, Awaited.CLOCK):
        return ()
    block, moves = ahead[0], tuple[Offset, ...]()
    if len(block.successors) == len(block.predecessors) == 1 and all(map(_is_bookkeeping, block.instructions)):
        block, moves = cfg.by_start[block.predecessors[0]], block.offsets
    tries = [each.offset for each in block.instructions if _asks_for(each) is awaited]
    return (tries[-1], block.last.offset, *moves) if tries and len(block.successors) == 2 else ()


def _way_back(cfg: Cfg, loop: Loop) -> tuple[Offset, ...]:
    after = cfg.by_start.get(cfg.by_start[loop.blocks[-1]].end)
    if after is None or after.predecessors != loop.blocks[-1:] or len(after.instructions) > 1:
        return ()
    return (after.start,) if jump_targets(after.last) and len(after.successors) == 1 else ()
