"""Nsight Compute's source page as CSV, as printed or as a spreadsheet saved it again."""

import csv
import io
import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.documents import read_text
from ikp_wb.workbench.importers.ncu.listing import INSTRUCTION_BYTES, TOOL, relative_text, stops_early
from ikp_wb.workbench.importers.ncu.sheet_numbers import SheetNumbers
from ikp_wb.workbench.join.sass_text import is_lost
from ikp_wb.workbench.model import metrics
from ikp_wb.workbench.model.measurements import Measurements, Provenance
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.stalls import stall_reason
from ikp_wb.workbench.model.tally import Tally, with_caveat

EXPORT_HINT = "Export it with: ncu --import REPORT --page source --csv --print-source sass"
_COLUMNS = {
    "instructions_executed": metrics.EXECUTED,
    "thread_instructions_executed": metrics.THREAD_EXECUTED,
    "predicated_on_thread_instructions_executed": metrics.THREAD_EXECUTED_TRUE,
    "divergent_branches": metrics.DIVERGENT,
    "l2_theoretical_sectors_global": metrics.GLOBAL_SECTORS,
    "l2_theoretical_sectors_global_ideal": metrics.GLOBAL_SECTORS_IDEAL,
    "l2_theoretical_sectors_local": metrics.LOCAL_SECTORS,
    "l1_wavefronts_shared": metrics.SHARED_WAVEFRONTS,
    "l1_wavefronts_shared_ideal": metrics.SHARED_WAVEFRONTS_IDEAL,
}
_SAMPLE_COLUMNS = ("samples", "warp_stall_sampling_all_samples")
_ADDRESS_HEADING = re.compile(r"^.*address.*", re.IGNORECASE | re.MULTILINE)
_KERNEL_LABEL = re.compile(r"^.*kernel.?name", re.IGNORECASE | re.MULTILINE)
_ADDRESS = re.compile(r"(?:0x)?[0-9a-f]{8,16}|0x[0-9a-f]+", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Row:
    line: int = field(compare=False)
    cells: tuple[str, ...]


@dataclass(slots=True)
class _Table:
    kernel: str
    columns: tuple[str, ...]
    rows: dict[int, _Row] = field(default_factory=dict)  # By address.


def read_ncu_csv(path: Path) -> Profile:
    text = read_text(path)
    try:
        tables = [table for table in _tables(text, path) if table.rows]
    except csv.Error as error:
        raise ProfileError(f"{path} is not readable as CSV: {error}", EXPORT_HINT) from error
    if not tables:
        raise ProfileError(f"{path} has no rows of SASS with an address", EXPORT_HINT)
    numbers = SheetNumbers(cell for table in tables for row in table.rows.values() for cell in row.cells)
    # ncu can print a kernel's table twice. Two launches never have the same samples at every instruction.
    distinct: dict[Hashable, ProfiledFunction] = {}
    for table in tables:
        function = _read_table(table, numbers, path)
        distinct.setdefault((table.kernel, min(table.rows), _figures(function.measurements)), function)
    functions = tuple(distinct.values())
    warnings = []
    if "kernel_name" in _heading(" ".join(text.rstrip().rsplit("\n", 2)[-2:])):
        warnings.append(f"{path} is cut short: its last kernel has a name and no rows")
    if lost := sum(is_lost(line) for function in functions for line in (function.sass or {}).values()):
        warnings.append(f"{path}: a spreadsheet took {lost:,} instructions for formulas; only the others were checked")
    if numbers.rounded:
        warnings.append(f"{path}: a spreadsheet rounded some of its figures, as in 2.16E+06; export it again")
    return Profile(str(path), functions, {}, tuple(warnings))


def _figures(measured: Measurements) -> Hashable:
    counts = frozenset((metric, *cell) for metric, column in measured.values.items() for cell in column.items())
    return counts, frozenset((offset, *cell) for offset, reasons in measured.stalls.items() for cell in reasons.items())


def delimiter_of(text: str) -> str | None:
    """Return the separator of the source page's heading row, or None if the text has no such row."""
    return next((delimiter for _, delimiter in _headings(text)), None)


def _headings(text: str) -> Iterator[tuple[int, str]]:
    """Yield where each heading row starts, and its separator."""
    for line in _ADDRESS_HEADING.finditer(text):
        for delimiter in ",;\t|" if "source" in line[0].lower() else "":
            names = set(map(_heading, line[0].split(delimiter)))
            if {"address", "source"} <= names and not names.isdisjoint([*_COLUMNS, *_SAMPLE_COLUMNS]):
                yield line.start(), delimiter


def _without_log(text: str) -> str:
    """Blank what the program printed before the first kernel's name, since a stray quote there would swallow rows."""
    heading = next(_headings(text), (0, ""))[0]
    start = max((label.start() for label in _KERNEL_LABEL.finditer(text, 0, heading)), default=heading)
    return "\n" * text.count("\n", 0, start) + text[start:]


def _tables(text: str, path: Path) -> list[_Table]:
    reader = csv.reader(io.StringIO(_without_log(text)), delimiter=delimiter_of(text) or ",", skipinitialspace=True)
    kernel, table = "", None
    tables = []
    for raw in reader:
        # A spreadsheet keeps `@P0 BRA` from being a formula with a leading quote.
        cells = tuple(cell.strip().removeprefix("'").strip() for cell in raw)
        names = () if cells and _ADDRESS.fullmatch(cells[0]) else tuple(map(_heading, cells))
        if "address" in names and "source" in names:
            if names.count("source") > 1:
                raise ProfileError(f"{path} mixes CUDA source with SASS", EXPORT_HINT)
            table = _Table(kernel, names)
            tables.append(table)
        elif "kernel_name" in names:
            label = names.index("kernel_name")
            # The name follows its label, unless the columns were moved.
            kernel = next(filter(None, (*cells[label + 1 :], *reversed(cells[:label]))), "")
        elif table and _ADDRESS.fullmatch(
            address := (*cells, *[""] * len(table.columns))[table.columns.index("address")]
        ):
            if any(table.columns[len(cells) :]):
                raise ProfileError(f"{path} is cut short: line {reader.line_num} lacks some columns", EXPORT_HINT)
            row = _Row(reader.line_num, cells)
            if table.rows.setdefault(int(address, 16), row) != row:
                raise ProfileError(f"{path}, line {row.line}: {address} has two different rows", EXPORT_HINT)
    return tables


def _heading(cell: str) -> str:
    """Return a heading's words, however they were cased, joined or punctuated."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=[A-Z])", " ", unicodedata.normalize("NFKC", cell))
    return "_".join(re.findall(r"[a-z0-9]+", spaced.lower()))


def _read_table(table: _Table, numbers: SheetNumbers, path: Path) -> ProfiledFunction:
    counted = {index: _COLUMNS[name] for index, name in enumerate(table.columns) if name in _COLUMNS}
    stalls = {index: reason for index, name in enumerate(table.columns) if (reason := stall_reason(name))}
    totals = [table.columns.index(name) for name in _SAMPLE_COLUMNS if name in table.columns][:1]
    source, base = table.columns.index("source"), min(table.rows)
    tally, rounded_before = Tally(), numbers.rounded
    text: dict[Offset, str] = {}
    for address, row in sorted(table.rows.items()):
        offset = Offset(address - base)
        if offset != len(text) * INSTRUCTION_BYTES:
            raise ProfileError(f"{path}: rows are missing before line {row.line}, so the code is unknown", EXPORT_HINT)
        text[offset] = row.cells[source]
        try:
            for index, metric in counted.items():
                tally.add(metric, offset, numbers.count(row.cells[index]))
            for index, reason in stalls.items():
                tally.add_stall(offset, reason, numbers.count(row.cells[index]))
            for index in totals:
                tally.make_up_samples(offset, numbers.count(row.cells[index]))
        except ValueError as error:
            raise ProfileError(f"{path}, line {row.line}: {error}", EXPORT_HINT) from error
    if stops_early(text, base):
        last = max(row.line for row in table.rows.values())
        raise ProfileError(
            f"{path} is cut short: the code of {table.kernel or 'a kernel'} stops at line {last}", EXPORT_HINT
        )
    provenance = Provenance(TOOL, launches=1)
    if numbers.rounded > rounded_before:
        provenance = with_caveat(provenance, "rounded by a spreadsheet")
    return ProfiledFunction(table.kernel, tally.measurements(provenance), sass=relative_text(text, base))
