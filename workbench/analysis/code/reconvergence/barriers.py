"""Block barriers that some lanes of a warp can reach while others, which have not exited, go elsewhere."""

from collections.abc import Iterable, Iterator, Sequence

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch
from ikp_wb.workbench.analysis.code.warp.graph import Ahead, WarpGraph, reach


def names_thread_count(barrier: Instruction) -> bool:
    """Whether it is meant for some of a block's warps, as `bar.sync 1, 128` is."""
    return sum(not operand.lstrip("!U").startswith("P") for operand in barrier.operands) > 1


def barriers_under(
    graph: WarpGraph, branches: Iterable[Branch], among: Iterable[int]
) -> Iterator[tuple[Branch, list[Offset]]]:
    """Yield the branches whose sides lead to different barriers, each with those barriers or the calls to them."""
    barriers = graph.with_callers(among)
    ahead = Ahead(graph, barriers, barriers)
    for branch in branches:
        if found := _one_sided(graph, graph.node_at(branch.offset), branch, barriers, ahead):
            yield branch, [graph.last(barrier).offset for barrier in sorted(found)]


def _one_sided(graph: WarpGraph, node: int, branch: Branch, barriers: frozenset[int], ahead: Ahead) -> set[int]:
    ways = [way for way in graph.successors[node] if not graph.only_exits(way)]
    if len(ways) < 2:
        return set()
    end = graph.post_dominator(node)
    if end is not None and not graph.only_exits(end):
        return _before_any_in_common(graph, ways, graph.until_sure(node), barriers)
    # The sides have no code in common. One that never comes to a barrier exits, and is then not waited for.
    firsts = [found for way in ways if (found := ahead.of(way)) or branch.joins_at is not None]
    return set.union(*firsts) - set.intersection(*firsts) if firsts else set()


def _before_any_in_common(
    graph: WarpGraph, ways: Sequence[int], inside: frozenset[int], barriers: frozenset[int]
) -> set[int]:
    """A trap or a jump out of a loop puts the post-dominator past it, though both sides go on to the next trip."""
    if barriers.isdisjoint(inside):
        return set()
    ends_at_barriers = {node: () if node in barriers else graph.successors[node] for node in inside}
    common = barriers.intersection(*(reach(ends_at_barriers, [way], inside.__contains__) for way in ways))
    return set(barriers & reach(graph.successors, ways, (inside - common).__contains__))
