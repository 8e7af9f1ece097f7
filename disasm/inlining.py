"""Inline chains whose outer frames cannot be trusted.

PTX names an inlined call's parent by file, line and column alone. When a helper is inlined at two sites, and the calls
inside it at both, ptxas gives each inner call the site that it saw last. That is right while each site's code is in
one piece. Once unrolling interleaves them, the later site is handed the earlier one's code too.
"""

from collections import defaultdict

from ikp_wb.disasm.elf.lines import Chain, Frame
from ikp_wb.disasm.function import Function

_SUSPICIOUS_RATIO = 2  # Unrolling by two already splits the code one to three.


def possible_chains(code: Function) -> dict[Chain, set[Chain]]:
    """Return, for each doubtful chain, all that it may stand for."""
    if not code.has_source:
        return {}
    # For each call within an inlined function: the chains above it, in PTX order, with the PTX lines under each.
    sites: defaultdict[Frame, dict[Chain, set[int]]] = defaultdict(dict)
    rows = {(code.ptx_line(offset) or 0, chain) for offset in code.index_of if len(chain := code.source(offset)) > 2}
    for ptx_line, chain in sorted(rows, key=lambda row: (row[0], str(row[1]))):
        for depth in range(1, len(chain) - 1):
            sites[chain[depth]].setdefault(chain[depth + 1 :], set()).add(ptx_line)
    rivals: dict[Chain, list[Chain]] = {}
    for call, above in sites.items():
        earlier: list[Chain] = []
        for site, lines in above.items():
            if any(len(lines) > _SUSPICIOUS_RATIO * len(above[other]) for other in earlier):
                rivals[call, *site] = [(call, *other) for other in earlier]
            earlier.append(site)
    doubtful: defaultdict[Chain, set[Chain]] = defaultdict(set)
    for chain in {chain for _, chain in rows} if rivals else ():
        for depth in range(1, len(chain) - 1):
            for rival in rivals.get(chain[depth:], ()):
                doubtful[chain].update((chain, chain[:depth] + rival))
    return dict(doubtful)
