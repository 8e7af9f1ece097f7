"""Mainloops that keep the tensor cores waiting: for many small instructions, or for index arithmetic."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Pipe, Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import address_terms
from ikp_wb.workbench.analysis.code.pending import is_warpgroup_mma
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import NARROW_MMA
from ikp_wb.workbench.analysis.findings.draft import Draft, draft, is_move, weigh
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.pipes import pipe_cycles
from ikp_wb.workbench.analysis.limits.rates import RATES
from ikp_wb.workbench.model.finding import Cost, Evidence, Remedy, RemedyKind, Severity

_SHAPE = re.compile(r"\d+x(\d+)x\d+")
_NARROW = 32  # Columns. A wgmma of so few takes longer to fetch its left operand than to multiply.
_WIDE = 64
_MANY_MMAS = 8
_HALF_DEPTH = {"HMMA.1688": "m16n8k16", "IMMA.8816": "m16n8k32", "IMMA.16816": "m16n8k32"}  # From sm_80 on.
_MOSTLY = 0.5  # Of a loop's instructions.
_OVERWHELMING = 3  # Cycles of index arithmetic, for each of the tensor cores'.


class SmallShapes(Struct, frozen=True):
    mmas: int
    shape: str
    columns: int | None  # Of all the accumulators together, for wgmma.

    def headline(self) -> str:
        return f"the mainloop runs {self.mmas} small MMAs of {self.shape} a trip"

    def describe(self) -> str:
        if self.columns:
            return (
                f"the accumulators are {self.columns} columns in all, and each narrow wgmma reads its left operand anew"
            )
        return "this architecture has a shape of twice the depth, which takes one issue for the work of two"


class IndexHeavyLoop(Struct, frozen=True):
    index_instructions: int
    instructions: int
    mmas: int

    def headline(self) -> str:
        return "the mainloop is mostly index arithmetic"

    def describe(self) -> str:
        return (
            f"{self.index_instructions} of its {self.instructions} instructions work out addresses and bounds, "
            f"and take longer to issue than its {self.mmas} MMAs take to run"
        )


def narrow_mma(analysis: Analyses) -> Iterator[Draft]:
    code = analysis.code
    by_loop: defaultdict[Loop, list[Instruction]] = defaultdict(list)
    for each in code.instructions:
        multiplies = Trait.MMA in describe(each.opcode).traits and work_of(each).operations
        if multiplies and analysis.weight(each.offset) and (loop := code.loop_at(each.offset)):
            by_loop[loop].append(each)
    if by_loop:
        loop, mmas = max(by_loop.items(), key=lambda item: sum(analysis.weight(each.offset) for each in item[1]))
        found = _small_shapes(analysis, mmas) or _index_heavy(analysis, loop, mmas)
        yield from [found] if found else []


def _small_shapes(analysis: Analyses, mmas: Sequence[Instruction]) -> Draft | None:
    mnemonic, count = Counter(each.mnemonic for each in mmas).most_common(1)[0]
    alike = [each for each in mmas if each.mnemonic == mnemonic]
    first, shape = alike[0], alike[0].modifiers[0] if alike[0].modifiers else ""
    if count < max(_MANY_MMAS, 0.75 * len(mmas)):
        return None
    if is_warpgroup_mma(first) and (size := _SHAPE.fullmatch(shape)):
        columns = int(size[1]) * len({each.operands[0] for each in alike})
        # No wider shape can join two halves of the rows, or the several products of an attention kernel.
        has_wide = any((other := _SHAPE.fullmatch(each.modifiers[0])) and int(other[1]) > _NARROW for each in mmas)
        if has_wide or columns < max(_WIDE, 3 * int(size[1])):
            return None
        text = (
            f"Choose a tile whose N one wgmma covers: a multiple of {_WIDE}, or ask the library for its extended"
            " shapes."
        )
        facts, remedy = SmallShapes(count, shape, columns), Remedy(RemedyKind.WIDER_MMA, _WIDE, text=text)
        return _finding(analysis, alike, facts, remedy, Severity.MEDIUM, 1 - int(size[1]) / _WIDE)
    deeper = _HALF_DEPTH.get(f"{first.opcode}.{shape}")
    if deeper and analysis.code.cubin.sm >= 80 and "TF32" not in first.modifiers:
        remedy = Remedy(RemedyKind.WIDER_MMA, deeper, text=f"Use mma.sync's shape {deeper}.")
        return _finding(
            analysis, alike, SmallShapes(count, f"{first.opcode}.{shape}", None), remedy, Severity.NOTE, 0.3
        )
    return None


def _index_heavy(analysis: Analyses, loop: Loop, mmas: Sequence[Instruction]) -> Draft | None:
    code, rates = analysis.code, RATES.get(analysis.code.cubin.sm)
    body = [
        code.at(offset) for offset in code.offsets_in(loop) if code.loop_at(offset) is loop and analysis.weight(offset)
    ]
    integer = [
        each for each in body if describe(each.opcode).pipe in (Pipe.INTEGER, Pipe.UNIFORM) and not is_move(each)
    ]
    if rates is None or not code.loops.is_innermost(loop) or len(integer) < _MOSTLY * len(body):
        return None
    # Integer work on the data itself, as in dequantising, is not index arithmetic.
    indexing = {
        at for each in body if address_terms(each) for at in analysis.addresses.origins(each.offset).instructions
    }
    tests = tuple(each.offset for each in integer if each.opcode.endswith("ISETP"))
    indexing |= {
        at
        for test in tests
        if not (origins := analysis.addresses.origins_of((test,))).loads
        for at in origins.instructions
    }
    index = [each for each in integer if each.offset in indexing]
    tensor_cycles = sum(pipe[1] for each in mmas if (pipe := pipe_cycles(each, rates)))
    index_cycles = len(index) / rates.issues
    if len(index) < _MOSTLY * len(body) or index_cycles < tensor_cycles:
        return None
    text = (
        "Work the addresses out before the loop and step them by a constant, make sizes and strides constants, and"
        " check bounds only in the last trip."
    )
    facts, remedy = IndexHeavyLoop(len(index), len(body), len(mmas)), Remedy(RemedyKind.HOIST_INDEXES, text=text)
    is_evident = index_cycles >= _OVERWHELMING * tensor_cycles and len(mmas) >= _MANY_MMAS
    return _finding(analysis, [mmas[0], *index], facts, remedy, Severity.MEDIUM if is_evident else Severity.NOTE, 0.6)


def _finding(
    analysis: Analyses,
    wasteful: Sequence[Instruction],
    facts: Evidence,
    remedy: Remedy,
    severity: Severity,
    part: float,
) -> Draft:
    offsets = [each.offset for each in wasteful]
    costing = weigh(
        analysis, offsets, Cost(round(part * len(offsets)), "needless issues a trip", "estimated"), severity
    )
    # The tensor cores' own work stays.
    gone = parts((each.offset for each in wasteful if describe(each.opcode).pipe is not Pipe.TENSOR), part)
    fix = Fix(issues=gone, waits=parts(offsets, part), is_rough=True)
    return draft(analysis, NARROW_MMA, offsets[0], offsets, facts, costing, [remedy], fix)


RULES = (narrow_mma,)
