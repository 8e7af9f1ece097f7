"""Which registers hold a value that will still be read."""

from msgspec import Struct

from ikp_wb.workbench.analysis.code.dataflow.flow import Flow
from ikp_wb.workbench.analysis.code.dataflow.transfer import Places, Transfer, solve


class Liveness(Struct, frozen=True):
    before: list[Places]  # By the instruction's index.
    after: list[Places]


def find_liveness(flow: Flow, starts_empty: bool) -> Liveness:
    """A subroutine keeps alive what any caller needs afterwards. `starts_empty` says that no register is an input."""
    count = len(flow.accesses)
    liveness = Liveness([0] * count, [0] * count)
    transfers = [flow.backward_transfers(routine) for routine in range(len(flow.routines))]
    needed_after = [0] * len(flow.routines)
    calls_in: list[list[int]] = [[] for _ in flow.routines]
    for call in flow.callees:
        calls_in[flow.routine_at(call)].append(call)
    stale = set(range(len(flow.routines)))
    while stale:
        for routine in sorted(stale):
            stale.discard(routine)
            seeds = dict.fromkeys(flow.returns[routine], needed_after[routine])
            _fill(liveness, flow, solve(transfers[routine], flow.predecessors, seeds))
            if starts_empty and routine == 0:
                _drop_unwritten(liveness, flow)
            for call in calls_in[routine]:
                for callee in flow.callees[call]:
                    if liveness.after[call] & ~needed_after[callee]:
                        needed_after[callee] |= liveness.after[call]
                        stale.add(callee)
    return liveness


def _fill(liveness: Liveness, flow: Flow, live_after_block: dict[int, Places]) -> None:
    for block, live in live_after_block.items():
        span, before = flow.spans[block], flow.live_in_block(block, live)
        liveness.before[span.start : span.stop] = before
        liveness.after[span.start : span.stop] = [*before[1:], live]


def _drop_unwritten(liveness: Liveness, flow: Flow) -> None:
    """A register whose first write is guarded would otherwise seem live from the kernel's first instruction."""
    transfers = {block: Transfer(flow.written_in(block), 0) for block in flow.routines[0]}
    before, after = liveness.before, liveness.after
    for block, written in solve(transfers, flow.successors, {}).items():
        span = flow.spans[block]
        for index in span:
            if not before[index] & ~written:
                break  # What is read from here on is live now, or is written on the way.
            before[index] &= written
            written |= flow.accesses[index].writes
            after[index] &= written
