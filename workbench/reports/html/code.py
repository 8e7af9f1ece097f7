"""The rows of the Source, TTGIR, PTX and SASS panes."""

import posixpath
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import describe
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.fact import Fact
from ikp_wb.workbench.queries.triton import layouts_of, telling_line, ttgir_of
from ikp_wb.workbench.reports.html.places import Places
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.support.text import printable
from ikp_wb.workbench.targets.sources import Freshness, Source, is_library

_CONTEXT = 6  # Lines around those that have code. The rest of a file stays out of the page.
_LONGEST_LINE = 400
_PTX_HEADER = re.compile(r"\.(?:entry|func)\b")


class Row(NamedTuple):
    kind: str  # "row", "heading" or "gap".
    text: str
    number: str = ""
    place: str | None = None  # What a click selects. A row of SASS needs none.
    title: str | None = None
    opcode: tuple[str, str, str] | None = None  # In SASS: the guard, the mnemonic and its pipe. `text` follows them.
    mark: str | None = None


_GAP = Row("gap", "⋯")


def code_panes(analysis: FunctionAnalysis, places: Places) -> dict[str, list[Row]]:
    panes = {
        "Source": _source_rows(analysis, places),
        "TTGIR": _ttgir_rows(analysis, places),
        "PTX": _ptx_rows(analysis, places),
        "SASS": _sass_rows(analysis),
    }
    return {title: found for title, rows in panes.items() if (found := list(rows))}


def file_names(analysis: FunctionAnalysis) -> dict[str, str]:
    """Return a short name for each source file: its base name, or its path where two have the same."""
    bases = {file: posixpath.basename(file) for file in analysis.sources.files}
    uses = Counter(bases.values())
    return {file: base if uses[base] == 1 else file for file, base in bases.items()}


def in_each_frame(analysis: FunctionAnalysis) -> dict[str, FunctionAnalysis]:
    """Return the function under each way to choose among inlined calls, by name. Its own choice comes first."""
    own, choices = analysis.attribution.choice, analysis.attribution.choices
    others = [choice for choice in choices if choice != own] if len(choices) > 1 else []
    return {own.name: analysis} | {choice.name: analysis.with_frames(choice) for choice in others}


def lines_counted(analysis: FunctionAnalysis, places: Places) -> list[tuple[str, str]]:
    """Return each source line's place, with the instructions that count under it."""
    names = file_names(analysis)
    return [
        (printable(f"{names.get(file, file)}:{line}"), places.runs(offsets))
        for (file, line), offsets in analysis.by_line.items()
    ]


def _source_rows(analysis: FunctionAnalysis, places: Places) -> Iterator[Row]:
    """The files that lines count under by default come first. Of the others, little more than their code is shown."""
    files, names = _code_by_line(analysis), file_names(analysis)
    counted = {file for file, _ in analysis.by_line}

    def order(file: str) -> tuple[bool, bool, int]:
        return is_library(file), file not in counted, -sum(map(len, files[file].values()))

    for file in sorted(files, key=order):
        text, name = analysis.sources.lines(file), names.get(file, file)
        context = _CONTEXT if file in counted or not is_library(file) else 1
        yield Row("heading", name + _doubt(analysis.sources.find(file)), title=file)
        for line in _with_gaps(_around(files[file], len(text or ()), context)):
            shown = _cut(text[line - 1].expandtabs(4)) if line and text and line <= len(text) else ""
            if line is None:
                yield _GAP
            elif offsets := files[file].get(line):
                innermost = {chain[0][:2] for chain in map(analysis.code.own_source, offsets) if chain}
                title = f"{name}:{line}" + (", with what is inlined there" if innermost - {(file, line)} else "")
                yield Row("row", shown, str(line), places.add_group(f"{name}:{line}", offsets, title))
            else:
                yield Row("row", shown, str(line))


