"""Shared memory that is used too much for the arithmetic, or reached the slow way."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, describe
from ikp_wb.disasm.sass.registers import GPRS, UNIFORM_GPRS, RegisterSet, singles
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import address_terms, register_of
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import GENERIC_SHARED, SHARED_MEMORY_BOUND
from ikp_wb.workbench.analysis.findings.draft import Draft, by_place, draft, weigh
from ikp_wb.workbench.analysis.findings.usual_path import issues_of
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.pipes import pipe_cycles
from ikp_wb.workbench.analysis.limits.rates import RATES
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.support.figures import plural

_BUSY = 0.55  # Of shared memory's peak, by the loads alone.
_AHEAD_OF_ISSUE = 1.2
_CONFLICT_FREE = 1.3
_LOPSIDED = 3.2  # Cycles of shared memory, for each cycle of arithmetic.
_MANY_LOADS = 16  # For a finding from the code alone.
_REUSE = 4
_ARITHMETIC = (Unit.FP32, Unit.FP16, Unit.FP64, Unit.TENSOR)
_DEEPEST_SEARCH = 40


class LittleReuse(Struct, frozen=True):
    operations_per_pass: float

    def headline(self) -> str:
        return "shared memory cannot feed the arithmetic: each loaded value is used too little"

    def describe(self) -> str:
        return (
            f"{self.operations_per_pass:.2g} arithmetic instructions for each pass through shared memory, with no bank "
            "conflict to blame; an SM makes one pass a cycle, and issues four instructions"
        )


class GenericAccesses(Struct, frozen=True):
    loads: int
    stores: int

    def headline(self) -> str:
        return "shared memory is reached through generic pointers"

    def describe(self) -> str:
        counts = [plural(count, name) for count, name in ((self.loads, "LD"), (self.stores, "ST")) if count]
        return (
            f"{' and '.join(counts)} use an address in shared memory; LDS and STS need no 64-bit address, and answer"
            " sooner"
        )


def shared_memory_bound(analysis: Analyses) -> Iterator[Draft]:
    rates = RATES.get(analysis.code.cubin.sm)
    if rates is None or (analysis.is_counted and not analysis.limits):
        return
    body = _hot_code(analysis)
    loads = [each.offset for each in body if each.opcode in ("LDS", "LDSM")]
    if not loads or (len(loads) < _MANY_LOADS and not analysis.limits):
        return
    totals = analysis.totals(loads)
    passes = totals.get(metrics.SHARED_WAVEFRONTS_IDEAL) or issues_of(analysis, loads)
    if (totals.ratio(metrics.SHARED_WAVEFRONTS, metrics.SHARED_WAVEFRONTS_IDEAL) or 1) > _CONFLICT_FREE:
        return
    cycles, operations = defaultdict[Unit, float](float), 0
    for each in body:
        if (pipe := pipe_cycles(each, rates)) and pipe[0] in _ARITHMETIC:
            cycles[pipe[0]] += pipe[1] * analysis.weight(each.offset)
            operations += analysis.weight(each.offset)
    if analysis.limits:
        usage = analysis.limits.usage_by(Unit.SHARED, frozenset(loads))
        is_bound = usage >= max(_BUSY, _AHEAD_OF_ISSUE * analysis.limits.usage[Unit.ISSUE])
    else:
        # A product of two loaded values is what a register tile can reuse.
        is_bound = sum(_multiplies_loads(analysis, each) for each in body) >= len(loads) / 2
    if not is_bound or passes < _LOPSIDED * max(cycles.values(), default=0):
        return
    first = max(by_place(analysis, loads), key=lambda place: issues_of(analysis, place))[0]
    if analysis.addresses.origins(first).loads:
        return  # A table that is looked up by data offers nothing to reuse.
    estimate = Cost(len(loads), "shared loads", "estimated")
    costing = weigh(analysis, loads, estimate, Severity.NOTE)
    text = (
        f"Give each thread a tile of results in registers, {_REUSE} by {_REUSE} or more, so that each value loaded"
        " serves several."
    )
    fewer = parts(loads, 1 - 1.5 / _REUSE)
    remedy, fix = Remedy(RemedyKind.REUSE_IN_REGISTERS, _REUSE, text=text), Fix(issues=fewer, traffic=fewer)
    facts = LittleReuse(operations / passes)
    yield draft(analysis, SHARED_MEMORY_BOUND, first, loads, facts, costing, [remedy], fix)


def _hot_code(analysis: Analyses) -> Sequence[Instruction]:
    """With counts, all that ran. Without, the innermost loop with the most shared loads."""
    code = analysis.code
    if analysis.is_counted:
        return [each for each in code.instructions if analysis.weight(each.offset)]
    loads = Counter(code.loop_at(each.offset) for each in code.instructions if each.opcode == "LDS")
    loop = next((loop for loop, _ in loads.most_common() if loop and code.loops.is_innermost(loop)), None)
    return [code.at(offset) for offset in code.offsets_in(loop)] if loop else []


def _multiplies_loads(analysis: Analyses, instruction: Instruction) -> bool:
    if instruction.opcode not in ("FFMA", "DFMA", "HFMA2"):
        return False
    return sum(analysis.code.at(at).opcode == "LDS" for at in analysis.addresses.inputs(instruction.offset)) >= 2


def generic_shared(analysis: Analyses) -> Iterator[Draft]:
    code = analysis.code
    generic = [each for each in code.instructions if each.opcode in ("LD", "ST") and analysis.weight(each.offset)]
    # Another block's shared memory, in a cluster, has only generic addresses.
    if (
        not generic
        or not any(_is_window(analysis, each) for each in code.instructions)
        or any(each.opcode.startswith("UCGABAR") for each in code.instructions)
    ):
        return
    known: dict[tuple[Offset, ...], bool] = {}
    shared = [each.offset for each in generic if _points_to_shared(analysis, each, known)]
    in_loop = any(map(analysis.nesting, shared))
    if not (shared and (in_loop or analysis.is_counted or len(shared) >= _MANY_LOADS)):
        return
    first = max(by_place(analysis, shared), key=lambda place: issues_of(analysis, place))[0]
    loads = sum(bool(work_of(code.at(offset)).reads) for offset in shared)
    estimate = Cost(len(shared), "generic accesses", "estimated")
    is_wmma = bool(line := code.ptx_line(first)) and "wmma." in "".join(code.ptx[(line or 1) - 1 : line])
    # Nothing waits for a store, and only a rewrite gets rid of wmma's loads.
    costing = weigh(analysis, shared, estimate, Severity.MEDIUM if in_loop and loads and not is_wmma else Severity.NOTE)
    text = (
        "Keep the pointer a pointer: add an offset to the __shared__ array, and do not pass it through an integer, "
        "memory or a call that is not inlined. Or say __builtin_assume(__isShared(p))."
    )
    if is_wmma:
        text = "For some types nvcc gives wmma a generic address. Load the fragments yourself, and use mma.sync."
    blocks = {code.cfg.block_at(offset).start for offset in shared}
    origins = {at for offset in shared for at in analysis.addresses.origins(offset).instructions}
    indexing = [at for at in origins if code.cfg.block_at(at).start in blocks]
    fix = Fix(issues=parts(indexing, 0.5), waits=parts(shared, 0.35), is_rough=True)
    remedy, facts = Remedy(RemedyKind.KEEP_ADDRESS_SPACE, text=text), GenericAccesses(loads, len(shared) - loads)
    yield draft(analysis, GENERIC_SHARED, first, shared, facts, costing, [remedy], fix)


def _is_window(analysis: Analyses, instruction: Instruction) -> bool:
    """Whether it reads the high word of shared memory's place among generic addresses."""
    if analysis.code.cubin.sm >= 90:
        return "SR_SWINHI" in instruction.operands
    wide = "c[0x0][0x18]" in instruction.operands and ("64" in instruction.modifiers or "WIDE" in instruction.modifiers)
    return analysis.code.cubin.sm >= 70 and (wide or "c[0x0][0x1c]" in instruction.operands)


