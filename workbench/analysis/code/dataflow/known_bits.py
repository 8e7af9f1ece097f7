"""The bits of a register that are constant, where others are filled in at run time.

ULOP3.LUT UR4, UR9, 0x30, URZ, 0xc0, !UPT       an AND: all bits but two are known to be 0
ULOP3.LUT UR4, UR4, 0x480, URZ, 0xfc, !UPT      an OR: two more are known to be 1
"""

from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import mask_of
from ikp_wb.workbench.analysis.code.dataflow.constants import Constants
from ikp_wb.workbench.analysis.code.dataflow.terms import WORD, bytes_picked, copied_by

_LONGEST = 8  # Instructions.


class Bits(NamedTuple):
    ones: int = 0
    zeros: int = 0  # A bit that is in neither is unknown.

    def field(self, first: int, width: int) -> int | None:
        """Return the number in some adjacent bits, if all of them are known."""
        mask = (1 << width) - 1 << first
        return (self.ones & mask) >> first if (self.ones | self.zeros) & mask == mask else None


def known_bits(constants: Constants, offset: Offset, operand: str, steps: int = _LONGEST) -> Bits:
    if (number := constants.number(offset, operand)) is not None:
        return Bits(number, ~number & WORD)
    writer = _writer(constants, offset, operand) if steps and mask_of(operand) else None
    if writer is None or writer.operands[0] != operand:
        return Bits()

    def of(name: str) -> Bits:
        return known_bits(constants, writer.offset, name, steps - 1)

    if source := copied_by(writer):
        return of(source)
    match writer.mnemonic.removeprefix("U"), writer.operands[1:]:
        case "LOP3.LUT", (a, b, c, table, _):
            return _logic(int(table, 16), [of(a), of(b), of(c)])
        case "PRMT", (_, selector, _) if selector.startswith("0x") and not int(selector, 16) & 0x8888:
            parts = [(of(source), 8 * byte, 8 * place) for place, (source, byte) in enumerate(bytes_picked(writer))]
            ones = sum((bits.ones >> source & 0xFF) << target for bits, source, target in parts)
            return Bits(ones, sum((bits.zeros >> source & 0xFF) << target for bits, source, target in parts))
    return Bits()


def _writer(constants: Constants, offset: Offset, operand: str) -> Instruction | None:
    """Return the one instruction whose result is in the operand, for the lanes that read it."""
    code, dataflow, register = constants.code, constants.dataflow, mask_of(operand)
    writers = dataflow.definitions(offset, register)
    if len(writers) == 1 and not dataflow.from_entry(offset, register):
        return code.at(writers[0])
    # One lane is always elected, and a uniform register is the whole warp's. So `@P0 R2UR` hides earlier writers.
    in_block = [code.at(at) for at in writers if code.cfg.block_at(offset).start <= at < offset]
    if not in_block or (last := in_block[-1]).opcode != "R2UR" or not last.guard or last.guard.negated:
        return None
    chooser = dataflow.only_writer(last.offset, last.guard.register)
    return last if chooser and chooser.opcode == "ELECT" else None


def _logic(table: int, inputs: list[Bits]) -> Bits:
    """Bit 4a + 2b + c of the table is the result. A result is known where no row that gives the other is possible."""
    may_give = [0, 0]
    for row in range(8):
        possible = WORD
        for bits, weight in zip(inputs, (4, 2, 1), strict=True):
            possible &= ~(bits.zeros if row & weight else bits.ones)
        may_give[table >> row & 1] |= possible
    return Bits(ones=WORD & ~may_give[0], zeros=WORD & ~may_give[1])
