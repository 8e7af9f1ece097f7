"""What ptxas gives up on with only a line in its log: pipelined wgmma, and `setmaxnreg`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest

from msgspec import Struct

from ikp_wb.disasm.flow.cfg import falls_through
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.ptx.summary import RegisterRequest
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import GPRS
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.pending import awaits_warpgroup, is_warpgroup_mma, leaves_none_pending
from ikp_wb.workbench.analysis.code.roles import sets_budget
from ikp_wb.workbench.analysis.code.work import NO_WORK, work_of
from ikp_wb.workbench.analysis.findings.catalogue import SERIALIZED_WGMMA, SETMAXNREG_DROPPED
from ikp_wb.workbench.analysis.findings.draft import (
    Costing,
    Draft,
    draft,
    is_move,
    is_sampled,
    severity_of,
    share_cost,
    share_of,
)
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.support.figures import plural

_OVERLAPPED = 0.4  # Of the wait for wgmmas: the tensor cores still have their work to do.


class SerializedMmas(Struct, frozen=True):
    opcode: str
    mmas: int
    waits: int
    added_waits: int  # By ptxas.
    held: int

    def headline(self) -> str:
        return "wgmma instructions are serialized: one is waited for before the next starts"

    def describe(self) -> str:
        counted = f"{plural(self.mmas, self.opcode)} {'have' if self.mmas > 1 else 'has'} {plural(self.waits, 'wait')}"
        if self.added_waits:
            return f"{counted}; ptxas added {self.added_waits} to those in the PTX"
        return f"{counted}; {self.held} guard only the next wgmma"


class DroppedRequests(Struct, frozen=True):
    registers: tuple[int, ...]

    def headline(self) -> str:
        return "ptxas dropped setmaxnreg, so no warp gives up or gains registers"

    def describe(self) -> str:
        return f"the PTX asks for {' and '.join(map(str, self.registers))} registers, and the SASS has no USETMAXREG"


def serialized_wgmma(analysis: Analyses) -> Iterator[Draft]:
    code = analysis.code
    if code.cubin.sm != 90:
        return
    places = [index for index, instruction in enumerate(code.instructions) if _multiplies(instruction)]
    added = set(_before_added_waits(code, places))
    held = sorted(added.union(_before_needless_waits(code, places)))
    if not held or (analysis.is_counted and not any(map(analysis.weight, held))):
        return
    first = max(held, key=analysis.weight)
    every = [code.instructions[index].offset for index in places]
    offsets = frozenset(held + [offset for offset in every if code.loop_at(offset) is code.loop_at(first)])
    share = share_of(analysis, offsets)
    waits = sum(map(awaits_warpgroup, code.instructions))
    severity = Severity.HIGH if analysis.nesting(first) else Severity.MEDIUM
    cost = Cost(len(held), "needless pauses of the tensor cores", "estimated")
    if share is not None and is_sampled(analysis):
        severity, cost = severity_of(share), share_cost(analysis, share)
    facts = SerializedMmas(code.at(first).opcode, len(every), waits, len(added), len(held))
    text = f"{_likely_cause(analysis)} Where ptxas added the waits, a C7510-series note in its log says why."
    remedy, fix = Remedy(RemedyKind.PIPELINE_WGMMA, text=text), Fix(waits=parts(offsets, _OVERLAPPED))
    costing = Costing([cost], severity, share)
    yield draft(analysis, SERIALIZED_WGMMA, first, offsets, facts, costing, [remedy], fix)


def _multiplies(instruction: Instruction) -> bool:
    return is_warpgroup_mma(instruction) and work_of(instruction) is not NO_WORK


def _drains(instruction: Instruction) -> bool:
    return awaits_warpgroup(instruction) and leaves_none_pending(instruction)


def _before_added_waits(code: Function, places: Sequence[int]) -> Iterator[Offset]:
    """Yield the wgmmas that the next one must wait for, where the PTX line table shows no such request."""
    for first, second in zip_longest(places, places[1:]):
        offset = code.instructions[first].offset
        between = code.instructions[first + 1 : second]
        if second is None:
            loop = code.loop_at(offset)
            between = tuple(each for each in between if loop and code.loop_at(each.offset) is loop)
        lines = [code.ptx_line(each.offset) or 0 for each in between if _drains(each)]
        if lines and all(0 < line <= len(code.ptx) and "wait_group" not in code.ptx[line - 1] for line in lines):
            yield offset


def _before_needless_waits(code: Function, places: Sequence[int]) -> Iterator[Offset]:
    """Yield the wgmmas that are alone in their group, like the next, with a wait between that nothing else needs."""
    instructions = code.instructions
    # Only the last wgmma of a group names the scoreboard.
    closes = [instructions[index].operands[-1].startswith("gsb") for index in places]
    alone = {index for index, before, own in zip(places, [True, *closes], closes, strict=False) if before and own}
    for first, second in pairwise(places):
        offset, between = instructions[first].offset, instructions[first + 1 : second]
        runs_on = code.loop_at(offset) is code.loop_at(instructions[second].offset) and all(map(falls_through, between))
        if {first, second} <= alone and runs_on and any(map(_drains, between)):
            result = access_of(instructions[first], code.cubin.sm).writes & GPRS
            if not any(_needs_wait(code, each, result) for each in between):
                yield offset


def _needs_wait(code: Function, instruction: Instruction, result: int) -> bool:
    """Whether it uses the product, or hands the operands' shared memory on. Moving or spilling is ptxas's own doing."""
    opcode = describe(instruction.opcode)
    hands_on = opcode.space is Space.SHARED and Trait.LOAD not in opcode.traits
    moves = opcode.space is Space.LOCAL or is_move(instruction)
    uses = bool(access_of(instruction, code.cubin.sm).reads & result) and not moves
    return hands_on or uses or Trait.BARRIER in opcode.traits


def _likely_cause(analysis: Analyses) -> str:
    if any(call.routine is None for call in analysis.code.calls):
        return "Remove or inline the call (printf and assert are calls): a wgmma pipeline cannot cross one."
    if analysis.code.info.spill_offsets:
        return "The accumulators do not fit in the registers: use a smaller tile or more warps."
    return "Commit the wgmmas as one group, under no branch, and touch no accumulator until its wait."


def dropped_setmaxnreg(analysis: Analyses) -> Iterator[Draft]:
    code = analysis.code
    # Only the architecture- and family-specific targets have the instruction.
    if not code.cubin.arch.endswith(("a", "f")) or code.info.kind != "kernel":
        return
    if any(map(sets_budget, code.instructions)) or not (requests := _requests(analysis)):
        return
    offset = _after_request(code)
    spills = code.info.spill_offsets
    facts = DroppedRequests(tuple(dict.fromkeys(request.registers for request in requests)))
    costs = [Cost(code.info.registers, "registers a lane in every warp", "proven")]
    if spills:
        costs.append(Cost(len(spills), "spill instructions", "proven"))
    remedy = Remedy(
        RemedyKind.LAUNCH_BOUNDS,
        text="Tell ptxas the register count at entry: __launch_bounds__(threads, 1), __maxnreg__ or .maxnreg. "
        "Its note, C7508, gives the reason.",
    )
    severity = Severity.HIGH if spills else Severity.MEDIUM
    fix = Fix(issues=parts(spills), traffic=parts(spills)) if spills else None
    costing = Costing(costs, severity)
    yield draft(analysis, SETMAXNREG_DROPPED, offset, [offset], facts, costing, [remedy], fix)


def _requests(analysis: Analyses) -> Sequence[RegisterRequest]:
    code = analysis.code
    if code.ptx and not any("setmaxnreg" in line for line in code.ptx):
        return ()
    module, function = analysis.ptx_module, analysis.ptx_function
    # A fatbin's PTX may be for another architecture, whose `#if`s ask for other things.
    return function.setmaxnreg if function and module and module.target and module.target.sm == code.cubin.sm else ()


def _after_request(code: Function) -> Offset:
    """Return the instruction that comes next after a `setmaxnreg` in the PTX, or without line info the first."""
    lines = sorted((line, offset) for offset in code.index_of if (line := code.ptx_line(offset)))
    for (previous, _), (line, offset) in pairwise(lines):
        if any("setmaxnreg" in text for text in code.ptx[previous - 1 : line]):
            return offset
    return code.instructions[0].offset


RULES = (serialized_wgmma, dropped_setmaxnreg)
