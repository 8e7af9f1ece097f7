"""How many passes through shared memory's 32 banks of 4 bytes a request takes."""

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Flags, Ints, new_in_row
from ikp_wb.workbench.model.accesses import Site

_ROW_BYTES = 128  # One word from each bank.
_HALF_SECTOR = 16
_HALF_SECTOR_BITS = 20  # Enough to number those of shared memory.
_IDLE = -1
_LANES = np.arange(32)


def wavefronts(addresses: Ints, active: Flags, site: Site, sources: Ints) -> tuple[Ints, Ints]:
    """Return each request's wavefronts, and how many it would take with no conflict.

    A wavefront carries 128 bytes, so 8-byte accesses are served by halves of the warp and 16-byte ones by quarters. In
    each part, lanes that read one word share it, and distinct words of one bank take turns. Only a site that
    `has_source` needs `sources`.
    """
    if site.has_source and site.uses_l1:
        return _copied(sources, addresses, active, site)
    if site.has_source:
        return _copied_past_l1(sources, addresses, active)
    unit = max(site.width, 4)
    units = np.where(active, addresses // unit, _IDLE)
    banks = max(_ROW_BYTES // unit, 1)
    taken, ideal = _served_in_parts(units, banks, banks, shares=site.operation != "atomic")
    if unit > 4 and site.operation == "load" and not site.is_matrix:
        # Where neighbouring lanes all read in pairs, half as much data moves, and two parts are served as one.
        # For 8 bytes, a pair may also be every other lane.
        paired = np.flatnonzero(_reads_in_pairs(units, 1) | (_reads_in_pairs(units, 2) & (unit == 8)))
        taken[paired], ideal[paired] = _served_in_parts(units[paired], 2 * banks, banks, shares=True)
    return taken, ideal


def _copied(sources: Ints, destinations: Ints, active: Flags, site: Site) -> tuple[Ints, Ints]:
    """A `cp.async` reads L1's banks and writes shared memory's. A lane waits for each that shares either with it."""
    lanes = _ROW_BYTES // site.width
    active = active.reshape(-1, lanes)
    read, written = (
        (each // site.width % lanes).astype(np.int8).reshape(-1, lanes) for each in (sources, destinations)
    )
    collide = (read[:, :, None] == read[:, None]) | (written[:, :, None] == written[:, None])
    depth = ((collide & active[:, None]).sum(axis=2) * active).max(axis=1).reshape(-1, 32 // lanes)
    return depth.sum(axis=1), (depth > 0).sum(axis=1)


def _copied_past_l1(sources: Ints, destinations: Ints, active: Flags) -> tuple[Ints, Ints]:
    """Each lane moves half a sector, and a wavefront takes sectors of one line to one row of the banks.

    Its sectors must be alike: in which halves move, and in whether halves or neighbouring sectors change places. It
    takes each of them to one place.
    """
    read, written = sources // _HALF_SECTOR, destinations // _HALF_SECTOR
    move = read << _HALF_SECTOR_BITS | written
    is_whole = (((move ^ (1 << _HALF_SECTOR_BITS | 1))[:, :, None] == move[:, None]) & active[:, None]).any(axis=2)
    kind = (read >> 3 << _HALF_SECTOR_BITS | written >> 3) << 4 | ((read ^ written) & 3) << 2
    kind |= np.where(is_whole, 2, written & 1)
    is_alike = (kind[:, :, None] == kind[:, None]) & (read[:, :, None] == read[:, None]) & active[:, None]
    turns = kind << 5 | (is_alike & (_LANES[:, None] > _LANES)).sum(axis=2)
    first = turns[np.arange(len(turns)), active.argmax(axis=1)]
    taken = new_in_row(np.sort(np.where(active, turns, first[:, None]), axis=1)).sum(axis=1)
    return taken, -(-active.sum(axis=1) * _HALF_SECTOR // _ROW_BYTES)


def _reads_in_pairs(units: Ints, distance: int) -> Flags:
    partner = units[:, _LANES ^ distance]
    agree: Flags = ((units == partner) | (units == _IDLE) | (partner == _IDLE)).all(axis=1)
    return agree


def _served_in_parts(units: Ints, lanes: int, banks: int, *, shares: bool) -> tuple[Ints, Ints]:
    parts = np.sort(units.reshape(-1, lanes), axis=1)
    served = (parts != _IDLE) & new_in_row(parts) if shares else parts != _IDLE
    slots = np.arange(len(parts))[:, None] * banks + parts % banks
    depth = np.bincount(slots[served], minlength=len(parts) * banks).reshape(-1, banks).max(axis=1)
    by_request = depth.reshape(-1, 32 // lanes)
    return by_request.sum(axis=1), (by_request > 0).sum(axis=1)
