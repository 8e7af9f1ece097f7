"""Gathering one function's regions from every origin."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from ikp_wb.disasm.elf.debug_info import debug_info
from ikp_wb.disasm.elf.lines import Chain, Frame
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.inlining import possible_chains
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.attribution import Attribution
from ikp_wb.workbench.analysis.code.regions.automatic import inlined_regions, loop_regions, role_regions
from ikp_wb.workbench.analysis.code.regions.call_tree import CallTree
from ikp_wb.workbench.analysis.code.regions.flow import RegionFlow, Stack, State
from ikp_wb.workbench.analysis.code.regions.ikp_markers import has_call_markers, marker_events
from ikp_wb.workbench.analysis.code.regions.marks import Span
from ikp_wb.workbench.analysis.code.regions.region import Origin, Paths, Region, Regions, nest
from ikp_wb.workbench.analysis.code.regions.request import RegionRequest
from ikp_wb.workbench.analysis.code.regions.spans import spans_of
from ikp_wb.workbench.analysis.code.roles import Role
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.targets.sources import Sources, is_library

_Hits = Mapping[Offset, Mapping[int, int]]  # As `Measurements.region_hits`.
_SWITCH_ARMS = 6
_UNREACHED = frozenset({State((), ())})


def find_regions(
    code: Function,
    name: str,
    sources: Sources,
    request: RegionRequest,
    hits: _Hits,
    attribution: Attribution,
    roles: Callable[[], Iterable[Role]],
) -> Regions:
    """`name` is the function's, for warnings. `roles` is called only if their regions are asked for."""
    finder = _Finder(code, name, sources, request, hits)
    paths: dict[Offset, Paths] = {}
    user: list[Region] = []
    warnings = list(finder.span_warnings())
    if finder.spans.by_file or has_call_markers(code.cubin) or marker_events(code):
        flow = RegionFlow(CallTree(code), finder.line_paths)
        paths = finder.paths(flow.states[code])
        user = [
            finder.with_run_time_share(region, flow.states[code]) for region in nest(paths, finder.origins.__getitem__)
        ]
        warnings += [
            *finder.flow_warnings(flow),
            *finder.vanished({region.name for region in user}),
            *finder.uncalled(),
        ]
    automatic = {
        Origin.ROLE: lambda: role_regions(roles()),
        Origin.LOOP: lambda: loop_regions(code, attribution),
        Origin.INLINED: lambda: inlined_regions(code, finder.doubtful(code)),
    }
    return Regions(user, paths, warnings, automatic)


