"""Local memory that a loop reads or writes: spilled registers, and arrays that could not be kept in registers."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import Routine
from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Pipe, Space, describe
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import is_global_load
from ikp_wb.workbench.analysis.code.occupancy import MAX_REGISTERS
from ikp_wb.workbench.analysis.code.spills import Site, TrafficKind
from ikp_wb.workbench.analysis.code.uniformity import Level
from ikp_wb.workbench.analysis.findings.addresses import if_pointer_is_local
from ikp_wb.workbench.analysis.findings.catalogue import LOCAL_ARRAY_IN_LOOP, SPILL_IN_LOOP
from ikp_wb.workbench.analysis.findings.draft import (
    HIGH_SHARE,
    Costing,
    Draft,
    draft,
    severity_of,
    share_cost,
    share_of,
)
from ikp_wb.workbench.analysis.findings.spill_remedies import spill_remedies
from ikp_wb.workbench.analysis.findings.usual_path import issues_of
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.spill_wording import describe_live_lines, describe_spill_cause, place
from ikp_wb.workbench.model.finding import Cost, Evidence, Remedy, RemedyKind, Severity
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.targets.sources import is_library

_LEAST_SHARE = 0.01
_MINOR_LOOP = 0.005  # Of the estimated issues: a prologue, beside a much deeper nest.
_PRICE_OF_A_SMALLER_TILE = 0.1  # Of the loop's instructions.
_FEW_ACCESSES = 16  # In a trip.
_LOADS_HIDDEN = 4  # By one global load.
_FULLY_EXPLAINED = 10  # Nests of one function, the costliest: tracing every live value is the slow part.

_CONSTANT_INDEXES = Remedy(
    RemedyKind.CONSTANT_INDEXES,
    text="Make every index a constant (unroll the loops over the array, or select by comparing), "
    "or move the array to shared memory.",
)


class LocalTraffic(Struct, frozen=True):
    """In the costliest loop of a nest."""

    loop: str
    instructions: int
    stores: int
    store_bytes: int
    loads: int
    load_bytes: int
    on_slow_paths: int
    skippable: int
    elsewhere_in_nest: int

    def describe(self, load: str) -> str:
        kinds = (self.stores, "store", self.store_bytes), (self.loads, load, self.load_bytes)
        counts = [f"{plural(count, noun)} ({size} B a thread)" for count, noun, size in kinds if count]
        text = f"{' and '.join(counts)} among its {self.instructions:,} instructions"
        for count, where in (
            (self.on_slow_paths, "the math's slow paths"),
            (self.skippable, "paths that a trip can skip"),
        ):
            if count:
                text += f", {'all' if count == self.stores + self.loads else count} on {where}"
        if self.elsewhere_in_nest:
            text += f", and {self.elsewhere_in_nest} more in the same nest of loops"
        return text


class SpilledValues(Struct, frozen=True):
    values: int
    is_inferred: bool
    traffic: LocalTraffic
    in_shared_memory: int
    cause: str
    live_lines: str

    def headline(self) -> str:
        values = plural(self.values, "spilled (inferred) value" if self.is_inferred else "spilled value")
        return f"{values} {'goes' if self.values == 1 else 'go'} through memory in {self.traffic.loop}"

    def describe(self) -> str:
        shared = f", {self.in_shared_memory} in shared memory" if self.in_shared_memory else ""
        live = f". Live there: {self.live_lines}" if self.live_lines else ""
        return f"{self.traffic.describe('reload')}{shared}. {self.cause}{live}"


class LocalArray(Struct, frozen=True):
    traffic: LocalTraffic
    indexed_at: str | None  # None where its address is taken.

    def headline(self) -> str:
        return f"an array in local memory is used in {self.traffic.loop}"

    def describe(self) -> str:
        cause = (
            f"The address at {self.indexed_at} is computed at run time" if self.indexed_at else "Its address is taken"
        )
        return (
            f"{self.traffic.describe('load')}. {cause}, so it cannot be kept in registers. "
            "These are not spills: more registers will not help"
        )


class _Repeated(Struct, frozen=True):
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


def spill_in_loop(analysis: Analyses) -> Iterator[Draft]:
    spills = analysis.spills
    nests = sorted(_repeated(analysis, spills.sites), key=lambda nest: analysis.cost_of(nest.sites).rank, reverse=True)
    peaks = set[Offset]()
    for number, nest in enumerate(nests):
        values = {spills.value_of(site) for site in nest.worst}
        peak = analysis.pressure.peak_behind(values, nest.body)
        if peak in peaks and _is_slight(analysis, nest):
            continue
        peaks.add(peak)
        facts = SpilledValues(
            len(values),
            spills.evidence != "compiler",
            _traffic(analysis, nest),
            sum(site.space is Space.SHARED for site in nest.worst),
            describe_spill_cause(analysis, peak, values),
            describe_live_lines(analysis, peak) if number < _FULLY_EXPLAINED else "",
        )
        yield _finding(analysis, SPILL_IN_LOOP, nest, facts, spill_remedies(analysis, peak))


def local_array_in_loop(analysis: Analyses) -> Iterator[Draft]:
    arrays = list(analysis.spills.of_kind(TrafficKind.ARRAY))
    if arrays and (fallback := if_pointer_is_local(analysis)):
        arrays = [site for site in arrays if site.offset not in fallback]
    computed = [site for site in arrays if site.slot is None][:1]
    nests = sorted(_repeated(analysis, arrays), key=lambda nest: analysis.cost_of(nest.sites).rank, reverse=True)
    for number, nest in enumerate(nests):
        if (number or _is_a_librarys(analysis, nest)) and _is_slight(analysis, nest):
            continue
        indexed = next((site.offset for site in (*nest.worst, *nest.sites, *computed) if site.slot is None), None)
        facts = LocalArray(_traffic(analysis, nest), None if indexed is None else place(analysis, indexed))
        yield _finding(analysis, LOCAL_ARRAY_IN_LOOP, nest, facts, [_CONSTANT_INDEXES])


def _is_slight(analysis: Analyses, nest: _Repeated) -> bool:
    """Whether it is only a note from the code alone, which adds nothing to a costlier finding with its cause."""
    return nest.share is None and _estimated_cost(analysis, nest)[0] is Severity.NOTE


def _is_a_librarys(analysis: Analyses, nest: _Repeated) -> bool:
    """Whether the indexing is in a header that the user cannot change, as curand_init's is."""
    chains = (analysis.code.source(site.offset) for site in nest.worst)
    return all(chain and is_library(chain[0].file) for chain in chains)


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


