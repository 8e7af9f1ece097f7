"""What the rules ask about an access's address."""

from ikp_wb.disasm.flow.steering import is_branch
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.uniformity import Level


def chases_pointers(analysis: Analyses, load: Offset) -> bool:
    """Return whether a load's address is computed from its own earlier result."""
    return load in analysis.addresses.loads_behind(load)


def is_indexed_by_data(analysis: Analyses, access: Offset) -> bool:
    """Return whether the address comes from values that each lane loaded, as in a gather or a scatter."""
    staged = (load for load in analysis.addresses.origins(access).loads if analysis.code.at(load).opcode == "LDS")
    loads = (*analysis.addresses.loads_behind(access), *staged)
    return any(analysis.uniformity.level(load) is Level.VARYING for load in loads)


def if_pointer_is_local(analysis: Analyses) -> set[Offset]:
    """Return the code that runs only if a generic pointer leads to local memory, as cuda::atomic's fallback does."""
    code, graph = analysis.code, analysis.uniformity.graph
    guarded, ways = set[Offset](), list[int]()
    for test in (each for each in code.instructions if each.opcode == "QSPC" and "L" in each.modifiers):
        for use in map(code.at, analysis.dataflow.uses(test.offset)):
            if use.guard is None or use.guard.register != test.operands[0]:
                continue
            if is_branch(use):
                sides = graph.successors[graph.node_at(use.offset)]
                ways += [way for way in sides if (graph.starts[way] in use.targets) != use.guard.negated]
            elif not use.guard.negated:
                guarded.add(use.offset)
    return guarded.union(*(graph.blocks[node].offsets for node in graph.behind(ways)))
