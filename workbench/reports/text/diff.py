"""A comparison of two builds as plain text, as Markdown for a pull request, and as JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.workbench.analysis.diff import Basis, Change, FunctionDiff, InstructionEdit, Status, Trend
from ikp_wb.workbench.build_diff import BuildDiff
from ikp_wb.workbench.reports.json.report import SCHEMA, Json
from ikp_wb.workbench.reports.table import format_table
from ikp_wb.workbench.reports.text import run_change
from ikp_wb.workbench.reports.wrapping import MAX_WIDTH, shortened, wrapped
from ikp_wb.workbench.support.figures import plural
from ikp_wb.workbench.support.text import printable

_MOST_FUNCTIONS = 20
_MOST_KERNELS = 10
_MOST_CHANGES = 14  # Of one function.
_MOST_EDITS = 12  # More instructions than this say less than the changes above them do.
_MARKDOWN_EDITS = 40
_MARKDOWN_CHARACTERS = 60_000  # GitHub refuses a comment of over 65,536.
_TRENDS = {Trend.WORSE: "worse", Trend.BETTER: "better", Trend.NEUTRAL: ""}
_BASES = {Basis.MEASURED: " [measured]", Basis.ESTIMATED: " [estimated]"}
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$!#@]")


def verdict(diff: BuildDiff) -> str:
    """Return the one sentence that says whether the builds differ."""
    tally, total = diff.tally, plural(len(diff.functions), "function")
    unread = "; some of the input could not be read" if diff.unread else ""
    if not diff.differs:
        measured = "; the measurements differ" if any(function.changes for function in diff.functions) else ""
        return f"No difference in the code of {total}{measured}{unread}."
    counts = ", ".join(f"{tally[status]:,} {status}" for status in reversed(Status) if tally[status])
    return f"{total}: {counts}{unread}."


def basis_note(change: Change) -> str:
    """Return how a change is known, unless it is read straight from the two binaries."""
    return _BASES.get(change.basis, "")


def diff_text(diff: BuildDiff, *, full: bool = False) -> Iterator[str]:
    yield printable(f"{diff.old} -> {diff.new}")
    if diff.time:
        yield printable(run_change.headline(diff.time))
        yield from format_table(run_change.change_table(diff.time), None if full else _MOST_KERNELS)
        yield ""
    yield verdict(diff)
    notable = [function for function in diff.functions if function.changes]
    most_changes = None if full else _MOST_CHANGES if len(notable) <= 2 else 6 if len(notable) <= 8 else 3
    shown = notable if full else notable[:_MOST_FUNCTIONS]
    for function in shown:
        yield ""
        yield printable(f"== {function.title}  {function.arch}, {function.status}")
        for change in function.changes[:most_changes]:
            lead = f"  {_TRENDS[change.trend]:<6}  "
            yield from wrapped(f"{change}{basis_note(change)}", lead, " " * 12)
        if hidden := len(function.changes) - len(function.changes[:most_changes]):
            yield f"{'':10}... and {hidden:,} more (--full)"
        edits = function.edits if full else _altering(function)
        if full or (len(edits) <= _MOST_EDITS and len(notable) <= 8):
            yield from (shortened(f"{'':10}{line}", MAX_WIDTH) for line in _edit_lines(edits))
    if hidden := len(notable) - len(shown):
        yield ""
        yield f"... and {plural(hidden, 'more function')} (-k NAME, or --full)"


def diff_markdown(diff: BuildDiff, *, full: bool = False) -> Iterator[str]:
    yield f"### ikp-wb diff: {_code(diff.old)} to {_code(diff.new)}"
    yield ""
    if diff.time:
        yield from (_escaped(run_change.headline(diff.time)), "")
        if table := format_table(run_change.change_table(diff.time), None if full else _MOST_KERNELS):
            fence = _longer_than_any_backticks("\n".join(table), 3)
            yield from (fence, *table, fence, "")
    yield verdict(diff)
    notable = [function for function in diff.functions if function.changes]
    room = _MARKDOWN_CHARACTERS
    for done, function in enumerate(notable):
        section = list(_markdown_section(function, full))
        room -= sum(len(line) + 1 for line in section)
        if not full and (room < 0 or done == _MOST_FUNCTIONS):
            yield from ("", f"... and {plural(len(notable) - done, 'more function')}.")
            break
        yield from section


def _markdown_section(function: FunctionDiff, full: bool) -> Iterator[str]:
    yield from ("", f"#### {_code(function.title)} ({function.arch}, {function.status})", "")
    yield from ("| | Where | What | Basis |", "| --- | --- | --- | --- |")
    changes = function.changes if full else function.changes[:_MOST_CHANGES]
    for change in changes:
        trend = "**worse**" if change.trend is Trend.WORSE else _TRENDS[change.trend]
        yield f"| {trend} | {_escaped(change.place.name)} | {_escaped(change.what)} | {change.basis} |"
    if hidden := len(function.changes) - len(changes):
        yield f"| | | ... and {hidden:,} more | |"
    edits = function.edits if full else _altering(function)
    if edits and (full or len(edits) <= _MARKDOWN_EDITS):
        lines = list(_edit_lines(edits))
        fence = _longer_than_any_backticks("\n".join(lines), 3)
        yield from ("", f"<details><summary>{plural(len(edits), 'instruction')}</summary>", "")
        yield from (f"{fence}diff", *lines, fence, "", "</details>")


def _altering(function: FunctionDiff) -> list[InstructionEdit]:
    return [edit for edit in function.edits if edit.edit.alters]


def _edit_lines(edits: Sequence[InstructionEdit]) -> Iterator[str]:
    for source, run in groupby(edits, lambda edit: str(edit.source or "")):
        if source:
            yield printable(f"@@ {source}")
        for edit in run:
            if not edit.edit.alters:
                offsets = " to ".join(f"{at:#06x}" for at in (edit.old_offset, edit.new_offset) if at is not None)
                yield printable(f"~ {offsets}  {edit.new_text or edit.old_text}")
                continue
            if edit.old_offset is not None:
                yield printable(f"- {edit.old_offset:#06x}  {edit.old_text}")
            if edit.new_offset is not None:
                yield printable(f"+ {edit.new_offset:#06x}  {edit.new_text}")


def _escaped(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def _code(text: str) -> str:
    ticks = _longer_than_any_backticks(text, 1)
    return f"{ticks} {printable(text)} {ticks}" if "`" in text else f"`{printable(text)}`"


def _longer_than_any_backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def diff_json(diff: BuildDiff, *, full: bool = False) -> Json:
    return {
        "schema": SCHEMA,
        "old": diff.old,
        "new": diff.new,
        "differs": diff.differs,
        "run": diff.time and run_change.change_json(diff.time),
        "functions": [_function_json(function, full) for function in diff.functions],
        "warnings": list(diff.warnings),
    }


def _function_json(function: FunctionDiff, full: bool) -> Json:
    keys: Json = {
        "name": function.side.name,
        "display_name": function.side.display_name,
        "status": function.status,
        "old": function.old and asdict(function.old),
        "new": function.new and asdict(function.new),
        "changes": list(map(change_json, function.changes)),
    }
    if full:
        keys["edits"] = [{**asdict(edit), "source": _source_json(edit.source)} for edit in function.edits]
    return keys


def change_json(change: Change) -> Json:
    place = change.place
    return {
        "aspect": change.aspect,
        "trend": change.trend,
        "basis": change.basis,
        "message": str(change),
        "place": place.name or None,
        "source": _source_json(place.source),
        "old_offset": place.old_offset,
        "new_offset": place.new_offset,
        "old": change.old,
        "new": change.new,
    }


def _source_json(source: Frame | None) -> Json | None:
    return {"file": source.file, "line": source.line} if source else None
