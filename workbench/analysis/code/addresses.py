"""Where an access's address comes from, and how it steps from lane to lane."""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from math import gcd
from typing import NamedTuple

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.disasm.sass.registers import GPRS, UNIFORM_GPRS, RegisterSet, mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.terms import and_mask, constant, terms_of

_LONGEST_SLICE = 200
_MOST_STEPS = 80  # Of the search for one address's layout.
_MOST_WRITERS = 8
_ADDRESS = re.compile(r"\[([^][]*)\]$")
_THREAD_AXES = {"SR_TID.X": 0, "SR_LANEID": 0, "SR_TID.Y": 1, "SR_TID.Z": 2}
_FAR = 1 << 14  # A warp's indexes seldom cross a multiple of this.
_VALUES = GPRS | UNIFORM_GPRS


class Address(NamedTuple):
    """Two accesses with the same `base` are `displacement`s apart."""

    base: tuple[tuple[str, ...], tuple[Offset, ...]]  # Its registers, and the instructions that set them.
    displacement: int


class Origins(NamedTuple):
    """What a value is computed from. The search stops at loads."""

    instructions: frozenset[Offset]
    block_axes: frozenset[int]  # 0 for blockIdx.x.
    thread_axes: frozenset[int]
    loads: frozenset[Offset]  # From any memory but the constant banks.
    complete: bool  # False if the search was cut off, or reached a function's arguments.


class Layout(NamedTuple):
    stride: int | None  # Bytes from one threadIdx.x to the next; None if unknown.
    multiple: int  # Every address is the pointer plus a multiple of this; 0 if it is the pointer alone.


_UNKNOWN = Layout(None, 1)


def is_global(instruction: Instruction) -> bool:
    """A generic access counts too: the compiler uses one wherever it cannot tell where a pointer leads."""
    return _is_global(instruction.opcode)


@cache
def _is_global(name: str) -> bool:
    opcode = describe(name)
    return opcode.space in (Space.GLOBAL, Space.GENERIC) and bool(opcode.traits & (Trait.LOAD | Trait.STORE))


def is_global_load(instruction: Instruction) -> bool:
    return _is_global(instruction.opcode) and describe(instruction.opcode).traits & ~Trait.PER_LANE == Trait.LOAD


def is_global_store(instruction: Instruction) -> bool:
    return _is_global(instruction.opcode) and describe(instruction.opcode).traits == Trait.STORE


def is_atomic(instruction: Instruction) -> bool:
    return _is_atomic(instruction.opcode)


@cache
def _is_atomic(opcode: str) -> bool:
    return Trait.ATOMIC in (traits := describe(opcode).traits) and Trait.ASYNC not in traits


def is_volatile(instruction: Instruction) -> bool:
    """Whether a global access is volatile, or ordered among threads. SASS does not mark a shared one."""
    return "STRONG" in instruction.modifiers or "MMIO" in instruction.modifiers


def address_terms(instruction: Instruction) -> list[str]:
    """Return what the brackets add up: `["R2.64", "0x10"]`. Of a copy's two addresses, the source."""
    found = next(filter(None, map(_ADDRESS.search, reversed(instruction.operands))), None)
    return found[1].split("+") if found else []


def register_of(term: str) -> RegisterSet:
    """Return the register that an operand names, or the low one of its pair."""
    return mask_of(term.lstrip("-~|").partition(".")[0].rstrip("|"))


def _factors(term: str) -> tuple[str, ...]:
    """From sm_75 to sm_89, a shared access may scale its own index, as in `LDS R0, [R2.X4]`."""
    register, _, scale = term.partition(".X")
    return (register, hex(int(scale))) if scale.isdigit() else (term,)


