"""Whether a branch splits warps at all. Its verdict only says what would become of the lanes if it did."""

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.reconvergence.model import Splitting
from ikp_wb.workbench.analysis.code.uniformity import Level, Uniformity
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, THREAD_EXECUTED


def splitting_of(uniformity: Uniformity, measured: Measurements, branch: Offset) -> Splitting:
    """Counts come before what the code suggests."""
    if uniformity.level(branch) is Level.UNIFORM:
        return Splitting.CANNOT
    if counted := _as_counted(uniformity.graph.code, measured, branch):
        return counted
    return Splitting.CAN if uniformity.differs_by_nature(branch) else Splitting.UNPROVEN


def _as_counted(code: Function, measured: Measurements, branch: Offset) -> Splitting | None:
    # CUPTI counts no split at an EXIT.
    splits = measured.at(DIVERGENT, branch) if code.at(branch).targets else None
    if splits:
        return Splitting.DID
    issues = measured.at(EXECUTED, branch)
    if issues == 0:
        return Splitting.NOT_RUN if measured.counts is None or measured.counts.exact else None
    if splits == 0:
        return Splitting.DID_NOT
    if not issues or not _had_whole_warps(measured, branch):
        return None
    # Whole warps came in. If only the branch leads to one of two sides, that side's lanes tell what happened.
    block = code.cfg.block_at(branch)
    sides = [side for side in block.successors if code.cfg.by_start[side].predecessors == (block.start,)]
    if any(not _had_whole_warps(measured, side) for side in sides):
        return Splitting.DID
    return Splitting.DID_NOT if sides and len(block.successors) <= 2 else None


def _had_whole_warps(measured: Measurements, offset: Offset) -> bool:
    return measured.at(THREAD_EXECUTED, offset) == WARP_LANES * (measured.at(EXECUTED, offset) or 0)
