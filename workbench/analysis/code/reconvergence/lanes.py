"""What the counts say about branches and regions: lanes, splits and lost issue slots.

                                issues   lanes summed
    @P0 BRA 0x40                   100          3,200       32 lanes before
    FMUL R2, R2, R3                100            800        8 inside
    BSYNC B0

With 32 lanes in each issue, those 800 would take 25 issues. The other 75 are lost.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch, Gap, Lanes, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.runs import Runs
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import DIVERGENT, EXECUTED, THREAD_EXECUTED


class Work(NamedTuple):
    issues: float
    threads: float

    @property
    def lanes(self) -> float | None:
        return self.threads / self.issues if self.issues else None

    def lost(self, lanes: float) -> int:
        """Return the issues beyond what the work would take with so many lanes in each."""
        return max(round(self.issues - self.threads / lanes), 0)


class LaneCounts:
    def __init__(self, graph: WarpGraph, measured: Measurements, branches: Sequence[Branch]) -> None:
        self._graph = graph
        self._measured = measured
        self._sharing: defaultdict[Offset | None, list[Branch]] = defaultdict(list)
        for branch in branches:
            self._sharing[branch.joins_at].append(branch)
        self._savings: dict[tuple[Work, int], list[float]] = {}
        self._runs: dict[ConvergenceRegion, Runs] = {}
        self._splits_before: dict[Offset, int | None] = {}

    def at(self, offset: Offset) -> Work:
        return Work(self._measured.at(EXECUTED, offset) or 0, self._measured.at(THREAD_EXECUTED, offset) or 0)

    def work(self, runs: Runs) -> Work:
        """Return the work of the instructions, with their part of what the subroutines that they call do."""
        return _sum_over(self._sums_with_callees, runs)

    def runs_of(self, region: ConvergenceRegion) -> Runs:
        if region not in self._runs:
            self._runs[region] = Runs.of_nodes(self._graph, region.nodes)
        return self._runs[region]

    def of_region(self, region: ConvergenceRegion) -> Lanes:
        before, inside = self.at(region.start).lanes, self.work(self.runs_of(region))
        lost = inside.lost(before) if before else None
        ways, splits = self._ways(region.start, region.join), self._splits(region.join)
        return Lanes(before, inside.lanes, self._after(region.join).lanes, ways, splits, lost)

    def of_branch(self, branch: Branch) -> Lanes:
        own, splits = self.at(branch.offset), self._measured.at(DIVERGENT, branch.offset)
        if own.lanes is None:
            return Lanes(None, None, None, None, splits, None)
        if branch.verdict is Verdict.UNIFORM or (splits == 0 and branch.verdict is not Verdict.EXITS):
            return Lanes(own.lanes, None, None, 1.0, splits, 0, 0 if branch.gap else None)
        # A loop's own branch sees the lanes that are left, not those that came in.
        before, inside = max(own.lanes, self._entering_loop(branch)), self.work(self.apart(branch))
        if branch.joins_at is None or branch.verdict is Verdict.EXITS:
            if splits is None or not self._graph.code.at(branch.offset).targets:  # CUPTI counts no split at an EXIT.
                return Lanes(
                    before, inside.lanes, None, None, None, inside.lost(before) if self._narrows(branch) else 0
                )
            ways_without_join = 1 + splits / own.issues
            return Lanes(before, inside.lanes, None, ways_without_join, splits, inside.lost(before) if splits else 0)
        after = self._after(branch.joins_at)
        ways = self._ways(branch.region.start if branch.region else None, branch.joins_at)
        late = self._saved_by_joining(branch.gap, after) if branch.gap else None
        return Lanes(before, inside.lanes, after.lanes, ways, splits, inside.lost(before), late)

    def apart(self, branch: Branch) -> Runs:
        """Return what the branch's lanes run before they could all meet or, if some skip the join, its region."""
        graph, node = self._graph, self._graph.node_at(branch.offset)
        if branch.verdict is Verdict.EARLY and branch.region and node in branch.region.nodes:
            return self.runs_of(branch.region)
        return self._ahead(node) if branch.post_dominator is None else Runs.of_nodes(graph, graph.until_sure(node))

    def _ahead(self, node: int) -> Runs:
        """Stand in for all that a node leads to with the rest of its routine, from the top of its outermost loop."""
        graph, code = self._graph, self._graph.code
        loops = list(code.loops.around(graph.blocks[node].start))
        first = code.index_of[loops[-1].blocks[0]] if loops else graph.spans[node].stop
        return Runs.of(graph, [range(first, Runs.of_routine(graph, graph.routine_of[node]).spans[0].stop)])

    def _entering_loop(self, branch: Branch) -> float:
        """Return the lanes that come into the loop that the branch can leave; 0 for any other branch."""
        code = self._graph.code
        if (loop := loop_left_by(code, branch.offset)) is None:
            return 0
        outside = set(code.cfg.by_start[loop.header].predecessors).difference(loop.blocks)
        return max((self.at(code.cfg.by_start[start].last.offset).lanes or 0 for start in outside), default=0)

    def _narrows(self, branch: Branch) -> bool:
        """Whether fewer lanes an issue go on than came to the branch."""
        graph = self._graph
        ways = (self.at(graph.starts[way]).lanes for way in graph.successors[graph.node_at(branch.offset)])
        return any(lanes is not None and lanes < (self.at(branch.offset).lanes or 0) for lanes in ways)

    def _after(self, join: Offset) -> Work:
        """Fragments issue a BSYNC or a WARPSYNC one by one, and what follows together."""
        code = self._graph.code
        after = min(code.index_of[join] + (code.cubin.sm >= 70), len(code.instructions) - 1)
        return self.at(code.instructions[after].offset)

    def _splits(self, join: Offset) -> int | None:
        if join not in self._splits_before:
            self._splits_before[join] = self._measured.total(DIVERGENT, (each.offset for each in self._sharing[join]))
        return self._splits_before[join]

    def _ways(self, start: Offset | None, join: Offset) -> float | None:
        """Each split adds a fragment. Those that wait at one address reach the join as one, so it may see fewer."""
        warps = (self._after(join) if start is None else self.at(start)).issues
        return max(warps + (self._splits(join) or 0), self.at(join).issues) / warps if warps else None

    def _saved_by_joining(self, gap: Gap, after: Work) -> int:
        """Joined lanes would run an instruction once for each pass of the join, or as often as their work takes."""
        if not after.lanes:
            return 0
        saved = 0.0
        for span in gap.runs.spans:
            # The gaps before one join share their ends, so the sums run backward from there.
            sums = self._savings.setdefault((after, span.stop), [0.0])
            for index in range(span.stop - len(sums), span.start - 1, -1):
                own = self.at(self._graph.code.instructions[index].offset)
                sums.append(sums[-1] + max(own.issues - max(after.issues, own.threads / after.lanes), 0))
            saved += sums[len(span)]
        return round(saved)

    @cached_property
    def _sums_with_callees(self) -> tuple[list[float], list[float]]:
        """A call is charged its lanes' share of the callee's work, as narrow as they enter it."""
        graph = self._graph
        own = [self.at(instruction.offset) for instruction in graph.code.instructions]
        sums = _running_sums(own)
        for call, routines in graph.callees.items():
            index, callee = graph.spans[call][-1], Runs.of_routine(graph, routines[0])
            entering = self.at(graph.starts[graph.entries[routines[0]]]).threads
            if len(routines) == 1 and entering and routines[0] != graph.routine_of[call]:
                scale = 1 + _sum_over(sums, callee).threads / entering
                own[index] = Work(own[index].issues * scale, own[index].threads * scale)
        return _running_sums(own)


def loop_left_by(code: Function, branch: Offset) -> Loop | None:
    """Return the innermost loop around a branch, if one of its sides leaves that loop."""
    loop, block = code.loop_at(branch), code.cfg.block_at(branch)
    stays = loop is None or all(loop in code.loops.around(successor) for successor in block.successors)
    return loop if block.leaves or not stays else None


def _running_sums(works: Sequence[Work]) -> tuple[list[float], list[float]]:
    return [*accumulate((w.issues for w in works), initial=0.0)], [*accumulate((w.threads for w in works), initial=0.0)]


def _sum_over(sums: tuple[Sequence[float], Sequence[float]], runs: Runs) -> Work:
    return Work(*(sum(column[span.stop] - column[span.start] for span in runs.spans) for column in sums))
