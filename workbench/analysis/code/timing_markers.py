"""The code that -DIKP_WB_TIMING adds at each marker. It is the instrument's, and says nothing of the user's kernel."""

from collections.abc import Collection

from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import Chain
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.registers import PREDICATES, UNIFORM_PREDICATES
from ikp_wb.workbench.analysis.code.dataflow import Dataflow

_HEADER = "ikp_wb/timing.cuh"


def marker_code(code: Function) -> frozenset[Offset]:
    """Return the markers' instructions, as far as line info shows them."""
    if not any(file.endswith(_HEADER) for file in debug_info(code.cubin).files):
        return frozenset()
    return frozenset(offset for offset in code.index_of if outside_markers(chain := code.source(offset)) != chain)


def is_markers_branch(dataflow: Dataflow, markers: Collection[Offset], branch: Offset) -> bool:
    """Its line is not enough: ptxas can give a user's branch the line of the marker that follows it."""
    pending, seen = [branch], {branch}
    while pending:
        offset = pending.pop()
        if offset not in markers:
            return False
        tested = dataflow.access(offset).reads & (PREDICATES | UNIFORM_PREDICATES)
        fresh = set(dataflow.definitions(offset, tested)) - seen
        seen |= fresh
        pending += fresh
    return True


def outside_markers(chain: Chain) -> Chain:
    """Return the frames from the marker's own line outward; all of them, in other code."""
    inside = [depth for depth, frame in enumerate(chain) if frame.file.endswith(_HEADER)]
    return chain[inside[-1] + 1 :] if inside else chain
