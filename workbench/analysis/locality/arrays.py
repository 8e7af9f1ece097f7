"""The few array idioms that the locality analyses share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[Any]
Flags = NDArray[np.bool_]


def firsts(*columns: Ints) -> Flags:
    """Mark the rows that differ from the row before them in any column."""
    marks = np.zeros(len(columns[0]), bool)
    marks[:1] = True
    for column in columns:
        marks[1:] |= column[1:] != column[:-1]
    return marks


def new_in_row(rows: Ints) -> Flags:
    """Mark the cells that differ from the cell to their left."""
    marks = np.ones(rows.shape, bool)
    np.not_equal(rows[:, 1:], rows[:, :-1], out=marks[:, 1:])
    return marks


def counted(lanes: Flags) -> Ints:
    """Count the marks in each row of 32."""
    counts: Ints = np.bitwise_count(np.packbits(lanes).view(np.uint32)).astype(np.int64)
    return counts


def scrambled(values: Ints) -> Ints:
    """Return 64 well-mixed bits for each value, so that no stride of addresses favours any of them (splitmix64)."""
    bits: Ints = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def rows_by(keys: Ints) -> list[tuple[int, Ints]]:
    """Return each distinct key, with the numbers of its rows in order."""
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(firsts(keys[order]))
    return list(zip(keys[order[starts]].tolist(), np.split(order, starts[1:]), strict=False))
