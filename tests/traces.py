"""Address traces built in code."""

import numpy as np

from ikp_wb.workbench.analysis.locality import analyze_trace
from ikp_wb.workbench.model.accesses import ACCESS, CacheSizes, Site, Span, Trace

BASE = 1 << 40
LANES = np.arange(32)
LOAD = Site(0x10, "global", "load", 4)


def request(addresses, *, site=0, block=0, warp=0, sm=0, shared_lanes=0):
    """`addresses` has None for an idle lane, and may stop short."""
    mask = sum(1 << lane for lane, address in enumerate(addresses) if address is not None)
    filled = [-1 if address is None else address for address in addresses] + [-1] * (32 - len(addresses))
    return site, block, sm, warp, mask, shared_lanes, 0, 0, filled


def analysed(requests, sites=(LOAD,), *, chunk=1 << 14, caches=None, **options):
    rows = np.asarray(requests, ACCESS)
    chunks = [rows[start : start + chunk] for start in range(0, len(rows), chunk)]
    return analyze_trace(
        Trace("test", sites, lambda: chunks, [Span("a", BASE, 2 * BASE)], caches and CacheSizes(*caches)), **options
    )


def full_warps(addresses, *, block=0, sm=0, site=0):
    """Return a request for each row of addresses."""
    rows = np.zeros(len(addresses), ACCESS)
    rows["addresses"], rows["lanes"], rows["block"], rows["sm"], rows["site"] = addresses, 2**32 - 1, block, sm, site
    return rows
