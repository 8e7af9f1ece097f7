"""How many values are alive at each instruction, against the registers there are to hold them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.registers import GPRS, STACK_POINTER, RegisterSet, singles
from ikp_wb.workbench.analysis.code.attribution import Attribution
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.register_cap import CapCause, RegisterCap, role_caps
from ikp_wb.workbench.analysis.code.spills import SpilledValue, Spills
from ikp_wb.workbench.analysis.code.spills.origins import Holder, OriginFinder
from ikp_wb.workbench.analysis.code.spills.stack import Stack

# From Volta on, the register count includes two that never appear in the code.
_RESERVED = 2


@dataclass(frozen=True, slots=True)
class LiveLine:
    """The values of one source line that are alive at some point; without line info, those of one opcode."""

    source: Frame | None
    origin: Offset  # One of the instructions that made them.
    registers: int
    spilled: int  # Words that are only in memory.


class Pressure:
    """Counts are of 32-bit general registers, the stack pointer included."""

    def __init__(
        self, code: Function, dataflow: Dataflow, spills: Spills, cap: RegisterCap, lines: Attribution
    ) -> None:
        self._code = code
        self._dataflow = dataflow
        self._spills = spills
        self._cap = cap
        self._lines = lines
        liveness = dataflow.liveness
        self._before = [live & GPRS | STACK_POINTER for live in liveness.before]
        # By the instruction's index. A result can take the register of an operand that dies there.
        self.live = [
            max(before.bit_count(), (after & GPRS | STACK_POINTER).bit_count())
            for before, after in zip(self._before, liveness.after, strict=True)
        ]
        self.reserved = _RESERVED if self._code.cubin.sm >= 70 else 0

    def at(self, offset: Offset) -> int:
        """Return how many registers hold a value that will be read."""
        return self.live[self._code.index_of[offset]]

    def demand_at(self, offset: Offset) -> int:
        """Return about what register count this schedule would need here to spill nothing."""
        return self._demand[self._code.index_of[offset]]

    def excess_at(self, offset: Offset) -> int:
        """Return by how many registers the demand passes the cap; negative where it fits."""
        return self.demand_at(offset) - self.cap_at(offset).registers

    def spilled_at(self, offset: Offset) -> int:
        """Return how many words will be reloaded, and are in no register now."""
        return self._spilled[self._code.index_of[offset]].bit_count()

    def cap_at(self, offset: Offset) -> RegisterCap:
        """A warp that has run `setmaxnreg` has a cap of its own."""
        if registers := self._role_caps.get(self._code.cfg.block_at(offset).start):
            return RegisterCap(registers, CapCause.SETMAXNREG, "set by setmaxnreg for these warps", registers)
        return self._cap

    @cached_property
    def cap(self) -> int:
        """The highest cap anywhere in the function."""
        return max(self._cap.registers, *self._role_caps.values(), self.peak)

    @cached_property
    def peak(self) -> int:
        """The most registers that are live at once."""
        return max(self.live)

    @cached_property
    def peak_offset(self) -> Offset:
        """Where the demand is highest, among the warps that spill if any do.

        Live registers alone say little: spilling holds them at the cap.
        """
        offsets = list(self._code.index_of)
        if self._role_caps and (starved := {self.cap_at(site.offset) for site in self._spills.sites}):
            return max((offset for offset in offsets if self.cap_at(offset) in starved), key=self.excess_at)
        return offsets[self._demand.index(max(self._demand))]

    def peak_behind(self, values: Iterable[SpilledValue], near: Iterable[Offset]) -> Offset:
        """Return the peak that pushed the values out: among `near` if that passes the cap, else over their lives."""
        nearby = max(near, key=self.excess_at)
        if self.excess_at(nearby) > 0:
            return nearby
        return max((nearby, *self._for_words_of(values, self._peaks)), key=self.excess_at)

    def call_behind(self, values: Iterable[SpilledValue]) -> Offset | None:
        """Return the first call that any of the values is in memory across, of those that cost the caller registers."""
        return min(self._for_words_of(values, self._crossed_calls), default=None)

    def live_lines(self, offset: Offset) -> tuple[LiveLine, ...]:
        """Return what makes up the demand at an instruction, by the line that computed it, the largest share first."""
        index = self._code.index_of[offset]
        alive, results = self._before[index] | self._spilled[index], 0
        if self.live[index] > alive.bit_count():  # More is alive after it than before.
            alive = self._dataflow.liveness.after[index] & GPRS | self._spilled[index]
            results = self._dataflow.accesses[index].writes
        lines: dict[object, LiveLine] = {}
        for place in singles(alive & ~STACK_POINTER):
            if (origin := offset if place & results else self._finder.find_one(Holder(offset, place))) is not None:
                source = self._lines.user_line(origin)
                key = source[:2] if source else self._code.at(origin).opcode
                line = lines.get(key) or LiveLine(source, origin, 0, 0)
                held = bool(place & GPRS)
                lines[key] = replace(line, registers=line.registers + held, spilled=line.spilled + (not held))
        return tuple(sorted(lines.values(), key=lambda line: (-line.registers - line.spilled, line.origin)))

    def _for_words_of(self, values: Iterable[SpilledValue], found: Mapping[Places, Offset]) -> list[Offset]:
        words = reduce(or_, [self._stack.words[site.offset] for value in values for site in value.sites], 0)
        return [found[word] for word in singles(words) if word in found]

    @cached_property
    def _stack(self) -> Stack:
        stack = self._spills.stack
        assert stack is not None, "only asked for where there are spills"
        return stack

    @cached_property
    def _finder(self) -> OriginFinder:
        return OriginFinder(self._code, self._dataflow, self._spills.stack)

    @cached_property
    def _role_caps(self) -> dict[Offset, int]:
        return role_caps(self._code)

    @cached_property
    def _demand(self) -> list[int]:
        return [
            max(live, before.bit_count() + spilled.bit_count()) + self.reserved
            for live, before, spilled in zip(self.live, self._before, self._spilled, strict=True)
        ]

    @cached_property
    def _peaks(self) -> dict[Places, Offset]:
        """For each spilled word, where the demand is highest while it is in memory."""
        return self._first_spilled_at(sorted(self._code.index_of, key=self.demand_at, reverse=True))

    @cached_property
    def _crossed_calls(self) -> dict[Places, Offset]:
        """A callee with no frame of its own shares the caller's allocation. Any other may overwrite half the file."""
        return self._first_spilled_at(
            call.offset
            for call in self._code.calls
            if call.routine is None or self._stack.frame_of(call.routine.start) == call.routine.start
        )

    def _first_spilled_at(self, offsets: Iterable[Offset]) -> dict[Places, Offset]:
        """Return, for each spilled word, the first of the instructions at which it is only in memory."""
        first: dict[Places, Offset] = {}
        seen = 0
        for offset in offsets:
            if fresh := self._spilled[self._code.index_of[offset]] & ~seen:
                first.update(dict.fromkeys(singles(fresh), offset))
                seen |= fresh
        return first

    @cached_property
    def _spilled(self) -> list[Places]:
        if not self._spills.sites:
            return [0] * len(self.live)
        return [words for block in self._code.cfg.blocks for words in self._spilled_in(block)]

    @cached_property
    def _spill_words(self) -> Places:
        """One place for each register's worth, even of a word whose bytes are places of their own."""
        stores = [site.offset for site in self._spills.sites if site.op == "store"]
        return reduce(or_, [word & -word for store in stores for word in self._stack.words_of[store]], 0)

    def _spilled_in(self, block: Block) -> Iterator[Places]:
        """Yield, before each instruction, the words that will be reloaded and are in no register.

        STL [R1+0x24], R4           R4 is now a copy of the word, so the two count as one
        FADD R5, R4, R5
        LDG.E R4, [R2.64]           the copy is gone: from here on the word is only in memory
        """
        spills, stack, accesses = self._spills, self._stack, self._dataflow.accesses
        live_words, spill_words = stack.live_words, self._spill_words
        copies: dict[RegisterSet, Places] = {}
        holders = copied = 0  # All the registers in `copies`, and all the words.
        for index, instruction in enumerate(block.instructions, self._code.index_of[block.start]):
            if lost := holders & ~self._before[index]:
                holders, copied = _forget(copies, lost, 0)
            yield live_words[index] & spill_words & ~copied
            writes = accesses[index].writes
            if spills.site_at(instruction.offset):
                _forget(copies, writes, stack.words[instruction.offset])
                copies.update(stack.register_words(instruction.offset))
                holders, copied = _forget(copies, 0, 0)
            elif holders & writes:
                holders, copied = _forget(copies, writes, 0)


def _forget(copies: dict[RegisterSet, Places], registers: RegisterSet, words: Places) -> tuple[RegisterSet, Places]:
    """Drop the copies in these registers and of these words, and return the registers and words of the rest."""
    for register in [register for register, word in copies.items() if register & registers or word & words]:
        del copies[register]
    return sum(copies), reduce(or_, copies.values(), 0)
