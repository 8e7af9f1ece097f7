"""Atomics that queue on a few addresses, and loops that do by hand what one atomic does."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_atomic, is_global, register_of
from ikp_wb.workbench.analysis.code.uniformity import Level
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.catalogue import CAS_LOOP, CONTENDED_ATOMIC
from ikp_wb.workbench.analysis.findings.draft import Draft, by_place, draft, is_move, weigh
from ikp_wb.workbench.analysis.findings.usual_path import issues_of
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity
from ikp_wb.workbench.model.limiter import Unit

_BUSY = 0.25  # Of the launch, spent in turns at one address.
_PART_OF_TRAFFIC = 0.25
_IDLE = 0.5  # With every unit below this, and atomics much of the traffic, they are what the warps wait for.
_COOPERATES = Trait.CROSS_LANE | Trait.BARRIER
_COLLISIONS = 3  # Passes or tries for each shared atomic.
_SEVERAL = 1.5  # Lanes.
_LOGIC = {"0xc0": "atomicAnd", "0xfc": "atomicOr", "0x3c": "atomicXor"}


class Collisions(Struct, frozen=True):
    space: str
    mnemonic: str
    is_one_address: bool
    lanes_for_each_address: float | None  # Within a warp, at least.
    is_one_lane: bool = False

    def headline(self) -> str:
        return f"atomics queue on {'one address' if self.is_one_address else 'a few addresses'} of {self.space} memory"

    def describe(self) -> str:
        if self.is_one_address:
            return (
                f"every {'warp' if self.is_one_lane else 'thread'}'s {self.mnemonic} goes to the same address, where"
                " they take turns"
            )
        if self.lanes_for_each_address and self.lanes_for_each_address >= _SEVERAL:
            return (
                f"about {self.lanes_for_each_address:.0f} lanes of each {self.mnemonic} share an address, and take"
                " turns"
            )
        return f"all blocks send their {self.mnemonic} to the same array, and no other unit is busy"


class HandMadeAtomic(Struct, frozen=True):
    atomic: str
    operation: str
    tries: float | None  # For each update.

    def headline(self) -> str:
        return f"a compare-and-swap loop does what one {self.atomic} would"

    def describe(self) -> str:
        tries = f", {self.tries:.3g} tries on average" if self.tries else ""
        return (
            f"the loop applies {self.operation} to the old value and retries until no other thread has changed"
            f" it{tries}"
        )


def contended_atomics(analysis: Analyses) -> Iterator[Draft]:
    atomics = [each.offset for each in analysis.code.instructions if is_atomic(each) and analysis.weight(each.offset)]
    in_global = [
        offset
        for offset in atomics
        if is_global(analysis.code.at(offset)) and "CAS" not in analysis.code.at(offset).mnemonic
    ]
    if analysis.limits:
        yield from _measured_in_global(
            analysis, [offset for offset in in_global if not analysis.addresses.origins(offset).block_axes]
        )
        yield from _measured_in_shared(
            analysis, [offset for offset in atomics if analysis.code.at(offset).opcode == "ATOMS"]
        )
    elif in_global and not any(describe(each.opcode).traits & _COOPERATES for each in analysis.code.instructions):
        for place in by_place(
            analysis, (offset for offset in in_global if _all_threads_on_one_address(analysis, offset))
        ):
            yield _in_global(analysis, place, None)


def _is_one_address(analysis: Analyses, atomic: Offset) -> bool:
    origins = analysis.addresses.origins(atomic)
    return origins.complete and not (origins.thread_axes or origins.block_axes or origins.loads)


def _all_threads_on_one_address(analysis: Analyses, atomic: Offset) -> bool:
    """Whether only bounds checks stand before it: nothing that picks one lane, or picks by the data."""
    code = analysis.code
    if not _is_one_address(analysis, atomic):
        return False
    deciders, block = [atomic] if code.at(atomic).guard else [], code.cfg.block_at(atomic).start
    while (above := code.dominators.immediate(block)) is not None and above in code.cfg.by_start:
        last = code.cfg.by_start[above].last
        if last.guard and (last.opcode == "EXIT" or not code.post_dominators.dominates(block, above)):
            deciders.append(last.offset)
        block = above
    return all(_is_bounds_check(analysis, decider) for decider in deciders)


def _is_bounds_check(analysis: Analyses, guarded: Offset) -> bool:
    guard = analysis.code.at(guarded).guard
    tests = analysis.dataflow.definitions(guarded, register_of(guard.register)) if guard else ()
    origins = analysis.addresses.origins_of(tests)
    if origins.loads or any(analysis.code.at(test).opcode not in ("ISETP", "PLOP3") for test in tests):
        return False
    picks_a_thread = any(
        {"EQ", "NE"} & set(analysis.code.at(test).modifiers) for test in tests
    ) and not analysis.nesting(guarded)
    is_for_remainder = (
        any(analysis.code.at(at).opcode in ("LOP3", "I2F") for at in origins.instructions)
        and analysis.addresses.strides_by_grid
    )
    return not picks_a_thread or is_for_remainder or analysis.uniformity.level(guarded) is Level.UNIFORM


def _lanes(analysis: Analyses, atomics: Sequence[Offset]) -> float | None:
    totals = analysis.totals(atomics)
    return totals.ratio(metrics.THREAD_EXECUTED_TRUE, metrics.EXECUTED) or totals.lanes


def _is_once_a_block(analysis: Analyses, atomics: Sequence[Offset]) -> bool:
    """Whether the advice has been followed: each block combines its values, and then does one atomic."""
    has_barrier = any(each.opcode == "BAR" for each in analysis.code.instructions)
    return has_barrier and (_lanes(analysis, atomics) or 1) < _SEVERAL and not any(map(analysis.nesting, atomics))


def _measured_in_global(analysis: Analyses, atomics: Sequence[Offset]) -> Iterator[Draft]:
    limits = analysis.limits
    if not (limits and atomics) or _is_once_a_block(analysis, atomics):
        return
    sectors = analysis.totals(atomics).get(metrics.GLOBAL_SECTORS) or 0
    is_most_traffic = sectors >= _PART_OF_TRAFFIC * (analysis.totals().get(metrics.GLOBAL_SECTORS) or 1)
    others = max(share for unit, share in limits.usage.items() if unit is not Unit.ATOMICS)
    if limits.usage.get(Unit.ATOMICS, 0) >= _BUSY or (is_most_traffic and others < _IDLE):
        hottest = max(atomics, key=analysis.weight)
        yield _in_global(analysis, atomics, limits.counted.lanes_for_each_address(analysis.code.at(hottest)))


def _in_global(analysis: Analyses, atomics: Sequence[Offset], repeats: float | None) -> Draft:
    code, first = analysis.code, max(atomics, key=analysis.weight)
    is_one = _is_one_address(analysis, first)
    facts = Collisions(
        "global", code.at(first).opcode, is_one, repeats, (_lanes(analysis, [first]) or _SEVERAL) < _SEVERAL
    )
    # The queue at L2 holds up every access behind it, and each warp's exit.
    behind = [each.offset for each in code.instructions if is_global(each) or each.opcode == "EXIT"]
    costing = weigh(analysis, behind, Cost(None, "one atomic at a time for each address", "estimated"), Severity.MEDIUM)
    text = "Count in shared memory first, and let each block add its totals once."
    if any(each.opcode == "ATOMS" for each in code.instructions):
        text = "Launch fewer blocks, each with more of the work, so that fewer add their totals."
    elif is_one:
        text = (
            "Combine the values first, by __shfl_down_sync and shared memory, and let one thread of each block do the"
            " atomic."
        )
    fix = Fix(
        traffic=parts(atomics, 0.98),
        ends_queue=True,
        is_rough=not is_one,
    )
    remedy = Remedy(RemedyKind.AGGREGATE, text=text)
    return draft(analysis, CONTENDED_ATOMIC, first, atomics, facts, costing, [remedy], fix, explains=behind)


def _measured_in_shared(analysis: Analyses, atomics: Sequence[Offset]) -> Iterator[Draft]:
    """Lanes on one address take a pass each. For floats, which have no shared atomic, they each take a try."""
    code = analysis.code
    for place in by_place(analysis, (offset for offset in atomics if "CAS" not in code.at(offset).modifiers)):
        first = max(place, key=analysis.weight)
        loops = {loop for offset in place if "CAST" in code.at(offset).modifiers and (loop := code.loop_at(offset))}
        if loops:
            turns = max(_tries(analysis, loop) or 1 for loop in loops)
        else:
            turns = (analysis.totals(place).get(metrics.SHARED_WAVEFRONTS) or 0) / issues_of(analysis, place)
        is_one = _is_one_address(analysis, first)
        # Random addresses collide three or four times by chance.
        if turns < (_COLLISIONS if is_one else 2 * _COLLISIONS) or (_lanes(analysis, place) or 1) < _SEVERAL:
            continue
        offsets = {*place, *(offset for loop in loops for offset in code.offsets_in(loop))}
        costing = weigh(analysis, offsets, Cost(turns, "turns for each atomic", "measured"), Severity.NOTE)
        text = "Combine within the warp first, by __shfl_down_sync or __match_any_sync, and let one lane do the atomic."
        gone = parts(offsets, 1 - 1.5 / turns)
        barriers = [each.offset for each in code.instructions if each.opcode == "BAR"]
        fix = Fix(issues=gone, traffic=gone, waits=parts(barriers, 0.8))
        facts, remedy = Collisions("shared", "ATOMS", is_one, turns), Remedy(RemedyKind.AGGREGATE, text=text)
        yield draft(analysis, CONTENDED_ATOMIC, first, offsets, facts, costing, [remedy], fix)


def _tries(analysis: Analyses, loop: Loop) -> float | None:
    cfg = analysis.code.cfg
    before = [
        cfg.by_start[start].last.offset for start in cfg.by_start[loop.header].predecessors if start not in loop.blocks
    ]
    entries = issues_of(analysis, before)
    return analysis.weight(loop.header) / entries if analysis.is_counted and entries else None


def cas_loops(analysis: Analyses) -> Iterator[Draft]:
    """The compiler's own loops, for atomics that a memory lacks, use CAST.SPIN or work on part of a word."""
    code = analysis.code
    swaps = [
        each
        for each in code.instructions
        if is_atomic(each) and "CAS" in each.modifiers and analysis.weight(each.offset)
    ]
    replaceable = {
        swap.offset: found for swap in swaps if code.loop_at(swap.offset) and (found := _replacement(analysis, swap))
    }
    # Without lines to tell them apart, like loops are the copies of one.
    unplaced = [offset for offset in replaceable if analysis.user_line(offset) is None]
    alike = (
        [at for at in unplaced if replaceable[at] == kind] for kind in dict.fromkeys(map(replaceable.get, unplaced))
    )
    for place in (*by_place(analysis, replaceable.keys() - unplaced), *alike):
        first = max(place, key=analysis.weight)
        loops = [loop for offset in place if (loop := code.loop_at(offset))]
        offsets = [offset for loop in loops for offset in code.offsets_in(loop)]
        tries = _tries(analysis, max(loops, key=lambda loop: analysis.weight(loop.header)))
        atomic, operation = replaceable[first]
        estimate = Cost(None, "a round trip to memory for each try, and a try for each rival", "estimated")
        costing = weigh(analysis, offsets, estimate, Severity.MEDIUM)
        behind = [each.offset for each in code.instructions if is_global(each) or each.opcode in ("EXIT", "BSYNC")]
        gone = parts(offsets, 1 - 0.5 / max(1, tries or 1))
        fix = Fix(issues=gone, traffic=gone, waits=parts(behind, max(0.3, 1 - 1 / max(1, tries or 1))))
        remedy = Remedy(RemedyKind.INTRINSIC, atomic, text=f"Replace the loop with {atomic}.")
        facts = HandMadeAtomic(atomic, operation, tries)
        yield draft(analysis, CAS_LOOP, first, offsets, facts, costing, [remedy], fix, explains=[*offsets, *behind])


