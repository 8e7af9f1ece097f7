"""Warps that wait for a global load with too little else in flight."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global_load
from ikp_wb.workbench.analysis.code.pending import pending_before
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.addresses import chases_pointers
from ikp_wb.workbench.analysis.findings.catalogue import EXPOSED_LATENCY, SERIAL_LOADS
from ikp_wb.workbench.analysis.findings.draft import (
    Costing,
    Draft,
    draft,
    is_sampled,
    severity_of,
    share_cost,
    weigh,
    where,
)
from ikp_wb.workbench.analysis.findings.load_rounds import Obstacle, Round, find_series
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.measured.blame import LONG_SCOREBOARD, Wait
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Cost, Remedy, RemedyKind, Severity

_WAITING_SHARE = 0.25
_PART_OF_LOOP = 0.5  # Where the loop mostly waits for something else, an earlier load would gain little.
_ENOUGH_SAMPLES = 100
# With more than this in flight a lane, a full SM keeps DRAM busy: the warps then wait for bandwidth, not latency.
_FEW_BYTES = 8
_UNROLL = 4
_MOST_AT_ONCE = 8  # Rounds of loads that the registers can hold.
_EVIDENT_ROUNDS = 3  # With barriers between them, for a finding from the code alone.


class LoneLoad(Struct, frozen=True):
    load: str
    load_at: Offset
    waiter: str
    waiter_at: Offset
    bytes_in_flight: int
    chases_pointers: bool
    scatter: float | None  # Its sectors, over the ideal.

    def headline(self) -> str:
        chase = "each trip's address comes from the load of the trip before"
        return (
            "the loop waits out a global load:"
            f" {chase if self.chases_pointers else 'nothing else is ready to run meanwhile'}"
        )

    def describe(self) -> str:
        trip = " of the trip before" if self.waiter_at <= self.load_at else ""
        text = (
            f"{self.waiter} at {self.waiter_at:#x} waits for {self.load} at {self.load_at:#x}{trip}, "
            f"with {self.bytes_in_flight} bytes a lane in flight"
        )
        if self.scatter and self.scatter >= 2:
            text += f"; the load takes {self.scatter:.2g}x the sectors of a coalesced one"
        return text


class LoadsInTurn(Struct, frozen=True):
    rounds: int
    obstacle: str
    obstacle_at: str

    def headline(self) -> str:
        return f"independent global loads wait for each other, in {self.rounds} rounds"

    def describe(self) -> str:
        return (
            "no load's address needs an earlier one's data, but the compiler cannot move a load above "
            f"the {self.obstacle} at {self.obstacle_at}"
        )


def exposed_latency(analysis: Analyses) -> Iterator[Draft]:
    blame, code = analysis.blame, analysis.code
    if blame is None or blame.total < _ENOUGH_SAMPLES:
        return
    by_loop: defaultdict[Loop, list[Wait]] = defaultdict(list)
    for wait in blame.waits:
        if wait.reason == LONG_SCOREBOARD and wait.cause != wait.waiter and is_global_load(code.at(wait.cause)):
            loop = code.loop_at(wait.cause)
            if loop and loop is code.loop_at(wait.waiter):
                by_loop[loop].append(wait)
    for loop, waits in by_loop.items():
        share = sum(wait.samples for wait in waits) / blame.total
        dominant = share >= _PART_OF_LOOP * blame.share(code.offsets_in(loop))
        if share >= _WAITING_SHARE and dominant and (finding := _lone_load(analysis, loop, waits, share)):
            yield finding


def _bytes_in_flight(analysis: Analyses, loop: Loop, waiter: Offset) -> int:
    code = analysis.code
    pending = pending_before(code, {waiter}).on(waiter, range(6))
    loads = {each.offset for each in pending if not each.for_operands and code.loop_at(each.offset) is loop}
    return sum(work_of(code.at(load)).bytes or 0 for load in loads if is_global_load(code.at(load)))


def _lone_load(analysis: Analyses, loop: Loop, waits: Sequence[Wait], share: float) -> Draft | None:
    code, load, waiter = analysis.code, waits[0].cause, waits[0].waiter
    in_flight, chases = _bytes_in_flight(analysis, loop, waiter), chases_pointers(analysis, load)
    if in_flight > _FEW_BYTES and not chases:
        return None
    scatter = analysis.totals((load,)).ratio(metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL)
    facts = LoneLoad(code.at(load).mnemonic, load, code.at(waiter).opcode, waiter, in_flight, chases, scatter)
    if chases:
        text = "Follow several chains at once in each lane, or lay the data out so that addresses are known ahead."
        remedy = Remedy(RemedyKind.LOAD_EARLIER, text=text)
    else:
        line = analysis.loop_line(loop)
        text = (
            f"Put more loads in flight: unroll the loop at {line or hex(loop.header)} by {_UNROLL}, load wider values,"
            " or fetch a trip ahead."
        )
        remedy = Remedy(RemedyKind.UNROLL, _UNROLL, line, text=text)
    loads = {wait.cause for wait in waits}
    # A load cannot pass a barrier, so such a loop can only fetch one trip ahead.
    has_barrier = any(code.at(offset).opcode == "BAR" for offset in code.offsets_in(loop))
    fix = Fix(waits=parts(loads, 0.5 if chases else 0.35 if has_barrier else 1 - 1 / _UNROLL), is_rough=chases)
    costs, explains = [share_cost(analysis, share)], loads if chases else ()
    costing = Costing(costs, severity_of(share), share)
    return draft(analysis, EXPOSED_LATENCY, load, loads, facts, costing, [remedy], fix, explains=explains)


def serial_loads(analysis: Analyses) -> Iterator[Draft]:
    is_measured = is_sampled(analysis)
    if not is_measured and sum(each.opcode == "BAR" for each in analysis.code.instructions) < _EVIDENT_ROUNDS - 1:
        return
    for rounds in find_series(analysis):
        behind_barriers = sum(each.obstacle is Obstacle.BARRIER for each in rounds)
        if is_measured or (behind_barriers >= _EVIDENT_ROUNDS - 1 and not _reads_shared_between(analysis, rounds)):
            yield _in_turn(analysis, rounds)


def _reads_shared_between(analysis: Analyses, rounds: Sequence[Round]) -> bool:
    """Then the barriers have a purpose: the rounds are the tiles of an unrolled loop."""
    code = analysis.code
    between = code.instructions[code.index_of[rounds[0].loads[0]] : code.index_of[rounds[-1].loads[0]]]
    return any(each.opcode in ("LDS", "LDSM") for each in between)


def _in_turn(analysis: Analyses, rounds: Sequence[Round]) -> Draft:
    loads, second = [load for each in rounds for load in each.loads], rounds[1]
    obstacle, at = second.obstacle or Obstacle.STORE, second.obstacle_at or second.loads[0]
    barriers = [each.obstacle_at for each in rounds if each.obstacle is Obstacle.BARRIER and each.obstacle_at]
    facts = LoadsInTurn(len(rounds), obstacle, where(analysis, at))
    estimate = Cost(len(rounds) - 1, f"more {'wait' if len(rounds) == 2 else 'waits'} for memory than one", "estimated")
    remedies = [
        Remedy(
            RemedyKind.LOAD_EARLIER,
            None,
            analysis.user_line(at),
            text=f"Load all the values into locals before the first {obstacle}, at {where(analysis, at)}.",
        )
    ]
    if obstacle is Obstacle.STORE:
        remedies.insert(0, Remedy(RemedyKind.RESTRICT, text="Mark the pointers __restrict__ if they never overlap."))
    waited_once = parts([*loads, *barriers], 1 - 1 / min(len(rounds), _MOST_AT_ONCE))
    if analysis.blame and (each_round := [analysis.blame.share(each.loads) for each in rounds]) and any(each_round):
        # The slowest round is still waited for: the others may be mere cache hits.
        waited_once = parts(waited_once, 1 - max(*each_round, sum(each_round) / _MOST_AT_ONCE) / sum(each_round))
    fix = Fix(waits=waited_once)
    costing = weigh(analysis, loads, estimate, Severity.NOTE)
    if costing.share is not None:
        costing = costing._replace(severity=severity_of(costing.share * waited_once[loads[0]]))
    return draft(analysis, SERIAL_LOADS, second.loads[0], loads, facts, costing, remedies, fix, explains=waited_once)


RULES = (exposed_latency, serial_loads)
