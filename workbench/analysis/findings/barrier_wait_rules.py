"""Block barriers that cost more than the work between them."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global, is_global_load
from ikp_wb.workbench.analysis.code.reconvergence.barriers import names_thread_count
from ikp_wb.workbench.analysis.code.weights import lanes_run
from ikp_wb.workbench.analysis.code.work import WARP_LANES
from ikp_wb.workbench.analysis.findings.catalogue import BARRIER_WAIT
from ikp_wb.workbench.analysis.findings.draft import (
    Costing,
    Draft,
    draft,
    is_sampled,
    is_triton,
    severity_of,
    share_cost,
    weigh,
)
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.measured.blame import LONG_SCOREBOARD
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity

_LONGEST_PHASE = 300  # Instructions that are looked at after a barrier.
_THIN = 30  # Issues of a warp from one barrier to the next.
_MANY = 3  # Thin phases that a warp goes through.
_MOSTLY_IDLE = 0.6  # Of the lanes: with fewer at work, the phases are the steps of a tree.
_ONE_STEP = 8  # Issues: with so few, all lanes at work make a scan.
_TREE_STEPS = 5  # For a finding from the code alone.
_LOPSIDED_SHARE = 0.3


class ThinPhases(Struct, frozen=True):
    barriers: int  # That a warp passes.
    issues: float  # Between two of them.
    lanes: float | None  # At work in those.

    def headline(self) -> str:
        return f"each warp passes {self.barriers:,} barriers with little work between them"

    def describe(self) -> str:
        lanes = f", with {self.lanes:.1f} of {WARP_LANES} lanes at work" if self.lanes is not None else ""
        return f"a warp runs about {self.issues:.0f} instructions from one to the next{lanes}"


class UnevenWarps(Struct, frozen=True):
    share: float

    def headline(self) -> str:
        return "most warps wait at a barrier while a few work"

    def describe(self) -> str:
        return f"{self.share:.0%} of the samples wait here, and far fewer wait for memory"


class _Phase(Struct, frozen=True):
    """The code from one barrier to the next."""

    opened_by: Offset
    offsets: list[Offset]
    closed_by: list[Offset]
    runs: int
    issues: float  # In all the runs.
    lanes: float


def barrier_wait(analysis: Analyses) -> Iterator[Draft]:
    code, shapes = analysis.code, analysis.measured.shapes
    barriers = [
        each.offset
        for each in code.instructions
        if each.opcode == "BAR"
        and "ARV" not in each.modifiers
        and not names_thread_count(each)
        and analysis.weight(each.offset)
    ]
    # A block of one warp waits for nobody.
    if not barriers or (shapes and all(shape.threads <= WARP_LANES for shape in shapes)):
        return
    if not is_sampled(analysis) and len(barriers) <= _TREE_STEPS:
        return
    phases = filter(None, (_phase_after(analysis, barrier) for barrier in barriers))
    thin = [phase for phase in phases if phase.issues <= _THIN * phase.runs]
    if not analysis.is_counted:
        thin = [phase for phase in thin if _is_tree_step(analysis, phase)]
    passed = sum(phase.runs for phase in thin) / max(1, analysis.weight(code.instructions[0].offset))
    if analysis.is_counted and is_sampled(analysis):
        if lopsided := _lopsided(analysis, barriers, thin):
            yield lopsided
        elif passed >= _MANY:
            yield _thin_phases(analysis, thin, round(passed))
    elif len(thin) >= _TREE_STEPS:
        yield _thin_phases(analysis, thin, len(thin))


def _phase_after(analysis: Analyses, barrier: Offset) -> _Phase | None:
    """Return None if no barrier follows, or only after a long way."""
    code, runs = analysis.code, analysis.weight(barrier)
    seen, closers, pending = set[Offset](), list[Offset](), _following(analysis, barrier)
    while pending and len(seen) < _LONGEST_PHASE:
        offset = pending.pop()
        if offset in seen or not analysis.weight(offset):
            continue
        if code.at(offset).opcode == "BAR":
            closers.append(offset)
        else:
            seen.add(offset)
            pending += _following(analysis, offset)
    if pending or not closers:
        return None
    # Code after the loop that holds the barrier belongs to the last trip alone.
    offsets = sorted(offset for offset in seen if code.loop_depth(offset) >= code.loop_depth(barrier))
    issues = lanes = 0.0
    for offset in offsets:
        weight = analysis.weight(offset)
        own_part = 1 if code.loop_depth(offset) > code.loop_depth(barrier) else min(1, runs / weight)
        issues += weight * own_part
        lanes += (lanes_run(code.at(offset), analysis.measured) or 0) * own_part
    return _Phase(barrier, offsets, closers, runs, issues, lanes)


def _following(analysis: Analyses, offset: Offset) -> list[Offset]:
    block = analysis.code.cfg.block_at(offset)
    if offset == block.last.offset:
        return list(block.successors)
    return [analysis.code.instructions[analysis.code.index_of[offset] + 1].offset]


def _is_tree_step(analysis: Analyses, phase: _Phase) -> bool:
    """Whether some threads combine two values of shared memory into one."""
    instructions = [analysis.code.at(offset) for offset in phase.offsets]
    opcodes = [each.opcode for each in instructions]
    is_for_some = any(each.guard and each.opcode in ("STS", "BRA") for each in instructions)
    return (
        is_for_some
        and opcodes.count("STS") == 1
        and 1 <= opcodes.count("LDS") <= 2
        and not any(map(is_global, instructions))
    )


def _thin_phases(analysis: Analyses, phases: Sequence[_Phase], passed: int) -> Draft:
    code, issues = analysis.code, sum(phase.issues for phase in phases)
    lanes = sum(phase.lanes for phase in phases) / max(1, issues) if analysis.is_counted else None
    mean_issues = issues / sum(phase.runs for phase in phases)
    is_tree = lanes is None or lanes <= _MOSTLY_IDLE * WARP_LANES or mean_issues <= _ONE_STEP
    # Warps that wait at a barrier for another's load would otherwise wait for their own.
    unloaded = [phase for phase in phases if not any(is_global_load(code.at(offset)) for offset in phase.offsets)]
    barriers = {barrier for phase in phases for barrier in phase.closed_by}
    between = [offset for phase in phases for offset in phase.offsets if not is_global(code.at(offset))]
    gone = parts((barrier for phase in unloaded for barrier in phase.closed_by), 0.8 if is_tree else 0.5)
    if is_tree:
        steps = parts(between, 0.7)
        fix = Fix(issues=steps | gone, traffic=steps, waits=parts(barriers, 0.3))
        text = "Combine within each warp by shuffles, which need no barrier, and only then across the warps."
    else:
        fix = Fix(waits=parts(barriers, 0.3) | gone, is_rough=True)
        text = "Do more between two barriers: give each thread several items, or swap two buffers to drop a barrier."
    if is_triton(analysis, phases[0].opened_by):
        text = "Reductions take barriers: do several in one tl.reduce, or one after the loop. Or lower num_warps."
    elif is_tree and any(code.at(offset).opcode == "SHFL" for offset in between):
        text = "Reduce several values between the same barriers, or give each warp a reduction of its own."
    first = max(phases, key=lambda phase: phase.runs).opened_by
    facts = ThinPhases(passed, mean_issues, lanes)
    estimate = Cost(passed, "barriers a warp", "measured" if analysis.is_counted else "estimated")
    offsets = {first, *barriers, *(between if is_tree else ())}
    costing = weigh(analysis, offsets, estimate, Severity.NOTE)
    remedy = Remedy(RemedyKind.FEWER_BARRIERS, text=text)
    return draft(analysis, BARRIER_WAIT, first, {first, *barriers}, facts, costing, [remedy], fix, explains=offsets)


def _is_straight(analysis: Analyses, phase: _Phase) -> bool:
    return all(analysis.code.loop_depth(at) == analysis.code.loop_depth(phase.opened_by) for at in phase.offsets)


def _lopsided(analysis: Analyses, barriers: Sequence[Offset], thin: Sequence[_Phase]) -> Draft | None:
    blame, stalls = analysis.blame, analysis.totals().stalls
    if not (blame and stalls) or analysis.roles:
        return None
    worst = max(barriers, key=lambda barrier: blame.samples.get(barrier, 0))
    share = blame.share([worst])
    if share < _LOPSIDED_SHARE or share < 2 * stalls.get(LONG_SCOREBOARD, 0) / blame.total:
        return None
    if any(
        worst in phase.closed_by and len(phase.offsets) <= _THIN and _is_straight(analysis, phase) for phase in thin
    ):
        return None  # Nobody has much to do before it.
    remedy = Remedy(RemedyKind.SPLIT_WORK, text="Share the work before this barrier out among all the block's warps.")
    fix = Fix(waits={worst: 0.8}, is_rough=True)
    costs = [share_cost(analysis, share)]
    costing = Costing(costs, severity_of(share), share)
    return draft(analysis, BARRIER_WAIT, worst, [worst], UnevenWarps(share), costing, [remedy], fix)


RULES = (barrier_wait,)
