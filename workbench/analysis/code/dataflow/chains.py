"""Reaching definitions and their uses, worked out for one place at a time, when first asked for.

    0x00  MOV R4, 0x1               writer 0 of R4
    0x10  @P0 MOV R4, 0x2           writer 1. Its guard lets writer 0 through in the other lanes
    0x20  STG.E [R2.64], R4         both reach this reader

A set of writers is an integer with a bit for each. Inside a routine, bit 0 stands for the routine's entry and the
writers follow, so this reader's set is 0b110.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from msgspec import Struct

from ikp_wb.workbench.analysis.code.dataflow.flow import Flow
from ikp_wb.workbench.analysis.code.dataflow.shortcuts import Dominance, Shortcuts
from ikp_wb.workbench.analysis.code.dataflow.transfer import Guard, Places, Transfer, solve

_ENTRY = 1

# Where n writes may each be skipped, n reads are joined to them in n * n ways. Those who ask can have just the nearest.
NEAREST = 8


class Reach(Struct, frozen=True, gc=False):
    writers: int  # A bit for each of the place's writers, in the code's order.
    from_outside: bool  # Some path from the function's entry has no writer.


class Links(Struct, frozen=True):
    indexes: list[int]
    complete: bool


class Chains:
    """A place goes by the number of its bit here."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._writers = _index([access.writes for access in flow.accesses])
        self._entering: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._shortcuts: dict[int, Shortcuts] = {}
        self._reaches: dict[tuple[int, int], Reach] = {}
        self._users: dict[tuple[int, int | None], dict[int, list[int]]] = {}
        self._asked: set[int] = set()
        self._call_bits: dict[int, int] = {}
        self._limits: dict[int, int | None] = {}

    def reach(self, index: int, place: int) -> Reach:
        if (reach := self._reaches.get((index, place))) is None:
            found = self._reaching(index, place)
            reach = self._reaches[index, place] = self._through_calls(place, found, self._flow.routine_at(index))
        return reach

    def definitions(self, index: int, place: int, most: int | None = None) -> Links:
        """Return the writers whose value the instruction can find in `place`, or the `most` that are last before it."""
        found, writers = self.reach(index, place).writers, self._writers.get(place, [])
        if most is None or found.bit_count() <= most:
            return Links([writers[position] for position in bits(found)], complete=True)
        positions = _nearest(found, bisect_left(writers, index), most)
        return Links([writers[position] for position in positions], complete=False)

    def uses(self, index: int, place: int, abridged: bool = False) -> Links:
        """Return the instructions that can read what this one writes to `place`."""
        candidates = self._readers_before_overwrite(index, place)
        if candidates is None and not abridged and place not in self._asked:
            self._asked.add(place)  # One question is answered sooner than the table for all writers is made.
            candidates = self.readers.get(place, [])
        if candidates is not None:
            position = bisect_left(self._writers[place], index)
            found = [each for each in candidates if self.reach(each, place).writers >> position & 1]
            return Links(found, complete=True)
        most = self.limit(place) if abridged else None
        if (users := self._users.get((place, most))) is None:
            users = self._users[place, most] = defaultdict(list)
            for reader in self.readers.get(place, ()):
                for writer in self.definitions(reader, place, most).indexes:
                    users[writer].append(reader)
        return Links(users.get(index, []), complete=most is None)

    def limit(self, place: int) -> int | None:
        """Return how many writers to list for each reader, so that the lists grow with the code; None for all."""
        if place not in self._limits:
            readers = self.readers.get(place, [])
            links = sum(self.reach(reader, place).writers.bit_count() for reader in readers)
            self._limits[place] = (
                NEAREST if links > NEAREST * (len(readers) + len(self._writers.get(place, ()))) else None
            )
        return self._limits[place]

    def spanning_links(self, place: int) -> Iterator[tuple[int, int]]:
        """Yield just enough pairs of a reader and a writer to connect all that the full set of pairs would.

        Writers that share a reader form a group, kept by union-find. A reader needs only one link to each group.
        """
        writers = self._writers.get(place, [])
        parent = list(range(len(writers)))
        members: dict[int, int] = {}  # The set of writers in each group, by its leader; a lone writer is left out.

        def leader_of(writer: int) -> int:
            while parent[writer] != writer:
                parent[writer] = parent[parent[writer]]
                writer = parent[writer]
            return writer

        for reader in self.readers.get(place, ()):
            unlinked, merged_into = self.reach(reader, place).writers, None
            while unlinked:
                position = unlinked.bit_length() - 1
                yield reader, writers[position]
                leader = leader_of(position)
                group = members.pop(leader, 1 << leader)
                merged_into = leader if merged_into is None else merged_into
                members[merged_into] = members.get(merged_into, 0) | group
                parent[leader] = merged_into
                unlinked &= ~group

    def is_input(self, index: int, place: int) -> bool:
        """Return whether `place` still holds, on every path, what it held when the instruction's routine began."""
        return self._reaching(index, place) == _ENTRY

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """The instructions that read each place, in order."""
        return _index([access.reads for access in self._flow.own])

    def _readers_before_overwrite(self, index: int, place: int) -> list[int] | None:
        """Most values die in the block that made them, and need no search of the graph."""
        flow, writers, readers = self._flow, self._writers.get(place, []), self.readers.get(place, [])
        after = bisect_left(writers, index + 1)
        if after == len(writers) or flow.block_of[end := writers[after]] != flow.block_of[index]:
            return None
        calls_between = bisect_left(self._calls, index) != bisect_left(self._calls, end + 1)
        if calls_between or not flow.accesses[end].kills >> place & 1:
            return None
        return readers[bisect_left(readers, index + 1) : bisect_left(readers, end + 1)]

    @cached_property
    def _dominance(self) -> Dominance:
        return Dominance(self._flow.code)

    @cached_property
    def _calls(self) -> list[int]:
        return sorted(self._flow.callees)

    def _through_calls(self, place: int, found: int, routine: int) -> Reach:
        """Replace a call by its callee's last writers, and a subroutine's entry by the writers before its calls."""
        flow = self._flow
        calls = self._calls_that_write(place)
        if not found & (calls << 1 | _ENTRY):
            return Reach(found >> 1, from_outside=False)
        writers, from_outside = 0, False
        entered: set[int] = set()
        returned: set[int] = set()
        pending = [(found, routine)]
        while pending:
            found, routine = pending.pop()
            if found & _ENTRY and routine not in entered:
                entered.add(routine)
                from_outside |= routine == 0 or not flow.callers[routine]
                pending += [(self._reaching(call, place), flow.routine_at(call)) for call in flow.callers[routine]]
            writers |= found >> 1 & ~calls
            for position in bits(found >> 1 & calls):
                for callee in set(flow.callees[self._writers[place][position]]) - returned:
                    returned.add(callee)
                    # What passes through the callee untouched was found at this call, and not at the others.
                    ends = [flow.spans[block][-1] for block in flow.returns[callee]]
                    pending += [(self._reaching(end, place) & ~_ENTRY, callee) for end in ends]
        return Reach(writers, from_outside)

    def _calls_that_write(self, place: int) -> int:
        if place not in self._call_bits:
            writers = enumerate(self._writers.get(place, ()))
            self._call_bits[place] = sum(1 << position for position, each in writers if each in self._flow.callees)
        return self._call_bits[place]

    def _reaching(self, index: int, place: int) -> int:
        block = self._flow.block_of[index]
        found, complete = self._within(block, index, place, self._flow.guards[index])
        return found if complete else found | self._at_entry(block, place)

    def _within(self, block: int, index: int, place: int, guard: Guard = 0) -> tuple[int, bool]:
        """Return the block's writers that reach `index` in lanes under `guard`, and whether they hide all others."""
        flow, writers = self._flow, self._writers.get(place, [])
        found = 0
        # The guards whose lanes need no earlier writer, each with the instruction at which that was seen. To begin
        # with, those are the lanes that do not run the reader.
        settled = {-guard: index} if guard else {}

        def is_settled(lanes: Guard, writer: int) -> bool:
            return lanes in settled and self._holds(lanes, writer, settled[lanes])

        for position in range(bisect_left(writers, index) - 1, -1, -1):
            writer = writers[position]
            if flow.block_of[writer] != block:
                break
            own = flow.guards[writer]
            if own and is_settled(own, writer):
                continue
            found |= _ENTRY << 1 + position
            if flow.accesses[writer].kills >> place & 1 or (own and is_settled(-own, writer)):
                return found, True
            if own:
                settled[own] = writer
        return found, False

    def _holds(self, guard: Guard, first: int, last: int) -> bool:
        """Whether the guard's predicate is the same at two instructions of one block."""
        writers = self._writers.get(abs(guard).bit_length() - 1, [])
        return bisect_left(writers, first) == bisect_left(writers, last)

    def _has_one_writer_above(self, block: int, place: int) -> bool:
        """Most stack words are stored once, on every path to their reloads. That needs no search."""
        flow, writers, dominance = self._flow, self._writers.get(place, ()), self._dominance
        if len(writers) != 1 or not flow.accesses[writers[0]].kills >> place & 1 or dominance.strays:
            return False
        return dominance.subtrees[block].start in dominance.subtrees[flow.block_of[writers[0]]][1:]

    def _at_entry(self, block: int, place: int) -> int:
        """Solve for the blocks that this one depends on and that no earlier question has covered."""
        flow, known = self._flow, self._entering[place]
        if block in known:
            return known[block]
        if self._has_one_writer_above(block, place):
            return _ENTRY << 1
        if place not in self._shortcuts:
            writing = map(flow.block_of.__getitem__, self._writers.get(place, ()))
            self._shortcuts[place] = Shortcuts(self._dominance, writing)
        seeds = {block: 0}
        transfers = {}
        feeds: defaultdict[int, list[int]] = defaultdict(list)
        pending = [block]
        while pending:
            current = pending.pop()
            if flow.routines[flow.routine_of[current]].start == current:
                seeds[current] |= _ENTRY
            for earlier in self._shortcuts[place].sources(current):
                found, complete = self._within(earlier, flow.spans[earlier].stop, place)
                if complete or earlier in known:
                    seeds[current] |= found if complete else found | known[earlier]
                    continue
                transfers[earlier] = Transfer(found, 0)
                feeds[earlier].append(current)
                if earlier not in seeds:
                    seeds[earlier] = 0
                    pending.append(earlier)
        known.update(solve({member: transfers.get(member, Transfer(0, 0)) for member in sorted(seeds)}, feeds, seeds))
        return known[block]


@lru_cache(maxsize=1 << 14)
def bits(places: Places) -> tuple[int, ...]:
    """Return the numbers of the bits that are set, lowest first."""
    return _highest(places, places.bit_count())[::-1]


def _nearest(places: int, limit: int, most: int) -> tuple[int, ...]:
    """Return the highest bits below `limit`; if they are too few, the highest above it too, as a loop's end is."""
    below = places & ((1 << limit) - 1)
    found = _highest(below, most)
    return found if below == places else found + _highest(places ^ below, most - len(found))


@lru_cache(maxsize=1 << 12)
def _highest(places: int, most: int) -> tuple[int, ...]:
    numbers = [0] * min(most, places.bit_count())
    for slot in range(len(numbers)):
        numbers[slot] = top = places.bit_length() - 1
        places ^= 1 << top
    return tuple(numbers)


def _index(sets: Iterable[Places]) -> dict[int, list[int]]:
    """Return, for each place, the indexes of the sets that hold it."""
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for index, places in enumerate(sets):
        for place in bits(places):
            holders[place].append(index)
    return dict(holders)
