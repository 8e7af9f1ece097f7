"""All that `show` says of one place, and the same cut down to a size."""

import posixpath
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.group import group_facts
from ikp_wb.workbench.queries.hot import heaviest
from ikp_wb.workbench.queries.instruction import instruction_facts, operand_facts
from ikp_wb.workbench.queries.memory import most_wasteful, stream_facts, use_facts
from ikp_wb.workbench.queries.places import Place, loop_place, region_place
from ikp_wb.workbench.queries.trip import Trip, trip_of
from ikp_wb.workbench.queries.triton import telling_line, ttgir_of
from ikp_wb.workbench.support.figures import plural

DEFAULT_BYTES = 8000
_CONTEXT = 3  # Instructions on each side of a finding's, or of a single one.
_LINE_WIDTH = 160
_MOST_LISTED = 5  # Of waits, findings and inner loops.
_LEAST_WAIT = 0.01


class SassRow(Struct, frozen=True):
    offset: Offset
    text: str
    source: str | None  # gemm.cu:41
    inside: bool  # False for an instruction that is shown only as context.
    waited: float | None  # Shares of the function's samples.
    blamed: float | None
    executed: int | None


class SourceRow(Struct, frozen=True):
    file: str
    line: int
    text: str | None  # None if the file was not found.
    instructions: int
    blamed: float | None


class PtxRow(Struct, frozen=True):
    line: int
    text: str


class Awaited(Struct, frozen=True):
    """What the place's instructions waited for. It may lie outside the place."""

    share: float  # Of the function's samples.
    reason: str
    offset: Offset
    mnemonic: str
    source: str | None


@dataclass(frozen=True, slots=True)
class PlaceView:
    place: Place
    around: tuple[Place, ...]  # Innermost first.
    inside: tuple[Place, ...]  # Its outermost loops.
    findings: tuple[Finding, ...]  # Other than its own.
    facts: tuple[Fact, ...]
    waits: tuple[Awaited, ...]
    trip: Trip
    source: tuple[SourceRow, ...]
    sass: tuple[SassRow, ...]
    ptx: tuple[PtxRow, ...] | None  # None unless asked for.
    ttgir: tuple[PtxRow, ...] | None  # It comes with the PTX, for a Triton kernel.
    left_out: tuple[str, ...] = ()  # What a cut removed, and the place that shows it.


def view_of(analysis: FunctionAnalysis, place: Place, *, ptx: bool = False) -> PlaceView:
    offsets = sorted(place.offsets)
    findings = (each for each in analysis.findings if each is not place.finding)
    return PlaceView(
        place,
        tuple(_around(analysis, place)),
        tuple(_inside(analysis, place)),
        tuple(each for each in findings if each.offset in place.offsets),
        tuple(_facts(analysis, offsets)),
        tuple(_waits(analysis, offsets)),
        trip_of(analysis, place),
        tuple(_source(analysis, offsets)),
        tuple(_sass(analysis, place)),
        tuple(_ptx(analysis, offsets)) if ptx else None,
        _ttgir(analysis, offsets) if ptx else None,
    )


def fitted(view: PlaceView, render: Callable[[PlaceView], str], most_bytes: int | None) -> str:
    """Render as much of the view as fits."""
    if most_bytes is None:
        return render(view)
    most_rows = most_bytes // 10  # No row is shorter, which bounds the search on a huge place.
    longest = max(len(view.sass), len(view.ptx or ()), len(view.ttgir or ()), 4 * len(view.source))
    if longest <= 4 * most_rows and len((whole := render(view)).encode()) <= most_bytes:
        return whole
    most_rows = min(most_rows, longest)
    too_many = bisect_left(range(most_rows + 1), True, key=lambda n: len(render(_cut(view, n)).encode()) > most_bytes)
    return render(_cut(view, max(too_many - 1, 0)))


