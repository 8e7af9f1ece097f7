"""Which accesses an address trace sees, what each of them is, and which it cannot see."""

from collections import Counter
from collections.abc import Iterable

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.disasm.sass.operand_widths import access_bytes
from ikp_wb.workbench.model.accesses import Site
from ikp_wb.workbench.model.locality import Operation

TRACED_OPCODES = (
    *("LDG", "STG", "LD", "ST", "LDS", "STS", "LDL", "STL", "LDSM", "STSM", "LDGSTS"),
    *("ATOM", "ATOMG", "ATOMS", "RED", "REDG"),
)
_MATRIX_ROWS, _MATRIX_ROW_BYTES = 8, 16
_PAST_L1 = frozenset({"GPU", "SYS", "BYPASS", "CG", "CV"})  # A load that must see other SMs' stores, or was told to.


def site_of(mnemonic: str, operand: int, offset: Offset | None, *, with_source: bool = False) -> Site:
    """Describe an instruction's nth memory operand. `with_source` is for a trace that gives `Site.has_source`."""
    name, *rest = mnemonic.split(".")
    opcode, modifiers = describe(name), tuple(rest)
    operation: Operation = (
        "atomic" if Trait.ATOMIC in opcode.traits else "load" if Trait.LOAD in opcode.traits else "store"
    )
    if name in ("LDSM", "STSM"):
        matrices = int(modifiers[-1]) if modifiers[-1:] in (("2",), ("4",)) else 1
        return Site(offset, "shared", operation, _MATRIX_ROW_BYTES, _MATRIX_ROWS * matrices, is_matrix=True)
    width = access_bytes(modifiers)
    # Before Ampere every plain load is marked SYS, and only STRONG makes the scope count.
    past_l1 = _PAST_L1.intersection(modifiers) - (set() if "STRONG" in modifiers else {"GPU", "SYS"})
    if name == "LDGSTS" and operand == 0:
        return Site(offset, "shared", "store", width, uses_l1=not past_l1, has_source=with_source)
    match opcode.space:
        case Space.SHARED:
            return Site(offset, "shared", operation, width)
        case Space.LOCAL:
            return Site(offset, "local", operation, width)
    return Site(offset, "generic" if opcode.space is Space.GENERIC else "global", operation, width, uses_l1=not past_l1)


def unseen_accesses(instructions: Iterable[Instruction]) -> Counter[str]:
    """Count the instructions that move data in global or shared memory with no address in a lane, by opcode."""
    return Counter(
        each.opcode for each in instructions if each.opcode not in TRACED_OPCODES and _moves_data(each.opcode)
    )


def _moves_data(name: str) -> bool:
    opcode = describe(name)
    if Trait.MMA in opcode.traits:
        return Trait.ASYNC in opcode.traits  # It reads its operands from shared memory.
    return opcode.space in (Space.GLOBAL, Space.SHARED, Space.TEXTURE) and bool(
        opcode.traits & (Trait.LOAD | Trait.STORE)
    )
