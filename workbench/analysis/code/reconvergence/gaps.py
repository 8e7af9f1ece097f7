"""The code between a post-dominator and a later join, and the edge that put the join there.

0x160  @P0 BRA 0x2a0        the edge: it reaches the join without passing 0x220
0x210  @P1 BRA 0x170        the branch
0x220  LDG.E R4, ...        its post-dominator, where the gap starts
0x2a0  BSYNC B1             its join, where the gap ends
"""

from ikp_wb.disasm.flow.steering import Steer
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.reconvergence.joins import Join
from ikp_wb.workbench.analysis.code.reconvergence.model import Gap
from ikp_wb.workbench.analysis.code.reconvergence.runs import Runs
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph


class Gaps:
    """A branch's post-dominator has one of its own, and so on up to the join.

    Many branches share the end of that chain. So a gap is worked out as one link of the chain, with the gap that
    begins at the next link, and each of those is kept.
    """

    def __init__(self, graph: WarpGraph) -> None:
        self._graph = graph
        self._known: dict[tuple[int | None, int | None], Gap] = {}
        self._nothing = Gap(Runs.of(graph, ()), None)
        self._last_returns = {graph.routine_of[node]: node for node in graph.ending_in(Steer.RETURN)}

    def of(self, branch: int, join: Join) -> Gap:
        """A branch in a subroutine with several returns has no post-dominator: its gap starts in the caller."""
        graph, post_dominator = self._graph, self._graph.post_dominator(branch)
        if not join.calls:
            return self._between(post_dominator, join.node)
        starts = [post_dominator, *(next(iter(graph.successors[call]), None) for call in join.calls)]
        parts = [self._between(start, None) for start in starts[:-1]] + [self._between(starts[-1], join.node)]
        back = self._last_returns.get(graph.routine_of[branch])
        edge = None if back is None or starts[1] is None else (graph.last(back).offset, graph.starts[starts[1]])
        return Gap(Runs.of(graph, (span for part in parts for span in part.runs.spans)), edge)

    def _between(self, first: int | None, join: int | None) -> Gap:
        """With no join, the gap runs to the end of the routine."""
        chain = []
        while first is not None and first != join and (first, join) not in self._known:
            chain.append(first)
            first = self._graph.next_sure(first)
        gap = self._known.get((first, join), self._nothing)
        for node in reversed(chain):
            link = {node, *self._graph.until_sure(node)}
            runs = Runs.of(self._graph, (*gap.runs.spans, *(self._graph.spans[each] for each in link)))
            gap = self._known[node, join] = Gap(runs, self._way_around(node, link) or gap.forced_by)
        return gap

    def _way_around(self, node: int, link: set[int]) -> tuple[Offset, Offset] | None:
        """Return the nearest edge that enters the link, or its end, from code that does not pass `node`."""
        graph = self._graph
        end = graph.next_sure(node)
        edges = [
            (source, target)
            for target in (link - {node}) | ({end} if end is not None else set())
            for source in graph.predecessors[target]
            if source not in link and not graph.dominates(target, source)
        ]
        if not edges:
            return None
        source, target = min(edges, key=lambda edge: (abs(node - edge[0]), edge))
        return graph.last(source).offset, graph.starts[target]
