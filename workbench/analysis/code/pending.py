"""Which earlier instructions a warp may still be waiting for, at any point of a function."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe

_SCOREBOARD = re.compile(r"SB(\d)")


class Channel(IntEnum):
    """What a warp can wait on besides the scoreboards, which are channels 0 to 5."""

    BARRIER = 6
    FENCE = 7
    WARPGROUP_MMA = 8
    COPY_GROUP = 9  # The cp.async copies that the next LDGDEPBAR will stand for.
    STORE = 10  # Stores to global memory since the last load from it, which gave earlier ones time to complete.
    REDUCTION = 11  # Atomics with no result. Those on one address queue up, and outlast any load.


class Pending(NamedTuple):
    offset: Offset
    channel: int
    for_operands: bool = False  # It holds the scoreboard until its operands are read, not until its result is written.


def pending_before(code: Function, wanted: Collection[Offset]) -> "PendingSets":
    """Return what is outstanding on some path to each wanted instruction, loop back edges and calls included."""
    sets = PendingSets(code)
    callees = {call.offset: call.routine.start for call in code.calls if call.routine}
    at_entry = dict.fromkeys(code.cfg.by_start, 0)
    stale = set(at_entry)

    def reach(start: Offset, state: int) -> None:
        if state & ~at_entry[start]:
            at_entry[start] |= state
            stale.add(start)

    def run(block: Block) -> None:
        state = at_entry[block.start]
        for instruction in block.instructions:
            if instruction.offset in wanted:
                sets.before[instruction.offset] = state
            state = sets.after(instruction, state)
            if instruction.offset in callees:
                reach(callees[instruction.offset], state)
        for successor in block.successors:
            reach(successor, state)

    while stale:
        for block in code.cfg.blocks:
            if block.start in stale:
                stale.remove(block.start)
                run(block)
    return sets


class PendingSets:
    """Sets of Pending, as bits of an integer."""

    def __init__(self, code: Function) -> None:
        self.before: dict[Offset, int] = {}
        self._all: list[Pending] = []
        self._first_bit: dict[Offset, tuple[int, int]] = {}
        members: defaultdict[int, list[int]] = defaultdict(list)
        for instruction in code.instructions:
            if started := list(_starts(instruction)):
                self._first_bit[instruction.offset] = len(self._all), (1 << len(started)) - 1
                for pending in started:
                    members[pending.channel].append(len(self._all))
                    self._all.append(pending)
        self._masks = {channel: sum(1 << bit for bit in bits) for channel, bits in members.items()}

    def after(self, instruction: Instruction, state: int) -> int:
        for channel in _drains(instruction):
            state ^= state & self._masks.get(channel, 0)
        first, bits = self._first_bit.get(instruction.offset, (0, 0))
        return state | bits << first if bits else state

    def on(self, offset: Offset, channels: Collection[int]) -> list[Pending]:
        state = self.before[offset] & sum(self._masks.get(channel, 0) for channel in set(channels))
        found = []
        while state:
            bit = state.bit_length() - 1
            found.append(self._all[bit])
            state ^= 1 << bit
        return found[::-1]


def scoreboards_awaited(instruction: Instruction) -> tuple[int, ...]:
    """Return the wait mask's scoreboards, and those that a DEPBAR names."""
    boards = instruction.control.waits_on if instruction.control.wait_mask else ()
    if instruction.opcode != "DEPBAR":
        return boards
    named = _SCOREBOARD.findall(instruction.text) + re.findall(r"\d", instruction.text.partition("{")[2])
    return (*boards, *map(int, named))


def awaits_warpgroup(instruction: Instruction) -> bool:
    return instruction.opcode == "WARPGROUP" and "DEPBAR" in instruction.modifiers


def is_warpgroup_mma(instruction: Instruction) -> bool:
    return instruction.opcode.endswith("GMMA") and Trait.MMA in describe(instruction.opcode).traits


def leaves_none_pending(wait: Instruction) -> bool:
    """Whether a DEPBAR waits for everything: `DEPBAR.LE SB0, 0x2` lets two operations stay outstanding."""
    return wait.operands[1:2] in ((), ("0x0",))


def _blocks_at_barrier(instruction: Instruction) -> bool:
    return Trait.BARRIER in describe(instruction.opcode).traits and "ARV" not in instruction.mnemonic


@cache
def _global_access(opcode: str) -> Trait:
    """Return how the opcode reads or writes memory outside the SM. An asynchronous copy has waits of its own."""
    described = describe(opcode)
    is_outside = described.space in (Space.GLOBAL, Space.GENERIC, Space.TEXTURE) and Trait.ASYNC not in described.traits
    return described.traits & (Trait.LOAD | Trait.STORE | Trait.ATOMIC) if is_outside else Trait.NONE


def _starts(instruction: Instruction) -> Iterator[Pending]:
    offset, control = instruction.offset, instruction.control
    if control.write_scoreboard is not None:
        yield Pending(offset, control.write_scoreboard)
    if control.read_scoreboard is not None:
        yield Pending(offset, control.read_scoreboard, for_operands=True)
    if _blocks_at_barrier(instruction):
        yield Pending(offset, Channel.BARRIER)
    elif instruction.opcode == "MEMBAR":
        yield Pending(offset, Channel.FENCE)
    elif instruction.opcode == "LDGSTS":
        yield Pending(offset, Channel.COPY_GROUP)
    elif is_warpgroup_mma(instruction):
        yield Pending(offset, Channel.WARPGROUP_MMA)
    elif (traits := _global_access(instruction.opcode)) and Trait.LOAD not in traits:
        yield Pending(offset, Channel.REDUCTION if Trait.ATOMIC in traits else Channel.STORE)


def _drains(instruction: Instruction) -> Iterator[int]:
    # The wait mask holds whether or not the guard does; the instruction's own effect does not.
    if instruction.control.wait_mask:
        yield from instruction.control.waits_on
    if instruction.guard is not None:
        return
    if instruction.opcode == "DEPBAR" and leaves_none_pending(instruction):
        yield from scoreboards_awaited(instruction)
    elif awaits_warpgroup(instruction) and leaves_none_pending(instruction):
        yield Channel.WARPGROUP_MMA
    elif instruction.opcode == "LDGDEPBAR":
        yield Channel.COPY_GROUP
    elif instruction.opcode == "MEMBAR":
        yield from (Channel.FENCE, Channel.STORE, Channel.REDUCTION)
    elif Trait.LOAD in _global_access(instruction.opcode):
        yield Channel.STORE
    elif _blocks_at_barrier(instruction):
        yield Channel.BARRIER
