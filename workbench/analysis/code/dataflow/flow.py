"""A function's accesses laid over its blocks, with each call to a local subroutine standing for all that it does."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_, or_

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.disasm.sass.registers import Access, mask_of
from ikp_wb.workbench.analysis.code.dataflow.transfer import Guard, Places, Transfer, live_through, overwritten, solve

_EVERYTHING = -1


class Flow:
    """Instructions, blocks and routines go by their index here."""

    def __init__(self, code: Function, own: Sequence[Access], private: Places = 0) -> None:
        """`private` places exist once for each call, as a recursive function's stack frame does."""
        self.code = code
        self.own = own
        self.accesses = list(own)
        self._private = private
        blocks = code.cfg.blocks
        number = {block.start: block.number for block in blocks}
        self.spans = [range(first := code.index_of[block.start], first + len(block.instructions)) for block in blocks]
        self.block_of = [block for block, span in enumerate(self.spans) for _ in span]
        self.successors = {block.number: [number[start] for start in block.successors] for block in blocks}
        self.predecessors = {block.number: [number[start] for start in block.predecessors] for block in blocks}
        entries = [number[routine.start] for routine in code.routines]
        self.routines = [range(*ends) for ends in zip(entries, [*entries[1:], len(blocks)], strict=True)]
        self.routine_of = [routine for routine, members in enumerate(self.routines) for _ in members]
        self.returns = [
            [block for block in members if blocks[block].leaves and _returns(blocks[block].last.opcode)]
            for members in self.routines
        ]
        self.callees = local_callees(code)
        self.callers: list[list[int]] = [[] for _ in self.routines]
        for call, callees in self.callees.items():
            for callee in callees:
                self.callers[callee].append(call)
        self._guarded = {call for call in self.callees if code.instructions[call].guard}
        self.guards = _guards(code)
        self._summarise_calls()

    def routine_at(self, index: int) -> int:
        return self.routine_of[self.block_of[index]]

    def live_in_block(self, block: int, live_after: Places) -> list[Places]:
        return live_through(*self._contents(block), live_after)

    def backward_transfers(self, routine: int) -> dict[int, Transfer]:
        """Return, last block first, what each block reads before writing it, and what it overwrites."""
        return {
            block: Transfer(self.live_in_block(block, 0)[0], overwritten(*self._contents(block)))
            for block in reversed(self.routines[routine])
        }

    def written_in(self, block: int) -> Places:
        return reduce(or_, [access.writes for access in self._contents(block)[0]])

    def _contents(self, block: int) -> tuple[list[Access], list[Guard]]:
        span = self.spans[block]
        return self.accesses[span.start : span.stop], self.guards[span.start : span.stop]

    def _summarise_calls(self) -> None:
        """Recursion makes this a fixed point too. It starts from callees that never return."""
        summaries = [Access(0, 0, _EVERYTHING)] * len(self.routines)
        for call in self.callees:
            self.accesses[call] = self._call_access(call, summaries)
        stale = {routine for routine, calls in enumerate(self.callers) if calls}
        while stale:
            for routine in sorted(stale, reverse=True):
                stale.discard(routine)
                if (summary := self._summary(routine)) == summaries[routine]:
                    continue
                summaries[routine] = summary
                for call in self.callers[routine]:
                    self.accesses[call] = self._call_access(call, summaries)
                    if self.callers[caller := self.routine_at(call)]:
                        stale.add(caller)

    def _summary(self, routine: int) -> Access:
        entry = self.routines[routine].start
        transfers = self.backward_transfers(routine)
        reads = transfers[entry].adds | solve(transfers, self.predecessors, {})[entry] & ~transfers[entry].removes
        silent = {block: Transfer(0, removes) for block, (_, removes) in transfers.items()}
        survivors = solve(silent, self.predecessors, dict.fromkeys(self.returns[routine], _EVERYTHING))[entry]
        writes = reduce(or_, map(self.written_in, self.routines[routine]))
        return Access(reads, writes, ~survivors | transfers[entry].removes)

    def _call_access(self, call: int, summaries: Sequence[Access]) -> Access:
        own, shared = self.own[call], ~self._private
        callees = [summaries[callee] for callee in self.callees[call]]
        return Access(
            own.reads | shared & reduce(or_, [callee.reads for callee in callees]),
            shared & reduce(or_, [callee.writes for callee in callees]),
            0 if call in self._guarded else shared & reduce(and_, [callee.kills for callee in callees]),
        )


def local_callees(code: Function) -> Mapping[int, Sequence[int]]:
    """Return the routines that each call within the section may enter. Calls that leave it are left out."""
    number = {routine: index for index, routine in enumerate(code.routines)}
    entered = {code.index_of[call.offset]: code.may_enter(call) for call in code.calls}
    return {call: [number[routine] for routine in routines] for call, routines in entered.items() if routines}


def _returns(opcode: str) -> bool:
    return Trait.RETURN in describe(opcode).traits


def _guards(code: Function) -> list[Guard]:
    guards = [
        0 if (guard := instruction.guard) is None else mask_of(guard.register) * (-1 if guard.negated else 1)
        for instruction in code.instructions
    ]
    for call in code.calls:  # A callee may leave some of what it can write alone.
        guards[code.index_of[call.offset]] = 0
    return guards
