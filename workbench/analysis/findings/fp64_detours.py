"""Floats that are widened, worked on in FP64 and narrowed again, with no loop's back edge between."""

from collections.abc import Collection

from msgspec import Struct

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, describe
from ikp_wb.disasm.sass.operand_widths import access_bytes
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings.statements import statement_at

_LONGEST_DETOUR = 4  # FP64 instructions beyond the narrowing's own statement. More than that is deliberate.
_LONGEST_SLICE = 400
_WRAPPED_LINES = 8  # That one statement is taken to span, where its source is not at hand.
_WIDENS, _NARROWS = ["F64", "F32"], ["F32", "F64"]


class Detour(Struct, frozen=True):
    offsets: frozenset[Offset]  # The conversions and the FP64 instructions.
    is_wrapped: bool  # Much of it is on other lines of the narrowing's statement.


def find_detours(analysis: Analyses) -> dict[Offset, Detour]:
    """Return each detour, by the narrowing that ends it."""
    narrowings = (each.offset for each in analysis.code.instructions if _conversion(each) == _NARROWS)
    return {at: detour for at in narrowings if (detour := _detour(analysis, at))}


def _conversion(instruction: Instruction) -> list[str]:
    """Return the types that an F2F converts to and from."""
    return [each for each in instruction.modifiers if each in ("F32", "F64")] if instruction.opcode == "F2F" else []


def _detour(analysis: Analyses, narrowing: Offset) -> Detour | None:
    """Return the FP64 instructions behind a narrowing, if their inputs are only widened floats and constants."""
    code = analysis.code
    loop, routine = code.loop_at(narrowing), code.routine_of(narrowing)
    own = next(iter(code.source(narrowing)), None)
    written = own and statement_at(analysis.sources, own)
    lines: Collection[int] = written or ([own.line] if own else [])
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
            elif in_this_trip and _is_on(analysis, writer, own, lines) and pipe is not Pipe.MEMORY:
                pending.append(writer)  # The double versions of exp and the like take their operands apart as integers.
            seen.add(writer)
    if not (widenings and arithmetic):
        return None

    def is_within(lines: Collection[int]) -> bool:
        return sum(not _is_on(analysis, offset, own, lines) for offset in arithmetic) <= _LONGEST_DETOUR

    offsets = frozenset({narrowing, *widenings, *arithmetic})
    if is_within([own.line] if own else []):
        return Detour(offsets, is_wrapped=False)
    if written:
        return Detour(offsets, is_wrapped=True) if is_within(written) else None
    near = own is None or is_within(range(own.line - _WRAPPED_LINES, own.line + _WRAPPED_LINES))
    return Detour(offsets, is_wrapped=True) if near and _mixes_precisions(analysis, widenings) else None


def _is_on(analysis: Analyses, offset: Offset, frame: Frame | None, lines: Collection[int]) -> bool:
    chain = analysis.code.source(offset)
    return (
        bool(chain and frame)
        and chain[0]._replace(line=0) == (frame and frame._replace(line=0))
        and chain[0].line in lines
    )


def _mixes_precisions(analysis: Analyses, widenings: Collection[Offset]) -> bool:
    """Who wants FP64's precision does not first round the parts of the expression to FP32."""
    writers = {writer for offset in widenings for writer in analysis.addresses.inputs(offset)}
    return sum(analysis.code.at(writer).opcode in ("FADD", "FMUL", "FFMA") for writer in writers) >= 2


def _loads_doubles(instruction: Instruction) -> bool:
    """Whether it can bring a double from memory. A spilled one comes back in halves."""
    opcode = describe(instruction.opcode)
    if opcode.pipe is not Pipe.MEMORY or opcode.space is Space.CONSTANT:
        return False
    return access_bytes(instruction.modifiers) >= 8 or opcode.space is Space.LOCAL
