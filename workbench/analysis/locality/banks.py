"""How many passes through shared memory's 32 banks of 4 bytes a request takes."""

import numpy as np

from ikp_wb.workbench.analysis.locality.arrays import Flags, Ints, new_in_row
from ikp_wb.workbench.model.accesses import Site

_ROW_BYTES = 128  # One word from each bank.
_IDLE = -1
_LANES = np.arange(32)


def wavefronts(addresses: Ints, active: Flags, site: Site) -> tuple[Ints, Ints]:
    """Return each request's wavefronts, and how many it would take with no conflict.

    A wavefront carries 128 bytes, so 8-byte accesses are served by halves of the warp and 16-byte ones by quarters. In
    each part, lanes that read one word share it, and distinct words of one bank take turns.
    """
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
