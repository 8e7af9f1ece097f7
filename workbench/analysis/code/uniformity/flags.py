"""Short of predicate registers, ptxas keeps predicates as the bits of a general one. Each bit gets its own place.

@P1 LOP3.LUT R7, R7, 0x4, RZ, 0xfc, !PT         set bit 2 where P1 holds
LOP3.LUT P0, RZ, R7, 0x8, RZ, 0xc0, !PT         test bit 3: whether P1 differs by lane has no bearing on P0
"""

from collections.abc import Sequence

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.registers import RegisterSet, mask_of, singles
from ikp_wb.workbench.analysis.code.dataflow.terms import AND_TABLE, OR_TABLE, WORD, constant
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places


class FlagWords:
    def __init__(self, instructions: Sequence[Instruction], first_free: Places) -> None:
        self._bits: dict[RegisterSet, dict[int, Places]] = {}
        for instruction in instructions:
            if instruction.guard and (found := _changed_flag(instruction)):
                bits = self._bits.setdefault(found[0], {})
                if found[1] not in bits:
                    bits[found[1]], first_free = first_free, first_free << 1
        self.registers = sum(self._bits)

    def with_bits(self, places: Places) -> Places:
        """To read or write a register is to read or write all its bits. Its own place stands for those with none."""
        return places | sum(place for word in singles(places & self.registers) for place in self._bits[word].values())

    def narrow(self, instruction: Instruction) -> tuple[Places, Places] | None:
        """Return the reads and writes of an instruction that sets, clears or tests one flag."""
        guard = mask_of(instruction.guard.register) if instruction.guard else 0
        if (found := _changed_flag(instruction)) and (place := self._place(*found)):
            # With no guard the flag becomes a constant. With one, the other lanes keep the old flag.
            return (guard | place if guard else 0), place
        match instruction.opcode, instruction.operands:
            case "LOP3", (result, "RZ", word, mask, "RZ", table, "!PT") if table == AND_TABLE and not guard:
                if place := self._place(mask_of(word), constant(mask)):
                    return place, mask_of(result)
        return None

    def _place(self, word: RegisterSet, bit: int | None) -> Places:
        return self._bits.get(word, {}).get(bit or 0, 0)


def _changed_flag(instruction: Instruction) -> tuple[RegisterSet, int] | None:
    """Return the register and the bit, if the instruction sets or clears one bit in place."""
    if instruction.opcode != "LOP3":
        return None
    match instruction.operands:
        case (result, word, mask, "RZ", table, "!PT") if result == word and (value := constant(mask)) is not None:
            bit = {OR_TABLE: value, AND_TABLE: ~value & WORD}.get(table, 0)
            return (mask_of(word), bit) if bit.bit_count() == 1 and mask_of(word) else None
    return None
