"""Which late joins are worth a finding: those that cost something, and that the user's code can bring forward."""

from ikp_wb.disasm.flow.steering import Steer, steer_of
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Space, describe
from ikp_wb.disasm.sass.registers import STACK_POINTER
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.reconvergence import Branch, Gap
from ikp_wb.workbench.analysis.code.spills import TrafficKind
from ikp_wb.workbench.analysis.findings.draft import is_move

_HARMLESS_GAP = 3  # Instructions, if none of them goes to memory.
_HOISTED_GAP = 8  # Instructions that ptxas may move above a sync of its own, if none goes to global memory.


def is_costly(analysis: Analyses, gap: Gap) -> bool:
    work = list(gap.runs)
    if is_left_to_the_caller(analysis, gap):
        work = [instruction for instruction in work if not _only_returns(analysis, instruction)]
    accesses = set(gap.memory_accesses)
    return len(work) > _HARMLESS_GAP or any(instruction.offset in accesses for instruction in work)


def is_left_to_the_caller(analysis: Analyses, gap: Gap) -> bool:
    return gap.forced_by is not None and steer_of(analysis.code.at(gap.forced_by[0])) is Steer.RETURN


def _only_returns(analysis: Analyses, instruction: Instruction) -> bool:
    """Whether any subroutine may end so: it moves results into place, restores registers, pops its frame, returns."""
    site = analysis.spills.traffic_at(instruction.offset)
    return (
        is_move(instruction)
        or steer_of(instruction) in (Steer.RETURN, Steer.MOVE_BARRIER, Steer.FILLER)
        or analysis.dataflow.access(instruction.offset).writes == STACK_POINTER
        or (site is not None and site.kind is TrafficKind.CALLEE_SAVED)
    )


def is_avoidable(analysis: Analyses, branch: Branch, gap: Gap) -> bool:
    """Whether the code alone shows that lanes run apart where the user could have them joined."""
    reconvergence = analysis.reconvergence
    wait = reconvergence.graph.wait_under(branch.offset)
    if wait is not None and reconvergence.graph.node_at(wait) in reconvergence.graph.barriers:
        return False  # Whole warps agree, or else the barrier is the fault.
    if gap.forced_by is not None:
        return True
    if wait is None:
        return False  # Nothing kept ptxas from placing a BSSY, so it knew of no need for one.
    spaces = {describe(analysis.code.at(offset).opcode).space for offset in gap.memory_accesses}
    return gap.count > _HOISTED_GAP or not spaces <= {Space.LOCAL, Space.SHARED}
