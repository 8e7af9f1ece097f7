"""From NVBit's counts of blocks to counts of instructions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, NOT_TAKEN, TAKEN
from ikp_wb.workbench.model.tally import with_caveat

RAISE_THE_CAP = "raise IKP_NVBIT_PCMAP_CAP, or set IKP_NVBIT_ENABLE_BB_HOT=1"
_REGROUPS = Trait.CONVERGENCE | Trait.BARRIER | Trait.EXIT | Trait.CALL
_KEEPS_FRAGMENTS = ("BSSY", "BMOV", "BREAK", "YIELD")


def spread_block_counts(measured: Measurements, blocks: Mapping[Offset, int], code: Function) -> Measurements:
    """Give each instruction its block's count, up to a point where lanes join or leave.

    NVBit's blocks run on past a BSYNC, which runs once a fragment while the next instruction runs once a warp. From
    there on, the count is that of the block's closing branch, or else is estimated from where the warp split.
    """
    counted = measured.values[EXECUTED]
    openers = {each.targets[0]: each.offset for each in code.instructions if _opens_region(each)}
    executed: dict[Offset, int] = {}
    estimated = 0
    for start, length in sorted(blocks.items()):
        first = code.index_of.get(start, len(code.instructions))
        count = counted.get(start, 0)
        for position, stretch in enumerate(_stretches(code.instructions[first : first + length])):
            if stretch[-1] in counted:
                count = counted[stretch[-1]]
            elif position:
                count = min(count, executed.get(openers.get(stretch[0]) or _fork_before(code, start), count))
                estimated += len(stretch)
            executed.update(dict.fromkeys(stretch, count))
    counts = measured.counts
    if counts and estimated:
        counts = with_caveat(counts, "estimated where lanes join inside one of NVBit's blocks")
    return replace(measured, values={**measured.values, EXECUTED: executed}, counts=counts)


def without_guessed_branches(measured: Measurements, code: Function) -> Measurements:
    """Drop the branch figures where a branch is decided by more than its guard, which is all that IKP looks at."""
    branches = map(code.at, measured.values.get(TAKEN, {}).keys() & code.index_of.keys())
    if all(len(branch.operands) <= 1 and "DIV" not in branch.modifiers for branch in branches):
        return measured
    kept = {metric: column for metric, column in measured.values.items() if metric not in (TAKEN, NOT_TAKEN, DIVERGENT)}
    return replace(measured, values=kept, counts=measured.counts if kept else None)


def _fork_before(code: Function, offset: Offset) -> Offset:
    """Return the branch that every path to a block passes last, if it is in the same loop; else the offset itself."""
    above = code.dominators.immediate(code.cfg.block_at(offset).start)
    same_loop = above is not None and code.loop_at(above) is code.loop_at(offset)
    return code.cfg.block_at(above or 0).last.offset if same_loop else offset


def _opens_region(instruction: Instruction) -> bool:
    return instruction.opcode == "BSSY" and bool(instruction.targets)


def _stretches(instructions: Sequence[Instruction]) -> list[list[Offset]]:
    """Split a block after each instruction at which a warp's fragments can merge or end."""
    stretches: list[list[Offset]] = [[]]
    for instruction in instructions:
        stretches[-1].append(instruction.offset)
        if describe(instruction.opcode).traits & _REGROUPS and instruction.opcode not in _KEEPS_FRAGMENTS:
            stretches.append([])
    return [stretch for stretch in stretches if stretch]
