"""Code that at most one lane of a warp can reach, where no branch can split anything.

    ELECT P0, URZ, PT                       P0 holds in one lane
    ISETP.LT.OR P0, PT, R4, 0x1, !P0        so this one is false in one lane at most
    @P0 BRA 0x6130
    ...                                     and only that lane gets here

`threadIdx.x == 0` does the same as ELECT, but only if a warp lies in one row of its block.
"""

from functools import cache

from ikp_wb.disasm.flow.steering import Steer, is_branch, is_unanimous, syncs_all_lanes, tests_convergence
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.constants import Constants
from ikp_wb.workbench.analysis.code.dataflow.terms import WORD, and_mask, constant
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.work import WARP_LANES

_LONGEST = 6  # Instructions from the ELECT, or the test of the index, to the branch.
_MOST_WRITERS = 2  # ptxas writes a second ELECT for a warp that arrives in fragments.


def one_lane_nodes(graph: WarpGraph, dataflow: Dataflow, *, whole_rows: bool) -> set[int]:
    if not whole_rows and not any(each.opcode == "ELECT" for each in graph.code.instructions):
        return set()
    tests = _Tests(graph, dataflow, whole_rows)
    return graph.behind(way for node in graph.nodes if (way := _one_lane_way(tests, graph, node)) is not None)


def _one_lane_way(tests: "_Tests", graph: WarpGraph, node: int) -> int | None:
    branch = graph.last(node)
    if branch.guard is None or not is_branch(branch) or is_unanimous(branch) or len(branch.operands) > 1:
        return None
    taken = "!" * branch.guard.negated + branch.guard.register
    has_two_ways = len(graph.successors[node]) == 2
    if tests.is_rare(branch.offset, taken, _LONGEST):
        return graph.node_at(branch.targets[0]) if branch.targets and has_two_ways else None
    only_falls = not branch.operands or (has_two_ways and branch.operands[0].startswith("0x"))
    if only_falls and node + 1 in graph.successors[node] and tests.is_rare(branch.offset, _opposite(taken), _LONGEST):
        return node + 1
    return None


class _Tests:
    """A condition is rare if it holds in one lane at most. It is a predicate, or a register that is not zero."""

    def __init__(self, graph: WarpGraph, dataflow: Dataflow, whole_rows: bool) -> None:
        self._graph = graph
        self._dataflow = dataflow
        self._whole_rows = whole_rows
        self._constants = Constants(graph.code, dataflow)
        self.is_rare = cache(self._is_rare)

    def _is_rare(self, offset: Offset, condition: str, steps: int) -> bool:
        """`condition` is spelled as an operand is, with a `!` for its opposite."""
        name = condition.removeprefix("!")
        if not steps or not (register := mask_of(name)):
            return False
        writers = list(map(self._graph.code.at, self._dataflow.definitions(offset, register, _MOST_WRITERS + 1)))
        # Two elections pick the same lane. Two different tests need not.
        if len(writers) != 1 and (len(writers) != _MOST_WRITERS or any(each.opcode != "ELECT" for each in writers)):
            return False
        if any(each.guard or each.operands[0] != name for each in writers):
            return False
        is_rare = all(self._makes_rare(writer, condition == name, steps - 1) for writer in writers)
        return is_rare and not self._dataflow.from_entry(offset, register)

    def _makes_rare(self, writer: Instruction, value: bool, steps: int) -> bool:
        """Whether the writer's result is `value` in one lane at most."""

        def rare(operand: str, when: bool) -> bool:
            return self.is_rare(writer.offset, operand if when else _opposite(operand), steps)

        match writer.opcode, writer.operands[1:]:
            case "ELECT", _:
                return value and writer.operands[-1] == "PT" and self._elects_among_all(writer)
            case "SEL", (chosen, other, condition) if "RZ" in (chosen, other):
                return value and rare(condition, other == "RZ")
            case "PLOP3", ("PT", a, b, c, table, _):
                # Bit 4a + 2b + c of the table is the result. Is there an input that all rows with `value` agree on?
                rows = [row for row in range(8) if bool(int(table, 16) >> row & 1) == value]
                inputs = ((operand, {bool(row & bit) for row in rows}) for operand, bit in ((a, 4), (b, 2), (c, 1)))
                return any(len(needed) == 1 and rare(operand, needed.pop()) for operand, needed in inputs)
            case "ISETP", ("PT", left, right, other) if writer.modifiers[-1] in ("AND", "OR"):
                # `x && y` is true, and `x || y` is false, only where both x and y are so.
                needs_both = (writer.modifiers[-1] == "AND") == value
                if needs_both and rare(other, value):
                    return True
                stands_alone = other == "PT" and writer.modifiers[-1] == "AND"
                if writer.modifiers[0] not in ("EQ", "NE") or not (needs_both or stands_alone):
                    return False
                if (writer.modifiers[0] == "EQ") == value:
                    return constant(right) is not None and self._is_lane(writer.offset, left)
                return right == "RZ" and rare(left, True)
        return False

    def _elects_among_all(self, elect: Instruction) -> bool:
        """Each part of a warp can elect a lane of its own. ptxas then first gathers that part by its mask."""
        graph = self._graph
        for node in graph.predecessors[graph.node_at(elect.offset)]:
            sync = graph.last(node)
            if graph.steer(node) in (Steer.WARP_SYNC, Steer.COLLECTIVE) or tests_convergence(sync):
                masks = (self._constants.number(sync.offset, operand) for operand in sync.operands[:1])
                if not syncs_all_lanes(sync) and WORD not in masks:
                    return False
        return True

    def _is_lane(self, offset: Offset, operand: str) -> bool:
        """Whether no two lanes of a warp hold the same value in it."""
        writer = self._dataflow.only_writer(offset, operand) if self._whole_rows else None
        if writer is not None and and_mask(writer) == WARP_LANES - 1:
            writer = self._dataflow.only_writer(writer.offset, writer.operands[1])
        return writer is not None and writer.operands[1:] in (("SR_TID.X",), ("SR_LANEID",))


def _opposite(condition: str) -> str:
    return condition[1:] if condition.startswith("!") else f"!{condition}"
