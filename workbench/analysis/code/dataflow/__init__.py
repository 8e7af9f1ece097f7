"""Reads and writes, liveness, and chains of definitions and uses, through a function's local subroutines."""

from collections.abc import Iterable
from functools import cached_property

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.function_accesses import function_accesses
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import Access, RegisterSet, mask_of
from ikp_wb.workbench.analysis.code.dataflow.abi import with_convention
from ikp_wb.workbench.analysis.code.dataflow.chains import Chains, Links, bits
from ikp_wb.workbench.analysis.code.dataflow.flow import Flow
from ikp_wb.workbench.analysis.code.dataflow.liveness import Liveness, find_liveness


class Dataflow:
    """Each part is worked out when first asked for."""

    def __init__(self, code: Function) -> None:
        self._code = code
        self._flow = Flow(code, with_convention(code, function_accesses(code)))
        # One for each instruction. A call's covers all that its callee does.
        self.accesses = self._flow.accesses

    def access(self, offset: Offset) -> Access:
        return self.accesses[self._code.index_of[offset]]

    @cached_property
    def liveness(self) -> Liveness:
        return find_liveness(self._flow, starts_empty=self._code.info.kind == "kernel")

    def live_before(self, offset: Offset) -> RegisterSet:
        return self.liveness.before[self._code.index_of[offset]]

    def live_after(self, offset: Offset) -> RegisterSet:
        return self.liveness.after[self._code.index_of[offset]]

    def definitions(
        self, offset: Offset, registers: RegisterSet | None = None, most: int | None = None
    ) -> tuple[Offset, ...]:
        """Return the instructions whose results this one can find in `registers`: by default, in all that it reads.

        `most` keeps only so many for each register, the nearest before it.
        """
        index, places = self._places_read(offset, registers)
        return offsets_of(self._code, [self._chains.definitions(index, place, most) for place in places])

    def from_entry(self, offset: Offset, registers: RegisterSet | None = None) -> bool:
        """Return whether any of them can still hold what it held when the function began."""
        index, places = self._places_read(offset, registers)
        return any(self._chains.reach(index, place).from_outside for place in places)

    def only_writer(self, offset: Offset, operand: str) -> Instruction | None:
        """Return the one instruction that sets an operand's register, on every path and in every lane."""
        writers = self.definitions(offset, register := mask_of(operand))
        if len(writers) != 1 or self.from_entry(offset, register) or self._code.at(writers[0]).guard:
            return None
        return self._code.at(writers[0])

    def are_inputs(self, offset: Offset, registers: RegisterSet) -> bool:
        """Return whether all of them are as they were when the instruction's own routine was entered."""
        return all(self._chains.is_input(self._code.index_of[offset], place) for place in bits(registers))

    def uses(self, offset: Offset, registers: RegisterSet | None = None) -> tuple[Offset, ...]:
        """Return the instructions that can read what this one writes, or the part of it in `registers`."""
        index = self._code.index_of[offset]
        written = self.accesses[index].writes & (-1 if registers is None else registers)
        return offsets_of(self._code, [self._chains.uses(index, place) for place in bits(written)])

    def near_uses(self, offset: Offset) -> tuple[tuple[Offset, ...], bool]:
        """Return the uses, and whether that is all: where lists would grow faster than the code, the far ones go."""
        index = self._code.index_of[offset]
        links = [self._chains.uses(index, place, abridged=True) for place in bits(self.accesses[index].writes)]
        return offsets_of(self._code, links), all(each.complete for each in links)

    def prepare(self) -> object:
        """Make now the pass over the whole function that the first call of `uses` would wait for."""
        return self._chains.readers

    @cached_property
    def _chains(self) -> Chains:
        return Chains(self._flow)

    def _places_read(self, offset: Offset, registers: RegisterSet | None) -> tuple[int, tuple[int, ...]]:
        index = self._code.index_of[offset]
        return index, bits(self.accesses[index].reads if registers is None else registers)


def offsets_of(code: Function, links: Iterable[Links]) -> tuple[Offset, ...]:
    indexes: set[int] = set()
    for each in links:
        indexes.update(each.indexes)
    return tuple([code.instructions[index].offset for index in sorted(indexes)])
