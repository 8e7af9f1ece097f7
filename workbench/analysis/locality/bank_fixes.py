"""The padding or swizzle that would end an array's bank conflicts, found by trying each on the traced requests.

    float tile[32][32]; ... = tile[lane][0];      lanes are 128 B apart, all in bank 0: 32 wavefronts
    pad each row by 4 B                           lane n moves by 4n bytes, to bank n: 1 wavefront
    swizzle: column ^ (row % 32)                  lane n reads column n, in bank n: 1 wavefront

A fix moves the array for every instruction that touches it, so it is scored on the requests of them all. The trace does
not know the length of a row, so the lanes' strides and the powers of two are each tried as one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Ints
from ikp_wb.workbench.analysis.locality.banks import wavefronts
from ikp_wb.workbench.analysis.locality.requests import StreamKey
from ikp_wb.workbench.analysis.locality.streams import Tally
from ikp_wb.workbench.model.accesses import Site
from ikp_wb.workbench.model.locality import BankFix, SharedArray, Stream

_BANK_ROW = 128  # Bytes across all the banks.
_LONGEST_ROW = 4096
_MOST_PAD = 64
_REMOVED = 0.75  # Of the excess wavefronts, for a fix to be worth naming.
_MOST_TRIED = 8192  # Distinct requests of an array.


@dataclass(frozen=True, slots=True)
class _Layouts:
    """Distinct requests of one kind, each with how many of the trace's it stands for."""

    site: Site
    offsets: Ints  # From the array's start; negative for an idle lane.
    sources: Ints  # Of a `cp.async`. Other kinds have no columns.
    weights: Ints


def shared_arrays(
    streams: Sequence[Stream], keys: Sequence[StreamKey], tallies: Mapping[int, Tally]
) -> Iterator[SharedArray]:
    for members in _overlapping(streams):
        own = [streams[number] for number in members]
        taken, ideal = sum(each.transfers for each in own), sum(each.ideal_transfers for each in own)
        if taken == ideal:
            continue
        low, high = own[0].low, max(each.high for each in own)
        tried = {number: tallies[number].layouts.most_common(_MOST_TRIED // len(own) + 1) for number in members}
        checked = sum(count for layouts in tried.values() for _, count in layouts) / sum(each.requests for each in own)
        layouts = _by_kind(tried, streams, keys, low)
        excess = _excess(layouts, None)
        fixes = []
        for candidates in _candidates(own, high - low):
            left = {fix: _excess(layouts, fix) for fix in candidates}
            best = min(left, key=left.__getitem__, default=None)
            if best and excess and left[best] <= (1 - _REMOVED) * excess:
                fixes.append(replace(best, wavefronts=ideal + round((taken - ideal) * left[best] / excess)))
        yield SharedArray(low, high, tuple(sorted(members)), checked, tuple(fixes))


def moved(offsets: Ints, fix: BankFix) -> Ints:
    """Return where the bytes of an array would lie under a fix."""
    row = offsets // fix.row_bytes
    if fix.kind == "pad":
        padded: Ints = offsets + row * fix.bytes
        return padded
    swizzled: Ints = offsets ^ (row % (_BANK_ROW // fix.bytes) * fix.bytes)
    return swizzled


def _overlapping(streams: Sequence[Stream]) -> list[list[int]]:
    """A trace does not know the arrays. Streams that touch the same bytes must agree on a layout, so they make one."""
    arrays: list[list[int]] = []
    end = 0
    shared = (number for number, stream in enumerate(streams) if stream.memory == "shared")
    for number in sorted(shared, key=lambda number: streams[number].low):
        if not arrays or streams[number].low >= end:
            arrays.append([])
        arrays[-1].append(number)
        end = max(end, streams[number].high)
    return arrays


def _by_kind(
    tried: Mapping[int, list[tuple[tuple[int, ...], int]]],
    streams: Sequence[Stream],
    keys: Sequence[StreamKey],
    low: int,
) -> list[_Layouts]:
    kinds: dict[Site, tuple[list[tuple[int, ...]], list[float]]] = {}
    for number, layouts in tried.items():
        rows, weights = kinds.setdefault(replace(keys[number].site, offset=None), ([], []))
        scale = streams[number].requests / sum(count for _, count in layouts)
        rows += [lanes for lanes, _ in layouts]
        weights += [count * scale for _, count in layouts]
    arrays = ((site, np.array(rows), np.array(weights)) for site, (rows, weights) in kinds.items())
    return [_Layouts(site, rows[:, :32] - low, rows[:, 32:], weights) for site, rows, weights in arrays]


def _excess(layouts: Sequence[_Layouts], fix: BankFix | None) -> float:
    total = 0.0
    for each in layouts:
        offsets = moved(each.offsets, fix) if fix else each.offsets
        taken, ideal = wavefronts(offsets, each.offsets >= 0, each.site, each.sources)
        total += float((taken - ideal) @ each.weights)
    return total


def _candidates(streams: Sequence[Stream], size: int) -> tuple[list[BankFix], list[BankFix]]:
    """Return the pads and the swizzles. Among equals the first wins: the row that lanes step by, the least pad."""
    unit = max(4, *(stream.width for stream in streams))
    by_excess = sorted(streams, key=lambda stream: stream.ideal_transfers - stream.transfers)
    steps = [abs(step) for stream in by_excess[:4] for step in (stream.pattern.stride, stream.pattern.jump)]
    powers = (1 << bits for bits in range(_BANK_ROW.bit_length() - 1, _LONGEST_ROW.bit_length()))
    rows = [row for row in dict.fromkeys([*steps, *powers]) if 4 * unit <= row < size and row % unit == 0]
    sizes = [unit << bits for bits in range(5) if unit << bits <= _MOST_PAD]
    pads = [BankFix("pad", row, pad, 0) for row in rows for pad in sizes if 2 * pad <= row]
    return pads, [BankFix("swizzle", row, each, 0) for row in rows for each in sizes if row % _BANK_ROW == 0]
