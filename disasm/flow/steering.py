"""What an instruction does to which lanes of a warp run together."""

from enum import Enum, auto
from functools import cache

from ikp_wb.disasm.flow.cfg import falls_through, is_call, jump_targets
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe


class Steer(Enum):
    NONE = auto()
    FILLER = auto()
    OPEN = auto()  # Notes the active lanes, and names where they will join.
    JOIN = auto()
    GO_TO_JOIN = auto()  # Before Volta the join is a label, and lanes jump to it.
    BREAK = auto()
    MOVE_BARRIER = auto()
    WARP_SYNC = auto()
    COLLECTIVE = auto()  # Borrows the other lanes for a few instructions, then lets them go again.
    BARRIER = auto()  # Waits for other warps.
    YIELD = auto()  # Lets other lanes of the warp run, and a BSYNC pass without these.
    JUMP = auto()
    CALL = auto()
    RETURN = auto()
    EXIT = auto()
    TRAP = auto()


_BY_OPCODE = {
    opcode: steer
    for steer, opcodes in {
        Steer.FILLER: "NOP",
        Steer.OPEN: "BSSY SSY PBK PCNT",
        Steer.JOIN: "BSYNC",
        Steer.GO_TO_JOIN: "SYNC BRK CONT",
        Steer.BREAK: "BREAK",
        Steer.MOVE_BARRIER: "BMOV",
        Steer.WARP_SYNC: "WARPSYNC",
        Steer.BARRIER: "BAR UCGABAR_WAIT",
        Steer.YIELD: "YIELD NANOSLEEP",
    }.items()
    for opcode in opcodes.split()
}
_BY_TRAIT = {
    Trait.JUMP: Steer.JUMP,
    Trait.CALL: Steer.CALL,
    Trait.RETURN: Steer.RETURN,
    Trait.EXIT: Steer.EXIT,
    Trait.TRAP: Steer.TRAP,
}
_WARP_TESTS = frozenset(("DIV", "CONV"))  # They ask whether the warp is whole, which all its active lanes see alike.
_ALL_LANES = ("0xffffffff", "-0x1", "~URZ")


def steer_of(instruction: Instruction) -> Steer:
    steer = _steer_of(instruction.opcode)
    if steer is Steer.NONE:
        return steer
    if steer is Steer.WARP_SYNC and "COLLECTIVE" in instruction.modifiers:
        return Steer.COLLECTIVE
    if steer is Steer.BARRIER and "ARV" in instruction.modifiers:
        return Steer.NONE
    # Before Volta a call through a pointer is a jump, whose one known target is the return address.
    if is_call(instruction) or (is_indirect(instruction) and len(instruction.targets) == 1):
        return Steer.CALL
    return Steer.JUMP if steer is Steer.CALL else steer


def is_branch(instruction: Instruction) -> bool:
    """Whether it chooses between ways on: a conditional or indirect jump, or a guarded EXIT."""
    if jump_targets(instruction):
        return falls_through(instruction) or len(instruction.targets) > 1
    return steer_of(instruction) is Steer.EXIT and falls_through(instruction)


def is_indirect(instruction: Instruction) -> bool:
    return Trait.INDIRECT in describe(instruction.opcode).traits


def is_unanimous(instruction: Instruction) -> bool:
    """`BRA.U` is taken by all the active lanes or by none, whatever its predicate holds in each."""
    return steer_of(instruction) is Steer.JUMP and "U" in instruction.modifiers


def tests_convergence(instruction: Instruction) -> bool:
    return steer_of(instruction) is Steer.JUMP and not _WARP_TESTS.isdisjoint(instruction.modifiers)


def syncs_all_lanes(instruction: Instruction) -> bool:
    """Whether a WARPSYNC names every lane."""
    return "ALL" in instruction.modifiers or any(operand in _ALL_LANES for operand in instruction.operands)


def barrier_register(instruction: Instruction) -> str | None:
    """Return the convergence barrier that a BSSY, BSYNC or BREAK names. Before Volta there are none."""
    return next((operand for operand in instruction.operands if operand.startswith("B")), None)


def join_of(opener: Instruction) -> Offset | None:
    """A BSSY names the instruction after its BSYNC, whose register may differ; an SSY or PBK names the join itself."""
    if not opener.targets:
        return None
    return Offset(opener.targets[0] - 16) if barrier_register(opener) else opener.targets[0]


@cache
def _steer_of(opcode: str) -> Steer:
    traits = describe(opcode).traits
    return _BY_OPCODE.get(opcode) or next((steer for trait, steer in _BY_TRAIT.items() if trait in traits), Steer.NONE)
