"""Where idle lanes cost issue slots, with each slot charged once: to the innermost split that left the lanes out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ikp_wb.workbench.analysis.code.reconvergence import Reconvergence
from ikp_wb.workbench.analysis.code.reconvergence.lanes import LaneCounts
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch, Verdict
from ikp_wb.workbench.analysis.code.reconvergence.runs import Runs
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion
from ikp_wb.workbench.analysis.code.work import WARP_LANES

_Owner = ConvergenceRegion | int  # Or the number of a routine, for what lies in none of its regions.


class Idling(NamedTuple):
    branch: Branch | None  # The most to blame; None where warps are launched part empty.
    runs: Runs
    before: float  # Lanes.
    inside: float
    lost: int  # Issues.


def find_idling(reconvergence: Reconvergence, counts: LaneCounts) -> Iterator[Idling]:
    graph = reconvergence.graph
    branches: defaultdict[_Owner, list[Branch]] = defaultdict(list)
    for branch in reconvergence.branches:
        if branch.verdict is not Verdict.UNIFORM:
            owner = reconvergence.region_at(branch.offset) or graph.routine_of[graph.node_at(branch.offset)]
            branches[owner].append(branch)
    nested: defaultdict[_Owner, int] = defaultdict(int)
    for region in reconvergence.regions:
        nested[region.parent or graph.routine_of[region.join_node]] += counts.of_region(region).lost_issues or 0
    for owner, candidates in branches.items():
        if isinstance(owner, int):
            runs, first = Runs.of_routine(graph, owner), graph.starts[graph.entries[owner]]
        else:
            runs, first = counts.runs_of(owner), owner.start
        before, work = counts.at(first).lanes, counts.work(runs)
        if before and (lost := work.lost(before) - nested[owner]) > 0:
            blamed = _most_to_blame(reconvergence, candidates)
            if isinstance(owner, int):
                runs = counts.apart(blamed)
            yield Idling(blamed, runs, before, counts.work(runs).lanes or before, lost)
    yield from _part_empty_warps(reconvergence, counts)


def _most_to_blame(reconvergence: Reconvergence, branches: Sequence[Branch]) -> Branch:
    return max(branches, key=lambda branch: ((lanes := reconvergence.lanes(branch)) and lanes.lost_issues) or 0)


def _part_empty_warps(reconvergence: Reconvergence, counts: LaneCounts) -> Iterator[Idling]:
    graph = reconvergence.graph
    launched = counts.at(graph.starts[0]).lanes
    if graph.code.info.kind == "kernel" and launched and launched < WARP_LANES:
        runs = Runs.of_routine(graph, 0)
        lost = round(counts.work(runs).threads * (1 / launched - 1 / WARP_LANES))
        yield Idling(None, runs, WARP_LANES, launched, lost)
