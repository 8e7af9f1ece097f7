"""Predicted hit rates: the trace's sampled lines, through each SM's L1 and then the L2."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Flags, Ints, firsts, scrambled
from ikp_wb.workbench.analysis.locality.requests import StreamKey, Uses
from ikp_wb.workbench.analysis.locality.reuse import FIRST_USE, distances_within
from ikp_wb.workbench.analysis.locality.streams import Tally
from ikp_wb.workbench.model.accesses import CacheSizes
from ikp_wb.workbench.model.locality import LINE_BYTES, SECTOR_BYTES, Caches

_EVEN_SECTORS = 0b0101


def predict_caches(
    uses: Uses, on_sm: Ints, rate: float, keys: Sequence[StreamKey], tallies: Mapping[int, Tally], sizes: CacheSizes
) -> Caches | None:
    """`on_sm` are the uses' distances within their SM, and `rate` is the share of the lines that they are of."""
    if not len(uses):
        return None
    cached = [key.memory == "global" and key.site.operation == "load" and key.site.uses_l1 for key in keys]
    tries_l1 = np.array(cached)[uses.stream]
    missing_l1 = _missing(uses.sectors, np.lexsort((uses.line, uses.sm)), _is_evicted(on_sm, sizes.l1_bytes, rate))
    l1_asked = sum(tallies[number].transfers for number in np.flatnonzero(cached).tolist())
    l1_misses = _count(missing_l1[tries_l1]) / rate

    # L1 writes through, so every store goes on to L2.
    passed_on = np.where(tries_l1, missing_l1, uses.sectors)
    rows = np.flatnonzero(passed_on)
    is_store = np.array([key.site.operation == "store" for key in keys])[uses.stream[rows]]
    lookups, misses, from_dram = _through_l2(replace(uses[rows], sectors=passed_on[rows]), is_store, rate, sizes)
    return Caches(
        sizes.l1_bytes,
        sizes.l2_bytes,
        max(1 - l1_misses / l1_asked, 0) if l1_asked else None,
        1 - misses / lookups if lookups else None,
        round(from_dram / rate) * SECTOR_BYTES,
    )


def _through_l2(uses: Uses, is_store: Flags, rate: float, sizes: CacheSizes) -> tuple[int, int, int]:
    """Return the sectors that L2 looks up, those of them that miss, and those that it reads from DRAM.

    A store always hits, and a miss fetches a pair of sectors. Where L2 has two parts, an SM asks its own. That keeps a
    copy of a line whose home is the other, and asks there if it lacks it. The hardware counts both look-ups.
    """
    # Which SMs and which lines belong to a part is not published. Any even split gives the same shares.
    near, home = scrambled(uses.sm) % sizes.l2_parts, scrambled(uses.line) % sizes.l2_parts
    even = (uses.sectors | uses.sectors >> 1) & _EVEN_SECTORS
    wanted = np.where(is_store, uses.sectors, even | even << 1)
    lacking_near, lacking_at_home = np.zeros_like(wanted), np.zeros_like(wanted)
    for part in range(sizes.l2_parts):
        seen = np.flatnonzero((near == part) | (home == part))
        is_evicted = _is_evicted(distances_within(uses.line[seen]), sizes.l2_bytes // sizes.l2_parts, rate)
        lacking = _missing(wanted[seen], np.argsort(uses.line[seen], kind="stable"), is_evicted) * ~is_store[seen]
        lacking_near[seen] |= lacking * (near[seen] == part)
        lacking_at_home[seen] |= lacking * (home[seen] == part)
    is_far, from_dram = near != home, lacking_near & lacking_at_home
    lookups = _count(uses.sectors) + _count(np.where(is_store, uses.sectors, lacking_near)[is_far])
    return lookups, _count(lacking_near & uses.sectors) + _count(from_dram[is_far]), _count(from_dram)


def _is_evicted(distances: Ints, cache_bytes: int, rate: float) -> Flags:
    evicted: Flags = (distances == FIRST_USE) | (distances + 0.5 > rate * cache_bytes / LINE_BYTES)
    return evicted


def _missing(sectors: Ints, order: Ints, is_evicted: Flags) -> Ints:
    """Return the sectors that each use does not find: a line holds only those used since it last came in.

    `order` puts the uses of each line of each cache together.
    """
    stay, sectors = np.cumsum(is_evicted[order]), sectors[order]
    missing = np.zeros(len(sectors), np.uint8)
    for bit in 1, 2, 4, 8:
        using = np.flatnonzero(sectors & bit)
        missing[order[using[firsts(stay[using])]]] |= bit
    return missing


def _count(sectors: Ints) -> int:
    return int(np.bitwise_count(sectors).sum(dtype=np.int64))
