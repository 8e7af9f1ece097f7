"""What stops varying when blockDim.x is a multiple of 32.

A warp then lies in one row of its block: threadIdx.y and .z are uniform, and threadIdx.x differs only in its low five
bits. The number of such bits, a value's width, is followed until a shift, a mask or a comparison drops them all.

    S2R R0, SR_TID.X                    width 5
    LEA R0, R0, UR4, 0x2                width 7, if UR4 is a multiple of 128: the sum cannot carry out of those bits
    SHF.R.U32.HI R0, RZ, 0x7, R0        width 0, so it is the same in every lane

At an instruction that the bits cannot be followed through, the lanes *show*: its result differs like any other.
"""

from collections.abc import Collection
from functools import cached_property

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.register_access import operand_registers
from ikp_wb.disasm.sass.registers import GPRS, RegisterSet, mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.terms import (
    Terms,
    and_mask,
    constant,
    low_bits,
    shift_right,
    shift_right_and_add,
    terms_of,
)
from ikp_wb.workbench.analysis.code.quotients import quotients_from, starts_division
from ikp_wb.workbench.analysis.code.spills import Spills
from ikp_wb.workbench.analysis.code.uniformity.block_size import is_block_dim_x
from ikp_wb.workbench.analysis.code.uniformity.causes import THREAD_INDEXES, Source
from ikp_wb.workbench.analysis.code.uniformity.effects import SOURCE, Effects, Step
from ikp_wb.workbench.analysis.code.work import WARP_LANES

_LANE_BITS = 5
_WORD_BITS = 32
_LOOK_BACK = 6  # Instructions, when asking whether an operand is a multiple of a power of two.