class _Finder:
    def __init__(self, code: Function, name: str, sources: Sources, request: RegionRequest, hits: _Hits) -> None:
        self._code = code
        self._name = name
        self._label = request.label
        self._hits = hits
        self._numbers: dict[str, int] = {}
        self.spans = spans_of(code.cubin, sources, request)
        self.origins = {span.name: span.origin for spans in self.spans.by_file.values() for span in spans}
        self.doubtful = cache(possible_chains)
        self._chain_paths = cache(self._paths_of_chain)

    def line_paths(self, code: Function, offset: Offset) -> Paths:
        return self._chain_paths(code, code.own_source(offset))

    def paths(self, states: Mapping[Offset, set[State]]) -> dict[Offset, Paths]:
        code = self._code
        ways = {
            offset: (
                frozenset(self._seen_at_run_time(offset, states.get(offset, _UNREACHED))),
                self.line_paths(code, offset),
            )
            for offset in code.index_of
        }
        named = {
            (reached, lines): frozenset(
                tuple(dict.fromkeys((*self._names(state.stack), *state.inherited, *path)))
                for state in reached
                for path in lines
            )
            for reached, lines in set(ways.values())
        }
        return _outermost_first({offset: named[way] for offset, way in ways.items()})

    def with_run_time_share(self, region: Region, states: Mapping[Offset, set[State]]) -> Region:
        """Add IKP's number and, from an NVBit run, how much of the region's uncertain part was its own."""
        number = self._numbers.get(region.name)
        if not (self._hits and region.possible and region.origin is Origin.IKP_CALL):
            return replace(region, number=number)
        settled = 0
        for offset in region.possible:
            for innermost, count in self._hits.get(offset, {}).items():
                stacks = [state.stack for state in states.get(offset, ()) if _innermost(state.stack) == innermost]
                inside = {(Origin.IKP_CALL, number) in stack for stack in stacks}
                if len(inside) != 1:
                    return replace(region, number=number)
                settled += count * inside.pop()
        return replace(region, number=number, settled_executed=settled)

    def span_warnings(self) -> Iterator[str]:
        code = self._code
        for asked in self.spans.empty if debug_info(code.cubin).files else ():
            lines = f"{asked.file}:{asked.first}-{asked.last}"
            yield f"--region {asked.name} is empty: no code in {code.cubin.origin} comes from {lines}"
        if any(self.spans.warnings.values()):
            for file in sorted({frame.file for chain in set(map(code.source, code.index_of)) for frame in chain}):
                yield from self.spans.warnings.get(file, ())

    def vanished(self, found: set[str]) -> Iterator[str]:
        """Say which regions lie between the function's own lines, and were left with no instruction."""
        code = self._code
        body = {
            chain[-1] for offset in code.index_of if offset < code.routines[0].end and (chain := code.source(offset))
        }
        for file, spans in self.spans.by_file.items():
            lines = [frame.line for frame in body if frame.file == file and frame.line]
            for span in spans if lines else ():
                between = span.certain and min(lines) < span.first and span.last < max(lines)
                if between and span.name not in found and not self._may_be_called(file, span):
                    yield (
                        f"{Frame(file, span.first)}: region '{span.name}' has no instruction in "
                        f"{self._name}: the compiler removed it, or merged it into other lines"
                    )

    def uncalled(self) -> Iterator[str]:
        """Older Tritons give inlined code its own line only, and not the line that called it."""
        code = self._code
        start = code.source(code.instructions[0].offset)
        if not start or not start[-1].file.endswith(".py") or start[-1].file not in self.spans.by_file:
            return
        frames = (chain[-1] for offset in code.index_of if (chain := code.own_source(offset)) and chain[-1].line)
        if count := sum(frame.file != start[-1].file or frame.line < start[-1].line for frame in frames):
            yield (
                f"regions leave out {plural(count, 'instruction')} of {self._name} from called "
                "functions: its line info does not say where they were called. A newer Triton records that"
            )

    def flow_warnings(self, flow: RegionFlow) -> list[str]:
        by_place: defaultdict[str, set[tuple[int, str]]] = defaultdict(set)
        for (code, offset), problem in flow.problems.items():
            line = next((frame for frame in code.source(offset) if not is_library(frame.file)), None)
            by_place[str(line or f"{code.info.name} at {offset:#x}")].add(problem)
        warnings = []
        for place, problems in sorted(by_place.items()):
            # IKP's macro is a switch over every number that it knows, which stays where the number is no constant.
            if len({number for number, _ in problems}) >= _SWITCH_ARMS:
                warnings.append(f"{place}: an IKP region's number is chosen at run time, so its code is uncertain")
            else:
                warnings += [f"{place}: IKP region {self._label(number)} {what}" for number, what in sorted(problems)]
        return warnings

    def _may_be_called(self, file: str, span: Span) -> bool:
        """A lambda's lines lie among those of the function around it, and under -G it is a function of its own."""
        code = self._code
        if not code.calls:
            return False
        with_code = debug_info(code.cubin).lines_with_code
        return any((file, line) in with_code for line in range(span.first, span.last + 1))

    def _paths_of_chain(self, code: Function, chain: Chain) -> Paths:
        chains = self.doubtful(code).get(chain, [chain]) if self.spans.by_file else [chain]
        return frozenset(path for possible in chains for path in self.spans.paths(possible))

    def _seen_at_run_time(self, offset: Offset, states: Collection[State]) -> Collection[State]:
        """An NVBit run overrules the static states, which take a marker under a condition to be always passed."""
        seen = set()
        for number in (number for number, count in self._hits.get(offset, {}).items() if count):
            agreeing = {state for state in states if _innermost(state.stack) == number}
            seen |= agreeing or {replace(state, stack=_ending_in(state.stack, number)) for state in states}
        return seen or states

    def _names(self, stack: Stack) -> Iterator[str]:
        for origin, number in stack:
            name = self._label(number)
            self.origins.setdefault(name, origin)
            self._numbers[name] = number
            yield name


def _innermost(stack: Stack) -> int:
    """Return the region that NVBit would report: 0 is outside every call marker."""
    return next((number for origin, number in reversed(stack) if origin is Origin.IKP_CALL), 0)


def _ending_in(stack: Stack, number: int) -> Stack:
    """Return the nearest stack whose innermost call marker is that region."""
    calls = [entry for entry in stack if entry[0] is Origin.IKP_CALL]
    if number and (Origin.IKP_CALL, number) not in calls:
        return (*stack, (Origin.IKP_CALL, number))
    closed = calls[calls.index((Origin.IKP_CALL, number)) + 1 :] if number else calls
    return tuple(entry for entry in stack if entry not in closed)


def _outermost_first(paths: dict[Offset, Paths]) -> dict[Offset, Paths]:
    """Order regions of different origins by what contains what, keeping the order found where neither does."""
    distinct = set(paths.values())
    companions: dict[str, set[str]] = {}
    for path in {path for ways in distinct for path in ways}:
        for name in path:
            companions.setdefault(name, set(path)).intersection_update(path)

    def ordered(path: tuple[str, ...]) -> tuple[str, ...]:
        result: list[str] = []
        for name in path:
            inner = (i for i, other in enumerate(result) if name in companions[other] and other not in companions[name])
            result.insert(next(inner, len(result)), name)
        return tuple(result)

    reordered = {ways: frozenset(map(ordered, ways)) for ways in distinct}
    return {offset: reordered[ways] for offset, ways in paths.items()}
