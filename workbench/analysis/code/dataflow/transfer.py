"""What a run of instructions does to a set of live places, and the fixed point over a routine's blocks.

A place is a bit: a register, or whatever else a caller numbers above them, such as a word of the stack.
"""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple, TypeAlias

from ikp_wb.disasm.sass.registers import PREDICATES, UNIFORM_PREDICATES, Access

Places: TypeAlias = int
# The predicate's bit, negated for `@!P`; 0 where the instruction has no guard that can be reasoned about.
Guard: TypeAlias = int

_GUARDS = PREDICATES | UNIFORM_PREDICATES


class Transfer(NamedTuple):
    adds: Places
    removes: Places


def live_through(accesses: Sequence[Access], guards: Sequence[Guard], live: Places) -> list[Places]:
    """Return what is live before each instruction of a block, given what is live after the last.

    A guarded write ends a life only in the lanes that it guards. So some places are live only under a guard:

        @P0 LDG.E R4, [R2.64]       R4 is not live before this: it is written in all the lanes that need it
        @P0 FADD R5, R4, R5         R4 is live before this, but only where P0 holds
    """
    before = []
    only_if: dict[Guard, Places] = {}  # `live` has the places that are live in every lane.
    for access, guard in zip(reversed(accesses), reversed(guards), strict=True):
        if not (guard or only_if):  # The usual case, kept quick.
            live = live & ~access.kills | access.reads
            before.append(live)
            continue
        # Above the instruction that sets a predicate, a guard on it means something else.
        if access.writes & _GUARDS:
            for condition in [condition for condition in only_if if access.writes & abs(condition)]:
                live |= only_if.pop(condition)
        if guard:
            skipped_lanes_need = live & access.writes
            only_if[-guard] = only_if.get(-guard, 0) | skipped_lanes_need
            only_if[guard] = only_if.get(guard, 0) & ~access.writes | access.reads
            live = live & ~access.writes | abs(guard)
        else:
            live = live & ~access.kills | access.reads
        in_some_lane = live
        for condition, places in tuple(only_if.items()):
            if places := places & ~access.kills:
                only_if[condition] = places
                in_some_lane |= places
            else:
                del only_if[condition]
        before.append(in_some_lane)
    before.reverse()
    return before


def overwritten(accesses: Sequence[Access], guards: Sequence[Guard]) -> Places:
    """Return what a block writes in every lane: with no guard, or under both a guard and its opposite."""
    killed = 0
    under: dict[Guard, Places] = {}
    for access, guard in zip(accesses, guards, strict=True):
        killed |= access.kills
        if guard:
            under[guard] = under.get(guard, 0) | access.writes
            killed |= access.writes & under.get(-guard, 0)
        if under and access.writes & _GUARDS:
            for held in [held for held in under if access.writes & abs(held)]:
                del under[held]
    return killed


def solve(
    transfers: Mapping[int, Transfer], feeds: Mapping[int, Sequence[int]], seeds: Mapping[int, Places]
) -> dict[int, Places]:
    """Return the least inputs such that each node's output is part of the input of those that it `feeds`.

    This is the textbook's worklist algorithm. A node's output is its input, less what it `removes`, with what it
    `adds`. For liveness a block feeds its predecessors, and for reaching definitions its successors.

    Nodes are taken in the order of `transfers`, which should be that of the flow.
    """
    nodes = list(transfers)
    rank = {node: place for place, node in enumerate(nodes)}
    inputs = {node: seeds.get(node, 0) for node in nodes}
    # Finishing a sweep before going back keeps the number of visits near the depth of the loops.
    queue = [(0, place) for place in range(len(nodes))]
    queued = set(nodes)
    while queue:
        sweep, place = heappop(queue)
        node = nodes[place]
        queued.discard(node)
        adds, removes = transfers[node]
        output = inputs[node] & ~removes | adds
        for fed in feeds[node]:
            if fed in inputs and output & ~inputs[fed]:
                inputs[fed] |= output
                if fed not in queued:
                    queued.add(fed)
                    heappush(queue, (sweep + (rank[fed] <= place), rank[fed]))
    return inputs