def _cut(view: PlaceView, rows: int) -> PlaceView:
    """Keep `rows` instructions where the cost is, the costliest source lines, and the first of everything else."""
    start = _costliest_stretch(view, rows)
    gaps = [gap for gap in (view.sass[:start], view.sass[start + rows :]) if gap]
    left_out = [f"{plural(len(gap), 'instruction')}: --at {gap[0].offset:#x}-{gap[-1].offset:#x}" for gap in gaps]
    by_cost = sorted(view.source, key=lambda row: (-(row.blamed or 0), -row.instructions))
    source = set(by_cost[: 1 + rows // 4])
    if lighter := by_cost[len(source) :]:
        first = f"{posixpath.basename(lighter[0].file)}:{lighter[0].line}"
        left_out.append(f"{plural(len(lighter), 'lighter source line')}, such as --at {first}")
    if view.ptx and (rest := view.ptx[rows:]):
        left_out.append(f"{plural(len(rest), 'line')} of PTX: --at ptx:{rest[0].line}-{rest[-1].line}")
    if view.ttgir and (rest := view.ttgir[rows:]):
        left_out.append(f"{plural(len(rest), 'line')} of TTGIR")
    listed = min(_MOST_LISTED, 1 + rows // 4)
    lists = {"finding": view.findings, "wait": view.waits, "inner loop": view.inside}
    left_out += [plural(len(items) - listed, f"lesser {noun}") for noun, items in lists.items() if len(items) > listed]
    if not rows and view.facts[1:]:
        left_out.append("its figures")
    return replace(
        view,
        around=view.around[:listed],
        inside=view.inside[:listed],
        findings=view.findings[:listed],
        facts=view.facts if rows else view.facts[:1],
        waits=view.waits[:listed],
        source=tuple(row for row in view.source if row in source),
        sass=view.sass[start : start + rows],
        ptx=view.ptx and view.ptx[:rows],
        ttgir=view.ttgir and view.ttgir[:rows],
        left_out=tuple(left_out),
    )


def _costliest_stretch(view: PlaceView, rows: int) -> int:
    """Return where it starts. A range is read from its start, so that the rest of a cut can be paged through."""
    if view.place.id.startswith("0x"):
        return 0
    focus = view.place.finding.offset if view.place.finding else None
    costs = [0.0, *accumulate((row.waited or 0) + (row.blamed or 0) + 2 * (row.offset == focus) for row in view.sass)]
    starts = range(len(view.sass) - rows + 1)
    return max(starts, key=lambda start: costs[start + rows] - costs[start], default=0)


def _around(analysis: FunctionAnalysis, place: Place) -> list[Place]:
    """A finding's instructions may lie in several loops, and the one at its own offset is the one that matters."""
    held = {place.finding.offset} if place.finding else place.offsets
    regions = analysis.regions
    found = [region for region in (*regions.loops, *regions.user, *regions.roles) if held <= region.offsets]
    places = (region_place(analysis, region) for region in sorted(found, key=lambda region: len(region.offsets)))
    return [each for each in places if each.id != place.id]


def _inside(analysis: FunctionAnalysis, place: Place) -> list[Place]:
    pairs = zip(analysis.code.loops, analysis.regions.loops, strict=True)
    held = {loop: region for loop, region in pairs if loop is not place.loop and region.offsets <= place.offsets}
    outermost = {region: loop for loop, region in held.items() if loop.parent not in held}
    first = heaviest(analysis, outermost, _MOST_LISTED)
    return [loop_place(analysis, outermost[region]) for region in dict.fromkeys([*first, *outermost])]


def _facts(analysis: FunctionAnalysis, offsets: Sequence[Offset]) -> Iterator[Fact]:
    if len(offsets) == 1:
        yield from (*instruction_facts(analysis, offsets[0]), *operand_facts(analysis, offsets[0]))
    else:
        # The trip has the mix, in counts.
        yield from (fact for fact in group_facts(analysis, offsets) if fact.label != "mix")
    if analysis.memory and (use := analysis.memory.at(offsets)):
        yield from stream_facts(analysis.memory, most_wasteful(use))
        yield from (fact for fact in use_facts(use) if fact.label in ("footprint", "a block", "sharing"))


def _waits(analysis: FunctionAnalysis, offsets: Iterable[Offset]) -> Iterator[Awaited]:
    if (blame := analysis.blame) is None or not blame.total:
        return
    samples: Counter[tuple[Offset, str]] = Counter()
    for wait in (wait for offset in offsets for wait in blame.causes(offset) if wait.cause != wait.waiter):
        samples[wait.cause, wait.reason] += wait.samples
    for (cause, reason), count in samples.most_common():
        if (share := count / blame.total) >= _LEAST_WAIT and cause in analysis.code.index_of:
            yield Awaited(_rounded(share), reason, cause, analysis.code.at(cause).mnemonic, _line(analysis, cause))


def _source(analysis: FunctionAnalysis, offsets: Iterable[Offset]) -> Iterator[SourceRow]:
    by_line: defaultdict[tuple[str, int], list[Offset]] = defaultdict(list)
    for offset in offsets:
        if frame := analysis.user_line(offset):
            by_line[frame.file, frame.line].append(offset)
    for (file, line), own in sorted(by_line.items()):
        text = analysis.sources.text(file, line)
        yield SourceRow(file, line, text and _clipped(text), len(own), _blamed(analysis, own))


def _sass(analysis: FunctionAnalysis, place: Place) -> Iterator[SassRow]:
    code, measured = analysis.code, analysis.measured
    reach = _CONTEXT if place.finding or len(place.offsets) == 1 else 0
    shown = {code.index_of[offset] + step for offset in place.offsets for step in range(-reach, reach + 1)}
    total = measured.total(SAMPLES)
    for instruction in (code.instructions[index] for index in sorted(shown) if 0 <= index < len(code.instructions)):
        offset = instruction.offset
        yield SassRow(
            offset,
            _clipped(instruction.text),
            _line(analysis, offset),
            offset in place.offsets,
            _rounded((measured.at(SAMPLES, offset) or 0) / total) if total else None,
            _blamed(analysis, [offset]),
            measured.at(EXECUTED, offset),
        )


def _ptx(analysis: FunctionAnalysis, offsets: Iterable[Offset]) -> list[PtxRow]:
    ptx = analysis.code.ptx
    lines = sorted({line for offset in offsets if (line := analysis.code.ptx_line(offset)) and line <= len(ptx)})
    return [PtxRow(line, _clipped(ptx[line - 1])) for line in lines]


def _ttgir(analysis: FunctionAnalysis, offsets: Iterable[Offset]) -> tuple[PtxRow, ...] | None:
    if (ir := ttgir_of(analysis)) is None:
        return None
    lines = {line for offset in offsets if (line := telling_line(analysis, ir, offset))}
    return tuple(PtxRow(line.number, _clipped(line.text)) for line in sorted(lines))


def _blamed(analysis: FunctionAnalysis, offsets: Iterable[Offset]) -> float | None:
    blame = analysis.blame
    return _rounded(sum(blame.samples.get(at, 0) for at in offsets) / blame.total) if blame and blame.total else None


def _line(analysis: FunctionAnalysis, offset: Offset) -> str | None:
    return str(frame) if (frame := analysis.user_line(offset)) else None


def _rounded(share: float) -> float:
    return float(f"{share:.3g}")


def _clipped(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LINE_WIDTH else text[: _LINE_WIDTH - 3] + "..."
