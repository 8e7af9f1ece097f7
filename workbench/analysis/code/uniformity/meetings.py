"""Where lanes that have split can run together again, and what they may have written in between.

Since Volta, lanes that wait at the same address can be picked up together, with or without a BSYNC. So two fragments
of a warp can meet where their paths first cross, and later wherever one of them can be left waiting: after a branch
that splits, at its BSYNC, at a sync or a yield, and after a call. Only a join that is sure to hold them all ends it.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from heapq import heappop, heappush
from itertools import product
from typing import NamedTuple

from ikp_wb.disasm.flow.steering import Steer
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.uniformity.effects import Effects, written_by
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion, ConvergenceRegions
from ikp_wb.workbench.analysis.code.warp.stretches import find_stretches


class Meeting(NamedTuple):
    node: int
    places: Places  # Written since the split, so the fragments may disagree on them.
    split: int | None  # The node at whose end they split; None if they came into the function apart.
    drifted: bool  # Their paths had crossed before.


class _Key(NamedTuple):
    routine: int
    region: ConvergenceRegion | None
    end: int | None  # The splits' post-dominator.
    in_step: bool  # The fragments have the same syncs ahead, so a full one gathers them.
    apart: bool  # Past the post-dominator, where all fragments have the same paths before them.


@dataclass(eq=False)
class _Scope:
    """Splits that end alike are followed together, which keeps the work linear.

    Each split has pairs of bits. Two of its ways differ in at least one pair, so a node that has both bits of a
    pair can be reached by two fragments.
    """

    key: _Key
    number: int
    splits: list[int | None] = field(default_factory=list)  # One for each pair.
    low_bits: int = 0
    arms: dict[int, int] = field(default_factory=dict)
    written: dict[int, Places] = field(default_factory=dict)
    crossings: set[int] = field(default_factory=set)
    ways_out: dict[ConvergenceRegion, list[int]] = field(default_factory=dict)
    landmarks: list[int] = field(default_factory=list)

    def has_landmark_in(self, nodes: range) -> bool:
        return bisect_left(self.landmarks, nodes.start) < bisect_left(self.landmarks, nodes.stop)

    def pairs(self, arms: int) -> int:
        return arms & arms >> 1 & self.low_bits

    def split_of(self, arms: int) -> int | None:
        return self.splits[((self.pairs(arms) or arms).bit_length() - 1) // 2]

    def new_arms(self, ways: int, split: int | None) -> list[int]:
        """Return the bits for each way, which spell its number."""
        first, digits = 2 * len(self.splits), range(max(ways - 1, 1).bit_length())
        self.splits += [split for _ in digits]
        self.low_bits |= sum(1 << first + 2 * digit for digit in digits)
        return [sum(1 << first + 2 * digit + (way >> digit & 1) for digit in digits) for way in range(ways)]


class Meetings:
    """Told of each split as it is found, it works out the meetings that follow."""

    def __init__(self, graph: WarpGraph, regions: ConvergenceRegions, effects: Effects) -> None:
        self._graph = graph
        self._regions = regions
        self._effects = effects
        self._written_by = cache(partial(written_by, graph, effects))
        self._stretches = find_stretches(graph, self._written_by)
        self._scopes: dict[_Key, _Scope] = {}
        self._queue: list[tuple[int, int, _Scope]] = []
        self._queued: set[tuple[int, int]] = set()
        self._waiting = {*graph.ending_in(Steer.WARP_SYNC, Steer.COLLECTIVE, Steer.BARRIER, Steer.YIELD)}
        self._waiting.update(after for call in graph.ending_in(Steer.CALL) for after in graph.successors[call])
        self._passed: dict[int, set[_Scope]] = {}  # Nodes that two fragments reach, should lanes come to wait there.
        # For each routine that can return in fragments, in step or not: what they wrote, and where they split.
        self._returns: dict[tuple[int, bool], tuple[Places, int | None]] = {}
        self._returning = {graph.routine_of[node] for node in graph.ending_in(Steer.RETURN)}
        self._calls: set[int] = set()
        self._split_regions: set[ConvergenceRegion] = set()

    def enter_apart(self, entry: int) -> None:
        self._drift(self._key(entry), entry, 0, None)

    def split(self, node: int) -> None:
        """Note that lanes can go different ways at the end of `node`."""
        graph, key = self._graph, self._key(node)
        ways = [way for way in graph.successors[node] if not graph.only_exits(way)]
        self._wait_at(ways)
        region = key.region
        while region and region not in self._split_regions:
            self._split_regions.add(region)
            self._wait_at([region.join_node])
            region = region.parent
        steer = graph.steer(node)
        if steer in (Steer.CALL, Steer.WARP_SYNC, Steer.COLLECTIVE):
            call = self._effects.calls.get(node)
            for way in ways:
                self._drift(key._replace(in_step=node not in graph.waits), way, call.writes if call else 0, node)
            return
        if steer is Steer.RETURN:
            key = key._replace(in_step=not any(map(graph.next_syncs.of, ways)))
            self._return(key, 0, node)
        elif len(ways) < 2:
            return
        end = graph.post_dominator(node)
        inside = end is not None and (key.region is None or end in key.region.nodes)
        scope = self._scope(key._replace(end=end if inside else None, in_step=self._in_step(key, ways)))
        for way, arms in zip(ways, scope.new_arms(len(ways), node), strict=True):
            insort(scope.landmarks, way)
            self._send(scope, way, arms, 0)

    def call_varies(self, node: int) -> None:
        """Note that the callee's splits can happen in this call."""
        self._calls.add(node)
        for routine, in_step in product(self._graph.callees[node], (True, False)):
            for after in self._graph.successors[node] if (routine, in_step) in self._returns else ():
                self._drift(self._key(node)._replace(in_step=in_step), after, *self._returns[routine, in_step])

    def settle(self) -> Iterator[Meeting]:
        while self._queue:
            node, number, scope = heappop(self._queue)
            self._queued.discard((node, number))
            if meeting := self._visit(scope, node):
                yield meeting

    def _visit(self, scope: _Scope, node: int) -> Meeting | None:
        key, arms = scope.key, scope.arms[node]
        shared, at_home = scope.pairs(arms), self._graph.routine_of[node] == key.routine
        left = key.region if at_home and key.region and node not in key.region.nodes else None
        if left:
            self._leave(scope, left, node)
        elif node == key.end:
            if shared:
                self._drift(key, node, 0, scope.split_of(arms))
        elif shared or at_home:
            self._go_on(scope, node)
        if shared and (left or node in self._waiting or node in scope.crossings or node == key.end):
            return Meeting(node, scope.written[node], scope.split_of(arms), key.apart and node not in scope.crossings)
        if shared:
            self._passed.setdefault(node, set()).add(scope)
        return None

    def _go_on(self, scope: _Scope, node: int) -> None:
        graph, arms = self._graph, scope.arms[node]
        # WARPSYNCs pair up across addresses, so lanes that have run more of them than others stay apart at each.
        if node in graph.full_syncs and (scope.key.in_step or node in graph.barriers):
            arms &= ~(3 * scope.pairs(arms))
            if not arms:
                return
        written = scope.written[node] | self._written_by(node)
        for routine in graph.callees.get(node, ()):
            self._send(scope, graph.entries[routine], arms, written)
        if graph.steer(node) is Steer.RETURN and graph.routine_of[node] == scope.key.routine:
            self._return(scope.key, written, scope.split_of(arms))
        stretch = self._stretches.get(node)
        if stretch and not scope.pairs(arms) and not scope.has_landmark_in(stretch.nodes):
            self._send(scope, stretch.end, arms, written | stretch.written)
            return
        for successor in graph.successors[node]:
            self._send(scope, successor, arms, written)

    def _leave(self, scope: _Scope, region: ConvergenceRegion, node: int) -> None:
        """For the region around this one, the ways out of this one are the ways of a split."""
        ways, arms = region.ways_out, scope.arms[node]
        if node not in ways:
            return
        key = scope.key._replace(region=region.parent, end=None, apart=False)
        if len(ways) > 1:
            outer = self._scope(key._replace(in_step=self._in_step(key, ways)))
            if region not in outer.ways_out:
                outer.ways_out[region] = outer.new_arms(len(ways), scope.split_of(arms))
            insort(outer.landmarks, node)
            self._send(outer, node, outer.ways_out[region][ways.index(node)], scope.written[node])
        if scope.pairs(arms) and not (node == region.join_node and region.holds_all):
            self._drift(key, node, 0, scope.split_of(arms))

    def _in_step(self, key: _Key, ways: Sequence[int]) -> bool:
        """Lanes with no sync ahead of them in a kernel exit, and no sync waits for them. In a subroutine they go on."""
        return key.in_step and self._graph.next_syncs.agree(ways, or_have_none=key.routine not in self._returning)

    def _return(self, key: _Key, written: Places, split: int | None) -> None:
        before, split = self._returns.get((key.routine, key.in_step), (None, split))
        if before is None or written & ~before:
            self._returns[key.routine, key.in_step] = written | (before or 0), split
            for call in self._calls.intersection(self._graph.callers[key.routine]):
                self.call_varies(call)

    def _drift(self, key: _Key, node: int, written: Places, split: int | None) -> None:
        scope = self._scope(key._replace(end=None, apart=True))
        if written:
            scope.crossings.add(node)
        self._send(scope, node, scope.arms.get(node) or sum(scope.new_arms(2, split)), written)

    def _send(self, scope: _Scope, node: int, arms: int, written: Places) -> None:
        old_arms, old_written = scope.arms.get(node, 0), scope.written.get(node, 0)
        all_arms = old_arms if old_arms and scope.key.apart else old_arms | arms
        written = old_written | written & self._effects.live[node]
        if all_arms != old_arms or written != old_written:
            if scope.pairs(all_arms) & ~scope.pairs(arms) & ~scope.pairs(old_arms):
                scope.crossings.add(node)
            scope.arms[node], scope.written[node] = all_arms, written
            self._push(scope, node)

    def _wait_at(self, nodes: Sequence[int]) -> None:
        self._waiting.update(nodes)
        for node in nodes:
            for scope in self._passed.pop(node, ()):
                self._push(scope, node)

    def _push(self, scope: _Scope, node: int) -> None:
        if (node, scope.number) not in self._queued:
            self._queued.add((node, scope.number))
            heappush(self._queue, (node, scope.number, scope))

    def _key(self, node: int) -> _Key:
        return _Key(self._graph.routine_of[node], self._regions.innermost(node), None, in_step=True, apart=False)

    def _scope(self, key: _Key) -> _Scope:
        if key not in self._scopes:
            self._scopes[key] = _Scope(key, len(self._scopes))
            ends = key.end, key.region.join_node if key.region else None
            self._scopes[key].landmarks += sorted(end for end in ends if end is not None)
        return self._scopes[key]
