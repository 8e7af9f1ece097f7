"""The reads and writes of every instruction in a function, with those that its text does not give away."""

from msgspec.structs import replace

from ikp_wb.disasm.errors import ToolError
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.life_ranges import OPTIONS, Row, parse_life_ranges
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import Access, RegisterSet, mask_of

_URZ = 63  # On Ampere and Ada.


def function_accesses(code: Function) -> list[Access]:
    """Return one access for each instruction. For an opcode that we do not know, nvdisasm is asked."""
    sm = code.cubin.sm
    accesses = [access_of(instruction, sm) for instruction in code.instructions]
    if 80 <= sm < 90:
        encoded = code.cubin.code(code.info.name)
        for index, instruction in enumerate(code.instructions):
            if descriptor := _unlisted_descriptor(instruction, encoded):
                accesses[index] = replace(accesses[index], reads=accesses[index].reads | descriptor)
    if unknown := [index for index, access in enumerate(accesses) if not access.exact]:
        rows = _rows_from_nvdisasm(code)
        for index in unknown:
            instruction = code.instructions[index]
            if row := rows.get(instruction.offset):
                accesses[index] = Access(row.reads, row.writes, 0 if instruction.guard else row.writes)
    return accesses


def _unlisted_descriptor(instruction: Instruction, encoded: bytes) -> RegisterSet:
    """Ampere and Ada name a global access's descriptor, `desc[UR4]`, in the encoding but not in the listing."""
    if ".64" not in instruction.text:
        return 0
    address = next((operand for operand in instruction.operands if ".64" in operand), "")
    if not address.startswith("[") or "UR" in address:
        return 0
    # A store's data takes the field that a load uses.
    field = 8 if Trait.STORE in describe(instruction.opcode).traits else 4
    number = encoded[instruction.offset + field] & 63
    return 0 if number == _URZ else mask_of(f"UR{number}", 2)


def _rows_from_nvdisasm(code: Function) -> dict[Offset, Row]:
    """Where nvdisasm cannot say, our guesses stay, and stay marked as guesses."""
    try:
        listing = code.tool.run(code.cubin, OPTIONS, dataflow=True, names=[code.info.name])
    except ToolError:
        return {}
    return parse_life_ranges(listing).get(code.info.name, {})
