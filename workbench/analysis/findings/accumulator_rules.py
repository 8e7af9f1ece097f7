"""A running result that is kept in memory, because the compiler fears that another pointer reads it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.flow.cfg import is_call
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Trait, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import Address, is_global_load, is_global_store, is_volatile, register_of
from ikp_wb.workbench.analysis.findings.catalogue import MEMORY_ACCUMULATOR
from ikp_wb.workbench.analysis.findings.draft import Draft, by_place, draft, is_move, weigh, where
from ikp_wb.workbench.analysis.findings.usual_path import issues_of
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity

_REPEATS = 4  # Stores to one address in a row, where the loop was unrolled whole.
_LONGEST_UPDATE = 12  # Instructions from one stored value to the next.


class RepeatedStores(Struct, frozen=True):
    space: str
    stores: int
    in_loop: bool
    is_reloaded: bool
    other_lines: tuple[str, ...]

    def headline(self) -> str:
        return (
            f"a running result is stored to {self.space} memory {'on every trip' if self.in_loop else 'at every step'}"
        )

    def describe(self) -> str:
        stores = "the store goes to" if self.stores == 1 else f"{self.stores} stores go to"
        reloaded = ", which is loaded again each time" if self.is_reloaded else ""
        others = f". The same goes for {', '.join(self.other_lines[:4])}" if self.other_lines else ""
        why = "Another access might overlap it, so the next loads must wait for each store"
        return f"{stores} one address{reloaded}. {why}{others}"


def memory_accumulator(analysis: Analyses) -> Iterator[Draft]:
    stores = [each for each in analysis.code.instructions if _is_plain_store(each) and analysis.weight(each.offset)]
    series = [each for each in _series(analysis, stores) if _accumulates(analysis, each)]
    by_first = {each[0]: each for each in series}
    # A saving is of them all. Without a profile, each line answers to `check`.
    for place in [list(by_first)] if by_first and analysis.limits else by_place(analysis, by_first):
        hottest = by_first[max(place, key=lambda first: issues_of(analysis, by_first[first]))]
        yield _finding(analysis, hottest, [store for first in place for store in by_first[first]])


def _is_plain_store(instruction: Instruction) -> bool:
    return instruction.opcode == "STS" or (is_global_store(instruction) and not is_volatile(instruction))


def _orders_threads(instruction: Instruction) -> bool:
    """After one of these, another thread may be meant to see the store."""
    traits = describe(instruction.opcode).traits
    return (
        bool(traits & (Trait.BARRIER | Trait.FENCE | Trait.ATOMIC))
        or is_call(instruction)
        or instruction.opcode in ("WARPSYNC", "SYNCS")
    )


def _series(analysis: Analyses, stores: Sequence[Instruction]) -> Iterator[list[Offset]]:
    """Yield the stores of one block to one address: those of a loop that does not move it, or many in a row."""
    code = analysis.code
    by_block: defaultdict[Offset, list[Offset]] = defaultdict(list)
    for store in stores:
        by_block[code.cfg.block_at(store.offset).start].append(store.offset)
    quiet = {
        loop: code.loops.is_innermost(loop) and not any(_orders_threads(code.at(at)) for at in code.offsets_in(loop))
        for loop in set(map(code.loop_at, by_block))
        if loop
    }
    for block, offsets in by_block.items():
        loop = code.loop_at(block)
        is_quiet_loop = loop is not None and quiet[loop]
        by_address: defaultdict[Address, list[Offset]] = defaultdict(list)
        for offset in offsets if is_quiet_loop or len(offsets) >= _REPEATS else ():
            by_address[analysis.addresses.of(offset)].append(offset)
        for address, alike in by_address.items():
            between = code.instructions[code.index_of[alike[0]] : code.index_of[alike[-1]]]
            in_a_row = len(alike) >= _REPEATS and not any(map(_orders_threads, between))
            if in_a_row or (is_quiet_loop and _is_invariant(analysis, address, block)):
                yield alike


def _is_invariant(analysis: Analyses, address: Address, block: Offset) -> bool:
    """Whether the loop leaves the address alone, or only works it out again from what it leaves alone."""
    code, loop = analysis.code, analysis.code.loop_at(block)
    pending, seen = [at for at in address.base[1] if code.loop_at(at) is loop], set[Offset]()
    while pending:
        at = pending.pop()
        inputs = [each for each in analysis.addresses.inputs(at) if code.loop_at(each) is loop]
        is_computed = describe(code.at(at).opcode).pipe in (Pipe.INTEGER, Pipe.UNIFORM) or code.at(at).opcode in (
            "LDC",
            "S2R",
        )
        if len(seen) > _LONGEST_UPDATE or not is_computed or code.at(at).guard or any(each >= at for each in inputs):
            return False
        seen.add(at)
        pending += inputs
    return True


def _accumulates(analysis: Analyses, stores: Sequence[Offset]) -> bool:
    """Whether the last value stored is made from the one stored before it, with other loads in between."""
    code, last = analysis.code, stores[-1]
    is_shared = code.at(last).opcode == "STS"
    steps = _update(analysis, last)
    previous = set(_stored_by(analysis, stores[-2] if len(stores) > 1 else last))
    is_carried = any(not previous.isdisjoint(analysis.addresses.inputs(step)) for step in steps)
    is_reloaded = _reloads(analysis, last, steps)
    if not (is_carried or is_reloaded) or all(is_move(code.at(step)) for step in steps):
        return False
    if not is_shared:
        return not _would_race(analysis, last, steps)
    # A warp's volatile reduction looks the same, and SASS does not mark it. The PTX does.
    line = code.ptx_line(last)
    if line is None or line > len(code.ptx):
        return is_carried and not is_reloaded and code.loop_at(last) is not None and len(stores) > 1
    first = code.ptx_line(stores[0]) or line
    around = code.ptx[max(0, min(first, line) - _LONGEST_UPDATE) : line + _LONGEST_UPDATE]
    return "volatile" not in code.ptx[line - 1] and not any("bar.warp" in text for text in around)


def _would_race(analysis: Analyses, store: Offset, steps: Sequence[Offset]) -> bool:
    """Whether threads with data of their own share the address: the compiler made this loop for a case like n == 0."""
    target = analysis.addresses.origins(store)
    if target.thread_axes or target.loads or not target.complete:
        return False
    loads = (step for step in steps if is_global_load(analysis.code.at(step)))
    return any(analysis.addresses.origins(load).thread_axes for load in loads)


def _stored_by(analysis: Analyses, store: Offset) -> tuple[Offset, ...]:
    return analysis.dataflow.definitions(store, register_of(analysis.code.at(store).operands[-1]), 8)


def _update(analysis: Analyses, store: Offset) -> list[Offset]:
    """Return the last few instructions that make the stored value, within the store's loop."""
    code, steps = analysis.code, list(_stored_by(analysis, store))
    for step in steps:
        if len(steps) < _LONGEST_UPDATE and describe(code.at(step).opcode).pipe is not Pipe.MEMORY:
            steps += [
                at
                for at in analysis.addresses.inputs(step)
                if at not in steps and code.loop_at(at) is code.loop_at(store)
            ]
    return [step for step in steps if code.loop_at(step) is code.loop_at(store)]


