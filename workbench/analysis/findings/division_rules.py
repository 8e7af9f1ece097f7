"""Division, which costs far more than it looks in the source."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from msgspec import Struct

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.uniformity import Level
from ikp_wb.workbench.analysis.findings.catalogue import SLOW_DIVISION, SLOW_PATH
from ikp_wb.workbench.analysis.findings.divisions import (
    Division,
    Operation,
    find_divisions,
    has_own_divisor,
    routine_name,
)
from ikp_wb.workbench.analysis.findings.draft import (
    HIGH_SHARE,
    MEDIUM_SHARE,
    Costing,
    Draft,
    by_place,
    draft,
    severity_of,
    share_cost,
    share_of,
    weigh,
)
from ikp_wb.workbench.analysis.findings.statements import statement_at
from ikp_wb.workbench.analysis.findings.usual_path import arithmetic_around, is_arithmetic, issues_of, usual_offsets
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.support.figures import plural

_PART_OF_LOOP = 0.3  # Where nothing was measured, division must be this much of an innermost loop,
_PART_OF_KERNEL = 0.5  # or of a kernel.
_MINOR_LOOP = 0.02  # Of the estimated issues: a prologue, beside a deeper nest.
_LEAST_SIZE = 40  # Instructions of division in no loop. A kernel hides fewer behind its loads.
_LARGE_SIZE = 100
_LINES_AHEAD = 5
_SAMPLED = 8  # Divisions whose operands are traced.
_OFTEN = 0.1  # Of a loop's trips.
_REPLACED = 0.9  # Of a division's instructions: a multiply and a shift are left.


class SlowPathTaken(Struct, frozen=True):
    operation: str
    routine: str
    when: str
    calls: int | None  # None where it was only sampled.
    in_loop: bool

    def headline(self) -> str:
        return f"{self.operation} takes its slow path" + (" in a loop" if self.in_loop else "")

    def describe(self) -> str:
        ran = "has samples" if self.calls is None else f"ran {self.calls:,} times"
        return f"{self.routine}, which is called when {self.when}, {ran}"


class InlineDivisions(Struct, frozen=True):
    operation: str
    divisions: int
    instructions: int
    in_loop: bool
    other_lines: tuple[str, ...]

    def headline(self) -> str:
        return f"{self.operation} is much of {'a hot loop' if self.in_loop else 'the kernel'}"

    def describe(self) -> str:
        others = f", here and at {', '.join(self.other_lines[:4])}" if self.other_lines else ""
        became = f"{plural(self.divisions, 'division')} became {self.instructions} instructions"
        return f"there is no divide instruction: {became}{others}"


class DivisionsInATrip(Struct, frozen=True):
    operation: str
    divisions: int
    routine: str | None
    when: str

    def headline(self) -> str:
        return f"{self.operation} is much of an inner loop"

    def describe(self) -> str:
        if self.routine:
            return f"{self.divisions} a trip, with a call to {self.routine} when {self.when}"
        return f"{self.divisions} a trip, and there is no divide instruction"


def slow_divisions(analysis: Analyses) -> Iterator[Draft]:
    return (replace(found, source=_dividing_line(analysis, found.offset)) for found in _findings(analysis))


def _dividing_line(analysis: Analyses, offset: Offset) -> Frame | None:
    """The compiler gives a 64-bit division the line of the code before it, so look on for the operator."""
    line = analysis.user_line(offset)
    if line is None or analysis.code.own_source(offset)[:1] != (line,):
        return line
    for number in range(line.line, line.line + _LINES_AHEAD):
        statement = statement_at(analysis.sources, line._replace(line=number)) or {}
        if any("/" in text or "%" in text for text in statement.values()):
            return line._replace(line=number)
    return line


def _findings(analysis: Analyses) -> Iterator[Draft]:
    groups: defaultdict[tuple[Operation, bool], dict[Offset, Division]] = defaultdict(dict)
    for division in find_divisions(analysis):
        groups[division.operation, analysis.nesting(division.offset) > 0][division.offset] = division
    is_measured = share_of(analysis, ()) is not None
    for (_, in_loop), divisions in groups.items():
        places = [[divisions[offset] for offset in place] for place in by_place(analysis, divisions)]
        if in_loop and not is_measured:
            notes = list(filter(None, (_estimated(analysis, here) for here in places)))
            # Without lines to tell them apart, a function's like notes say nothing more than its hottest.
            unplaced = [note for note in notes if note.source is None]
            yield from (note for note in notes if note.source)
            yield from sorted(unplaced, key=lambda note: -issues_of(analysis, note.offsets))[:1]
            continue
        fast = []
        # One remedy serves them all, and a saving is of them all.
        for here in [list(divisions.values())] if analysis.limits else places:
            if is_measured and (found := _slow_path(analysis, here, in_loop=in_loop)):
                yield found
            else:
                fast += [division for division in here if division.size]
        if fast and (found := _fast_paths(analysis, fast, in_loop=in_loop)):
            yield found


def _divides_data(analysis: Analyses, divisions: Sequence[Division]) -> bool:
    """Whether an operand is a value that each lane loaded, and so no index that the launch could split."""
    anchors = tuple(_on_the_fast_path(analysis, division) for division in divisions[:_SAMPLED])
    loads = {load for anchor in anchors for load in analysis.addresses.origins_of((anchor,)).loads}
    return any(analysis.uniformity.level(load) is Level.VARYING for load in loads)


def _remedy(analysis: Analyses, division: Division, *, is_index: bool = False) -> Remedy:
    operation = division.operation
    if operation.advice_for_data and has_own_divisor(analysis, division):
        text = operation.advice_for_data
    elif analysis.nesting(division.offset):
        text = operation.advice
    else:
        text = operation.advice_for_indexes if is_index else operation.advice_in_no_loop
    return Remedy(RemedyKind.AVOID_DIVISION, text=text)


def _slow_path(analysis: Analyses, divisions: Sequence[Division], *, in_loop: bool) -> Draft | None:
    """Report a slow path where it ran, with the part of its routine's cost that these calls account for."""
    code, operation = analysis.code, divisions[0].operation
    calls = [division.slow_path for division in divisions if division.slow_path]
    if not (made := sum(analysis.weight(call.offset) for call in calls)):
        return None
    hottest = max(calls, key=lambda call: analysis.weight(call.offset))
    gone = parts((offset for call in calls for offset in code.cfg.block_at(call.offset).offsets), _REPLACED)
    offsets, share = [call.offset for call in calls], None
    if callee := hottest.routine:
        body = [at for at in map(Offset, range(callee.start, callee.end, 8)) if at in code.index_of]
        own_part = min(1, made / sum(analysis.weight(call.offset) for call in code.calls_to[callee]))
        share = (share_of(analysis, body) or 0) * own_part
        offsets += body
        gone |= parts(body, own_part * 0.9)
    loop = code.loop_at(hottest.offset)
    often = loop is not None and analysis.is_counted and made >= _OFTEN * analysis.weight(loop.header)
    if not (often if share is None else share >= MEDIUM_SHARE):
        return None
    facts = SlowPathTaken(
        operation.what, routine_name(hottest), operation.slow_when, made if analysis.is_counted else None, in_loop
    )
    cost = Cost(made, "calls", "measured") if share is None else share_cost(analysis, share)
    severity = Severity.MEDIUM if share is None else severity_of(share)
    remedy = _remedy(analysis, next(division for division in divisions if division.slow_path is hottest))
    inline = _code_of(analysis, divisions, usual_offsets(analysis)).values()
    fix = Fix(issues=gone | parts(chain.from_iterable(inline), _REPLACED), is_rough=share is None)
    rule, costing = SLOW_PATH if in_loop else SLOW_DIVISION, Costing([cost], severity, share)
    return draft(analysis, rule, hottest.offset, offsets, facts, costing, [remedy], fix)


