"""Functions as the ELF describes them: `ikp-wb list`, and the summary of a target too large to report in full."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import NamedTuple

from ikp_wb.disasm.arch import Arch
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.support.figures import NOT_MEASURED, format_count, format_duration, format_share, plural
from ikp_wb.workbench.support.text import printable, spreadsheet_safe

MANY = 50  # With more functions than this, `analyze` ranks them and waits to be told which.
_RANKED = 25

ORDERS: dict[str, Callable[[Entry], tuple[int, ...]]] = {
    "spills": lambda entry: (len(entry.info.spill_offsets), entry.info.stack_bytes, entry.info.size),
    "registers": lambda entry: (entry.info.registers or 0, entry.info.size),
    "size": lambda entry: (entry.info.size,),
}
_KEYS = (
    *("name", "display_name", "kind", "arch", "registers", "stack_bytes", "shared_bytes"),
    *("instruction_count", "spill_sites", "size_bytes", "origin"),
)
_HEADINGS = ("arch", "regs", "stack", "shared", "spills", "instr", "function")


class Time(NamedTuple):
    """A kernel's part of a run. The names are keys in JSON and CSV."""

    share: float | None
    time_ns: float | None
    launches: int | None
    launch_ns: float | None  # The median, or the mean where times are estimated from samples.
    time_source: str
    library: str | None


Times = Mapping[Entry, Time]
_NO_TIMES: Times = {}
_LINE = "%-8s %4s %6s %6s %6s %6s  %s"  # Twice as quick as str.format, which tells in a library.
_TIME_LINE = "{:>5} {:>9} {:>8} {:>9}  ".format


def ranked(entries: Sequence[Entry], order: str) -> list[Entry]:
    """Return the entries with the most of `order` first."""
    return sorted(entries, key=ORDERS[order], reverse=True)


def text_lines(entries: Sequence[Entry], times: Times = _NO_TIMES, *, with_origin: bool = False) -> Iterator[str]:
    """Yield a table with the names last, where their length disturbs nothing."""
    yield (_TIME_LINE("share", "time", "launches", "a launch") if times else "") + _LINE % _HEADINGS
    for entry in entries:
        info = entry.info
        name = entry.display_name + (" (device)" if info.kind == "device" else "")
        if with_origin:
            name += f"  in {entry.origin}"
        figures = info.registers, info.stack_bytes, entry.shared_bytes, entry.spill_sites, entry.instruction_count
        if times and (time := times.get(entry)) and time.library:
            name += f"  [{time.library}]"
        cells = [NOT_MEASURED if figure is None else figure for figure in figures] if None in figures else figures
        row = _LINE % (entry.arch, *cells, printable(name))
        yield _time_cells(times.get(entry)) + row if times else row


def _time_cells(time: Time | None) -> str:
    if time is None:
        return _TIME_LINE(*[NOT_MEASURED] * 4)
    about = "~" if time.time_source == "samples" else ""
    total, each = (about + format_duration(ns) if ns else NOT_MEASURED for ns in (time.time_ns, time.launch_ns))
    return _TIME_LINE(format_share(time.share), total, format_count(time.launches), each)


def json_lines(entries: Sequence[Entry], warnings: Sequence[str], times: Times = _NO_TIMES) -> Iterator[str]:
    """Yield one JSON document, a function to a line."""
    yield f'{{"schema": 1, "warnings": {json.dumps(list(warnings))}, "functions": ['
    for number, entry in enumerate(entries, 1):
        record = dict(zip(_KEYS, _values(entry), strict=True))
        if times:
            record |= zip(Time._fields, _time_values(times.get(entry)), strict=True)
        text = json.dumps({**record, "metadata": entry.metadata} if entry.metadata else record)
        yield text + "," if number < len(entries) else text
    yield "]}"


def csv_lines(entries: Sequence[Entry], times: Times = _NO_TIMES) -> Iterator[str]:
    # A writer returns what its file's `write` does, here the row itself.
    row = csv.writer(SimpleNamespace(write=str), lineterminator="").writerow
    yield row((*_KEYS, *Time._fields) if times else _KEYS)
    for entry in entries:
        cells = (*_values(entry), *_time_values(times.get(entry))) if times else _values(entry)
        yield row([spreadsheet_safe(cell) if isinstance(cell, str) else cell for cell in cells])


def render_ranked(entries: Sequence[Entry]) -> Iterator[str]:
    """Yield what a large target holds and its worst functions, with nothing disassembled."""
    archs = Counter(entry.arch for entry in entries)
    spilling = sum(1 for entry in entries if entry.spill_sites)
    unknown = sum(entry.spill_sites is None for entry in entries)
    held = ", ".join(f"{arch} ({archs[arch]:,})" for arch in sorted(archs, key=Arch.parse))
    yield f"{plural(len(entries), 'function')}: {held}"
    yield f"{spilling:,} with spills marked by the compiler" + (
        f"; {unknown:,} from a ptxas too old to mark them" if unknown else ""
    )
    yield ""
    yield "Most spill sites first, then the largest stack, then the most code:"
    yield from text_lines(ranked(entries, "spills")[:_RANKED])
    if len(entries) > _RANKED:
        yield f"... and {len(entries) - _RANKED:,} more (ikp-wb list)"
    yield ""
    yield "-k NAME analyses one function, and --full all of them."


def _time_values(time: Time | None) -> tuple[str | float | None, ...]:
    if time is None:
        return (None,) * len(Time._fields)
    total, each = (None if ns is None else round(ns) for ns in (time.time_ns, time.launch_ns))
    return time._replace(time_ns=total, launch_ns=each)


def _values(entry: Entry) -> tuple[str | float | None, ...]:
    info = entry.info
    return (
        *(info.name, entry.display_name, info.kind, entry.arch, info.registers, info.stack_bytes, entry.shared_bytes),
        *(entry.instruction_count, entry.spill_sites, info.size, entry.origin),
    )
