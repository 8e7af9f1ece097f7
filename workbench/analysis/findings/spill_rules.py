"""Local memory that a loop reads or writes: spilled registers, and arrays that could not be kept in registers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Space
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.register_cap import CapCause
from ikp_wb.workbench.analysis.code.spills import Site, TrafficKind
from ikp_wb.workbench.analysis.findings.addresses import if_pointer_is_local
from ikp_wb.workbench.analysis.findings.cost import HIGH_SHARE, describe_share, severity_of, share_of
from ikp_wb.workbench.analysis.spill_wording import describe_live_lines, describe_spill_cause, place
from ikp_wb.workbench.model.finding import Finding, Severity
from ikp_wb.workbench.support.figures import format_share, plural

SPILL_IN_LOOP = "spill-in-loop"
LOCAL_ARRAY_IN_LOOP = "local-array-in-loop"
_LEAST_SHARE = 0.01
_FULLY_EXPLAINED = 10  # Nests of one function, the costliest: tracing every live value is the slow part.

_RAISE_THE_CAP = {
    CapCause.MAXRREGCOUNT: "Raise -maxrregcount",
    CapCause.MAXNREG: "Raise __maxnreg__",
    CapCause.MAXNREG_OR_OPTION: "Raise __maxnreg__ or -maxrregcount",
    CapCause.LAUNCH_BOUNDS: "Ask for fewer blocks or threads in the launch bounds",
    CapCause.COMPILER: "Write __launch_bounds__(THREADS, 1), so that ptxas takes all the registers it may",
    CapCause.SETMAXNREG: "Give these warps more registers with setmaxnreg",
}
_RAISE_THE_CAP_IN_TRITON = dict.fromkeys((CapCause.MAXNREG, CapCause.MAXNREG_OR_OPTION), "Raise maxnreg")
_FEWER = "keep fewer values alive in each thread: a smaller tile or more threads to it, less unrolling."
_FEWER_IN_TRITON = "keep fewer values alive in each thread: a higher num_warps, or smaller block sizes."


@dataclass(frozen=True, slots=True)
class _Repeated:
    """The sites of one nest of loops, with those of the subroutines that it calls."""

    sites: Sequence[Site]
    home: Loop | Routine  # The loop in it that costs most, or the subroutine outside any loop of its own.
    worst: Sequence[Site]  # Those in `home`.
    body: Sequence[Offset]  # The instructions of `home`.
    loop: Loop | None  # The innermost loop that repeats `home`: itself, or the one that calls it.
    share: float | None

    @property
    def offsets(self) -> frozenset[Offset]:
        return frozenset(site.offset for site in self.sites)


def spill_in_loop(analysis: Analyses) -> Iterator[Finding]:
    spills = analysis.spills
    nests = sorted(_repeated(analysis, spills.sites), key=lambda nest: analysis.cost_of(nest.sites).rank, reverse=True)
    for number, nest in enumerate(nests):
        values = {spills.value_of(site) for site in nest.worst}
        peak = analysis.pressure.peak_behind(values, nest.body)
        kind = "spilled" if spills.evidence == "compiler" else "spilled (inferred)"
        shared = sum(site.space is Space.SHARED for site in nest.worst)
        live = describe_live_lines(analysis, peak) if number < _FULLY_EXPLAINED else ""
        yield _finding(
            analysis,
            SPILL_IN_LOOP,
            nest,
            f"{plural(len(values), kind + ' value')} {'goes' if len(values) == 1 else 'go'} through memory "
            f"in {_describe_loop(analysis, nest)}",
            f"{_describe_traffic(analysis, nest, 'reload')}{f', {shared} in shared memory' if shared else ''}. "
            f"{describe_spill_cause(analysis, peak, values)}{live and f'. Live there: {live}'}",
            _spill_advice(analysis, peak),
        )


def local_array_in_loop(analysis: Analyses) -> Iterator[Finding]:
    arrays = list(analysis.spills.of_kind(TrafficKind.ARRAY))
    if arrays and (fallback := if_pointer_is_local(analysis)):
        arrays = [site for site in arrays if site.offset not in fallback]
    computed = [site for site in arrays if site.slot is None][:1]
    for nest in _repeated(analysis, arrays):
        indexed = next((site.offset for site in (*nest.worst, *nest.sites, *computed) if site.slot is None), None)
        cause = (
            "Its address is taken"
            if indexed is None
            else f"The address at {place(analysis, indexed)} is computed at run time"
        )
        yield _finding(
            analysis,
            LOCAL_ARRAY_IN_LOOP,
            nest,
            f"an array in local memory is used in {_describe_loop(analysis, nest)}",
            f"{_describe_traffic(analysis, nest, 'load')}. {cause}, so it cannot be kept in registers. "
            "These are not spills: more registers will not help",
            "Make every index a constant (unroll the loops over the array, or select by comparing), "
            "or move the array to shared memory.",
        )


def _repeated(analysis: Analyses, sites: Iterable[Site]) -> Iterator[_Repeated]:
    """Yield the nests that hold any of the sites, but for those that a profile shows to cost next to nothing."""
    code = analysis.code
    calling_loops = cache(partial(_calling_loops, analysis))
    nests: dict[Loop | Routine, dict[Loop | Routine, list[Site]]] = {}
    for site in sites:
        if analysis.nesting(site.offset):
            routine, own = code.routine_of(site.offset), _loops_around(code, site.offset)
            outermost = (calling_loops(routine) or own or (routine,))[-1]
            nests.setdefault(outermost, {}).setdefault(own[0] if own else routine, []).append(site)
    for by_home in nests.values():
        members = [site for group in by_home.values() for site in group]
        share = share_of(analysis, [site.offset for site in members])
        if share is None or share >= _LEAST_SHARE:
            home = max(by_home, key=lambda each: analysis.cost_of(by_home[each]).rank)
            loop = home if isinstance(home, Loop) else next(iter(calling_loops(home)), None)
            yield _Repeated(members, home, by_home[home], _body(code, home), loop, share)


def _loops_around(code: Function, offset: Offset) -> tuple[Loop, ...]:
    return tuple(code.loops.around(code.cfg.block_at(offset).start))


def _calling_loops(analysis: Analyses, routine: Routine) -> tuple[Loop, ...]:
    """Return the loops around the deepest chain of calls to a routine, innermost first."""
    code, seen = analysis.code, {routine}
    loops: tuple[Loop, ...] = ()
    while calls := [call for call in code.calls if call.caller not in seen and routine in code.may_enter(call)]:
        deepest = max(calls, key=lambda call: analysis.nesting(call.offset))
        loops += _loops_around(code, deepest.offset)
        seen.add(routine := deepest.caller)
    return loops


def _body(code: Function, home: Loop | Routine) -> list[Offset]:
    if isinstance(home, Loop):
        return code.offsets_in(home)
    return [each.offset for each in code.instructions[code.index_of[home.start] : code.index_of.get(home.end)]]


def _finding(analysis: Analyses, rule: str, nest: _Repeated, message: str, evidence: str, advice: str) -> Finding:
    anchor = _costliest(analysis, nest.worst)
    severity, cost = (
        _estimated_cost(analysis, nest) if nest.share is None else _measured_cost(analysis, nest, nest.share)
    )
    source = analysis.user_line(anchor)
    return Finding(rule, severity, anchor, source, message, evidence, cost, advice, nest.offsets, nest.share)


def _costliest(analysis: Analyses, sites: Sequence[Site]) -> Offset:
    """Return the costliest site of the costliest source line; of equals, the first load."""
    lines: dict[Frame | None, list[Site]] = {}
    for site in sites:
        lines.setdefault(analysis.user_line(site.offset), []).append(site)
    line = max(lines.values(), key=lambda group: analysis.cost_of(group).rank)
    return max(line, key=lambda site: (analysis.cost_of([site]).rank, site.op == "load")).offset


def _measured_cost(analysis: Analyses, nest: _Repeated, share: float) -> tuple[Severity, str]:
    cost = analysis.cost_of(nest.sites)
    counted = [f"{figure:,} {unit}" for figure, unit in ((cost.executed, "issues"), (cost.bytes, "bytes")) if figure]
    return severity_of(share), "measured: " + ", ".join([describe_share(analysis, share), *counted])


def _estimated_cost(analysis: Analyses, nest: _Repeated) -> tuple[Severity, str]:
    """Beside an inner loop, which runs an unknown number of times, the share may be far smaller."""
    code, loop, depth = analysis.code, nest.loop, analysis.nesting(nest.worst[0].offset)
    if not (usual := sum(not site.on_slow_path for site in nest.worst)):
        return Severity.NOTE, "estimated, not measured: none for usual operands"
    size, whole = len(nest.body), "the loop's instructions"
    if isinstance(nest.home, Routine):
        size += loop.size if loop else 0
        whole = "the instructions of the subroutine and its calling loop"
    part = usual / size
    has_inner = loop is not None and not code.loops.is_innermost(loop)
    severity = Severity.MEDIUM if has_inner and part >= HIGH_SHARE else severity_of(part)
    return severity, f"estimated, not measured: {format_share(part)} of {whole}, at loop depth {depth}"


def _describe_loop(analysis: Analyses, nest: _Repeated) -> str:
    loop = f"the loop at {analysis.loop_line(nest.loop) or hex(nest.loop.header)}" if nest.loop else "a loop"
    if isinstance(nest.home, Loop):
        return loop
    (name,) = short_names([nest.home.symbol]).values()
    return f"the subroutine {name}, which {loop} calls"


def _describe_traffic(analysis: Analyses, nest: _Repeated, load: str) -> str:
    counts = [
        f"{plural(len(group), noun)} ({sum(site.bytes for site in group)} B a thread)"
        for op, noun in (("store", "store"), ("load", load))
        if (group := [site for site in nest.worst if site.op == op])
    ]
    text = f"{' and '.join(counts)} among its {len(nest.body):,} instructions"
    slow = sum(site.on_slow_path for site in nest.worst)
    usual = [site for site in nest.worst if not site.on_slow_path]
    skipped = _conditional(analysis, nest.home, usual) if isinstance(nest.home, Loop) else 0
    for count, where in ((slow, "the math's slow paths"), (skipped, "paths that a trip can skip")):
        if count:
            text += f", {'all' if count == len(nest.worst) else count} on {where}"
    if others := len(nest.sites) - len(nest.worst):
        text += f", and {others} more in the same nest of loops"
    return text


def _conditional(analysis: Analyses, loop: Loop, sites: Sequence[Site]) -> int:
    code = analysis.code
    blocks = [code.cfg.block_at(site.offset).start for site in sites]
    always = {block for block in set(blocks) if all(code.dominators.dominates(block, latch) for latch in loop.latches)}
    return sum(block not in always for block in blocks)


def _spill_advice(analysis: Analyses, peak: Offset) -> str:
    line = analysis.user_line(peak)
    in_triton = "num_warps" in analysis.entry.metadata or bool(line and line.file.endswith(".py"))
    fewer = _FEWER_IN_TRITON if in_triton else _FEWER
    cap, demand = analysis.pressure.cap_at(peak), analysis.pressure.demand_at(peak)
    action = (_RAISE_THE_CAP_IN_TRITON if in_triton else _RAISE_THE_CAP).get(cap.cause)
    if action is None:
        return fewer[0].upper() + fewer[1:]
    occupancy = analysis.occupancy
    if occupancy and cap.cause is not CapCause.SETMAXNREG:
        wanted = max(demand, cap.registers + 1)
        if step := next((step for step in occupancy.steps if step.registers >= wanted), None):
            fewer_warps = f"fit {step.warps} warps an SM, against {occupancy.warps} now"
            price = fewer_warps if step.warps < occupancy.warps else "cost no occupancy"
            action += f" (up to {step.registers} registers {price})"
    return f"{action}, or {fewer}"


RULES = (spill_in_loop, local_array_in_loop)