def _fast_paths(analysis: Analyses, divisions: Sequence[Division], *, in_loop: bool) -> Draft | None:
    """One remedy serves all of a function's divisions of a kind, so they make one finding."""
    if not analysis.is_counted and not in_loop and sum(division.size for division in divisions) < _LEAST_SIZE:
        return None
    usual = usual_offsets(analysis)
    code_of = _code_of(analysis, divisions, usual)
    inline = frozenset(offset for offsets in code_of.values() for offset in offsets)
    part = issues_of(analysis, inline) / max(1, issues_of(analysis, usual))
    share = share_of(analysis, inline)
    if not (part >= _PART_OF_KERNEL if share is None else share >= HIGH_SHARE or (analysis.limits and part >= _OFTEN)):
        return None
    places = by_place(analysis, code_of)
    places.sort(key=lambda place: -issues_of(analysis, {offset for at in place for offset in code_of[at]}))
    first, operation = max(places[0], key=lambda at: issues_of(analysis, code_of[at])), divisions[0].operation
    lines = [_dividing_line(analysis, place[0]) for place in places if analysis.weight(place[0])]
    others = tuple(dict.fromkeys(str(line) for line in lines[1:] if line and line != lines[0]))
    facts = InlineDivisions(operation.what, len(divisions), len(inline), in_loop, others)
    is_index = bool(operation.advice_for_indexes) and not _divides_data(analysis, divisions)
    if share is None and not is_index and operation.advice_for_indexes:
        return None  # To divide its data is what such a kernel is for.
    estimate = Cost(part, "issues", "measured" if analysis.is_counted else "estimated", "the function's")
    is_evident = share is not None or (is_index and len(inline) >= _LARGE_SIZE)
    severity = Severity.MEDIUM if is_evident else Severity.NOTE
    costing = weigh(analysis, inline, estimate, severity)._replace(severity=severity)
    remedy = _remedy(analysis, next(each for each in divisions if each.offset == first), is_index=is_index)
    rule = SLOW_PATH if in_loop else SLOW_DIVISION
    fix = Fix(issues=parts(inline, _REPLACED))
    return draft(analysis, rule, first, inline, facts, costing, [remedy], fix)


