"""Counts as spreadsheets write them, in any locale."""

import re
from collections.abc import Iterable

_LONGEST = 26  # A 64-bit count, with its separators.
_EMPTY = frozenset({"", "-", "n/a", "na", "nan", "null", "none", "#n/a", "–", "—"})
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([,.' ’\xa0\u202f])\d{2,3}(?:\1\d{2,3})*)(?<=\d{3})")
_SCIENTIFIC = re.compile(r"\d(?:[.,]\d+)?e\+?\d\d?", re.IGNORECASE)
_ZERO_WITH_DECIMALS = re.compile(r"0([.,])0+")


class SheetNumbers:
    """Reads one file's counts. They are whole, so 8.448 is 8448, unless its zeros show `.` as a decimal mark."""

    def __init__(self, cells: Iterable[str]) -> None:
        zeros = filter(None, map(_ZERO_WITH_DECIMALS.fullmatch, set(cells)))
        self._decimal_marks = {zero[1] for zero in zeros}
        self.rounded = 0  # How many cells had lost digits.

    def count(self, cell: str) -> int:
        if len(cell) > _LONGEST:
            raise ValueError(f"'{cell[:_LONGEST]}...' is not a count")
        if cell.isdecimal():
            return int(cell)
        if cell.lower() in _EMPTY:
            return 0
        if _SCIENTIFIC.fullmatch(cell):
            self.rounded += 1
            return round(float(cell.replace(",", ".")))
        whole = cell
        if (decimals := re.search(r"([.,])(0+)$", cell)) and (
            len(decimals[2]) != 3 or decimals[1] in self._decimal_marks
        ):
            whole = cell[: decimals.start()]
        grouped = _GROUPED.fullmatch(whole)
        if whole.isdecimal() or (grouped and grouped[1] not in self._decimal_marks):
            return int(re.sub(r"\D", "", whole))
        raise ValueError(f"'{cell}' is not a count")
