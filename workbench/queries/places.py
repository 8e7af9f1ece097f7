"""From a place as a report words it, or as `--at` takes it, to its instructions."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.names.display import short_names
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.code.regions import Region
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.finding import Finding
from ikp_wb.workbench.queries.hot import heaviest
from ikp_wb.workbench.queries.outline import outline
from ikp_wb.workbench.queries.spills import slot_name

WHOLE = "function"
_SUGGESTED = 5
_NUMBER = r"[0-9]{1,9}"
_HEX = r"0[xX][0-9a-fA-F]{1,9}"
_RANGE = rf"({_HEX})(?: ?[-–] ?({_HEX}))?"


class NoSuchPlaceError(UsageError):
    pass


class Place(Struct, frozen=True):
    id: str  # What `--at` takes for it.
    title: str
    offsets: frozenset[Offset]
    loop: Loop | None = None
    finding: Finding | None = None


def find_place(analysis: FunctionAnalysis, text: str) -> Place:
    text = text.strip()
    # A report may add a remark: `loop at gemm.cu:41 (mainloop)`, `loop:0x540 (loop at gemm.cu:41)`.
    for spelling in dict.fromkeys([text, text.rsplit(" (", 1)[0], text.split(" (", 1)[0]]):
        for pattern, find in _FORMS:
            if (match := re.fullmatch(pattern, spelling)) and (place := find(analysis, *match.groups())):
                return place
    raise _nowhere(analysis, f"no place '{text}'")


def loop_place(analysis: FunctionAnalysis, loop: Loop) -> Place:
    region = analysis.regions.loops[analysis.code.loops.index(loop)]
    return Place(f"loop:{loop.header:#x}", region.name, region.offsets, loop)


def region_place(analysis: FunctionAnalysis, region: Region) -> Place:
    if region in analysis.regions.loops:
        return loop_place(analysis, analysis.code.loops[analysis.regions.loops.index(region)])
    return Place(f"region:{region.name}", f"region {region.name}", region.offsets or region.possible)


def main_places(analysis: FunctionAnalysis, most: int) -> list[Place]:
    """Return the heaviest of the user's regions, the warp roles and the loops."""
    regions = analysis.regions
    chosen = heaviest(analysis, [*regions.user, *regions.roles, *regions.loops], most)
    return [region_place(analysis, region) for region in chosen]


def _whole(analysis: FunctionAnalysis) -> Place:
    return Place(WHOLE, "the whole function", frozenset(analysis.code.index_of))


def _mainloop(analysis: FunctionAnalysis) -> Place | None:
    return loop_place(analysis, analysis.mainloop) if analysis.mainloop else None


def _finding(analysis: FunctionAnalysis, name: str) -> Place | None:
    """Take a finding's id, its rule alone, or the heading that the text report gives it."""
    name = re.sub(r"^(?:\d+\. )?(?:high |medium |note )?", "", name)
    for finding in analysis.findings:
        places = f"{finding.source} ({finding.offset:#x})", finding.source, hex(finding.offset)
        if name in (finding.id, finding.rule, *(f"{finding.rule} at {place}" for place in places)):
            return Place(finding.id, finding.message, finding.offsets | {finding.offset}, finding=finding)
    return None


def _region(analysis: FunctionAnalysis, name: str) -> Place | None:
    region = next((region for region in analysis.regions if region.name in (name, f"{name}()")), None)
    if region is None and "()" in name:  # An inlined function, as an outline shortens it.
        region = next((item.region for item in outline(analysis, everything=True) if item.label == name), None)
    if region is None and "/" in name:  # A path of nested regions, as an instruction's is given.
        return _region(analysis, name.rpartition("/")[2])
    return region_place(analysis, region) if region else None


def _subroutine(analysis: FunctionAnalysis, name: str) -> Place | None:
    routines = analysis.code.routines[1:]
    short = short_names(routine.name for routine in routines)
    for routine in routines:
        if name.removesuffix("()") in (routine.name, short[routine.name], routine.name.rpartition("$")[2]):
            return _offsets_place(analysis, routine.start, routine.end - 1, f"subroutine {short[routine.name]}")
    return None


def _slot(analysis: FunctionAnalysis, name: str) -> Place | None:
    steps = [offset for value in analysis.spills.values if slot_name(value) == name for offset in value.steps]
    return Place(name, f"the values spilled to {name}", frozenset(steps)) if steps else None


def _loop_around(analysis: FunctionAnalysis, offset: str) -> Place:
    if loop := analysis.code.loop_at(_instruction_at(analysis, int(offset, 0 if "x" in offset.lower() else 10))):
        return loop_place(analysis, loop)
    raise _nowhere(analysis, f"no loop at {offset}")


def _loop_on_line(analysis: FunctionAnalysis, line: str) -> Place | None:
    """Unrolling leaves several loops on one line: the heaviest is meant."""
    loops = [region for region in analysis.regions.loops if f"{region.name} (".startswith(f"loop at {line} (")]
    return region_place(analysis, heaviest(analysis, loops, 1)[0]) if loops else None


def _block(analysis: FunctionAnalysis, number: str) -> Place:
    blocks = analysis.code.cfg.blocks
    if int(number) >= len(blocks):
        raise _nowhere(analysis, f"no block B{number}: the last is B{len(blocks) - 1}")
    return Place(f"B{number}", f"block B{number}", frozenset(blocks[int(number)].offsets))


