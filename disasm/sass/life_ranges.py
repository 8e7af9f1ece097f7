"""Read the table that `nvdisasm -lrm narrow` draws beside a listing: its own account of reads and writes."""

import re

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.registers import RegisterSet, mask_of

OPTIONS = ("-c", "-lrm", "narrow")

_PREFIXES = {"GPR": "R", "PRED": "P", "UGPR": "UR", "UPRED": "UP"}
_SECTION = re.compile(r"\s*\.section\s+\.text\.([^,]+),")
_OFFSET = re.compile(r"\s*/\*([0-9a-f]{4,})\*/")
_MARK = re.compile("[v^x]")
_TABLE = "// |"


class Row(Struct, frozen=True):
    reads: RegisterSet
    writes: RegisterSet


def parse_life_ranges(listing: str) -> dict[str, dict[Offset, Row]]:
    """Return each function's rows by offset."""
    functions: dict[str, dict[Offset, Row]] = {}
    rows: dict[Offset, Row] = {}
    header: list[str] = []
    columns: dict[int, RegisterSet] = {}
    for line in listing.splitlines():
        code, _, table = line.partition(_TABLE)
        if section := _SECTION.match(code):
            rows = functions[section[1]] = {}
            header, columns = [], {}
        elif table and not columns:
            header.append(table)
            if "#" in table:
                columns = _columns(header)
        elif offset := _OFFSET.match(code):
            rows[Offset(int(offset[1], 16))] = _row(table, columns)
    return functions


def _columns(header: list[str]) -> dict[int, RegisterSet]:
    """Map each column to its register, whose number is written downward under the name of its file."""
    titles, *digit_rows = header
    columns = {}
    for cell in re.finditer(r"[^|]+", titles):
        prefix = _PREFIXES.get(cell[0].strip())
        for column in range(*cell.span()) if prefix else ():
            digits = "".join(row[column : column + 1] for row in digit_rows).strip()
            if digits.isdigit():
                columns[column] = mask_of(f"{prefix}{int(digits)}")
    return columns


def _row(table: str, columns: dict[int, RegisterSet]) -> Row:
    reads = writes = 0
    for mark in _MARK.finditer(table):
        register = columns.get(mark.start(), 0)
        if mark[0] != "^":
            reads |= register
        if mark[0] != "v":
            writes |= register
    return Row(reads, writes)