def _code_by_line(analysis: FunctionAnalysis) -> dict[str, dict[int, list[Offset]]]:
    """Return each line's instructions, with those inlined there and those of a subroutine that only it calls."""
    files: dict[str, dict[int, list[Offset]]] = {}
    for offset in analysis.code.index_of:
        frames = (*analysis.code.own_source(offset), analysis.user_line(offset))
        for file, number in dict.fromkeys(frame[:2] for frame in frames if frame and frame.line):
            files.setdefault(file, {}).setdefault(number, []).append(offset)
    return files


def _cut(line: str) -> str:
    rest = len(line) - _LONGEST_LINE
    return f"{line[:_LONGEST_LINE]} … ({plural(rest, 'more character')})" if rest > 0 else line


def _doubt(source: Source | None) -> str:
    if source is None:
        return " (not found, or not what was compiled)"
    return " (changed since the build: these may be other lines)" if source.freshness is Freshness.CHANGED else ""


def _ttgir_rows(analysis: FunctionAnalysis, places: Places) -> Iterator[Row]:
    """The operations of one source line light the same code. The likeliest of them gets an instruction's heat."""
    if (ir := ttgir_of(analysis)) is None:
        return
    made: dict[int, list[Offset]] = {}
    for offset in analysis.code.index_of:
        if line := telling_line(analysis, ir, offset):
            made.setdefault(line.number, []).append(offset)
    for line in ir.lines:
        place = None
        if offsets := ir.offsets_of(line):
            layouts = [Fact(name, layout) for name, layout in layouts_of(ir, line).items()]
            own = places.runs(made.get(line.number, ()))
            place = places.add(f"ttgir:{line.number}", offsets, f"TTGIR line {line.number}", layouts, own=own)
        yield Row("row", _cut(line.text), str(line.number), place)


def _ptx_rows(analysis: FunctionAnalysis, places: Places) -> Iterator[Row]:
    code, ptx = analysis.code, analysis.code.ptx
    lines: dict[int, list[Offset]] = {}
    for offset in code.index_of:
        if (number := code.ptx_line(offset)) and number <= len(ptx) and not code.routine_of(offset).is_builtin:
            lines.setdefault(number, []).append(offset)
    near = _around(lines, len(ptx), 3 * _CONTEXT)
    # The lines around may be those of the module's other functions.
    headers = [line for line in near if _PTX_HEADER.search(ptx[line - 1])]
    own = {bisect_right(headers, line) for line in lines}
    for line in _with_gaps(line for line in near if bisect_right(headers, line) in own):
        if line is None:
            yield _GAP
        elif text := _cut(" ".join(ptx[line - 1].split())):
            place = places.add(f"ptx:{line}", lines[line], f"PTX line {line}") if line in lines else None
            yield Row("row", text, str(line), place)


def _around(used: Collection[int], length: int, context: int) -> list[int]:
    around = (near for line in used for near in range(max(line - context, 1), min(line + context, length) + 1))
    return sorted({*used, *around})


def _with_gaps(lines: Iterable[int]) -> Iterator[int | None]:
    """Yield the lines, with None wherever some are left out."""
    previous = None
    for line in lines:
        if previous is not None and line > previous + 1:
            yield None
        yield (previous := line)


def _sass_rows(analysis: FunctionAnalysis) -> Iterator[Row]:
    code = analysis.code
    routines = {routine.start: routine.symbol for routine in code.routines[1:]}
    loops = dict(zip(code.loops, analysis.regions.loops, strict=True))
    for block in code.cfg.blocks:
        loop = code.loops.innermost(block.start)
        about = (f"B{block.number}", routines.get(block.start), loops[loop].name if loop else None)
        yield Row("heading", "  ".join(filter(None, about)))
        for each in block.instructions:
            site = analysis.spills.site_at(each.offset)
            mark = ("spill" if site.op == "store" else "reload") if site else None
            guard, mnemonic, operands = each.text.partition(each.mnemonic)
            opcode = guard, mnemonic, describe(each.opcode).pipe
            yield Row("row", operands, f"{each.offset:04x}", opcode=opcode, mark=mark)
