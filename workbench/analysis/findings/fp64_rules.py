"""FP64 that nobody asked for."""

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Pipe, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global
from ikp_wb.workbench.analysis.code.reconvergence.model import is_library_routine
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import FP64_IN_LOOP, STRAY_FP64
from ikp_wb.workbench.analysis.findings.draft import (
    MEDIUM_SHARE,
    Costing,
    Draft,
    by_place,
    draft,
    severity_of,
    share_cost,
    share_of,
    weigh,
    where,
)
from ikp_wb.workbench.analysis.findings.fp64_detours import find_detours
from ikp_wb.workbench.analysis.findings.statements import statement_at
from ikp_wb.workbench.analysis.findings.usual_path import (
    has_own_loops,
    is_arithmetic,
    is_bound_by_memory,
    issues_of,
    reads_index,
    usual_offsets,
)
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.pipes import pipe_cycles
from ikp_wb.workbench.analysis.limits.rates import RATES
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.limiter import Unit
from ikp_wb.workbench.targets.sources import is_library

_DOUBLE = re.compile(
    r"(?<![\w.])((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|M_(PI|E|SQRT|LN|LOG|[12]_)\w*)(?![\w.])"
)
_CAST = re.compile(r"\(double\)|double\s*\(|<double>")
_MANY = 8  # Slow instructions in no loop, which make more than a note.
_FAIR_PART = 0.1
_DEARER_FUNCTION = 0.7  # Of an FP64 function's instructions, that its FP32 version does without.
_SLOWER_THAN_FP32 = 0.75  # The part of an FP64 instruction's time that its FP32 twin saves.


class RoundTrip(Struct, frozen=True):
    operations: tuple[str, ...]
    narrowed_at: Offset
    in_loop: bool
    is_wrapped: bool
    other_lines: tuple[str, ...]

    def headline(self) -> str:
        return "FP32 values make a round trip through FP64" + (" in a loop" if self.in_loop else "")

    def describe(self) -> str:
        others = f". The same goes for {', '.join(self.other_lines[:4])}" if self.other_lines else ""
        widened = f"F2F widens a float for {', '.join(self.operations)}"
        return f"{widened}, and F2F at {self.narrowed_at:#x} narrows the result again{others}"


class OnlyInside(Struct, frozen=True):
    arch: str
    slowdown: int

    def headline(self) -> str:
        return "the kernel is bound by FP64, though it loads and stores no doubles"

    def describe(self) -> str:
        return f"{self.arch} does FP64 at 1/{self.slowdown} of the FP32 rate"


def accidental_fp64(analysis: Analyses) -> Iterator[Draft]:
    yield from list(_round_trips(analysis)) or between_narrower_data(analysis)


def _round_trips(analysis: Analyses) -> Iterator[Draft]:
    detours = find_detours(analysis)
    for rule, in_loop in (FP64_IN_LOOP, True), (STRAY_FP64, False):
        narrowings = [
            offset for offset in detours if (analysis.nesting(offset) > 0) == in_loop and analysis.weight(offset)
        ]
        if not in_loop:
            narrowings = [offset for offset in narrowings if not _is_cast(analysis, offset)]
        places = by_place(analysis, narrowings)
        # The lines share one pipe, so a saving is of them all. Without a profile, each line answers to `check`.
        for place in [narrowings] if narrowings and analysis.limits else places:
            offsets = frozenset().union(*(detours[offset].offsets for offset in place))
            wrapped = all(detours[offset].is_wrapped for offset in place)
            if found := _finding(analysis, rule, place, offsets, is_wrapped=wrapped):
                yield found