def _ranges(analysis: FunctionAnalysis, text: str, *_ends: str | None) -> Place:
    ends = [(int(first, 16), int(last or first, 16)) for first, last in re.findall(_RANGE, text)]
    parts = [_offsets_place(analysis, first, last) for first, last in ends]
    if len(parts) == 1:
        return parts[0]
    name = ",".join(part.id for part in parts)
    return Place(name, name, frozenset().union(*(part.offsets for part in parts)))


def _offsets_place(analysis: FunctionAnalysis, first: int, last: int, title: str | None = None) -> Place:
    if last < first:
        raise NoSuchPlaceError(f"the range {first:#x}-{last:#x} runs backwards")
    start = _instruction_at(analysis, first)
    offsets = frozenset(offset for offset in analysis.code.index_of if start <= offset <= last)
    if len(offsets) == 1:
        return Place(hex(start), title or f"{analysis.code.at(start).mnemonic} at {start:#x}", offsets)
    name = f"{start:#x}-{max(offsets):#x}"
    return Place(name, title or name, offsets)


def _instruction_at(analysis: FunctionAnalysis, offset: int) -> Offset:
    """A sample can land on the padding after the code, for which the last instruction stands."""
    code = analysis.code
    if offset >= code.info.size:
        raise _nowhere(analysis, f"no instruction at {offset:#x}: the last is at {code.instructions[-1].offset:#x}")
    return code.instructions[bisect_right(code.instructions, offset, lo=1, key=lambda each: each.offset) - 1].offset


def _ptx_lines(analysis: FunctionAnalysis, first: str, last: str | None) -> Place:
    code, wanted = analysis.code, range(int(first), int(last or first) + 1)
    name = f"ptx:{first}" + (f"-{last}" if last else "")
    if offsets := frozenset(offset for offset in code.index_of if code.ptx_line(offset) in wanted):
        return Place(name, name, offsets)
    raise _nowhere(analysis, f"no code from {name}" if code.ptx else "no PTX: build with -lineinfo")


def _source_lines(analysis: FunctionAnalysis, file: str, first: str, last: str | None) -> Place:
    """A line means the code that reports count under it; a header's line, whatever was inlined from it."""
    wanted = range(int(first), int(last or first) + 1)
    name = f"{file}:{first}" + (f"-{last}" if last else "")
    for by_line in analysis.by_line.items(), _inlined_lines(analysis):
        lines = [(line, offsets) for (path, line), offsets in by_line if _is_file(path, file)]
        if found := frozenset(offset for line, offsets in lines if line in wanted for offset in offsets):
            return Place(name, name, found)
    if lines:
        nearest = sorted({line for line, _ in lines}, key=lambda line: abs(line - wanted.start))[:_SUGGESTED]
        hint = f"The nearest lines with code: {', '.join(map(str, sorted(nearest)))}."
        raise NoSuchPlaceError(f"{analysis.entry.display_name} has no code from {name}", hint)
    raise _nowhere(analysis, f"no code from {file}" if analysis.by_line else "no line info: build with -lineinfo")


def _inlined_lines(analysis: FunctionAnalysis) -> Iterator[tuple[tuple[str, int], Iterable[Offset]]]:
    for offset in analysis.code.index_of:
        yield from (((frame.file, frame.line), [offset]) for frame in analysis.code.own_source(offset))


def _is_file(path: str, name: str) -> bool:
    name = posixpath.normpath(name)
    return path == name or path.endswith(f"/{name}")


def _nowhere(analysis: FunctionAnalysis, problem: str) -> NoSuchPlaceError:
    places = [finding.id for finding in analysis.findings[:_SUGGESTED]]
    places += [place.id for place in main_places(analysis, _SUGGESTED)]
    known = f"It has {', '.join(places)}. " if places else ""
    forms = "A place is loop:0x540, region:NAME, FILE:LINE, 0x100-0x200 or a finding's id."
    return NoSuchPlaceError(f"{analysis.entry.display_name} has {problem}", known + forms)


_FORMS: list[tuple[str, Callable[..., Place | None]]] = [
    (r"(?:region:|region |role:|role )(.+)", _region),
    (rf"loop(?::| at | )({_HEX}|{_NUMBER})", _loop_around),
    (rf"loop at .* \(({_HEX})\)", _loop_around),
    (r"loop(?::| at )(.+)", _loop_on_line),
    (rf"({_RANGE}(?:, ?{_RANGE})*)", _ranges),
    (rf"({_NUMBER})", lambda analysis, offset: _offsets_place(analysis, int(offset), int(offset))),  # As JSON gives it.
    (r"(.+)", _region),
    (r"mainloop", _mainloop),
    (r"(?:whole )?(?:function|kernel)|", _whole),
    (r"(?:finding:)?(.*[a-z]-[a-z].*|.*@.*)", _finding),
    (rf"[Bb]({_NUMBER})", _block),
    (rf"(?i:ptx):({_NUMBER})(?:-({_NUMBER}))?", _ptx_lines),
    (rf"\S+ at ({_HEX})(?:, .+)?", _ranges),  # LDG at 0x150, gemm.cu:137
    (rf"({_HEX}) \(.+\)", _ranges),
    (rf"([^@]+):({_NUMBER})(?:-({_NUMBER}))?(?: \({_HEX}\))?", _source_lines),
    (r"(.+)", _slot),
    (r"(?:subroutine )?(.+)", _subroutine),
]