def _points_to_shared(analysis: Analyses, access: Instruction, known: dict[tuple[Offset, ...], bool]) -> bool:
    """Follow the address's high word back. Every path must lead to the window."""
    steps = 0

    def is_shared(at: Offset, register: RegisterSet, path: tuple[Offset, ...]) -> bool:
        writers = analysis.dataflow.definitions(at, register, 8)
        if not path and writers in known:
            return known[writers]
        found = (
            bool(writers)
            and not analysis.dataflow.from_entry(at, register)
            and all(writer in path or makes_shared(writer, path) for writer in writers)
        )
        return known.setdefault(writers, found) if not path else found

    def makes_shared(writer: Offset, path: tuple[Offset, ...]) -> bool:
        nonlocal steps
        steps += 1
        instruction = analysis.code.at(writer)
        if _is_window(analysis, instruction):
            return True
        if steps > _DEEPEST_SEARCH or describe(instruction.opcode).pipe not in (Pipe.INTEGER, Pipe.UNIFORM):
            return False
        inputs = sorted(singles(analysis.dataflow.access(writer).reads & (GPRS | UNIFORM_GPRS)), reverse=True)
        found = (is_shared(writer, register, (*path, writer)) for register in inputs)
        return (len(inputs) == 2 and all(found)) if instruction.opcode.endswith("SEL") else any(found)

    return any(
        is_shared(access.offset, register_of(term) << 1, ()) for term in address_terms(access) if register_of(term)
    )


RULES = (shared_memory_bound, generic_shared)
