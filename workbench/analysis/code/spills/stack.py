"""A function's stack accesses, and which stores each load can read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Literal, NamedTuple

from msgspec import Struct

from ikp_wb.disasm.flow.cfg import is_call
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.disasm.sass.operand_widths import access_bytes
from ikp_wb.disasm.sass.register_access import access_of, copied_register, operand_registers
from ikp_wb.disasm.sass.registers import (
    ALL_REGISTERS,
    GPRS,
    PREDICATES,
    STACK_POINTER,
    UNIFORM_GPRS,
    UNIFORM_PREDICATES,
    Access,
    RegisterSet,
    mask_of,
    singles,
)
from ikp_wb.workbench.analysis.code.dataflow import Dataflow, offsets_of
from ikp_wb.workbench.analysis.code.dataflow.chains import Chains, bits
from ikp_wb.workbench.analysis.code.dataflow.flow import Flow
from ikp_wb.workbench.analysis.code.dataflow.liveness import find_liveness
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places

Op = Literal["store", "load"]

_FIXED_ADDRESS = re.compile(r"\[(\w+)(?:\+(-?0x[0-9a-f]+))?\]")
_WORD = 4


class StackAccess(Struct, frozen=True):
    instruction: Instruction
    op: Op
    space: Space
    bytes: int
    slot: int | None  # None where the address is computed.
    data: RegisterSet
    address: RegisterSet
    marked: bool  # As a spill, by the compiler.

    @property
    def offset(self) -> Offset:
        return self.instruction.offset


def stack_accesses(code: Function) -> list[StackAccess]:
    """Return every load and store of local memory, and the spills to shared memory."""
    marks = frozenset(code.info.spill_offsets)
    found = [
        (instruction, *moves)
        for instruction in code.instructions
        if (moves := _moves(instruction.opcode)) and (moves[1] is Space.LOCAL or instruction.offset in marks)
    ]
    bases = _frame_pointers(code) if found else {}
    return [
        _stack_access(each, op, space, each.offset in marks, bases.get(each.offset, STACK_POINTER), code.cubin.sm)
        for each, op, space in found
    ]


def _frame_pointers(code: Function) -> dict[Offset, RegisterSet]:
    """Return the registers that point at the frame, wherever that is not R1 alone.

    A routine that calls `alloca` first copies R1, then moves R1 by a register's worth, and at last copies it back.
    """
    bases: dict[Offset, RegisterSet] = {}
    moving = {code.routine_of(each.offset) for each in code.instructions if _allocates(each, code.cubin.sm)}
    for routine in moving:
        copy, current = 0, STACK_POINTER
        for instruction in code.instructions[code.index_of[routine.start] : code.index_of.get(routine.end)]:
            source = copied_register(instruction)
            if source == STACK_POINTER and not copy:
                copy = mask_of(instruction.operands[0])
            elif _allocates(instruction, code.cubin.sm):
                current = 0
            elif source and source == copy and instruction.operands[0] == "R1":
                current = STACK_POINTER
            bases[instruction.offset] = copy | current
    return bases


def _allocates(instruction: Instruction, sm: int) -> bool:
    if instruction.operands[:1] != ("R1",):
        return False
    reads = access_of(instruction, sm).reads & (GPRS | UNIFORM_GPRS)
    return bool(reads & STACK_POINTER and reads & ~STACK_POINTER)


@cache
def _moves(opcode: str) -> tuple[Op, Space] | None:
    described = describe(opcode)
    if described.space not in (Space.LOCAL, Space.SHARED) or not described.traits & (Trait.LOAD | Trait.STORE):
        return None
    return "store" if Trait.STORE in described.traits else "load", described.space


def _stack_access(
    instruction: Instruction, op: Op, space: Space, marked: bool, bases: RegisterSet, sm: int
) -> StackAccess:
    data = address = 0
    slot = None
    for operand, registers in zip(instruction.operands, operand_registers(instruction, sm), strict=True):
        if "[" not in operand:
            data |= registers
            continue
        address = registers
        # Spills to shared memory have a base register of their own.
        if (fixed := _FIXED_ADDRESS.search(operand)) and (marked or mask_of(fixed[1]) & bases):
            slot = int(fixed[2] or "0", 16)
    if marked and slot is None:
        slot = int(found[0], 16) if (found := re.search(r"0x\w+(?=\])", instruction.text)) else 0
    return StackAccess(instruction, op, space, access_bytes(instruction.modifiers), slot, data, address, marked)


class _Word(NamedTuple):
    frame: Offset
    space: Space
    address: int


class Stack:
    """Dataflow over the words at fixed addresses.

    A word is a place, numbered above the registers; where any access takes part of it, each of its bytes is one.
    """

    def __init__(self, code: Function, dataflow: Dataflow, accesses: Sequence[StackAccess]) -> None:
        self._code = code
        self._dataflow = dataflow
        self.by_offset = {access.offset: access for access in accesses}
        self._framed = {
            code.routine_of(instruction.offset).start
            for instruction, access in zip(code.instructions, dataflow.accesses, strict=True)
            if access.writes & STACK_POINTER and not is_call(instruction)
        }
        fixed = [access for access in accesses if access.slot is not None]
        self._split = {word for access in fixed if access.bytes < _WORD for word, _ in self._bytes_by_word(access)}
        self._numbers: dict[tuple[_Word, int], Places] = {}
        # Of each access at a fixed address: its words one by one, lowest first, and all together.
        self.words_of = {access.offset: tuple(self._words(access)) for access in fixed}
        self.words = {offset: sum(words) for offset, words in self.words_of.items()}
        self._flow = Flow(code, self._accesses(), self._private())
        self._chains = Chains(self._flow)

    def frame_of(self, offset: Offset) -> Offset:
        """Return the start of the routine whose frame R1 points at. Most subroutines use part of the kernel's."""
        start = self._code.routine_of(offset).start
        return start if start in self._framed else self._code.routines[0].start

    def stores_reaching(self, load: Offset, words: Places | None = None, most: int | None = None) -> tuple[Offset, ...]:
        """Return the stores whose data a load can read; with `most`, only so many for each word, the nearest."""
        index, places = self._code.index_of[load], bits(self.words[load] if words is None else words)
        return offsets_of(self._code, [self._chains.definitions(index, place, most) for place in places])

    def near_stores(self, load: Offset) -> tuple[tuple[Offset, ...], bool]:
        """Return the same, and whether that is all: where lists would grow faster than the code, the far ones go."""
        index, chains = self._code.index_of[load], self._chains
        links = [chains.definitions(index, place, chains.limit(place)) for place in bits(self.words[load])]
        return offsets_of(self._code, links), all(each.complete for each in links)

    @cached_property
    def partners(self) -> Mapping[Offset, Sequence[Offset]]:
        """For each access, enough of those that it reaches or is reached by to connect it to all of them."""
        found: dict[Offset, list[Offset]] = {}
        for place in self._numbers.values():
            for pair in self._chains.spanning_links(place.bit_length() - 1):
                load, store = (self._code.instructions[index].offset for index in pair)
                found.setdefault(load, []).append(store)
                found.setdefault(store, []).append(load)
        return found

    def is_paired(self, access: StackAccess) -> bool:
        """Return whether a store reaches some load at a fixed address, or some store reaches a load."""
        return access.offset in self.partners

    def register_words(self, offset: Offset) -> list[tuple[RegisterSet, Places]]:
        """Return each data register of an access with the word that it goes to or comes from."""
        return list(zip(singles(self.by_offset[offset].data), self.words_of[offset], strict=False))

    @cached_property
    def live_words(self) -> list[Places]:
        """The words that will still be read, before each instruction."""
        return find_liveness(self._flow, starts_empty=True).before

    def _words(self, access: StackAccess) -> Iterator[Places]:
        for word, covered in self._bytes_by_word(access):
            pieces = covered if word in self._split else (0,)
            yield sum(self._place(word, piece) for piece in pieces)

    def _bytes_by_word(self, access: StackAccess) -> Iterator[tuple[_Word, range]]:
        first, frame = access.slot or 0, self.frame_of(access.offset)
        for address in range(first, first + access.bytes, _WORD):
            within = address % _WORD
            yield _Word(frame, access.space, address - within), range(within, within + min(access.bytes, _WORD))

    def _place(self, word: _Word, piece: int) -> Places:
        return self._numbers.setdefault((word, piece), (ALL_REGISTERS + 1) << len(self._numbers))

    def _accesses(self) -> list[Access]:
        """Writes of predicates stay in, since they decide whether two guards mean the same."""
        predicates = PREDICATES | UNIFORM_PREDICATES
        writing = cache(lambda written: Access(0, written, 0))
        result = [writing(access.writes & predicates) for access in self._dataflow.accesses]
        for offset, words in self.words.items():
            access = self.by_offset[offset]
            stored = Access(0, words, 0 if access.instruction.guard else words)
            result[self._code.index_of[offset]] = stored if access.op == "store" else Access(words, 0, 0)
        return result

    def _private(self) -> Places:
        called = {routine.start for routine, calls in self._code.calls_to.items() if calls}
        called.update(routine.start for routine in self._code.routines[1:])
        return sum(place for (word, _), place in self._numbers.items() if word.frame in called)
