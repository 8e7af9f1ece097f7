"""Arithmetic that costs far more than it looks in the source: division, and FP64 that nobody asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.findings.cost import (
    HIGH_SHARE,
    MEDIUM_SHARE,
    by_place,
    describe_share,
    severity_of,
    share_of,
)
from ikp_wb.workbench.analysis.findings.divisions import Division, Operation, divisions_in_loops, routine_name
from ikp_wb.workbench.analysis.findings.fp64_detours import detours_in_loops
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.targets.sources import is_library

SLOW_PATH, FP64_IN_LOOP = "slow-path-in-loop", "fp64-in-loop"
_FULL_RATE_FP64 = (60, 70, 80, 90, 100)
_PART_OF_LOOP = 0.3  # Where nothing was measured, division must be this much of an innermost loop.
_OFTEN = 0.1  # Of a loop's trips.


def slow_divisions(analysis: Analyses) -> Iterator[Finding]:
    by_operation: defaultdict[Operation, dict[Offset, Division]] = defaultdict(dict)
    for division in divisions_in_loops(analysis):
        by_operation[division.operation][division.offset] = division
    is_measured = share_of(analysis, ()) is not None
    by_ptx_line: defaultdict[int | None, list[Offset]] = defaultdict(list)
    for offset in analysis.code.index_of if is_measured and by_operation else ():
        if analysis.nesting(offset) and analysis.code.own_source(offset):
            by_ptx_line[analysis.code.ptx_line(offset)].append(offset)
    for divisions in by_operation.values():
        for place in by_place(analysis, divisions):
            here = [divisions[offset] for offset in place]
            # A division is one PTX instruction, so the line table tells all the code that it became.
            marks = [*place, *(division.narrow for division in here if division.narrow is not None)]
            lines = set(filter(None, map(analysis.code.ptx_line, marks)))
            inline = [offset for line in lines for offset in by_ptx_line[line]]
            found = _slow_path(analysis, here) if is_measured else None
            if found := found or (_fast_path(analysis, here, inline) if inline else _estimated(analysis, here)):
                yield found


def _slow_path(analysis: Analyses, divisions: Sequence[Division]) -> Finding | None:
    """Report a slow path where it ran, with the part of its routine's cost that these calls account for."""
    code, operation = analysis.code, divisions[0].operation
    calls = [division.slow_path for division in divisions if division.slow_path]
    if not (made := sum(analysis.weight(call.offset) for call in calls)):
        return None
    hottest = max(calls, key=lambda call: analysis.weight(call.offset))
    offsets = [call.offset for call in calls]
    share = None
    if callee := hottest.routine:
        body = [at for at in map(Offset, range(callee.start, callee.end, 8)) if at in code.index_of]
        every = sum(analysis.weight(call.offset) for call in code.calls_to[callee])
        share = (share_of(analysis, body) or 0) * min(1, made / every)
        offsets += body
    loop = code.loop_at(hottest.offset)
    often = loop is not None and analysis.is_counted and made >= _OFTEN * analysis.weight(loop.header)
    if not (often if share is None else share >= MEDIUM_SHARE):
        return None
    ran = f"ran {made:,} times" if analysis.is_counted else "has samples"
    return Finding(
        SLOW_PATH,
        Severity.MEDIUM if share is None else severity_of(share),
        hottest.offset,
        analysis.user_line(hottest.offset),
        f"{operation.what} takes its slow path in a loop",
        f"{routine_name(hottest)}, which is called when {operation.slow_when}, {ran}",
        f"measured: {made:,} calls" if share is None else f"measured: {describe_share(analysis, share)} are in it",
        operation.advice,
        frozenset(offsets),
        share,
    )


