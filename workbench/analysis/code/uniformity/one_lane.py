"""Code under a test such as `threadIdx.x == 0`, which one lane passes at most if a warp lies in one row."""

from ikp_wb.disasm.flow.steering import is_branch, is_unanimous
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.terms import and_mask, constant
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.work import WARP_LANES


def one_lane_nodes(dataflow: Dataflow, graph: WarpGraph) -> set[int]:
    return graph.behind(way for node in graph.nodes if (way := _one_lane_way(dataflow, graph, node)) is not None)


def _one_lane_way(dataflow: Dataflow, graph: WarpGraph, node: int) -> int | None:
    branch = graph.last(node)
    if branch.guard is None or not is_branch(branch) or is_unanimous(branch) or len(branch.operands) > 1:
        return None
    test = dataflow.only_writer(branch.offset, branch.guard.register)
    if test is None or test.opcode != "ISETP" or test.operands[0] != branch.guard.register:
        return None
    # `P = x == 0 && more` holds in one lane at most, and so does the opposite of `P = x != 0 || more`.
    comparison, alone = test.modifiers[0], test.operands[4:] == ("PT",) and "AND" in test.modifiers
    if (comparison, test.modifiers[-1]) not in (("EQ", "AND"), ("NE", "OR")) and not (comparison == "NE" and alone):
        return None
    if constant(test.operands[3]) is None or not _is_lane(dataflow, test.offset, test.operands[2]):
        return None
    if (comparison == "EQ") != branch.guard.negated:
        return graph.node_at(branch.targets[0]) if branch.targets and len(graph.successors[node]) == 2 else None
    only_falls = not branch.operands or (len(graph.successors[node]) == 2 and branch.operands[0].startswith("0x"))
    return node + 1 if only_falls and node + 1 in graph.successors[node] else None


def _is_lane(dataflow: Dataflow, offset: Offset, operand: str) -> bool:
    """Whether no two lanes of a warp hold the same value in it."""
    writer = dataflow.only_writer(offset, operand)
    if writer is not None and and_mask(writer) == WARP_LANES - 1:
        writer = dataflow.only_writer(writer.offset, writer.operands[1])
    return writer is not None and writer.operands[1:] in (("SR_TID.X",), ("SR_LANEID",))
