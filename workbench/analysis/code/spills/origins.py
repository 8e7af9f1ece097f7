"""Which instructions computed a value, looking back through copies, reloads and spill stores."""

from collections import deque
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.register_access import copied_register
from ikp_wb.disasm.sass.registers import ALL_REGISTERS
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.spills.stack import Stack

_MOST_WRITERS = 16  # Looked at for one value, so that the work grows with the code and no faster.
_LONGEST_CHAIN = 256  # Of copies, followed back to one maker.
_CHOICES = 3

_Choice = tuple[Offset, Places]  # A writer, and what it wrote.


class Holder(NamedTuple):
    """One register, or one word of the stack, just before an instruction."""

    offset: Offset
    place: Places


class Origins(NamedTuple):
    offsets: frozenset[Offset]  # Empty for a function's input.
    complete: bool


class OriginFinder:
    def __init__(self, code: Function, dataflow: Dataflow, stack: Stack | None) -> None:
        self._code = code
        self._dataflow = dataflow
        self._stack = stack
        self._sources = cache(self._find_sources)
        self._makers: dict[_Choice, Offset] = {}
        self._preference = cache(lambda offset: (code.loop_depth(offset), offset))

    def find(self, holders: Iterable[Holder]) -> Origins:
        """Return the makers of what the holders hold, searching from the nearest outward."""
        pending = deque(holders)
        seen, found = set(pending), set()
        budget = _MOST_WRITERS * len(pending)
        while pending and budget >= 0:
            holder = pending.popleft()
            writers = self._writers(holder, budget + 1)
            budget -= len(writers)
            for writer in writers:
                if not (sources := self._sources(writer, holder.place)):
                    found.add(writer)
                elif not seen.issuperset(sources):
                    pending += [source for source in sources if source not in seen]
                    seen.update(sources)
        return Origins(frozenset(found), complete=budget >= 0)

    def find_one(self, holder: Holder) -> Offset | None:
        """Return one maker. A value that a loop updates is named for the update, and not for what it started as."""
        pending: list[tuple[_Choice, _Choice | None]] = [(choice, None) for choice in self._choices(holder)]
        came_from: dict[_Choice, _Choice | None] = {}
        while pending and len(came_from) < _LONGEST_CHAIN:
            choice, previous = pending.pop()
            if choice in came_from:
                continue
            came_from[choice] = previous
            sources = self._sources(*choice)
            if (maker := self._makers.get(choice) if sources else choice[0]) is not None:
                # The next value of a chain that moves from slot to slot then takes one step, and not all of them.
                while previous is not None:
                    self._makers[previous], previous = maker, came_from[previous]
                return maker
            pending += [(earlier, choice) for earlier in self._choices(sources[0])]
        return None

    def _choices(self, holder: Holder) -> list[_Choice]:
        return [(writer, holder.place) for writer in sorted(self._writers(holder, _CHOICES), key=self._preference)]

    def _writers(self, holder: Holder, most: int) -> tuple[Offset, ...]:
        if self._stack is not None and holder.place > ALL_REGISTERS:
            return self._stack.stores_reaching(holder.offset, holder.place, most)
        return self._dataflow.definitions(holder.offset, holder.place, most)

    def _find_sources(self, writer: Offset, place: Places) -> tuple[Holder, ...]:
        """Return where the writer took the value from, if it only moved it. A move or a store of RZ makes a zero."""
        if source := copied_register(self._code.at(writer)):
            return (Holder(writer, source),)
        if self._stack is None or writer not in self._stack.words:
            return ()
        access, pairs = self._stack.by_offset[writer], self._stack.register_words(writer)
        if access.op == "store":
            return tuple(Holder(writer, register) for register, word in pairs if word & place)
        is_stored = self._stack.is_paired(access)
        return tuple(Holder(writer, word) for register, word in pairs if register == place and is_stored)