class WholeRows:
    def __init__(
        self, code: Function, dataflow: Dataflow, spills: Spills, effects: Effects, *, assume_positive: bool
    ) -> None:
        """`assume_positive` lets an index be divided where it is signed, or by `warpSize`. That proves nothing."""
        self._spills = spills
        self._code = code
        self._dataflow = dataflow
        self._effects = effects
        self._assume_positive = assume_positive
        self._alignments: dict[tuple[Offset, str, tuple[Offset, ...]], int] = {}

    def effects(self) -> Effects:
        """Return the effects with threadIdx.x a source only where its low bits start to matter."""
        steps, index_of = self._effects.steps, self._code.index_of
        indexes = ((index, step) for index, step in enumerate(steps) if step.source in THREAD_INDEXES)
        changed = {index: Step(step.reads & ~SOURCE, step.writes) for index, step in indexes}
        roots = [self._code.instructions[index].offset for index in changed if steps[index].source is Source.THREAD_X]
        for offset, registers in self._where_lanes_show(roots).items():
            step = steps[index := index_of[offset]]
            # Code that we cannot see varies already, and need not pass the index on.
            if step.source not in (Source.CALL, Source.UNKNOWN):
                changed[index] = Step(step.reads | SOURCE, step.writes, self._source(self._code.at(offset), registers))
        return self._effects.with_steps(changed)

    def _source(self, reader: Instruction, registers: Collection[RegisterSet]) -> Source:
        writers = [list(map(self._code.at, self._dataflow.definitions(reader.offset, each))) for each in registers]
        subtracted = any(operand.startswith("-") and mask_of(operand[1:]) in registers for operand in reader.operands)
        # `x - (x & ~15)` is how a signed remainder is taken, and keeps the lane's bits.
        if subtracted and len(registers) > 1 and all(and_mask(each) is None for found in writers for each in found):
            return Source.DIFFERENCE
        stale = any(len(found) > 1 and any(each.guard for each in found) for found in writers)
        return Source.LEFT_OVER if stale else Source.THREAD_X

    def _where_lanes_show(self, roots: list[Offset]) -> dict[Offset, Collection[RegisterSet]]:
        """Return the instructions that the low bits cannot be followed through, with the registers that bring them."""
        shown: dict[Offset, Collection[RegisterSet]] = {}
        widths = dict.fromkeys(roots, _LANE_BITS)  # Of each instruction's result.
        operands: dict[Offset, dict[RegisterSet, int]] = {}  # Of each instruction's inputs.
        pending = list(roots)
        while pending:
            writer = pending.pop()
            written = self._dataflow.access(writer).writes & GPRS
            register = written & -written  # Of a 64-bit index, only the low word differs.
            for reader in self._dataflow.uses(writer, register):
                read = operands.setdefault(reader, {})
                read[register] = max(read.get(register, 0), widths[writer])
                if self._ignores(reader, register):
                    continue
                reloads = self._reloads(reader, register)
                width = read[register] if reloads else self._width(self._code.at(reader), read)
                if width is None or width >= _WORD_BITS:
                    shown[reader] = read.keys()
                    continue
                for carrier in reloads or (reader,):
                    if width > widths.get(carrier, 0):
                        widths[carrier] = width
                        pending.append(carrier)
        return shown

    def _reloads(self, offset: Offset, register: RegisterSet) -> tuple[Offset, ...]:
        """Return where the register comes back, if the instruction spills it alone."""
        spills = self._spills
        site = spills.site_at(offset)
        if site is None or spills.stack is None or spills.stack.by_offset[offset].data != register:
            return ()
        value = spills.value_of(site)
        return value.reloads_reached_by(offset) if all(each.bytes == site.bytes for each in value.sites) else ()

    def _ignores(self, reader: Offset, register: RegisterSet) -> bool:
        """A vote or a broadcast gives every lane the same result, whatever this operand holds."""
        gathers = describe(self._code.at(reader).opcode).traits & (Trait.BROADCAST | Trait.CROSS_LANE)
        return bool(gathers) and not self._effects.steps[self._code.index_of[reader]].reads & register

    def _width(self, instruction: Instruction, read: dict[RegisterSet, int]) -> int | None:
        """Return how many low bits of the result differ by lane; None where that cannot be told."""
        if len(read) > 1:
            return None
        ((register, width),) = read.items()
        operands = instruction.operands
        places = [n for n, held in enumerate(operand_registers(instruction, self._code.cubin.sm)) if held & register]
        name = operands[places[-1]] if places else ""
        if mask_of(name) != register:
            return None
        if (shift := shift_right(instruction, name)) is not None:
            return max(width - shift, 0)
        if (shift := shift_right_and_add(instruction, name)) is not None:
            return 0 if shift >= width else None
        if (kept := low_bits(instruction, name, width)) is not None:
            sets_predicate = self._dataflow.access(instruction.offset).writes & ~GPRS
            return None if kept and sets_predicate else kept
        if instruction.opcode == "ISETP":
            return 0 if self._compares_whole_warps(instruction, name, width) else None
        # What follows are the steps of a signed division, which change nothing in a positive index.
        if self._assume_positive and instruction.mnemonic == "LEA.HI" and operands[2:4] == (name, "RZ"):
            return width if self._is_sign(instruction.offset, operands[1]) else None
        if self._assume_positive and instruction.opcode == "IABS":
            return None if self._by_warp_size.isdisjoint(self._dataflow.uses(instruction.offset)) else width
        if self._assume_positive and instruction.opcode == "IMAD" and instruction.offset in self._by_warp_size:
            return max(width - _LANE_BITS, 0)
        return self._width_of_sum(instruction.offset, terms_of(instruction), name, width)

    @cached_property
    def _by_warp_size(self) -> set[Offset]:
        """The quotients of `x / warpSize`, which ptxas divides the long way before sm_100.

        Each is taken as exact, so that the corrections after it come out as needless. What they end with is the same.
        """
        starts = filter(starts_division, self._code.instructions)
        by_32 = (start.offset for start in starts if constant(start.operands[-1]) == WARP_LANES)
        return {quotient for start in by_32 for quotient in quotients_from(self._code, self._dataflow, start)}

    def _width_of_sum(self, offset: Offset, terms: Terms | None, name: str, width: int) -> int | None:
        """Adding a multiple of 2**width cannot carry out of the low bits."""
        own = [term for term in terms or () if name in term]
        if terms is None or len(own) != 1 or own[0].count(name) != 1:
            return None
        for factor in (constant(each) for each in own[0] if each != name):
            if factor is None or factor.bit_count() != 1:
                return None
            width += factor.bit_length() - 1
        others = [term for term in terms if name not in term]
        return width if self._alignment_of_sum(offset, others, ()) >= width else None

    def _compares_whole_warps(self, instruction: Instruction, name: str, width: int) -> bool:
        """`x < 64` and `x <= 63` cut between two warps. `x <= 64` cuts through one."""
        test, (left, right) = instruction.modifiers[0], instruction.operands[2:4]
        if test not in ("LT", "LE", "GT", "GE") or "EX" in instruction.modifiers or left == right:
            return False
        bound = right if left == name else left
        cuts_just_below_bound = (test in ("LT", "GE")) == (left == name)
        if cuts_just_below_bound:
            return self._alignment(instruction.offset, bound, ()) >= width
        value = constant(bound)
        return value is not None and (value + 1) % (1 << width) == 0

    def _alignment(self, offset: Offset, operand: str, asked: tuple[Offset, ...]) -> int:
        """Return how many low bits of an operand are sure to be zero."""
        operand = operand.removeprefix("-")
        if (value := constant(operand)) is not None:
            return _low_zeros(value)
        if is_block_dim_x(operand, self._code.cubin.sm):
            return _LANE_BITS
        register = mask_of(operand)
        if not register or len(asked) > _LOOK_BACK or self._dataflow.from_entry(offset, register):
            return 0
        writers = self._dataflow.definitions(offset, register)
        if not 0 < len(writers) <= 2:
            return 0
        # A counter that starts at a multiple, and steps by one, stays one.
        return min(_WORD_BITS if each in asked else self._alignment_of(each, operand, asked) for each in writers)

    def _alignment_of(self, writer: Offset, register: str, asked: tuple[Offset, ...]) -> int:
        if (key := (writer, register, asked)) not in self._alignments:
            instruction = self._code.at(writer)
            self._alignments[key] = (
                self._of_result(instruction, asked) if instruction.operands[:1] == (register,) else 0
            )
        return self._alignments[key]

    def _of_result(self, instruction: Instruction, asked: tuple[Offset, ...]) -> int:
        if (mask := and_mask(instruction)) is not None:
            return _low_zeros(mask)
        terms = terms_of(instruction)
        return 0 if terms is None else self._alignment_of_sum(instruction.offset, terms, (*asked, instruction.offset))

    def _alignment_of_sum(self, offset: Offset, terms: Terms, asked: tuple[Offset, ...]) -> int:
        products = (sum(self._alignment(offset, factor, asked) for factor in term) for term in terms)
        return min(products, default=_WORD_BITS)

    def _is_sign(self, offset: Offset, operand: str) -> bool:
        writer = self._dataflow.only_writer(offset, operand)
        return writer is not None and shift_right(writer, writer.operands[-1]) == _WORD_BITS - 1


def _low_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1 if value else _WORD_BITS
