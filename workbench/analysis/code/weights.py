"""How often each instruction runs: as counted, or else as estimated from the loops around it."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.code.dispatch import dispatch_loop
from ikp_wb.workbench.analysis.code.work import WARP_LANES, Arithmetic, work_of
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, THREAD_EXECUTED, THREAD_EXECUTED_TRUE

ASSUMED_TRIPS = 32  # Of each loop, where nothing was counted.


class Weights:
    def __init__(self, code: Function, measured: Measurements) -> None:
        self.code = code
        self.measured = measured

    def weight(self, offset: Offset) -> int:
        """Return how often an instruction runs: its counted issues, or else an estimate from the loops around it."""
        counted = self.measured.at(EXECUTED, offset)
        return ASSUMED_TRIPS ** min(self.nesting(offset), 8) if counted is None else counted

    @cached_property
    def total(self) -> int:
        """The weights of all the instructions."""
        return sum(map(self.weight, self.code.index_of))

    def never_ran(self, offsets: Collection[Offset]) -> bool:
        """Whether the profile proves it. Counts may be cut off, and samples come from other launches than they do.

        A sample on a block's first instruction says nothing: warps that take the branch before it land there too.
        """
        measured, starts = self.measured, self.code.cfg.by_start
        if not (measured.counts and measured.counts.exact and measured.total(EXECUTED, offsets) == 0):
            return False
        return not measured.total(SAMPLES, (offset for offset in offsets if offset not in starts))

    def nesting(self, offset: Offset) -> int:
        """Return the number of loops around an instruction, counting those around the deepest call to its routine.

        A spin-wait is not counted: it may well pass at the first try. Nor is Triton's dispatch loop.
        """
        return self._nestings[offset]

    @cached_property
    def _nestings(self) -> dict[Offset, int]:
        code, nestings = self.code, {}
        dispatched = frozenset(dispatch.blocks if (dispatch := dispatch_loop(code)) else ())
        for block in code.cfg.blocks:
            loop = code.loops.innermost(block.start)
            depth = 0 if loop is None else loop.depth - (loop in code.spin_waits) - (block.start in dispatched)
            nestings.update(
                dict.fromkeys(block.offsets, depth + self._call_depths.get(code.routine_of(block.start), 0))
            )
        return nestings

    @cached_property
    def _call_depths(self) -> dict[Routine, int]:
        callees: defaultdict[Routine, list[tuple[Routine, int]]] = defaultdict(list)
        for call in self.code.calls:
            # Pointers that may lead back to their caller would stack every routine's loops on every other's.
            if call.caller not in (entered := self.code.may_enter(call)):
                callees[call.caller] += [(routine, self.code.loop_depth(call.offset)) for routine in entered]
        depths: dict[Routine, int] = {}
        pending = [(routine, 0, frozenset[Routine]()) for routine in self.code.routines]
        while pending:
            routine, depth, callers = pending.pop()
            # Recursion adds no depth.
            if routine not in callers and depth > depths.get(routine, -1):
                depths[routine] = depth
                pending += [(callee, depth + more, callers | {routine}) for callee, more in callees[routine]]
        return depths


def lanes_run(instruction: Instruction, measured: Measurements) -> int | None:
    """Return how many lanes carried the instruction out, over all its issues, or None where the counts do not tell."""
    offset = instruction.offset
    if (exact := measured.at(THREAD_EXECUTED_TRUE, offset)) is not None:
        return exact
    issues = measured.at(EXECUTED, offset)
    if issues == 0 or str(instruction.guard) == "@!PT":
        return 0
    if instruction.guard is not None or issues is None:
        return None
    whole_warp = work_of(instruction).arithmetic in (Arithmetic.TENSOR, Arithmetic.TENSOR_INTEGER)
    return issues * WARP_LANES if whole_warp else measured.at(THREAD_EXECUTED, offset)
