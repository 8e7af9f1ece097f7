"""Our reads and writes against those of `nvdisasm -lrm narrow`."""

from ikp_wb.disasm.function_accesses import function_accesses
from ikp_wb.disasm.sass.life_ranges import OPTIONS, Row, parse_life_ranges
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.registers import PREDICATES, UNIFORM_PREDICATES, mask_of, names

UNTRACKED = mask_of("CC") | mask_of("UR0", 4) | mask_of("UR79")  # Its table has no column for these.


def comparable(instruction, sm, ours, theirs):
    """Return both accounts, without what nvdisasm leaves out or gets wrong."""
    ignored = UNTRACKED
    if instruction.opcode in ("P2R", "R2P", "UP2UR", "UR2UP"):  # It does not look inside PR.
        ignored |= PREDICATES | UNIFORM_PREDICATES
    if instruction.opcode in ("TEX", "TLD", "TLD4", "TXD") and sm >= 100:  # It drops the fourth channel.
        ignored |= mask_of(instruction.operands[0]) << 1
    writes = theirs.writes
    if instruction.opcode in ("LDG", "LDGSTS"):  # It shows the predicate that they test as written.
        writes &= ~(theirs.reads & PREDICATES)
    return tuple(
        (names(row.reads & ~ignored), names(row.writes & ~ignored)) for row in (ours, Row(theirs.reads, writes))
    )


def disagreements(functions):
    """Return how many instructions of one cubin's functions were compared, and those on which we differ."""
    first, listed = functions[0], [function.info.name for function in functions]
    tables = parse_life_ranges(first.tool.run(first.cubin, OPTIONS, dataflow=True, names=listed))
    compared, different = 0, []
    for function in functions:
        rows = tables[function.info.name]
        for instruction, access in zip(function.instructions, function_accesses(function), strict=True):
            # For a call it shows the convention, whatever the callee does. It leaves unreachable code out.
            if instruction.offset in rows and Trait.CALL not in describe(instruction.opcode).traits:
                ours, theirs = comparable(instruction, function.cubin.sm, access, rows[instruction.offset])
                compared += 1
                different += [(instruction.text, ours, theirs)] * (ours != theirs)
    return compared, different
