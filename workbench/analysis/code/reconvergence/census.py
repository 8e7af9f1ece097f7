"""How much of each kind of control flow a function has, under names that mean the same on every architecture."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ikp_wb.disasm.flow.steering import Steer, is_indirect, is_unanimous, tests_convergence
from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.workbench.analysis.code.reconvergence.model import Branch, Verdict
from ikp_wb.workbench.analysis.code.uniformity import Level
from ikp_wb.workbench.analysis.code.warp.graph import WarpGraph
from ikp_wb.workbench.analysis.code.warp.regions import ConvergenceRegion

VERDICT_KEYS = {verdict: verdict.value.replace("-", "_") for verdict in Verdict}
CENSUS = (
    *("branches", *VERDICT_KEYS.values(), "likely_uniform"),
    *("unanimous_branches", "divergence_tests", "indirect_branches"),
    *("regions", "reconvergent_regions", "reliable_regions", "deepest_region", "breaks", "barrier_moves"),
    *("warp_syncs", "collectives", "block_barriers", "yields", "calls", "indirect_calls"),
)
_BY_STEER = {
    Steer.OPEN: "regions",
    Steer.MOVE_BARRIER: "barrier_moves",
    Steer.WARP_SYNC: "warp_syncs",
    Steer.COLLECTIVE: "collectives",
    Steer.BARRIER: "block_barriers",
    Steer.YIELD: "yields",
    Steer.CALL: "calls",
}


def take_census(graph: WarpGraph, branches: Sequence[Branch], regions: Sequence[ConvergenceRegion]) -> dict[str, int]:
    counts = Counter(VERDICT_KEYS[branch.verdict] for branch in branches)
    for index, steer in graph.steering.items():
        counts.update(_keys(graph.code.instructions[index], steer))
    counts["branches"] = len(branches)
    counts["likely_uniform"] = sum(branch.level is Level.LIKELY for branch in branches)
    counts["deepest_region"] = max((region.depth for region in regions), default=0)
    leaving = {graph.code.instructions[i].offset for i, steer in graph.steering.items() if steer is Steer.BREAK}
    counts["breaks"] = len(leaving.union(*(region.breaks for region in regions)))
    return {key: counts[key] for key in CENSUS}


def add_up(censuses: Iterable[tuple[str, Mapping[str, int]]]) -> dict[str, dict[str, int]]:
    """Return the totals for each architecture, oldest first, from each function's architecture and census."""
    totals: dict[str, dict[str, int]] = {}
    for arch, census in sorted(censuses, key=lambda pair: (int(pair[0].strip("sm_af")), pair[0])):
        total = totals.setdefault(arch, dict.fromkeys(("functions", *CENSUS), 0))
        total["functions"] += 1
        for key, count in census.items():
            total[key] = max(total[key], count) if key == "deepest_region" else total[key] + count
    return totals


def _keys(instruction: Instruction, steer: Steer) -> Iterator[str]:
    if key := _BY_STEER.get(steer):
        yield key
    if steer is Steer.OPEN:
        yield from (f"{modifier.lower()}_regions" for modifier in instruction.modifiers)
    elif steer is Steer.CALL and instruction.callee is None:
        yield "indirect_calls"
    elif steer is Steer.JUMP and is_indirect(instruction):
        yield "indirect_branches"
    elif is_unanimous(instruction):
        yield "unanimous_branches"
    elif tests_convergence(instruction):
        yield "divergence_tests"
