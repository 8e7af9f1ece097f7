"""What each instruction's results depend on, as far as lanes can differ.

A place is a bit: a register, SOURCE, a word of the stack that holds a spill, or a flag in a register.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_
from typing import NamedTuple

from ikp_wb.disasm.flow.steering import Steer, is_unanimous, steer_of
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import UNLISTED, Space, Trait, describe
from ikp_wb.disasm.sass.register_access import access_of, operand_registers, writes_some_lanes
from ikp_wb.disasm.sass.registers import ALL_REGISTERS, STACK_POINTER, UNIFORM_GPRS, UNIFORM_PREDICATES, Access, mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.abi import CALLEE_SAVED
from ikp_wb.workbench.analysis.code.dataflow.constants import Constants
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.spills import Spills
from ikp_wb.workbench.analysis.code.uniformity.causes import Source
from ikp_wb.workbench.analysis.code.uniformity.flags import FlagWords
from ikp_wb.workbench.analysis.code.uniformity.same_guard import is_read_only_under_its_guard
from ikp_wb.workbench.analysis.code.uniformity.used_bytes import unused_input
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph

SOURCE = ALL_REGISTERS + 1  # It always varies, and is read by whatever makes lanes differ out of nothing.
# A warp has one copy of each uniform register, so its lanes cannot see different values there.
PER_LANE_REGISTERS = ALL_REGISTERS & ~UNIFORM_GPRS & ~UNIFORM_PREDICATES

_SPECIAL_SOURCES = {
    "SR_TID.X": Source.THREAD_X,
    "SR_TID.Y": Source.THREAD_Y,
    "SR_TID.Z": Source.THREAD_Z,
    **dict.fromkeys(("SR_LANEID", "SR_EQMASK", "SR_LTMASK", "SR_LEMASK", "SR_GTMASK", "SR_GEMASK"), Source.LANE),
}
_SAME_FOR_THE_WARP = ("SRZ", "SR_CTAID", "SR_NTID", "SR_Cga", "SR_VIRT", "SR_SWIN", "SR_SMEMSZ", "SR_GpcLocalCgaId")
_VOLATILE = frozenset(("STRONG", "MMIO", "CV"))
_NOT_PLAIN = (
    Trait.UNKNOWN | Trait.UNSIZED | Trait.LOAD | Trait.PER_LANE | Trait.BROADCAST | Trait.MOVE | Trait.JUMP | Trait.CALL
)


class Step(NamedTuple):
    """Its writes vary if any of its reads does, and are uniform if none does."""

    reads: Places
    writes: Places
    source: Source | None = None


@dataclass(frozen=True, slots=True)
class Effects:
    steps: list[Step]  # By the instruction's index.
    calls: Mapping[int, Access]  # By node, all that a local call's callee does. The call's own step has none of it.
    live: list[Places]  # At each node's start.
    constants: Constants

    def with_steps(self, changed: Mapping[int, Step]) -> "Effects":
        return replace(self, steps=list(map(changed.get, range(len(self.steps)), self.steps)))


def find_effects(graph: WarpGraph, dataflow: Dataflow, spills: Spills) -> Effects:
    code = graph.code
    steps = list(_register_steps(code, dataflow, spills))
    all_words = in_subroutines = 0
    for offset, words, step in _spill_steps(spills):
        steps[code.index_of[offset]] = step
        all_words |= words
        in_subroutines |= words if graph.routine_of[graph.node_at(offset)] else 0
    flags = FlagWords(code.instructions, 1 << (all_words | SOURCE).bit_length())
    calls = {}
    for node in graph.callees:
        index = graph.spans[node][-1]
        access = dataflow.accesses[index]
        writes = access.writes & PER_LANE_REGISTERS
        reads, kills = flags.with_bits(access.reads | in_subroutines), flags.with_bits(access.kills & writes)
        calls[node] = Access(reads, flags.with_bits(writes | in_subroutines), kills)
        steps[index] = Step(access_of(graph.last(node), code.cubin.sm).reads, 0)
    for index, (reads, writes, source) in enumerate(steps if flags.registers else ()):
        if (reads | writes) & flags.registers:
            whole = flags.with_bits(reads), flags.with_bits(writes)
            steps[index] = Step(*flags.narrow(code.instructions[index]) or whole, source)
    live = [dataflow.liveness.before[span.start] & PER_LANE_REGISTERS | -SOURCE for span in graph.spans]
    return Effects(steps, calls, live, Constants(code, dataflow))


def written_by(graph: WarpGraph, effects: Effects, node: int) -> Places:
    span, call = graph.spans[node], effects.calls.get(node)
    return reduce(or_, [step.writes for step in effects.steps[span.start : span.stop]], call.writes if call else 0)


def _register_steps(code: Function, dataflow: Dataflow, spills: Spills) -> Iterator[Step]:
    has_frame = code.info.kind != "kernel" or bool(code.info.stack_bytes or spills.traffic)
    for instruction, access, live in zip(code.instructions, dataflow.accesses, dataflow.liveness.before, strict=True):
        reads, writes, source = access.reads, access.writes, None
        if not _is_plain(instruction.opcode):
            reads, writes, source = _special_step(instruction, access, code.cubin.sm, has_frame)
        elif instruction.opcode == "PRMT":
            reads &= ~unused_input(code, dataflow, instruction)
        # Lanes that a guard skips keep the old value, if anything still reads it.
        kept = access.writes & ~access.kills & live
        if kept and not is_read_only_under_its_guard(code, dataflow, instruction, kept):
            reads |= kept
        yield Step(reads | SOURCE if source else reads, writes & PER_LANE_REGISTERS, source)


@cache
def _is_plain(opcode: str) -> bool:
    return not describe(opcode).traits & _NOT_PLAIN


def _special_step(instruction: Instruction, access: Access, sm: int, has_frame: bool) -> Step:
    opcode = describe(instruction.opcode)
    guard = mask_of(instruction.guard.register) if instruction.guard else 0
    if instruction.opcode == UNLISTED:
        return Step(0, PER_LANE_REGISTERS, Source.UNKNOWN)
    if not opcode.known or (Trait.UNSIZED in opcode.traits and not access.exact):
        # Its operands' roles are a guess, unless nvdisasm has told them.
        return Step(0, access.writes if access.exact else access.reads & ~guard | access.writes, Source.UNKNOWN)
    if not access.exact:
        return Step(0, access.writes & ~STACK_POINTER, Source.CALL)
    if Trait.JUMP in opcode.traits and steer_of(instruction) is Steer.CALL:
        return Step(0, ALL_REGISTERS & ~CALLEE_SAVED & ~STACK_POINTER, Source.CALL)
    if Trait.JUMP in opcode.traits:
        return Step(0 if is_unanimous(instruction) else access.reads, 0)
    if Trait.BROADCAST in opcode.traits:
        return Step(guard, access.writes)
    if _is_broadcast_shuffle(instruction):
        return Step(guard | operand_registers(instruction, sm)[3], access.writes)
    source = _source(instruction, has_frame)
    # What a shuffle reads says nothing: the lanes of a butterfly reduction end up agreeing.
    return Step(0 if source is Source.SHUFFLE else access.reads, access.writes, source)


def _is_broadcast_shuffle(instruction: Instruction) -> bool:
    """With a width of 32 every lane that names the same lane gets the same value."""
    return instruction.mnemonic == "SHFL.IDX" and instruction.operands[4:] == ("0x1f",)


def _source(instruction: Instruction, has_frame: bool) -> Source | None:
    """Return why the result can differ between lanes whose operands agree."""
    opcode = describe(instruction.opcode)
    if Trait.MOVE in opcode.traits:
        return Source.LANE if writes_some_lanes(instruction) else None
    if instruction.opcode == "ELECT":
        return Source.ELECT
    if Trait.ATOMIC in opcode.traits:
        return Source.ATOMIC
    if special := next((operand for operand in instruction.operands if operand.startswith("SR")), None):
        return None if special.startswith(_SAME_FOR_THE_WARP) else _SPECIAL_SOURCES.get(special, Source.SPECIAL)
    if Trait.LOAD in opcode.traits and not _VOLATILE.isdisjoint(instruction.modifiers):
        return Source.VOLATILE
    if opcode.space is Space.GENERIC:
        return Source.GENERIC if has_frame else None
    # ptxas too takes an mbarrier's test as uniform where its operands are: it puts no join after such a wait.
    if Trait.PER_LANE not in opcode.traits or "PHASECHK" in instruction.modifiers:
        return None
    if Trait.CROSS_LANE in opcode.traits:
        return Source.MATRIX if opcode.traits & (Trait.MMA | Trait.LOAD) else Source.SHUFFLE
    return Source.LOCAL if opcode.space is Space.LOCAL else Source.PER_LANE


def _spill_steps(spills: Spills) -> Iterator[tuple[Offset, Places, Step]]:
    """Yield each spill's words and step. Only the compiler's mark rules out that a pointer reaches the slot."""
    if spills.stack is None or spills.evidence != "compiler":
        return
    for site in spills.sites:
        words, access = spills.stack.words[site.offset] << 1, spills.stack.by_offset[site.offset]
        reads, writes = (access.data, words) if site.op == "store" else (words, access.data)
        if guard := access.instruction.guard:
            reads |= mask_of(guard.register) | writes
        yield site.offset, words, Step(reads, writes)