def between_narrower_data(analysis: Analyses) -> Iterator[Draft]:
    """Where FP64 is as fast as on a server GPU, working in it may well be meant."""
    code, limiter, gpu = analysis.code, analysis.limiter, analysis.measured.gpu
    if not (analysis.limits and limiter and limiter.unit is Unit.FP64 and gpu and (rates := RATES.get(gpu.sm or 0))):
        return
    ran = [each for each in code.instructions if analysis.weight(each.offset)]
    if 2 * rates.fp64 >= rates.fp32 or any(is_global(each) and (work_of(each).bytes or 0) >= 8 for each in ran):
        return
    slow = [each.offset for each in ran if (pipe := pipe_cycles(each, rates)) and pipe[0] is Unit.FP64]
    own = [offset for offset in slow if not code.routine_of(offset).is_builtin]
    if not own:
        return
    first = max(by_place(analysis, own), key=lambda place: issues_of(analysis, place))[0]
    costing = weigh(analysis, slow, Cost(issues_of(analysis, slow), "FP64 issues", "measured"), Severity.MEDIUM)
    text = "If FP32 is exact enough, make the variables float, and give each literal its f."
    remedy, fix = Remedy(RemedyKind.SINGLE_PRECISION, text=text), Fix(issues=parts(slow, 1 - rates.fp64 / rates.fp32))
    facts = OnlyInside(f"sm_{gpu.sm}", rates.fp32 // rates.fp64)
    yield draft(analysis, STRAY_FP64, first, slow, facts, costing, [remedy], fix, explains=code.index_of)


def _finding(
    analysis: Analyses, rule: str, narrowings: list[Offset], offsets: frozenset[Offset], *, is_wrapped: bool
) -> Draft | None:
    code, in_loop = analysis.code, rule == FP64_IN_LOOP
    hottest, share = max(narrowings, key=analysis.weight), share_of(analysis, offsets)
    if not (_is_likely_hot(analysis, hottest) if share is None else share >= MEDIUM_SHARE or analysis.limits):
        return None
    count = sum(code.loop_at(offset) is code.loop_at(hottest) for offset in offsets)
    if share is None:
        rates = RATES.get(code.cubin.sm)
        is_fast = rates is not None and 2 * rates.fp64 >= rates.fp32
        rate = "at half rate" if is_fast else "at 1/32 of the FP32 rate or less"
        unit = (
            f"slow instructions {'a trip' if in_loop else 'a thread'}; conversions are slow, and {code.cubin.arch} does"
            f" FP64 {rate}"
        )
        cost = Cost(count, unit, "estimated")
        shows = count >= _MANY and not is_bound_by_memory(analysis, usual_offsets(analysis))
        is_costly = in_loop or not is_fast or shows
        # Without line info it may be a library's own, and must be a fair part of its loop or kernel.
        loop = code.loop_at(hottest)
        is_evident = bool(code.source(hottest)) or count >= _FAIR_PART * (loop.size if loop else len(code.instructions))
        severity = Severity.MEDIUM if is_costly and is_evident else Severity.NOTE
    else:
        cost, severity = share_cost(analysis, share), severity_of(share)
    operations = tuple(sorted({code.at(offset).opcode for offset in offsets} - {"F2F"}))
    lines = dict.fromkeys(where(analysis, place[0]) for place in by_place(analysis, narrowings) if hottest not in place)
    facts = RoundTrip(operations, hottest, in_loop, is_wrapped, tuple(lines))
    line_code = _code_on_lines(analysis, offsets)
    saved = {offset: part for offset in line_code if (part := _part_saved(analysis, offset, offsets))}
    fix = Fix(issues=saved | parts(_called_in_fp64(analysis, line_code), _DEARER_FUNCTION))
    remedy = _remedy(analysis, hottest, offsets)
    costing = Costing([cost], severity, share)
    return draft(analysis, rule, hottest, offsets, facts, costing, [remedy], fix, explains=line_code)


def _code_on_lines(analysis: Analyses, offsets: frozenset[Offset]) -> set[Offset]:
    lines = {frame[:2] for frame in map(analysis.user_line, offsets) if frame}
    return {*offsets, *(offset for line in lines for offset in analysis.by_line.get(line, ()))}


def _called_in_fp64(analysis: Analyses, line_code: Collection[Offset]) -> Iterator[Offset]:
    """Yield the code of the math library's FP64 subroutines, such as pow's, that only those instructions call."""
    code = analysis.code
    for routine, calls in code.calls_to.items():
        if is_library_routine(routine) and all(
            call.offset in line_code for call in calls if analysis.weight(call.offset)
        ):
            body = code.instructions[code.index_of[routine.start] : code.index_of.get(routine.end)]
            if any(describe(each.opcode).pipe is Pipe.FP64 for each in body):
                yield from (each.offset for each in body)


def _part_saved(analysis: Analyses, offset: Offset, detour: Collection[Offset]) -> float:
    """Conversions go, and FP64 becomes FP32. The double versions of functions also set up their constants in halves."""
    instruction = analysis.code.at(offset)
    pipe = describe(instruction.opcode).pipe
    if offset in detour and pipe is not Pipe.FP64:
        return 1
    if pipe is Pipe.FP64 or "64H" in instruction.mnemonic:
        rates = RATES.get(analysis.code.cubin.sm)
        return max(_SLOWER_THAN_FP32, 1 - rates.fp64 / rates.fp32) if rates else _SLOWER_THAN_FP32
    return 0.5 if is_arithmetic(analysis, offset) and "MOV" in instruction.mnemonic else 0


def _remedy(analysis: Analyses, narrowing: Offset, offsets: Collection[Offset]) -> Remedy:
    frames = dict.fromkeys(
        frame for offset in (narrowing, *sorted(offsets)) for frame in analysis.code.source(offset)[:1]
    )
    for frame in frames:
        for number, text in (statement_at(analysis.sources, frame) or {}).items():
            if found := _DOUBLE.search(text):
                double, line = found[0], Frame(frame.file, number, frame.function)
                single = f"(float){double}" if double.startswith("M_") else f"{double}f"
                advice = f"Write {single} for {double} at {line}, and give every other literal there its f."
                return Remedy(RemedyKind.SINGLE_PRECISION, double, line, text=advice)
    advice = "Look for a literal without its f (0.5 for 0.5f), or a double such as M_PI or an argument."
    return Remedy(RemedyKind.SINGLE_PRECISION, text=advice)


def _is_cast(analysis: Analyses, narrowing: Offset) -> bool:
    """Whether the statement asks for a double in so many words."""
    statements = (statement_at(analysis.sources, frame) or {} for frame in analysis.code.source(narrowing)[:1])
    return any(_CAST.search(text) for statement in statements for text in statement.values())


def _is_likely_hot(analysis: Analyses, offset: Offset) -> bool:
    """Whether it is the user's own: in an innermost loop, a function that a loop calls, or a kernel with no loop."""
    code, chain = analysis.code, analysis.code.source(offset)
    if chain and is_library(chain[0].file):
        return False
    if not analysis.nesting(offset):
        is_parallel = code.info.kind == "kernel" and reads_index(analysis, "TID", "CTAID")
        return is_parallel and not code.routine_of(offset).is_builtin and not has_own_loops(analysis)
    loop = code.loop_at(offset)
    return loop is None or code.loops.is_innermost(loop)


RULES = (accidental_fp64,)
