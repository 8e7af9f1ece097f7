"""The code that runs for ordinary operands, and how much of a function's work a part of it is."""

from collections.abc import Iterable, Sequence

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global
from ikp_wb.workbench.analysis.code.spills.slow_paths import slow_call_blocks, trig_blocks
from ikp_wb.workbench.analysis.code.work import work_of

_HIDDEN_BY_A_BYTE = 6  # Instructions. A GPU runs more than so many in the time that DRAM takes for a byte.


def usual_offsets(analysis: Analyses) -> list[Offset]:
    """Return the instructions outside padding, the math's slow paths and ptxas's own subroutines."""
    code = analysis.code
    slow = trig_blocks(code) | slow_call_blocks(code)
    slow.update(code.cfg.block_at(call.offset).start for call in code.calls if _is_wide_division(call.callee))
    blocks = (block for block in code.cfg.blocks if block.start not in slow and _is_reached(analysis, block.start))
    return [each.offset for block in blocks for each in block.instructions if each.opcode != "NOP"]


def _is_wide_division(callee: str | None) -> bool:
    return bool(callee and callee.endswith(("div_s64", "div_u64", "rem_s64", "rem_u64")))


def _is_reached(analysis: Analyses, block: Offset) -> bool:
    routine = analysis.code.routine_of(block)
    comes_from = set(analysis.code.cfg.by_start[block].predecessors) - {block}
    return not routine.is_builtin and (block == routine.start or bool(comes_from))


def issues_of(analysis: Analyses, offsets: Iterable[Offset]) -> int:
    return sum(map(analysis.weight, offsets))


def is_arithmetic(analysis: Analyses, offset: Offset) -> bool:
    """Whether an inlined function of the math library could be made of such instructions."""
    instruction = analysis.code.at(offset)
    opcode = describe(instruction.opcode)
    accesses = opcode.space not in (None, Space.CONSTANT)
    return not accesses and opcode.pipe is not Pipe.TENSOR and instruction.opcode not in ("BAR", "EXIT", "SHFL")


def arithmetic_around(analysis: Analyses, offset: Offset, count: int) -> list[Offset]:
    """Return about so many instructions near one, to stand for a function's code where no line table tells it."""
    code, index = analysis.code, analysis.code.index_of[offset]
    near = (each.offset for each in code.instructions[max(0, index - count) : index + count + 1])
    alike = [at for at in near if is_arithmetic(analysis, at) and analysis.weight(at) == analysis.weight(offset)]
    return sorted(alike, key=lambda at: abs(at - offset))[:count]


def reads_index(analysis: Analyses, *names: str) -> bool:
    """Whether it asks for "TID" or "CTAID". A kernel that never does is launched with one thread, or one block."""
    prefixes = tuple(f"SR_{name}" for name in names)
    return any(each.operands and each.operands[-1].startswith(prefixes) for each in analysis.code.instructions)


def has_own_loops(analysis: Analyses) -> bool:
    """Whether any loop is on the usual path: sinf's slow path has one, for instance."""
    return bool(analysis.code.loops) and not {loop.header for loop in analysis.code.loops}.isdisjoint(
        usual_offsets(analysis)
    )


def is_bound_by_memory(analysis: Analyses, usual: Sequence[Offset]) -> bool:
    accesses = filter(is_global, map(analysis.code.at, usual))
    moved = sum((work_of(access).bytes or 0) * analysis.weight(access.offset) for access in accesses)
    return issues_of(analysis, usual) < _HIDDEN_BY_A_BYTE * moved
