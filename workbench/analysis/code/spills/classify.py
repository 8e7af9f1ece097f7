"""Why each stack access is there.

ptxas lays a frame out in this order, which is all there is to go by where it has not marked its spills:

    [R1+0x00]   variables whose address is taken, and outgoing arguments
    [R1+0x40]   spills. Only these are ever loaded with .LU, "last use"
    above       the arguments that came in on the stack
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence, Set
from math import inf

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.abi import CALLEE_SAVED
from ikp_wb.workbench.analysis.code.spills.addresses import fixed_addresses
from ikp_wb.workbench.analysis.code.spills.model import TrafficKind
from ikp_wb.workbench.analysis.code.spills.objects import StackObject, stack_objects
from ikp_wb.workbench.analysis.code.spills.stack import Stack, StackAccess


def classify(code: Function, dataflow: Dataflow, stack: Stack, trig_blocks: Set[Offset]) -> dict[Offset, TrafficKind]:
    """Return the kind of each access. The compiler's marks decide what is a spill, wherever it writes them."""
    kinds = {offset: TrafficKind.SPILL for offset, access in stack.by_offset.items() if access.marked}

    def rest() -> list[StackAccess]:
        return [access for offset, access in stack.by_offset.items() if offset not in kinds]

    if not rest():
        return kinds
    fixed = fixed_addresses(code, dataflow, stack)
    objects = stack_objects(code, dataflow, stack, fixed.slots.keys() | fixed.handed_in)
    kinds |= dict.fromkeys(_callee_saved(code, dataflow, stack, rest()), TrafficKind.CALLEE_SAVED)
    kinds |= dict.fromkeys((*fixed.handed_in, *_passed_by_address(code, stack, rest())), TrafficKind.CALL_ARGUMENTS)
    if not code.cubin.marks_spills:
        kinds |= dict.fromkeys(_inferred_spills(code, stack, rest(), objects), TrafficKind.SPILL)
    for access in rest():
        if code.cfg.block_at(access.offset).start in trig_blocks:
            kinds[access.offset] = TrafficKind.MATH_SLOW_PATH
        elif (slot := fixed.slots.get(access.offset, access.slot)) is None:
            kinds[access.offset] = TrafficKind.ARRAY
        else:
            kinds[access.offset] = _variable_kind(code, stack, access, slot, objects)
    return kinds


def _callee_saved(code: Function, dataflow: Dataflow, stack: Stack, accesses: Sequence[StackAccess]) -> set[Offset]:
    """A save stores a register that the caller owns, as it came in; a restore loads it into the same register."""
    kernel_end = code.routines[0].end if code.info.kind == "kernel" else 0
    fixed = [
        access
        for access in accesses
        if access.slot is not None and access.data and not access.data & ~CALLEE_SAVED and access.offset >= kernel_end
    ]
    saves = {
        access.offset
        for access in fixed
        if access.op == "store"
        and stack.frame_of(access.offset) == code.routine_of(access.offset).start
        and dataflow.are_inputs(access.offset, access.data)
    }
    restores = {
        access.offset
        for access in fixed
        if access.op == "load" and (stores := stack.stores_reaching(access.offset)) and saves.issuperset(stores)
    }
    return saves | restores


def _passed_by_address(code: Function, stack: Stack, accesses: Sequence[StackAccess]) -> Iterator[Offset]:
    """ptxas can turn a pointer argument into a fixed address in the kernel's frame.

    Spills cross a call too, and are told apart by lying in the spills' part of the frame, or by a subroutine of
    ptxas's own, which takes no pointers.
    """
    if len(code.routines) == 1:
        return
    spills_from = {frame: _lowest_last_use(fixed) for frame, fixed in _by_frame(stack, accesses).items()}
    candidates = {
        access.offset: access
        for access in accesses
        if access.slot is not None
        and access.slot < spills_from[stack.frame_of(access.offset)]
        and not code.routine_of(access.offset).is_builtin
    }
    for load in (offset for offset, access in candidates.items() if access.op == "load"):
        stores = candidates.keys() & stack.near_stores(load)[0]
        if stores and code.routine_of(load) not in map(code.routine_of, stores):
            yield from (load, *stores)


def _by_frame(stack: Stack, accesses: Sequence[StackAccess]) -> dict[Offset, list[StackAccess]]:
    """Return each frame's accesses at fixed addresses."""
    frames: dict[Offset, list[StackAccess]] = {}
    for access in accesses:
        if access.slot is not None:
            frames.setdefault(stack.frame_of(access.offset), []).append(access)
    return frames


def _lowest_last_use(fixed: Sequence[StackAccess]) -> float:
    """Only spills are loaded with .LU, so no variable lies at or above the lowest address that is."""
    return min((access.slot or 0 for access in fixed if "LU" in access.instruction.modifiers), default=inf)


def _inferred_spills(
    code: Function, stack: Stack, accesses: Sequence[StackAccess], objects: Sequence[StackObject]
) -> Iterator[Offset]:
    """A spill has a fixed address, and lies above its frame's variables: ptxas lays those out first."""
    own = [access for access in accesses if not _is_incoming_argument(code, access)]
    for frame, fixed in _by_frame(stack, own).items():
        starts = [each.start for each in objects if each.frame == frame]
        floor = _first_spill_slot(stack, fixed, starts) if starts or _calls_out(code) else 0
        for access in fixed:
            if (access.slot or 0) >= floor and (access.op == "store" or stack.is_paired(access)):
                yield access.offset


def _first_spill_slot(stack: Stack, fixed: Sequence[StackAccess], object_starts: Sequence[int]) -> float:
    """Return the address in a frame where its variables and outgoing arguments end."""
    ceiling = _lowest_last_use(fixed)
    if object_starts and ceiling == inf:
        return ceiling  # An array's last words can look just like spills, and are the likelier of the two.
    # A store that no load at a fixed address reads is nearly always a variable's.
    ends = [(each.slot or 0) + each.bytes for each in fixed if not stack.is_paired(each) or _stores_unsigned_part(each)]
    return max((end for end in (*ends, *(start + 1 for start in object_starts)) if end <= ceiling), default=0)


def _stores_unsigned_part(access: StackAccess) -> bool:
    """ptxas spills part of a register with STL.S16, and stores a variable's bytes with STL.U8 and STL.U16."""
    return access.op == "store" and not {"U8", "U16"}.isdisjoint(access.instruction.modifiers)


def _calls_out(code: Function) -> bool:
    return any(call.routine is None for call in code.calls)


def _is_incoming_argument(code: Function, access: StackAccess) -> bool:
    """What does not fit in registers lies just above a function's own frame."""
    return access.op == "load" and code.info.kind == "device" and (access.slot or 0) >= code.info.stack_bytes


def _variable_kind(
    code: Function, stack: Stack, access: StackAccess, slot: int, objects: Sequence[StackObject]
) -> TrafficKind:
    frame = stack.frame_of(access.offset)
    below = bisect_right(objects, StackObject(frame, slot, indexed=True))
    holder = objects[below - 1] if below and objects[below - 1].frame == frame else None
    if _is_incoming_argument(code, access):
        return TrafficKind.CALL_ARGUMENTS
    if holder and holder.indexed:
        return TrafficKind.ARRAY
    is_handed_on = code.calls and (holder or not stack.is_paired(access))
    return TrafficKind.CALL_ARGUMENTS if is_handed_on else TrafficKind.VARIABLE