def _fast_path(analysis: Analyses, divisions: Sequence[Division], inline: Sequence[Offset]) -> Finding | None:
    first = max(divisions, key=lambda division: analysis.weight(division.narrow or division.offset))
    share = share_of(analysis, inline) or 0
    if not first.size or share < HIGH_SHARE:
        return None
    return Finding(
        SLOW_PATH,
        Severity.MEDIUM,
        first.offset,
        analysis.user_line(first.offset),
        f"{first.operation.what} is much of a hot loop",
        f"there is no divide instruction: it became {len(inline)} instructions in loops",
        f"measured: {describe_share(analysis, share)}",
        first.operation.advice,
        frozenset(inline),
        share,
    )


def _estimated(analysis: Analyses, divisions: Sequence[Division]) -> Finding | None:
    """Report the largest innermost loop that is much division, unless a profile shows that it hardly matters."""
    code = analysis.code
    by_loop: defaultdict[Loop, list[Division]] = defaultdict(list)
    for division in divisions:
        if (loop := code.loop_at(division.offset)) and code.loops.is_innermost(loop):
            by_loop[loop].append(division)
    if not by_loop:
        return None
    # Beside an unrolled loop lies a short one for the last few trips.
    loop, inside = max(by_loop.items(), key=lambda item: analysis.weight(item[0].header) * item[0].size)
    size = sum(division.size for division in inside)
    if size < _PART_OF_LOOP * loop.size:
        return None
    if (share := share_of(analysis, code.offsets_in(loop))) is not None and share < HIGH_SHARE:
        return None
    first = inside[0]
    cost = f"estimated: about {min(loop.size, size)} of the loop's {loop.size} instructions"
    evidence = f"{len(inside)} a trip, and there is no divide instruction"
    if call := first.slow_path:
        evidence = f"{len(inside)} a trip, with a call to {routine_name(call)} when {first.operation.slow_when}"
        if call.routine:
            length = (call.routine.end - call.routine.start) // code.cubin.instruction_bytes
            cost += f", and up to {length} more for each call"
    return Finding(
        SLOW_PATH,
        Severity.NOTE,
        first.offset,
        analysis.user_line(first.offset),
        f"{first.operation.what} is much of an inner loop",
        evidence,
        cost,
        first.operation.advice,
        frozenset(division.offset for division in inside),
    )


def accidental_fp64(analysis: Analyses) -> Iterator[Finding]:
    code = analysis.code
    detours = detours_in_loops(analysis)
    for place in by_place(analysis, detours):
        offsets = frozenset().union(*(detours[offset] for offset in place))
        hottest = max(place, key=analysis.weight)
        share, loop = share_of(analysis, offsets), code.loop_at(hottest)
        if not (_is_likely_hot(analysis, hottest) if share is None else share >= MEDIUM_SHARE):
            continue
        count = sum(code.loop_at(offset) is loop for offset in offsets)
        rate = "at half rate" if code.cubin.sm in _FULL_RATE_FP64 else "at 1/32 of the FP32 rate or less"
        cost = f"{count} slow instructions a trip; conversions are slow, and {code.cubin.arch} does FP64 {rate}"
        operations = ", ".join(sorted({code.at(offset).opcode for offset in offsets} - {"F2F"}))
        yield Finding(
            FP64_IN_LOOP,
            Severity.MEDIUM if share is None else severity_of(share),
            hottest,
            analysis.user_line(hottest),
            "FP32 values make a round trip through FP64 in a loop",
            f"F2F widens a float for {operations}, and F2F at {hottest:#x} narrows the result again",
            f"estimated: {cost}" if share is None else f"measured: {describe_share(analysis, share)}",
            "Look for a literal without its f (0.5 for 0.5f), or a double such as M_PI or an argument.",
            offsets,
            share,
        )


def _is_likely_hot(analysis: Analyses, offset: Offset) -> bool:
    """Whether the instruction is the user's own, in an innermost loop or in a function that a loop calls."""
    chain = analysis.code.source(offset)
    if chain and is_library(chain[0].file):
        return False
    loop = analysis.code.loop_at(offset)
    return loop is None or analysis.code.loops.is_innermost(loop)


RULES = (slow_divisions, accidental_fp64)
