"""Where lanes that have split can run together again, and what they may have written in between.

    0x00  BSSY B0, 0x50
    0x10  MOV R2, 0x1
    0x20  @P0 BRA 0x40          P0 differs by lane, so the warp splits into two fragments
    0x30  MOV R2, 0x2           each fragment still agrees on R2
    0x40  BSYNC B0              the fragments meet. One of them wrote R2, so from here on R2 differs by lane

So from each split we search forward along all its ways, and gather what is written. A node that two ways reach is a
meeting.

Since Volta that is not the end of it. Lanes that wait at the same address can be picked up together, with or without
a BSYNC. If nothing holds two fragments where their paths first cross, they *drift*: both go on down the same code, one
ahead of the other. They can then meet wherever a fragment can be left waiting: after another split, at a BSYNC, at a
sync or a yield, and after a call. Only a join that is sure to hold them all ends the search.

    0x30  BSSY B0, 0x70
    0x40  @P1 BRA 0x60              odd lanes jump
    0x50  YIELD                     a BSYNC does not wait for lanes that have yielded
    0x60  BSYNC B0                  so the fragments drift from here
    0x70  IADD3 R2, R2, 0x1, RZ     they can meet with one of them trips ahead, so R2 differs by lane
    0x80  ISETP.LT.AND P2, PT, R2, 0x8, PT
    0x90  @P2 BRA 0x30

A search tags each node with the ways that can reach it (search.py). In the first example, 0x30 gets one bit of the
branch's pair, and 0x40 gets both. Such a *full pair* means that two fragments can be there. `split` starts a search,
and `settle` runs them all until no node learns anything new.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from heapq import heappop, heappush
from typing import NamedTuple

from ikp_wb.disasm.flow.steering import Steer
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.uniformity.effects import Effects, written_by
from ikp_wb.workbench.analysis.code.uniformity.search import Scope, Search, Tags
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion, ConvergenceRegions
from ikp_wb.workbench.analysis.code.warp.stretches import find_stretches

# With a pointer or a mask that differs by lane, these split a warp though they have only one successor.
_SPLIT_IN_PLACE = (Steer.CALL, Steer.WARP_SYNC, Steer.COLLECTIVE)


class Meeting(NamedTuple):
    node: int
    places: Places  # Written since the split, so the fragments may disagree on them.
    split: int | None  # The node at whose end they split; None if they came into the function apart.
    drifted: bool  # Their paths had crossed before.


class _Return(NamedTuple):
    """How a routine can return in fragments."""

    written: Places
    split: int | None


class Meetings:
    """Is told of each split as it is found, and works out the meetings that follow."""

    def __init__(self, graph: WarpGraph, regions: ConvergenceRegions, effects: Effects) -> None:
        self._graph = graph
        self._regions = regions
        self._effects = effects
        self._written_by = cache(partial(written_by, graph, effects))
        self._stretches = find_stretches(graph, self._written_by)
        self._searches: dict[Scope, Search] = {}
        self._queue: list[tuple[int, int, Search]] = []
        self._queued: set[tuple[int, int]] = set()

        # Where a fragment can be left waiting. Each new split adds to these.
        self._waiting_points = {*graph.ending_in(Steer.WARP_SYNC, Steer.COLLECTIVE, Steer.BARRIER, Steer.YIELD)}
        self._waiting_points.update(after for call in graph.ending_in(Steer.CALL) for after in graph.successors[call])
        self._regions_with_splits: set[ConvergenceRegion] = set()
        # Nodes that two fragments only pass through. Each is visited again if it becomes a waiting point.
        self._passed: dict[int, set[Search]] = {}

        self._returns: dict[tuple[int, bool], _Return] = {}  # By routine, and by whether the fragments are in step.
        self._routines_that_return = {graph.routine_of[node] for node in graph.ending_in(Steer.RETURN)}
        self._varying_calls: set[int] = set()

    def enter_apart(self, entry: int) -> None:
        """Note that a routine may be entered by fragments, from code that we cannot see."""
        self._drift(self._scope_at(entry), entry, written=0, split=None)

    def split(self, node: int) -> None:
        """Note that lanes can go different ways at the end of `node`."""
        graph, scope = self._graph, self._scope_at(node)
        ways = [way for way in graph.successors[node] if not graph.only_exits(way)]
        self._add_waiting_points([*ways, *self._new_joins_around(node)])
        if graph.steer(node) in _SPLIT_IN_PLACE:
            call = self._effects.calls.get(node)
            for way in ways:
                self._drift(scope._replace(in_step=node not in graph.waits), way, call.writes if call else 0, node)
            return
        if graph.steer(node) is Steer.RETURN:  # Some lanes return here, and the others later.
            scope = scope._replace(in_step=not any(map(graph.next_syncs.of, ways)))
            self._return_apart(scope, written=0, split=node)
        elif len(ways) < 2:  # Lanes that exit meet nobody.
            return
        end = graph.post_dominator(node)
        if end is not None and scope.region is not None and end not in scope.region.nodes:
            end = None  # The lanes leave the region first.
        search = self._search(scope._replace(end=end, in_step=self._stay_in_step(scope, ways)))
        for way, tags in zip(ways, search.new_tags(len(ways), node), strict=True):
            search.add_landmark(way)
            self._send(search, way, tags, written=0)

    def call_varies(self, call: int) -> None:
        """Note that the callee's splits can happen in this call, so that it may return in fragments."""
        self._varying_calls.add(call)
        for routine in self._graph.callees[call]:
            for in_step in (True, False):
                if returned := self._returns.get((routine, in_step)):
                    for after in self._graph.successors[call]:
                        self._drift(self._scope_at(call)._replace(in_step=in_step), after, *returned)

    def settle(self) -> Iterator[Meeting]:
        """Carry every search as far as it goes, and yield the meetings on the way."""
        while self._queue:
            node, number, search = heappop(self._queue)
            self._queued.discard((node, number))
            if meeting := self._visit(search, node):
                yield meeting

    def _visit(self, search: Search, node: int) -> Meeting | None:
        scope, tags = search.scope, search.tags[node]
        has_two_fragments = bool(search.full_pairs(tags))
        in_callee = self._graph.routine_of[node] != scope.routine
        has_left_region = not in_callee and scope.region is not None and node not in scope.region.nodes

        if has_left_region:
            self._leave_region(search, node)
        elif node == scope.end:
            if has_two_fragments:
                self._drift(scope, node, written=0, split=search.split_behind(tags))
        elif has_two_fragments or not in_callee:  # What a lone fragment writes in a callee is in the call's summary.
            self._go_on(search, node)

        if not has_two_fragments:
            return None
        if has_left_region or node == scope.end or node in search.crossings or node in self._waiting_points:
            drifted = scope.drifting and node not in search.crossings
            return Meeting(node, search.written[node], search.split_behind(tags), drifted)
        self._passed.setdefault(node, set()).add(search)
        return None

    def _go_on(self, search: Search, node: int) -> None:
        """Take the search through a node, to its successors and into what it calls."""
        graph, tags = self._graph, search.tags[node]
        # A block barrier gathers any fragments. A WARPSYNC pairs up with one at any address, so fragments that have
        # run different numbers of them stay apart.
        if node in graph.full_syncs and (search.scope.in_step or node in graph.barriers):
            tags = search.without_full_pairs(tags)
            if not tags:
                return
        written = search.written[node] | self._written_by(node)
        for routine in graph.callees.get(node, ()):
            self._send(search, graph.entries[routine], tags, written)
        if graph.steer(node) is Steer.RETURN and graph.routine_of[node] == search.scope.routine:
            self._return_apart(search.scope, written, search.split_behind(tags))

        # A lone fragment meets nobody in a stretch that has only one way in.
        stretch = self._stretches.get(node)
        if stretch and not search.full_pairs(tags) and not search.has_landmark_in(stretch.nodes):
            self._send(search, stretch.end, tags, written | stretch.written)
        else:
            for successor in graph.successors[node]:
                self._send(search, successor, tags, written)

    def _leave_region(self, search: Search, node: int) -> None:
        """Hand the fragments to the region around this one.

            0x30  BSSY B0, 0xa0
            0x40  BSSY B1, 0x80
            0x50  @P1 BREAK B1
            0x60  @P1 BRA 0x90      odd lanes leave B1's region by a break
            0x70  BSYNC B1          even lanes leave it by its join
            0x80  MOV R2, 0x1
            0x90  BSYNC B0          they meet, and R2 differs by lane

        The lanes are still apart when they leave B1's region. So the search of B0's region treats all of B1's as one
        branch, which goes to 0x70 or to 0x90.
        """
        region, tags = search.scope.region, search.tags[node]
        if region is None or node not in region.ways_out:
            return
        ways, split = region.ways_out, search.split_behind(tags)
        outer_scope = search.scope._replace(region=region.parent, end=None, drifting=False)
        if len(ways) > 1:
            outer = self._search(outer_scope._replace(in_step=self._stay_in_step(outer_scope, ways)))
            if region not in outer.exit_tags:
                outer.exit_tags[region] = outer.new_tags(len(ways), split)
            outer.add_landmark(node)
            self._send(outer, node, outer.exit_tags[region][ways.index(node)], search.written[node])
        are_held_together = node == region.join_node and region.holds_all
        if search.full_pairs(tags) and not are_held_together:
            self._drift(outer_scope, node, written=0, split=split)

    def _drift(self, scope: Scope, node: int, written: Places, split: int | None) -> None:
        """Start two fragments at one node. They disagree on `written` there already."""
        search = self._search(scope._replace(end=None, drifting=True))
        if written:
            search.crossings.add(node)
        both = search.tags.get(node) or sum(search.new_tags(2, split))
        self._send(search, node, both, written)

    def _return_apart(self, scope: Scope, written: Places, split: int | None) -> None:
        key = scope.routine, scope.in_step
        known = self._returns.get(key)
        if known is None or written & ~known.written:
            self._returns[key] = _Return(written | known.written, known.split) if known else _Return(written, split)
            for call in self._varying_calls.intersection(self._graph.callers[scope.routine]):
                self.call_varies(call)

    def _stay_in_step(self, scope: Scope, ways: Sequence[int]) -> bool:
        """In a kernel, lanes with no sync ahead exit, and no sync waits for them. In a subroutine they go on."""
        may_just_exit = scope.routine not in self._routines_that_return
        return scope.in_step and self._graph.next_syncs.agree(ways, or_have_none=may_just_exit)

    def _send(self, search: Search, node: int, tags: Tags, written: Places) -> None:
        """Bring a fragment to a node, and queue the node if that is news to it."""
        old_tags, old_written = search.tags.get(node, 0), search.written.get(node, 0)
        # Drifting fragments already have a full pair, and one is enough.
        new_tags = old_tags if old_tags and search.scope.drifting else old_tags | tags
        new_written = old_written | (written & self._effects.live[node])
        if (new_tags, new_written) == (old_tags, old_written):
            return
        completed_here = search.full_pairs(new_tags) & ~search.full_pairs(tags) & ~search.full_pairs(old_tags)
        if completed_here:
            search.crossings.add(node)
        search.tags[node], search.written[node] = new_tags, new_written
        self._enqueue(search, node)

    def _new_joins_around(self, node: int) -> Iterator[int]:
        """Yield the joins of the regions around a split, but for those that an earlier split has named."""
        region = self._regions.innermost(node)
        while region and region not in self._regions_with_splits:
            self._regions_with_splits.add(region)
            yield region.join_node
            region = region.parent

    def _add_waiting_points(self, nodes: Iterable[int]) -> None:
        for node in nodes:
            self._waiting_points.add(node)
            for search in self._passed.pop(node, ()):
                self._enqueue(search, node)

    def _enqueue(self, search: Search, node: int) -> None:
        if (node, search.number) not in self._queued:
            self._queued.add((node, search.number))
            heappush(self._queue, (node, search.number, search))

    def _scope_at(self, node: int) -> Scope:
        return Scope(self._graph.routine_of[node], self._regions.innermost(node), None, in_step=True, drifting=False)

    def _search(self, scope: Scope) -> Search:
        if scope not in self._searches:
            search = self._searches[scope] = Search(scope, number=len(self._searches))
            if scope.end is not None:
                search.add_landmark(scope.end)
            if scope.region is not None:
                search.add_landmark(scope.region.join_node)
        return self._searches[scope]
