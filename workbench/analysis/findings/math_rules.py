"""The math library's precise functions, where an approximate intrinsic would do the same in a few instructions.

They are inlined with no line info of their own, so each is known by a coefficient that only it uses.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings.catalogue import PRECISE_MATH
from ikp_wb.workbench.analysis.findings.divisions import routine_name
from ikp_wb.workbench.analysis.findings.draft import Draft, by_place, draft, is_triton, weigh
from ikp_wb.workbench.analysis.findings.usual_path import (
    arithmetic_around,
    is_arithmetic,
    is_bound_by_memory,
    issues_of,
    usual_offsets,
)
from ikp_wb.workbench.analysis.limits.fix import Fix
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity


class _Function(NamedTuple):
    name: str
    intrinsic: str
    size: int  # About how many instructions it takes for a usual operand,
    fast_size: int  # and how many the intrinsic does.


_BY_COEFFICIENT = {
    "0.12022458761930465698": _Function("powf", "__powf", 68, 6),
    "-0.0013887860113754868507": _Function("sinf or cosf", "__sinf and __cosf", 26, 2),
    "0.13337790966033935547": _Function("tanf", "__tanf", 26, 6),
    "1.925963033500011079e-08": _Function("expf", "__expf", 8, 4),
    "7.0595369550119357882e-08": _Function("exp10f", "__exp10f", 8, 4),
    "0.20012299716472625732": _Function("logf", "__logf", 25, 5),
    "0.28857114911079406738": _Function("log2f", "__log2f", 27, 4),
    "0.1331529766321182251": _Function("tanhf", "__tanhf", 17, 1),
}
_DIVISION = _Function("/", "__fdividef", 11, 4)
_BY_SLOW_PATH = {
    "sqrt_rn_f32": _Function("sqrtf", "rsqrtf", 11, 3),
    "rcp_rn_f32": _Function("1 / x", "__fdividef", 11, 3),
    "div_rn_noftz_f32": _DIVISION,
}
_MOST_OF_THE_WORK = 0.45  # Of the issues, that the intrinsics must save where nothing was timed.
_MUCH_OF_THE_WORK = 0.2
_LEAST_SIZE = 40  # Instructions in no loop. A kernel hides fewer behind its loads.


class PreciseCalls(Struct, frozen=True):
    functions: tuple[str, ...]  # The costliest first.
    calls: int
    instructions: int

    def headline(self) -> str:
        return f"precise math is much of the work: {', '.join(self.functions)}"

    def describe(self) -> str:
        calls = "1 inlined call takes" if self.calls == 1 else f"{self.calls} inlined calls take"
        return f"{calls} about {self.instructions} instructions, to be right in the last bits and for extreme operands"


def precise_math(analysis: Analyses) -> Iterator[Draft]:
    calls = {offset: function for offset, function in _calls(analysis) if analysis.weight(offset)}
    # A division alone has rules of its own.
    lines = {analysis.user_line(offset) for offset, function in calls.items() if function is not _DIVISION}
    calls = {at: function for at, function in calls.items() if analysis.user_line(at) in lines}
    if not calls:
        return
    issues = Counter[_Function]()
    for offset, function in calls.items():
        issues[function] += function.size * analysis.weight(offset)
    usual = usual_offsets(analysis)
    part = min(1, issues.total() / max(1, issues_of(analysis, usual)))
    avoidable = sum(count * (1 - function.fast_size / function.size) for function, count in issues.items())
    is_evident = part * avoidable / issues.total() >= _MOST_OF_THE_WORK and avoidable >= _LEAST_SIZE
    if not (part >= _MUCH_OF_THE_WORK if analysis.limits else is_evident and not is_bound_by_memory(analysis, usual)):
        return
    gone = _issues_saved(analysis, calls, set(usual))
    costliest = [function for function, _ in issues.most_common()]
    first = max(calls, key=lambda offset: calls[offset].size * analysis.weight(offset))
    facts = PreciseCalls(tuple(each.name for each in costliest), len(calls), sum(each.size for each in calls.values()))
    costing = weigh(analysis, gone, Cost(part, "issues", "estimated", "the function's"), Severity.NOTE)
    remedies = _remedies(analysis, first, ", ".join(dict.fromkeys(each.intrinsic for each in costliest)))
    yield draft(analysis, PRECISE_MATH, first, {*gone, *calls}, facts, costing, remedies, Fix(issues=gone))


def _calls(analysis: Analyses) -> Iterator[tuple[Offset, _Function]]:
    code = analysis.code
    for instruction in code.instructions:
        if (instruction.opcode == "FFMA" and (function := _BY_COEFFICIENT.get(instruction.operands[-1]))) or (
            instruction.opcode == "FFMA" and (function := _BY_COEFFICIENT.get(instruction.operands[-2]))
        ):
            yield instruction.offset, function
    for call in code.calls:
        function = next((each for name, each in _BY_SLOW_PATH.items() if name in routine_name(call)), None)
        forks = code.cfg.block_at(call.offset).predecessors
        if function and len(forks) == 1 and not call.caller.is_builtin:
            yield code.cfg.by_start[forks[0]].last.offset, function


def _issues_saved(analysis: Analyses, calls: Mapping[Offset, _Function], usual: set[Offset]) -> dict[Offset, float]:
    """A line's arithmetic stands for its calls' code, of which the user's own operators are a part."""
    gone: dict[Offset, float] = {}
    for place in by_place(analysis, calls):
        if line := analysis.user_line(place[0]):
            offsets = {at for at in analysis.by_line.get(line[:2], ()) if at in usual and is_arithmetic(analysis, at)}
        else:
            offsets = {at for call in place for at in arithmetic_around(analysis, call, calls[call].size)}
        saved = sum((calls[call].size - calls[call].fast_size) * analysis.weight(call) for call in place)
        part = saved / max(1, issues_of(analysis, offsets))
        for offset in offsets:
            # The intrinsics use the special-function pipe as much.
            is_kept = analysis.code.at(offset).opcode == "MUFU"
            gone[offset] = 0 if is_kept else min(0.9, gone.get(offset, 0) + part)
    return gone


def _remedies(analysis: Analyses, first: Offset, intrinsics: str) -> list[Remedy]:
    if is_triton(analysis, first):
        text = "If some error is acceptable, use libdevice's fast_ functions, or build on tl.exp2 and tl.log2."
        return [Remedy(RemedyKind.INTRINSIC, text=text)]
    return [
        Remedy(RemedyKind.INTRINSIC, intrinsics, text=f"If a larger error is acceptable, use {intrinsics}."),
        Remedy(RemedyKind.COMPILER_FLAG, "-use_fast_math", text="-use_fast_math does that for the whole file."),
    ]


RULES = (precise_math,)
