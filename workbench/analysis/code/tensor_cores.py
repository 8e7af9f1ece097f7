"""The shapes of tensor-core multiplies, and the use of Blackwell's tensor memory."""

import re
from collections import Counter

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.workbench.analysis.code.dataflow.constants import Constants
from ikp_wb.workbench.analysis.code.dataflow.known_bits import known_bits
from ikp_wb.workbench.analysis.code.work import shape_in

TENSOR_MEMORY_COLUMNS = 512  # Of one SM, each with 128 lanes of 32 bits.
_COLUMNS_IN_A_UNIT = 32

_DESCRIPTOR = re.compile(r"idesc\[(UR\d+)\]")
# By opcode, then by the descriptor's code for A: the input type, and the K of one dense instruction.
_INPUTS: dict[str, dict[int | None, tuple[str, int]]] = {
    "UTCHMMA": {0: ("f16", 16), 1: ("bf16", 16), 2: ("tf32", 8)},
    "UTCIMMA": {0: ("u8", 32), 1: ("s8", 32)},
    "UTCQMMA": {0: ("e4m3", 32), 1: ("e5m2", 32), 3: ("e2m3", 32), 4: ("e3m2", 32), 5: ("e2m1", 32)},
    "UTCOMMA": {1: ("e2m1", 64)},
}


class MmaForm(Struct, frozen=True):
    shape: tuple[int, int, int] | None  # M, N and K; None where the descriptor is computed at run time.
    inputs: str | None = None  # A's type, where only the descriptor tells it.
    blocks: int = 1  # Two blocks of a cluster can do one MMA together. M is then that of both.

    def __str__(self) -> str:
        shape = "x".join(map(str, self.shape)) if self.shape else "a shape set at run time"
        return " ".join(filter(None, (shape, self.inputs, "over two blocks" if self.blocks == 2 else None)))


class TensorMemory(Struct, frozen=True):
    columns: int | None  # That a block allocates; None where that is computed at run time, or in several places.
    two_blocks: bool  # A pair of blocks allocates together.
    loads: int  # Instructions: into registers,
    stores: int  # from registers,
    copies: int  # and from shared memory.

    def __str__(self) -> str:
        size = f"{self.columns} of {TENSOR_MEMORY_COLUMNS} columns" if self.columns else "columns chosen at run time"
        counts = (self.loads, "LDTM"), (self.stores, "STTM"), (self.copies, "UTCCP")
        accesses = ", ".join(f"{count} {opcode}" for count, opcode in counts if count)
        return size + (", in each of two blocks" if self.two_blocks else "") + (f"; {accesses}" if accesses else "")


def mma_form(instruction: Instruction, constants: Constants) -> MmaForm:
    """Up to Hopper the shape is in the opcode. A tcgen05.mma reads it from a 32-bit descriptor in a register."""
    register = _DESCRIPTOR.search(instruction.text)
    if register is None:
        return MmaForm(shape_in(instruction.modifiers))
    blocks = 2 if "2CTA" in instruction.modifiers else 1
    # With block scaling, the bits that locate the scales are filled in at run time. The shape's are still constant.
    descriptor = known_bits(constants, instruction.offset, register[1])
    m, n, is_sparse = descriptor.field(24, 5), descriptor.field(17, 6), descriptor.field(2, 1)
    inputs = _INPUTS.get(instruction.opcode, {}).get(descriptor.field(7, 3))
    if m is None or n is None or is_sparse is None or inputs is None:
        return MmaForm(None, None, blocks)
    name, k = inputs
    if is_sparse:
        k *= 2
    elif instruction.opcode == "UTCOMMA" and descriptor.field(31, 1):
        k = 96
    return MmaForm((16 * m, 8 * n, k), name, blocks)


def find_tensor_memory(code: Function, constants: Constants) -> TensorMemory | None:
    """Return None for a function that neither allocates nor touches it."""
    opcodes = Counter(instruction.opcode for instruction in code.instructions)
    allocations = [each for each in code.instructions if "FIND_AND_SET" in each.modifiers]
    loads, stores = opcodes["LDTM"] + opcodes["LDT"], opcodes["STTM"] + opcodes["STT"]
    if not (allocations or loads or stores):
        return None
    # An allocation that fails is tried again in a loop, by an instruction of its own.
    retries = {at for wait in code.spin_waits.values() for at in wait.offsets if at != wait.start}
    units = [constants.number(each.offset, each.operands[-1]) for each in allocations if each.offset not in retries]
    columns = units[0] * _COLUMNS_IN_A_UNIT if len(units) == 1 and units[0] else None
    two_blocks = any("2CTA" in each.modifiers for each in allocations)
    return TensorMemory(columns, two_blocks, loads, stores, opcodes["UTCCP"])