def _reloads(analysis: Analyses, store: Offset, steps: Sequence[Offset]) -> list[Offset]:
    address, opcode = analysis.addresses.of(store), analysis.code.at(store).opcode.replace("ST", "LD")
    return [at for at in steps if analysis.code.at(at).opcode == opcode and analysis.addresses.of(at) == address]


def _share_a_pointer(analysis: Analyses, store: Offset, loads: Sequence[Offset]) -> bool:
    """Whether the loads go through the store's own pointer, as in `a[0] += a[i]`, where __restrict__ says nothing."""

    def parameters(access: Offset) -> set[str]:
        origins = map(analysis.code.at, analysis.addresses.origins(access).instructions)
        return {operand for each in origins for operand in each.operands if operand.startswith("c[")}

    origins, own = analysis.addresses.origins(store), parameters(store)
    return origins.complete and not origins.loads and bool(own) and all(own <= parameters(load) for load in loads)


def _finding(analysis: Analyses, hottest: Sequence[Offset], stores: Sequence[Offset]) -> Draft:
    code, first = analysis.code, hottest[0]
    loop, is_shared = code.loop_at(first), code.at(first).opcode == "STS"
    reloads = [load for store in stores for load in _reloads(analysis, store, _update(analysis, store))]
    blocks = {code.cfg.block_at(store).start for store in stores}
    around = [each for start in blocks for each in code.cfg.by_start[start].instructions]
    held_up = [each.offset for each in around if (each.opcode == "LDS" if is_shared else is_global_load(each))]
    others = tuple(where(analysis, place[0]) for place in by_place(analysis, stores) if first not in place)
    facts = RepeatedStores("shared" if is_shared else "global", len(hottest), loop is not None, bool(reloads), others)
    estimate = Cost(len(hottest), "stores a trip" if loop else "stores where one would do", "estimated")
    costing = weigh(analysis, [*stores, *held_up], estimate, Severity.MEDIUM if loop else Severity.NOTE)
    remedies = [
        Remedy(
            RemedyKind.REUSE_IN_REGISTERS, text="Keep the result in a local variable, and store it once after the loop."
        )
    ]
    if not (is_shared or _share_a_pointer(analysis, first, held_up)):
        remedies.append(Remedy(RemedyKind.RESTRICT, text="Or mark the pointers __restrict__."))
    gone = parts([*stores, *reloads], 0.95)
    fix = Fix(issues=gone, traffic=gone, waits=parts(held_up, 0.75))
    explains = [each.offset for each in around]
    return draft(analysis, MEMORY_ACCUMULATOR, first, gone, facts, costing, remedies, fix, explains=explains)


RULES = (memory_accumulator,)
