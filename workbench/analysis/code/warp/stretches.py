"""Stretches of code that are entered only through one branch, and left only at its post-dominator.

A search that crosses one can jump over it. Without that, a search from each of n nested branches walks through all
those inside it, which is n * n steps.
"""

from collections.abc import Callable
from typing import NamedTuple

from ikp_wb.workbench.analysis.code.dataflow.transfer import Places
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph

_MOST_STEPS = 64  # For one stretch. An inner stretch is one step.


class Stretch(NamedTuple):
    end: int  # The post-dominator, which is not part of it.
    nodes: range  # From the lowest of its nodes to the highest. Others may lie between.
    written: Places


def find_stretches(graph: WarpGraph, written_by: Callable[[int], Places]) -> dict[int, Stretch]:
    """Return the stretch after each branch that has one with no call in it."""
    stretches: dict[int, Stretch] = {}
    for node in reversed(graph.nodes):  # Inner ones first, as a rule.
        if len(graph.successors[node]) > 1 and (stretch := _stretch_after(graph, node, stretches, written_by)):
            stretches[node] = stretch
    return stretches


def _stretch_after(
    graph: WarpGraph, branch: int, known: dict[int, Stretch], written_by: Callable[[int], Places]
) -> Stretch | None:
    end = graph.post_dominator(branch)
    if end is None:
        return None
    first, stop, written = branch + 1, branch + 1, 0
    pending, seen = list(graph.successors[branch]), {end}
    while pending:
        if (node := pending.pop()) in seen:
            continue
        if node == branch or not graph.dominates(branch, node) or node in graph.callees or len(seen) > _MOST_STEPS:
            return None
        seen.add(node)
        first, stop, written = min(first, node), max(stop, node + 1), written | written_by(node)
        if inner := known.get(node):
            first, stop, written = min(first, inner.nodes.start), max(stop, inner.nodes.stop), written | inner.written
        pending += [inner.end] if inner else graph.successors[node]
    return Stretch(end, range(first, stop), written)
