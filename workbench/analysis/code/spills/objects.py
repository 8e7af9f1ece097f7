"""The variables in a stack frame, found by following the addresses that are made from the stack pointer."""

from collections import deque
from collections.abc import Iterator, Set
from dataclasses import dataclass

from ikp_wb.disasm.flow.cfg import is_call
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, describe
from ikp_wb.disasm.sass.register_access import operand_registers
from ikp_wb.disasm.sass.registers import GPRS, STACK_POINTER, UNIFORM_GPRS
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.spills.addresses import ADDITIONS, signed
from ikp_wb.workbench.analysis.code.spills.stack import Stack

_LONGEST_DERIVATION = 12


@dataclass(frozen=True, slots=True, order=True)
class StackObject:
    """Only its start shows in the code. It runs up to the next object, or to the spills."""

    frame: Offset
    start: int
    indexed: bool  # The function reads or writes it through the address, rather than only handing the address on.


def stack_objects(code: Function, dataflow: Dataflow, stack: Stack, unindexed: Set[Offset]) -> list[StackObject]:
    """Return the objects whose address is taken, lowest first. `unindexed` accesses reach one place each time."""
    seen: set[Offset] = set()
    objects = set()
    has_computed = any(access.slot is None and offset not in unindexed for offset, access in stack.by_offset.items())
    for instruction, access in zip(code.instructions, dataflow.accesses, strict=True):
        if not access.reads & STACK_POINTER or access.writes & STACK_POINTER or is_call(instruction):
            continue
        frame = stack.frame_of(instruction.offset)
        if direct := stack.by_offset.get(instruction.offset):
            if direct.slot is None:  # [R1+UR4]
                objects.add(StackObject(frame, 0, indexed=direct.offset not in unindexed))
        elif access.writes:
            # An address that is lost from sight, as when it is spilled, is taken to be behind the computed accesses.
            lost = StackObject(frame, max(0, _constant_added(instruction)), indexed=has_computed)
            objects.update(list(_derived(code, dataflow, frame, instruction, seen, unindexed)) or [lost])
    return sorted(objects)


def _derived(
    code: Function, dataflow: Dataflow, frame: Offset, taker: Instruction, seen: set[Offset], unindexed: Set[Offset]
) -> Iterator[StackObject]:
    """Follow an address through integer arithmetic, to where it is used."""
    pending = deque([(taker.offset, max(0, _constant_added(taker)), 0)])
    while pending:
        offset, start, steps = pending.popleft()
        address = dataflow.access(offset).writes & (GPRS | UNIFORM_GPRS)
        for use in dataflow.uses(offset, address):
            user = code.at(use)
            if _addresses_through(user, address, code.cubin.sm):
                yield StackObject(frame, start, indexed=use not in unindexed)
            elif is_call(user):
                yield StackObject(frame, start, indexed=False)
            elif describe(user.opcode).pipe in (Pipe.INTEGER, Pipe.UNIFORM) and use not in seen:
                seen.add(use)
                if steps < _LONGEST_DERIVATION:
                    pending.append((use, max(0, start + _constant_added(user)), steps + 1))


def _addresses_through(instruction: Instruction, address: int, sm: int) -> bool:
    if describe(instruction.opcode).space not in (Space.LOCAL, Space.GENERIC):
        return False
    operands = zip(instruction.operands, operand_registers(instruction, sm), strict=True)
    return any("[" in operand and registers & address for operand, registers in operands)


def _constant_added(instruction: Instruction) -> int:
    if instruction.opcode not in ADDITIONS:
        return 0
    return sum(signed(operand) for operand in instruction.operands if operand.startswith(("0x", "-0x")))