class Addresses:
    def __init__(self, code: Function, dataflow: Dataflow) -> None:
        self._code = code
        self._dataflow = dataflow
        self._inputs: dict[Offset, tuple[Offset, ...]] = {}
        self._origins: dict[tuple[Offset, ...], Origins] = {}
        self._steps_left = 0

    def of(self, access: Offset) -> Address:
        terms = address_terms(self._code.at(access))
        names = tuple(term for term in terms if register_of(term))
        writers = self._dataflow.definitions(access, sum(set(map(register_of, names))), _MOST_WRITERS)
        return Address((names, writers), sum(int(term, 16) for term in terms if constant(term)))

    def origins(self, access: Offset) -> Origins:
        return self.origins_of(self.of(access).base[1])

    def origins_of(self, writers: tuple[Offset, ...]) -> Origins:
        """Return what the results of those instructions are computed from."""
        if writers not in self._origins:
            found = self._slice(writers, through_loads=False)
            special = {operand for offset in found for operand in self._code.at(offset).operands[1:2]}
            self._origins[writers] = Origins(
                frozenset(found),
                frozenset(axis for axis, name in enumerate("XYZ") if f"SR_CTAID.{name}" in special),
                frozenset(axis for name, axis in _THREAD_AXES.items() if name in special),
                frozenset(filter(self._loads, found)),
                len(found) < _LONGEST_SLICE and self._code.info.kind == "kernel",
            )
        return self._origins[writers]

    def behind(self, writers: Iterable[Offset]) -> set[Offset]:
        """Return the instructions that lead to those, going on through the address of each load."""
        return self._slice(writers, through_loads=True)

    def loads_behind(self, access: Offset) -> list[Offset]:
        """Return the global loads whose data the address depends on."""
        return [each for each in self.behind(self.of(access).base[1]) if is_global_load(self._code.at(each))]

    def inputs(self, offset: Offset) -> tuple[Offset, ...]:
        """Return the instructions that compute this one's operands, leaving predicates aside."""
        if offset not in self._inputs:
            read = self._dataflow.access(offset).reads & _VALUES
            self._inputs[offset] = self._dataflow.definitions(offset, read, _MOST_WRITERS)
        return self._inputs[offset]

    def layout(self, access: Offset) -> Layout:
        self._steps_left = _MOST_STEPS
        terms = [_factors(term) for term in address_terms(self._code.at(access)) if register_of(term)]
        return self._sum(access, terms, (), scaled=False)

    def _slice(self, writers: Iterable[Offset], *, through_loads: bool) -> set[Offset]:
        pending = deque(writers)
        seen = set(pending)
        while pending and len(seen) < _LONGEST_SLICE:
            writer = pending.popleft()
            if through_loads or not self._loads(writer):
                fresh = [offset for offset in self.inputs(writer) if offset not in seen]
                seen.update(fresh)
                pending += fresh
        return seen

    def _loads(self, offset: Offset) -> bool:
        opcode = describe(self._code.at(offset).opcode)
        return Trait.LOAD in opcode.traits and opcode.space is not Space.CONSTANT

    @cached_property
    def strides_by_grid(self) -> bool:
        """Whether a loop steps an index by something made from gridDim.x, as a grid-stride loop does."""
        code, sm = self._code, self._code.cubin.sm
        grid_dim_x = f"c[0x0][{0x370 if sm >= 100 else 0xC if sm >= 70 else 0x14:#x}]"
        return self.strides_by({each.offset for each in code.instructions if grid_dim_x in each.text})

    def strides_by(self, readers: set[Offset]) -> bool:
        """Whether a loop steps an index by something made from what those instructions read."""
        code = self._code
        tests = (each.offset for each in code.instructions if each.opcode.endswith("ISETP"))
        tests_in_loops = [test for test in tests if code.loop_at(test)] if readers else []
        steps = (at for test in tests_in_loops for at in self.inputs(test) if code.loop_at(at))
        return any(self._steps_by(step, readers) for step in steps)

    def _steps_by(self, step: Offset, readers: set[Offset]) -> bool:
        """Whether the instruction's result leads back to itself, and has one of the readers behind it."""
        behind = self._slice(self.inputs(step), through_loads=False)
        return step in behind and not readers.isdisjoint(behind)

    def _sum(self, at: Offset, terms: Sequence[tuple[str, ...]], path: tuple[Offset, ...], *, scaled: bool) -> Layout:
        products = [self._product(at, term, path, scaled=scaled) for term in terms]
        strides = [each.stride for each in products if each.stride is not None]
        return Layout(
            sum(strides) if len(strides) == len(products) else None, gcd(*(each.multiple for each in products))
        )

    def _product(self, at: Offset, factors: tuple[str, ...], path: tuple[Offset, ...], *, scaled: bool) -> Layout:
        scale, variables = 1, []
        for factor in factors:
            if (value := constant(factor)) is None:
                variables.append(factor)
            else:
                scale *= value - (value >> 31 << 32)
        if not variables or not scale:
            return Layout(0, abs(scale))
        parts = [self._operand(at, each, path, scaled=scaled or scale != 1 or len(variables) > 1) for each in variables]
        if len(parts) > 1:
            uniform = all(part.stride == 0 for part in parts)
            return Layout(0 if uniform else None, parts[0].multiple * parts[1].multiple)
        stride, multiple = parts[0]
        return Layout(None if stride is None else stride * scale, multiple * abs(scale))

    def _operand(self, at: Offset, operand: str, path: tuple[Offset, ...], *, scaled: bool) -> Layout:
        """An index is scaled by its element's size, so an unscaled argument is taken for the pointer."""
        register = register_of(operand)
        if not register:
            return Layout(0, int(scaled))
        self._steps_left -= 1
        writers = self._dataflow.definitions(at, register, _MOST_WRITERS)
        if not writers or self._steps_left < 0:
            return _UNKNOWN
        # A loop's counter meets its own step again, which adds nothing new.
        found = [self._result(writer, path, scaled=scaled) for writer in writers if writer not in path]
        strides = {each.stride for each in found} - {0}
        stride = 0 if not strides or register & UNIFORM_GPRS else strides.pop() if len(strides) == 1 else None
        if stride and operand.startswith("-"):
            stride = -stride
        return Layout(stride, gcd(*(each.multiple for each in found)))

    def _result(self, writer: Offset, path: tuple[Offset, ...], *, scaled: bool) -> Layout:
        instruction = self._code.at(writer)
        if instruction.opcode in ("S2R", "S2UR"):
            name = instruction.operands[-1]
            return Layout(int(name in ("SR_TID.X", "SR_LANEID")), 1)
        if (terms := terms_of(instruction)) is not None:
            return self._sum(writer, terms, (*path, writer), scaled=scaled)
        if mask := and_mask(instruction):
            lowest = mask & -mask
            if lowest >= _FAR:
                return Layout(0, lowest)
            # A wrap-around at a large power of two leaves neighbours as far apart as they were.
            wraps = (mask | lowest - 1) % _FAR == _FAR - 1
            inner = self._operand(writer, instruction.operands[1], (*path, writer), scaled=True) if wraps else _UNKNOWN
            return Layout(
                inner.stride if inner.multiple % lowest == 0 else None, max(lowest, inner.multiple & -inner.multiple)
            )
        is_pointer = not scaled and self._loads(writer)
        return Layout(None, 0) if is_pointer else _UNKNOWN
