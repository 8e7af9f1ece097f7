"""Loops whose warps wait for a global load with too little else in flight. The rule reads stall samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.pending import pending_before
from ikp_wb.workbench.analysis.code.work import work_of
from ikp_wb.workbench.analysis.findings.addresses import chases_pointers, is_global_load
from ikp_wb.workbench.analysis.findings.cost import describe_share, severity_of
from ikp_wb.workbench.analysis.measured.blame import LONG_SCOREBOARD, Wait
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.finding import Finding

EXPOSED_LATENCY, DEPENDENT_LOADS = "exposed-load-latency", "each trip's address comes from the load of the trip before"
_WAITING_SHARE = 0.25
_PART_OF_LOOP = 0.5  # Where the loop mostly waits for something else, an earlier load would gain little.
_ENOUGH_SAMPLES = 100
# With more than this in flight a lane, a full SM keeps DRAM busy: the warps then wait for bandwidth, not latency.
_FEW_BYTES = 8


def exposed_latency(analysis: Analyses) -> Iterator[Finding]:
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
        if share >= _WAITING_SHARE and dominant and (finding := _finding(analysis, loop, waits, share)):
            yield finding


def _bytes_in_flight(analysis: Analyses, loop: Loop, waiter: Offset) -> int:
    code = analysis.code
    pending = pending_before(code, {waiter}).on(waiter, range(6))
    loads = {each.offset for each in pending if not each.for_operands and code.loop_at(each.offset) is loop}
    return sum(work_of(code.at(load)).bytes or 0 for load in loads if is_global_load(code.at(load)))


def _finding(analysis: Analyses, loop: Loop, waits: Sequence[Wait], share: float) -> Finding | None:
    load, waiter = waits[0].cause, waits[0].waiter
    in_flight = _bytes_in_flight(analysis, loop, waiter)
    chases = chases_pointers(analysis, load)
    if in_flight > _FEW_BYTES and not chases:
        return None
    code = analysis.code
    evidence = (
        f"{code.at(waiter).opcode} at {waiter:#x} waits for {code.at(load).mnemonic} at {load:#x}"
        f"{' of the trip before' if waiter <= load else ''}, with {in_flight} bytes a lane in flight"
    )
    scatter = analysis.totals((load,)).ratio(metrics.GLOBAL_SECTORS, metrics.GLOBAL_SECTORS_IDEAL)
    if scatter and scatter >= 2:
        evidence += f"; the load takes {scatter:.2g}x the sectors of a coalesced one"
    advice = "Put more loads in flight: unroll the loop, load wider values, or fetch a trip ahead."
    if chases:
        advice = "Follow several chains at once in each lane, or lay the data out so that addresses are known ahead."
    return Finding(
        EXPOSED_LATENCY,
        severity_of(share),
        load,
        analysis.user_line(load),
        f"the loop waits out a global load: {DEPENDENT_LOADS if chases else 'nothing else is ready to run meanwhile'}",
        evidence,
        f"measured: {describe_share(analysis, share)} wait for it",
        advice,
        frozenset(wait.cause for wait in waits),
        share,
    )


RULES = (exposed_latency,)
