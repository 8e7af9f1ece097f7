"""Where each instruction's inputs come from: all that its register numbers mean.

This is static single assignment, and not the dataflow's sets of reaching definitions, which grow with the square of a
function that rewrites a register under many branches.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from ikp_wb.disasm.flow.cfg import Block
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.register_access import access_of, operand_registers
from ikp_wb.disasm.sass.registers import ALL_REGISTERS, Access, RegisterSet, mask_of
from ikp_wb.workbench.analysis.code.dataflow.abi import ARGUMENTS
from ikp_wb.workbench.analysis.code.dataflow.chains import bits
from ikp_wb.workbench.analysis.code.dataflow.flow import local_callees
from ikp_wb.workbench.analysis.function import FunctionAnalysis

# A node is an instruction, by its index, or one of the merges, which are numbered after them. A value is a word of a
# node's result: the node times WORDS, plus the word's place. What a device function was handed is negative.
WORDS = 512
Value: TypeAlias = int
Input: TypeAlias = tuple[Value, ...]  # A value, then each guarded write that may have replaced it.
Point: TypeAlias = int  # An instruction's index, or the complement of a block's number.

_Places: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]  # Those read and those written, operand by operand.
_Held: TypeAlias = dict[int, Input]  # What each register holds.
_LONGEST_INPUT = 4


class Merge(NamedTuple):
    """Values that meet in one register: where paths join, or where a subroutine begins or returns."""

    points: tuple[Point, ...]  # Where it is, then where each input comes from.
    first: Input  # The inputs that come before it in `Wiring.order`.


@dataclass(frozen=True, slots=True)
class Wiring:
    inputs: list[list[Input]]  # Of each node.
    merges: dict[int, Merge] = field(default_factory=dict)
    order: list[int] = field(default_factory=list)  # The nodes, each after what it is first computed from.


def find_wiring(analysis: FunctionAnalysis) -> Wiring:
    return _Wirer(analysis).run()


class _Wirer:
    def __init__(self, analysis: FunctionAnalysis) -> None:
        code = self._code = analysis.code
        self._accesses, self._liveness = analysis.dataflow.accesses, analysis.dataflow.liveness
        self._callees = local_callees(code)
        self._places = _all_places(analysis, self._callees)
        leaves = code.info.kind == "device" or len(self._callees) < len(code.calls)
        self._always_live = ARGUMENTS if leaves else 0
        self._wiring = Wiring([[] for _ in code.instructions])
        self._held: dict[Point, _Held] = {}  # After each block, and before each call.
        self._unfinished: list[tuple[int, int]] = []  # Merges and their registers.
        self._writes = {
            b.start: reduce(or_, [self._accesses[i].writes for i in self._span(b)]) for b in code.cfg.blocks
        }
        self._callers: dict[int, list[Point]] = {routine.start: [] for routine in code.routines}
        self._returns: dict[int, list[Point]] = {routine.start: [] for routine in code.routines}
        for call, callees in self._callees.items():
            for callee in callees:
                self._callers[code.routines[callee].start].append(call)
        for block in code.cfg.blocks:
            if Trait.RETURN in describe(block.last.opcode).traits:
                self._returns[code.routine_of(block.start).start].append(~block.number)

    def run(self) -> Wiring:
        for block in _forward_order(self._code):
            held = self._entering(block)
            self._step_through(block, held)
            self._held[~block.number] = held
        for node, place in self._unfinished:
            sources = self._wiring.merges[node].points[1:]
            self._wiring.inputs[node] += [self._held[source].get(place, ()) for source in sources]
        return self._wiring

    def _span(self, block: Block) -> range:
        first = self._code.index_of[block.start]
        return range(first, first + len(block.instructions))

    def _entering(self, block: Block) -> _Held:
        code = self._code
        sources = [~code.cfg.by_start[start].number for start in block.predecessors] + self._callers.get(
            block.start, []
        )
        known = [self._held[source] for source in sources if source in self._held]
        if len(known) == len(sources) == 1 and block.start not in self._callers:
            return known[0].copy()
        live = self._liveness.before[code.index_of[block.start]] | self._always_live
        handed: _Held = (
            {place: (~place,) for place in bits(live)} if not block.number and code.info.kind == "device" else {}
        )
        held = known[0].copy() if known and block.start not in self._callers else handed.copy()
        changing = ALL_REGISTERS if block.start in self._callers and sources else 0
        if len(known) < len(sources):
            changing |= self._written_around(block)
        points = (~block.number, *sources)
        for place in bits(live):
            value = held.get(place)
            if changing >> place & 1 or any(other.get(place) != value for other in known[1:]):
                held[place] = self._merge(points, place, value or (), handed.get(place))
        return held

    def _written_around(self, block: Block) -> RegisterSet:
        loop = self._code.loops.innermost(block.start)
        if loop is None or loop.entries != (block.start,):
            return ALL_REGISTERS
        return reduce(or_, [self._writes[start] for start in loop.blocks])

    def _merge(self, points: tuple[Point, ...], place: int, first: Input, given: Input | None = None) -> Input:
        """Add a merge of what the register holds at `points`, and of what is `given`."""
        wiring = self._wiring
        node = len(wiring.inputs)
        wiring.inputs.append([given] if given else [])
        wiring.merges[node] = Merge(points, first)
        wiring.order.append(node)
        self._unfinished.append((node, place))
        return (node * WORDS,)

    def _step_through(self, block: Block, held: _Held) -> None:
        wiring = self._wiring
        for index in self._span(block):
            reads, writes = self._places[index]
            wiring.inputs[index] = [held.get(place, ()) for place in reads]
            wiring.order.append(index)
            if index in self._callees:
                self._call(index, held)
            elif self._accesses[index].kills:
                for value, place in enumerate(writes, index * WORDS):
                    held[place] = (value,)
            elif writes:
                live = self._liveness.before[index] | self._always_live
                for value, place in enumerate(writes, index * WORDS):
                    earlier = held.get(place, ()) if live >> place & 1 else ()
                    if len(earlier) == _LONGEST_INPUT:
                        earlier = self._merge((index,), place, earlier, earlier)
                    held[place] = (*earlier, value)

    def _call(self, index: int, held: _Held) -> None:
        self._held[index] = held.copy()
        returns = [end for callee in self._callees[index] for end in self._returns[self._code.routines[callee].start]]
        skipped = [index] if self._code.instructions[index].guard else []
        points = (index, *returns, *skipped)
        for place in bits(self._accesses[index].writes & (self._liveness.after[index] | self._always_live)):
            held[place] = self._merge(points, place, (index * WORDS,))


def _forward_order(code: Function) -> Iterator[Block]:
    """Yield every block, each after its predecessors but for those that close a loop."""
    by_start = code.cfg.by_start
    seen = set()
    for root in (*(routine.start for routine in code.routines), *by_start):
        finished = []
        stack = [] if root in seen else [(by_start[root], iter(by_start[root].successors))]
        seen.add(root)
        while stack:
            following = next((start for start in stack[-1][1] if start not in seen), None)
            if following is None:
                finished.append(stack.pop()[0])
            else:
                seen.add(following)
                stack.append((by_start[following], iter(by_start[following].successors)))
        yield from reversed(finished)


def _all_places(analysis: FunctionAnalysis, local_calls: Container[int]) -> list[_Places]:
    sm = analysis.code.cubin.sm
    known: dict[tuple[str, int], _Places] = {}
    places = []
    for index, (instruction, access) in enumerate(
        zip(analysis.code.instructions, analysis.dataflow.accesses, strict=True)
    ):
        if index in local_calls:  # Values go straight into the subroutine, and straight out of it.
            access = access_of(instruction, sm)
        elif not access.exact and describe(instruction.opcode).traits & (Trait.CALL | Trait.RETURN):
            # A cubin holds no signatures, so any of the argument registers may matter.
            access = replace(access, reads=access.reads | ARGUMENTS)
        key = instruction.text, access.reads
        places.append(known.get(key) or known.setdefault(key, _places(instruction, access, sm)))
    return places


def _places(instruction: Instruction, access: Access, sm: int) -> _Places:
    """Results come first among the operands. Registers that no operand names come last, in their own order."""
    named = mask_of(instruction.guard.register) if instruction.guard else 0
    reads: tuple[int, ...] = bits(named)
    writes: tuple[int, ...] = ()
    unwritten, in_results = access.writes, access.exact
    for registers in operand_registers(instruction, sm):
        if not registers:
            continue
        if in_results and not registers & ~unwritten:
            writes += bits(registers)
            unwritten ^= registers
        else:
            in_results = False
            reads += bits(registers)
            named |= registers
    return reads + bits(access.reads & ~named), writes + bits(unwritten)
