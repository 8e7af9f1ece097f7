"""Floats that are widened, worked on in FP64 and narrowed again, all within one trip of a loop."""

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, describe
from ikp_wb.disasm.sass.operand_widths import access_bytes
from ikp_wb.workbench.analysis.analyses import Analyses

_LONGEST_DETOUR = 4  # FP64 instructions beyond the narrowing's own statement. More than that is deliberate.
_LONGEST_SLICE = 400
_WIDENS, _NARROWS = ["F64", "F32"], ["F32", "F64"]


def detours_in_loops(analysis: Analyses) -> dict[Offset, frozenset[Offset]]:
    """Return the conversions and the FP64 instructions of each detour, by the narrowing that ends it."""
    narrowings = (each.offset for each in analysis.code.instructions if _conversion(each) == _NARROWS)
    return {at: detour for at in narrowings if analysis.nesting(at) and (detour := _detour(analysis, at))}


def _conversion(instruction: Instruction) -> list[str]:
    """Return the types that an F2F converts to and from."""
    return [each for each in instruction.modifiers if each in ("F32", "F64")] if instruction.opcode == "F2F" else []


def _detour(analysis: Analyses, narrowing: Offset) -> frozenset[Offset] | None:
    """Return the FP64 instructions behind a narrowing, if their inputs are only widened floats and constants."""
    code = analysis.code
    loop, routine, statement = code.loop_at(narrowing), code.routine_of(narrowing), code.source(narrowing)[:1]
    widenings, arithmetic = set[Offset](), set[Offset]()
    seen, pending = {narrowing}, [narrowing]
    while pending and len(seen) < _LONGEST_SLICE:
        reader = pending.pop()
        for writer in analysis.dataflow.definitions(reader):
            instruction = code.at(writer)
            pipe = describe(instruction.opcode).pipe
            in_this_trip = writer < reader and code.loop_at(writer) is loop
            if code.routine_of(writer) is not routine:
                continue
            if _loads_doubles(instruction) or (pipe is Pipe.FP64 and not in_this_trip):
                return None  # The data are doubles, or one is kept from trip to trip, as a sum is for its precision.
            if writer in seen:
                continue
            if _conversion(instruction) == _WIDENS:
                widenings.add(writer)
            elif pipe is Pipe.FP64:
                arithmetic.add(writer)
                pending.append(writer)
            elif in_this_trip and statement and code.source(writer)[:1] == statement and pipe is not Pipe.MEMORY:
                pending.append(writer)  # The double versions of exp and the like take their operands apart as integers.
            seen.add(writer)
    elsewhere = sum(not statement or code.source(offset)[:1] != statement for offset in arithmetic)
    if widenings and arithmetic and elsewhere <= _LONGEST_DETOUR:
        return frozenset({narrowing, *widenings, *arithmetic})
    return None


def _loads_doubles(instruction: Instruction) -> bool:
    """Whether it can bring a double from memory. A spilled one comes back in halves."""
    opcode = describe(instruction.opcode)
    if opcode.pipe is not Pipe.MEMORY or opcode.space is Space.CONSTANT:
        return False
    return access_bytes(instruction.modifiers) >= 8 or opcode.space is Space.LOCAL