def _replacement(analysis: Analyses, swap: Instruction) -> tuple[str, str] | None:
    """Return the atomic and its opcode, if the new value is one operation on the old and on something fixed."""
    code, loop = analysis.code, analysis.code.loop_at(swap.offset)
    if any(code.loop_at(at) is loop for at in analysis.addresses.origins(swap.offset).loads):
        return None  # It walks a list or a table.
    writers = _through_moves(analysis, analysis.dataflow.definitions(swap.offset, register_of(swap.operands[-1])))
    inside = [at for at in writers if code.loop_at(at) is loop]
    if len(inside) != 1:
        return None  # A lock writes a constant.
    update = code.at(inside[0])
    inputs = [
        at for at in _through_moves(analysis, analysis.addresses.inputs(update.offset)) if code.loop_at(at) is loop
    ]
    old_value = _through_moves(analysis, analysis.dataflow.definitions(swap.offset, register_of(swap.operands[-2])))
    if old_value.isdisjoint(inputs) or any(describe(code.at(at).opcode).pipe is not Pipe.MEMORY for at in inputs):
        return None
    # A loop that also looks at the old value, to stop at a limit say, is more than an atomic.
    body = [code.at(at) for at in code.offsets_in(loop)] if loop else []
    tests = [each for each in body if each.opcode.endswith("SETP") and "EX" not in each.modifiers]
    atomic = _atomic_for(update, is_shared=swap.opcode == "ATOMS", size=work_of(swap).bytes or 4, sm=code.cubin.sm)
    return (atomic, update.opcode) if atomic and (len(tests) <= 1 or atomic in ("atomicMin", "atomicMax")) else None


def _through_moves(analysis: Analyses, writers: Sequence[Offset]) -> set[Offset]:
    found, seen, pending = set[Offset](), set[Offset](), list(writers)
    while pending:
        if (at := pending.pop()) not in seen:
            seen.add(at)
            if is_move(analysis.code.at(at)) and (inputs := analysis.addresses.inputs(at)):
                pending += inputs
            else:
                found.add(at)
    return found


def _atomic_for(update: Instruction, *, is_shared: bool, size: int, sm: int) -> str | None:
    """Floats have no minimum or maximum, and in shared memory no add either."""
    if update.opcode == "FADD" or (update.opcode == "DADD" and sm >= 60):
        return None if is_shared or size != (4 if update.opcode == "FADD" else 8) else "atomicAdd"
    if update.opcode in ("IADD", "IADD3", "VIADD") or update.mnemonic == "IMAD.IADD":
        return "atomicAdd"
    if update.opcode in ("IMNMX", "VIMNMX") and not any("16" in each for each in update.modifiers):
        return "atomicMax" if update.operands[-1] == "!PT" else "atomicMin"
    return _LOGIC.get(update.operands[-2]) if update.opcode == "LOP3" else None


RULES = (contended_atomics, cas_loops)