def _finding(analysis: Analyses, rule: str, nest: _Repeated, facts: Evidence, remedies: Sequence[Remedy]) -> Draft:
    severity, costs = (
        _estimated_cost(analysis, nest) if nest.share is None else _measured_cost(analysis, nest, nest.share)
    )
    anchor, fix = _costliest(analysis, nest.worst), Fix(issues=parts(nest.offsets), traffic=parts(nest.offsets))
    costing = Costing(costs, severity, nest.share)
    return draft(analysis, rule, anchor, nest.offsets, facts, costing, remedies, fix)


def _costliest(analysis: Analyses, sites: Sequence[Site]) -> Offset:
    """Return the costliest site of the costliest source line; of equals, the first load."""
    lines: dict[Frame | None, list[Site]] = {}
    for site in sites:
        lines.setdefault(analysis.user_line(site.offset), []).append(site)
    line = max(lines.values(), key=lambda group: analysis.cost_of(group).rank)
    return max(line, key=lambda site: (analysis.cost_of([site]).rank, site.op == "load")).offset


def _measured_cost(analysis: Analyses, nest: _Repeated, share: float) -> tuple[Severity, list[Cost]]:
    cost = analysis.cost_of(nest.sites)
    figures = (cost.executed, "issues"), (cost.bytes, "bytes")
    counted = [Cost(figure, unit, "measured") for figure, unit in figures if figure]
    return severity_of(share), [share_cost(analysis, share), *counted]


