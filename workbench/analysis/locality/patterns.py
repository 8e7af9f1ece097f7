"""How the lanes of each request lie in memory."""

from typing import Literal, NamedTuple

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Flags, Ints, counted

KINDS: tuple[Literal["one-lane", "strided", "runs", "irregular"], ...] = ("one-lane", "strided", "runs", "irregular")
_ONE_LANE, _STRIDED, _RUNS, _IRREGULAR = range(4)
_LANES = np.arange(32)
_NEAR_BYTES = 128  # Any two addresses have a stride. Unless it is this small, it takes three lanes to show one.


class Shapes(NamedTuple):
    """For each request, the fields of a `Pattern`. Those that its kind does not use are 0."""

    kind: Ints
    stride: Ints
    run: Ints
    jump: Ints


def shapes_of(addresses: Ints, active: Flags) -> Shapes:
    rows, count = np.arange(len(addresses)), counted(active)
    first = active.argmax(axis=1)
    second = (active & (first[:, None] < _LANES)).argmax(axis=1)
    start = addresses[rows, first]
    stride = np.where(count > 1, (addresses[rows, second] - start) // np.maximum(second - first, 1), 0)
    is_off = active & (addresses != (start - first * stride)[:, None] + _LANES * stride[:, None])
    is_strided = ~is_off.any(axis=1) & ((count > 2) | (np.abs(stride) <= _NEAR_BYTES))
    kind = np.where(count == 1, _ONE_LANE, np.where(is_strided, _STRIDED, _IRREGULAR))

    # A two-dimensional block gives runs: lanes 0 to 15 lie in one row, and 16 to 31 in the next.
    run, jump = np.zeros_like(stride), np.zeros_like(stride)
    broken_at = is_off.argmax(axis=1)
    for length in 2, 4, 8, 16:
        maybe = np.flatnonzero((broken_at == length) & (first == 0) & (count > length + 1))
        leap = addresses[maybe, length] - start[maybe]
        expected = start[maybe, None] + _LANES % length * stride[maybe, None] + _LANES // length * leap[:, None]
        fits = ((addresses[maybe] == expected) | ~active[maybe]).all(axis=1)
        kind[maybe[fits]], run[maybe[fits]], jump[maybe[fits]] = _RUNS, length, leap[fits]
    return Shapes(kind, np.where(kind == _IRREGULAR, 0, stride), run, jump)