def _code_of(
    analysis: Analyses, divisions: Sequence[Division], usual: Sequence[Offset]
) -> Mapping[Offset, list[Offset]]:
    """A division is one PTX instruction, so the line table tells all the code that it became."""
    code = analysis.code
    by_ptx_line: defaultdict[int | None, list[Offset]] = defaultdict(list)
    for offset in usual:
        by_ptx_line[code.ptx_line(offset)].append(offset)
    found = {}
    for division in divisions:
        marks = [division.offset] if division.narrow is None else [division.offset, division.narrow]
        if lines := set(filter(None, map(code.ptx_line, marks))):
            in_loop = analysis.nesting(division.offset) > 0
            offsets = [at for line in lines for at in by_ptx_line[line] if (analysis.nesting(at) > 0) == in_loop]
        else:
            offsets = arithmetic_around(analysis, _on_the_fast_path(analysis, division), division.size)
        found[division.offset] = [offset for offset in offsets if is_arithmetic(analysis, offset)]
    return found


def _on_the_fast_path(analysis: Analyses, division: Division) -> Offset:
    if division.narrow is not None or division.slow_path is None:
        return division.narrow or division.offset
    block = analysis.code.cfg.block_at(division.offset)
    return analysis.code.cfg.by_start[block.predecessors[0]].last.offset if block.predecessors else division.offset


def _estimated(analysis: Analyses, divisions: Sequence[Division]) -> Draft | None:
    """Report the largest innermost loop that is much division."""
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
    is_minor = issues_of(analysis, code.offsets_in(loop)) < _MINOR_LOOP * analysis.weights.total
    if size < _PART_OF_LOOP * loop.size or is_minor:
        return None
    first, call = inside[0], inside[0].slow_path
    costs = [Cost(min(1, size / loop.size), f"{loop.size} instructions", "estimated", "the loop's")]
    if call and call.routine:
        length = (call.routine.end - call.routine.start) // code.cubin.instruction_bytes
        costs.append(Cost(length, "more at most for each call", "estimated"))
    facts = DivisionsInATrip(
        first.operation.what, len(inside), routine_name(call) if call else None, first.operation.slow_when
    )
    offsets, remedy = (division.offset for division in inside), _remedy(analysis, first)
    costing = Costing(costs, Severity.NOTE)
    return draft(analysis, SLOW_PATH, first.offset, offsets, facts, costing, [remedy])


RULES = (slow_divisions,)
