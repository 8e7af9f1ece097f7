"""How often each edge of the CFG was followed, where the instructions' counts decide it."""

from ikp_wb.disasm.flow.cfg import Block, jump_targets
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, NOT_TAKEN, TAKEN, THREAD_EXECUTED


def edge_count(code: Function, measured: Measurements, block: Block, target: Offset) -> int | None:
    """Return the warps, or fragments of warps, that went from `block` to `target`; None where that is not decided."""
    issues = measured.at(EXECUTED, block.last.offset)
    if not issues:
        return issues
    for rule in (_counted, _rest_of_branch, _rest_of_target):
        if (count := rule(code, measured, block, target)) is not None:
            return count
    return None


def _rest_of_branch(code: Function, measured: Measurements, block: Block, target: Offset) -> int | None:
    """A warp that splits goes both ways, so a branch's two edges add up to its issues plus its splits."""
    if len(block.successors) != 2:
        return None
    rival = next(start for start in block.successors if start != target)
    other, splits = _counted(code, measured, block, rival), measured.at(DIVERGENT, block.last.offset)
    if splits is None and (other == 0 or _runs_whole_warps(measured, rival)):
        splits = 0
    issues = measured.at(EXECUTED, block.last.offset) or 0
    return None if other is None or splits is None or other > issues + splits else issues + splits - other


def _rest_of_target(code: Function, measured: Measurements, block: Block, target: Offset) -> int | None:
    """Where only whole warps arrive, none have merged, so the two edges into a block add up to its issues."""
    sources = code.cfg.by_start[target].predecessors
    if len(sources) != 2 or target == code.routine_of(target).start or not _runs_whole_warps(measured, target):
        return None
    rival = code.cfg.by_start[next(start for start in sources if start != block.start)]
    other = _counted(code, measured, rival, target)
    if other is None:
        other = _rest_of_branch(code, measured, rival, target)
    issues = measured.at(EXECUTED, target) or 0
    return None if other is None or other > issues else issues - other


def _runs_whole_warps(measured: Measurements, offset: Offset) -> bool:
    return measured.at(THREAD_EXECUTED, offset) == WARP_LANES * (measured.at(EXECUTED, offset) or 0)


def _counted(code: Function, measured: Measurements, block: Block, target: Offset) -> int | None:
    if len(block.successors) == 1 and not block.leaves:
        return measured.at(EXECUTED, block.last.offset)
    if code.cfg.by_start[target].predecessors == (block.start,) and target != code.routine_of(target).start:
        return measured.at(EXECUTED, target)
    ways = measured.at(TAKEN, block.last.offset), measured.at(NOT_TAKEN, block.last.offset)
    if len(block.successors) == 2 and len(jump_targets(block.last)) == 1 and any(ways):
        return ways[target not in jump_targets(block.last)]
    return None
