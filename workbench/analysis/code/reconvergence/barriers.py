"""Block barriers that some lanes of a warp can reach while others, which have not exited, go elsewhere.

@P0 BRA 0x40                a branch that splits
BAR.SYNC 0x0                on one side only, before the post-dominator
0x40: STG.E [R2.64], R0     the other lanes still have work to do, so the barrier would wait for them
"""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import singles
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch
from ikp_wb.workbench.analysis.code.uniformity import Uniformity
from ikp_wb.workbench.analysis.code.warp.graph import Ahead, WarpGraph, reach
from ikp_wb.workbench.analysis.code.warp.node_set import NodeSet
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED

_LONGEST_SHARED_END = 12  # Instructions.


class DividedBarriers(Struct, frozen=True):
    """With neither a count nor a witness, lanes only may differ: an argument or the data can still make them agree."""

    barriers: tuple[Offset, ...]  # Or the calls that lead to them.
    decided_at: Offset  # A branch, or the barrier itself where it has a guard.
    splits: int | None  # How often the branch split a warp, where that was counted.
    witness: int | None  # A thread that is sure to go another way than the first lane of its warp.
    may_be_return: bool = False  # The lanes that go around it may be on their way out, which is legal.


def divided_barriers(
    uniformity: Uniformity, dataflow: Dataflow, measured: Measurements, branches: Iterable[Branch]
) -> Iterator[DividedBarriers]:
    """Yield one for each branch that splits and that a barrier hangs on, and for each barrier with such a guard."""
    graph = uniformity.graph
    # A barrier for so many threads lies under a test of the thread's index by design, and counts whole warps.
    counted = measured.has(DIVERGENT)
    suspects = sorted(node for node in graph.barriers if counted or not names_thread_count(graph.last(node)))
    told: set[Offset] = set()
    for branch, barriers in _barriers_under(graph, (each for each in branches if each.splits), suspects):
        if not told.issuperset(barriers):
            told.update(barriers)
            splits, witness = measured.at(DIVERGENT, branch.offset), uniformity.witness(branch.offset)
            yield DividedBarriers(
                tuple(barriers), branch.offset, splits, witness, _shares_an_end(graph, dataflow, branch)
            )
    for barrier in map(graph.last, suspects):
        is_open = barrier.guard and barrier.offset not in told and not names_thread_count(barrier)
        if is_open and measured.at(EXECUTED, barrier.offset) != 0 and uniformity.differs_by_nature(barrier.offset):
            yield DividedBarriers((barrier.offset,), barrier.offset, None, uniformity.witness(barrier.offset))


def _shares_an_end(graph: WarpGraph, dataflow: Dataflow, branch: Branch) -> bool:
    """The compiler turns `if (c) { *p = 0; return; } sync(); *p = v;` into `v = 0; if (!c) { sync(); ... } *p = v;`.

    What is left of the `return` is a short way out that uses a value which each side has set.
    """
    code = graph.code
    if branch.post_dominator is None or any(target <= branch.offset for target in code.at(branch.offset).targets):
        return False
    end = code.cfg.by_start[branch.post_dominator]
    if end.successors or len(end.instructions) > _LONGEST_SHARED_END:
        return False
    reads = ((offset, register) for offset in end.offsets for register in singles(dataflow.access(offset).reads))
    return any(len(dataflow.definitions(offset, register, 2)) > 1 for offset, register in reads)


def names_thread_count(barrier: Instruction) -> bool:
    """Whether it is meant for some of a block's warps, as `bar.sync 1, 128` is."""
    return sum(not operand.lstrip("!U").startswith("P") for operand in barrier.operands) > 1


def _barriers_under(
    graph: WarpGraph, branches: Iterable[Branch], among: Iterable[int]
) -> Iterator[tuple[Branch, list[Offset]]]:
    """Yield the branches whose sides lead to different barriers, each with those barriers or the calls to them."""
    with_calls = graph.with_callers(among)
    barriers, ahead = NodeSet.of(with_calls), Ahead(graph, with_calls, with_calls)
    for branch in branches if barriers else ():
        if found := _one_sided(graph, graph.node_at(branch.offset), branch, barriers, ahead):
            yield branch, [graph.last(barrier).offset for barrier in sorted(found)]


def _one_sided(graph: WarpGraph, node: int, branch: Branch, barriers: NodeSet, ahead: Ahead) -> set[int]:
    ways = [way for way in graph.successors[node] if not graph.only_exits(way)]
    if len(ways) < 2:
        return set()
    end = graph.post_dominator(node)
    if end is not None and not graph.only_exits(end):
        return _before_any_in_common(graph, ways, graph.until_sure(node), barriers)
    # The sides have no code in common. One that never comes to a barrier exits, and is then not waited for.
    firsts = [found for way in ways if (found := ahead.of(way)) or branch.joins_at is not None]
    return set.union(*firsts) - set.intersection(*firsts) if firsts else set()


def _before_any_in_common(graph: WarpGraph, ways: Sequence[int], inside: NodeSet, barriers: NodeSet) -> set[int]:
    """A trap or a jump out of a loop puts the post-dominator past it, though both sides go on to the next trip."""
    if not barriers & inside:
        return set()
    ends_at_barriers = {node: () if node in barriers else graph.successors[node] for node in inside}
    common = set(barriers & inside).intersection(*(reach(ends_at_barriers, [way], inside.__contains__) for way in ways))
    return {
        node for node in reach(graph.successors, ways, (inside - NodeSet.of(common)).__contains__) if node in barriers
    }