def _estimated_cost(analysis: Analyses, nest: _Repeated) -> tuple[Severity, list[Cost]]:
    """Beside an inner loop, which runs an unknown number of times, the share may be far smaller."""
    code, loop, depth = analysis.code, nest.loop, analysis.nesting(nest.worst[0].offset)
    on_usual_paths = [site for site in nest.worst if not site.on_slow_path]
    if not (usual := len(on_usual_paths)):
        return Severity.NOTE, [Cost(None, "none for usual operands", "estimated")]
    size, whole, unit = len(nest.body), "the loop's", "instructions"
    if isinstance(nest.home, Routine):
        size += loop.size if loop else 0
        whole, unit = "the", "instructions of the subroutine and its calling loop"
    part = usual / size
    has_inner = loop is not None and not code.loops.is_innermost(loop)
    skippable = _conditional(analysis, nest.home, on_usual_paths) if isinstance(nest.home, Loop) else 0
    likely = part - skippable / size / 2  # A path that a trip can skip is taken to run every other time.
    severity = Severity.MEDIUM if has_inner and likely >= HIGH_SHARE else severity_of(likely)
    if _hides_behind_loads(analysis, nest, usual) or (likely < _PRICE_OF_A_SMALLER_TILE and _is_tiled(analysis, nest)):
        severity = Severity.NOTE
    # Each warp role runs its own loops, however deep the other roles' are.
    if issues_of(analysis, nest.body) < _MINOR_LOOP * analysis.weights.total and not analysis.roles:
        severity = Severity.NOTE
    return severity, [Cost(part, f"{unit}, at loop depth {depth}", "estimated", whole)]


def _is_tiled(analysis: Analyses, nest: _Repeated) -> bool:
    """Whether a tensor-core loop spills with all the registers there are. A smaller tile then reuses its data less."""
    code = analysis.code
    return (
        nest.worst[0].kind is TrafficKind.SPILL
        and analysis.pressure.cap_at(nest.worst[0].offset).registers >= MAX_REGISTERS
        and any(describe(code.at(at).opcode).pipe is Pipe.TENSOR for at in nest.body)
    )


def _hides_behind_loads(analysis: Analyses, nest: _Repeated, accesses: int) -> bool:
    """Whether the loop, or the next around it, waits for global memory anyway, and each local access is one pass."""
    code = analysis.code
    loops = _loops_around(code, nest.worst[0].offset)[:2]
    around = code.offsets_in(loops[-1]) if loops else nest.body
    waits = sum(is_global_load(code.at(at)) or code.at(at).opcode == "SYNCS" for at in around)
    # Loads alone hit L1. Stores go on to L2, and compete with the global accesses.
    most = max(_FEW_ACCESSES, _LOADS_HIDDEN * waits * all(site.op == "load" for site in nest.worst))
    indexes = (at for site in nest.worst if site.slot is None for at in analysis.addresses.of(site.offset).base[1])
    is_few = waits > 0 and accesses <= most
    return is_few and all(analysis.uniformity.level(at) is not Level.VARYING for at in indexes)


def _describe_loop(analysis: Analyses, nest: _Repeated) -> str:
    loop = f"the loop at {analysis.loop_line(nest.loop) or hex(nest.loop.header)}" if nest.loop else "a loop"
    if isinstance(nest.home, Loop):
        return loop
    (name,) = short_names([nest.home.symbol]).values()
    return f"the subroutine {name}, which {loop} calls"


def _traffic(analysis: Analyses, nest: _Repeated) -> LocalTraffic:
    stores, loads = ([site.bytes for site in nest.worst if site.op == op] for op in ("store", "load"))
    usual = [site for site in nest.worst if not site.on_slow_path]
    return LocalTraffic(
        _describe_loop(analysis, nest),
        len(nest.body),
        len(stores),
        sum(stores),
        len(loads),
        sum(loads),
        on_slow_paths=len(nest.worst) - len(usual),
        skippable=_conditional(analysis, nest.home, usual) if isinstance(nest.home, Loop) else 0,
        elsewhere_in_nest=len(nest.sites) - len(nest.worst),
    )


def _conditional(analysis: Analyses, loop: Loop, sites: Sequence[Site]) -> int:
    code = analysis.code
    blocks = [code.cfg.block_at(site.offset).start for site in sites]
    always = {block for block in set(blocks) if all(code.dominators.dominates(block, latch) for latch in loop.latches)}
    return sum(block not in always for block in blocks)


RULES = (spill_in_loop, local_array_in_loop)
