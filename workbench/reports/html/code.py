"""Source, PTX and SASS side by side, over the figures of whatever was clicked."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import describe
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.reports.html.links import Links
from ikp_wb.workbench.targets.sources import Freshness, Source, is_library

_CONTEXT = 6  # Lines around those that have code. The rest of a file stays out of the page.
_LONGEST_LINE = 400
_PTX_HEADER = re.compile(r"\.(?:entry|func)\b")


class Row(NamedTuple):
    kind: str  # "row", "heading" or "gap".
    text: str
    number: str = ""
    code: str | None = None
    own: str | None = None  # Its instructions without those that are inlined there, if that makes a difference.
    facts: int | None = None
    title: str | None = None
    opcode: tuple[str, str, str] | None = None  # In SASS: the guard, the mnemonic and its pipe. `text` follows them.
    mark: str | None = None


_GAP = Row("gap", "⋯")


def code_panes(analysis: FunctionAnalysis, links: Links) -> dict[str, list[Row]]:
    panes = {"Source": _source_rows(analysis, links), "PTX": _ptx_rows(analysis, links), "SASS": _sass_rows(analysis)}
    return {title: found for title, rows in panes.items() if (found := list(rows))}


def _source_rows(analysis: FunctionAnalysis, links: Links) -> Iterator[Row]:
    files: dict[str, dict[int, list[Offset]]] = {}
    for offset in analysis.code.index_of:
        for file, number in dict.fromkeys(frame[:2] for frame in analysis.code.own_source(offset) if frame.line):
            files.setdefault(file, {}).setdefault(number, []).append(offset)
    own_files = {file for file, _ in analysis.by_line}
    for file in sorted(files, key=lambda file: (is_library(file), -sum(map(len, files[file].values())))):
        if is_library(file) and file not in own_files:
            continue
        text = analysis.sources.lines(file)
        name = posixpath.basename(file)
        yield Row("heading", name + _doubt(analysis.sources.find(file)), title=file)
        for line in _with_gaps(_around(files[file], len(text or ()), _CONTEXT)):
            shown = text[line - 1].expandtabs(4)[:_LONGEST_LINE] if line and text and line <= len(text) else ""
            if line is None:
                yield _GAP
            elif offsets := files[file].get(line):
                own = analysis.by_line.get((file, line), [])
                inlined = ", with what is inlined there" if len(own) < len(offsets) else ""
                facts = links.describe(f"{name}:{line}{inlined}", offsets)
                own_runs = links.runs(own) if inlined else None
                yield Row("row", shown, str(line), links.runs(offsets), own_runs, facts)
            else:
                yield Row("row", shown, str(line))


def _doubt(source: Source | None) -> str:
    if source is None:
        return " (not found)"
    return " (changed since the build: these may be other lines)" if source.freshness is Freshness.CHANGED else ""


def _ptx_rows(analysis: FunctionAnalysis, links: Links) -> Iterator[Row]:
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
        elif text := " ".join(ptx[line - 1].split())[:_LONGEST_LINE]:
            yield Row("row", text, str(line), links.runs(lines[line]) if line in lines else None)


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
            yield Row("row", operands, f"{each.offset:04x}", str(code.index_of[each.offset]), opcode=opcode, mark=mark)
