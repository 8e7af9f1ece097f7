"""Basic blocks and the edges between them."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cache, cached_property
from itertools import pairwise

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe


class EdgeKind(StrEnum):
    TAKEN = "taken"
    FALL_THROUGH = "fall-through"


class Edge(Struct, frozen=True):
    source: Offset  # Both are the starts of blocks.
    target: Offset
    kind: EdgeKind


class Block(Struct, frozen=True, eq=False):
    start: Offset
    end: Offset  # After its last instruction.
    number: int  # Its place in `Cfg.blocks`; views call it B<number>.
    instructions: tuple[Instruction, ...]
    offsets: tuple[Offset, ...]
    successors: tuple[Offset, ...]  # Branch targets, then the fall-through.
    predecessors: tuple[Offset, ...]

    @property
    def last(self) -> Instruction:
        return self.instructions[-1]

    @property
    def leaves(self) -> bool:
        """Whether some lanes can exit or return at its end."""
        return not self.successors or _traits(self.last.opcode).leaves


class Cfg:
    """A call has no edge to its callee and does not end its block, so each routine is a graph of its own."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = tuple(blocks)
        self.by_start = {block.start: block for block in blocks}
        self._starts = list(self.by_start)

    def block_at(self, offset: int) -> Block:
        """Return the block that holds `offset`; padding counts as the last block's."""
        return self.blocks[bisect_right(self._starts, offset, 1) - 1]

    @cached_property
    def edges(self) -> tuple[Edge, ...]:
        return tuple(
            Edge(block.start, target, EdgeKind.TAKEN if target in jump_targets(block.last) else EdgeKind.FALL_THROUGH)
            for block in self.blocks
            for target in block.successors
        )


def build_cfg(instructions: Sequence[Instruction], entries: Iterable[Offset] = (), instruction_bytes: int = 16) -> Cfg:
    """Return the graph of one section's instructions. `entries` are the starts of its subroutines."""
    offsets = tuple([instruction.offset for instruction in instructions])
    index_of = {offset: index for index, offset in enumerate(offsets)}
    routine_starts = {index_of[entry] for entry in entries if entry in index_of} | {0, len(instructions)}
    leaders = set(routine_starts)
    for index, instruction in enumerate(instructions):
        if _traits(instruction.opcode) is not _GOES_ON and _ends_block(instruction):
            leaders.add(index + 1)
            leaders.update(index_of[target] for target in jump_targets(instruction) if target in index_of)
    spans = list(pairwise(sorted(leaders)))
    successors: dict[Offset, tuple[Offset, ...]] = {}
    predecessors: dict[Offset, list[Offset]] = {instructions[first].offset: [] for first, _ in spans}
    for first, after in spans:
        start, last = instructions[first].offset, instructions[after - 1]
        targets = [target for target in jump_targets(last) if target in index_of]
        # A routine that ends in a trap, or in a call that never returns, does not run on into the next.
        if falls_through(last) and after not in routine_starts:
            targets.append(instructions[after].offset)
        successors[start] = tuple(dict.fromkeys(targets))
        for target in successors[start]:
            predecessors[target].append(start)
    blocks = []
    for number, (first, after) in enumerate(spans):
        body = tuple(instructions[first:after])
        start, end = body[0].offset, Offset(body[-1].offset + instruction_bytes)
        blocks.append(
            Block(start, end, number, body, offsets[first:after], successors[start], tuple(predecessors[start]))
        )
    return Cfg(blocks)


def jump_targets(instruction: Instruction) -> tuple[Offset, ...]:
    """Return where the instruction can jump to. A BSSY names a label too, but goes nowhere."""
    traits = _traits(instruction.opcode)
    # sm_80 uses a CALL to a label as a plain jump.
    return instruction.targets if traits.jumps or traits.calls else ()


def is_call(instruction: Instruction) -> bool:
    return _traits(instruction.opcode).calls and not instruction.targets


def falls_through(instruction: Instruction) -> bool:
    """Return whether some lanes can go on to the next instruction."""
    if not _ends_block(instruction) or instruction.guard is not None:
        return True
    # `BRA.U UP0, L` and `BRA.DIV L` are conditional with no guard.
    if {"DIV", "CONV"}.intersection(instruction.modifiers):
        return True
    return any(operand.lstrip("!U").startswith(("P", "CC.")) for operand in instruction.operands)


class _Flow(Struct, frozen=True):
    jumps: bool
    calls: bool
    leaves: bool


_GOES_ON = _Flow(jumps=False, calls=False, leaves=False)


@cache
def _traits(opcode: str) -> _Flow:
    traits = describe(opcode).traits
    flow = _Flow(Trait.JUMP in traits, Trait.CALL in traits, bool(traits & (Trait.EXIT | Trait.RETURN)))
    return _GOES_ON if flow == _GOES_ON else flow


def _ends_block(instruction: Instruction) -> bool:
    traits = _traits(instruction.opcode)
    return traits.jumps or traits.leaves or (traits.calls and bool(instruction.targets))
