"""Where an access's address comes from."""

from collections.abc import Iterator

from ikp_wb.disasm.flow.steering import is_branch
from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.opcodes import Space, Trait, describe
from ikp_wb.disasm.sass.register_access import operand_registers
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.uniformity import Level

_LONGEST_SLICE = 200


def is_global_load(instruction: Instruction) -> bool:
    """A generic load counts too: the compiler uses one wherever it cannot tell where a pointer leads."""
    opcode = describe(instruction.opcode)
    return opcode.space in (Space.GLOBAL, Space.GENERIC) and opcode.traits & ~Trait.PER_LANE == Trait.LOAD


def chases_pointers(analysis: Analyses, load: Offset) -> bool:
    """Return whether a load's address is computed from its own earlier result."""
    return load in _loads_behind(analysis, load)


def is_indexed_by_data(analysis: Analyses, access: Offset) -> bool:
    """Return whether the address comes from values that each lane loaded, as in a gather or a scatter."""
    return any(analysis.uniformity.level(load) is Level.VARYING for load in _loads_behind(analysis, access))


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


def _loads_behind(analysis: Analyses, access: Offset) -> Iterator[Offset]:
    code, dataflow = analysis.code, analysis.dataflow
    instruction = code.at(access)
    operands = zip(instruction.operands, operand_registers(instruction, code.cubin.sm), strict=True)
    addresses = [registers for operand, registers in operands if "[" in operand]
    pending = list(dataflow.definitions(access, addresses[-1])) if addresses else []
    seen = set(pending)
    while pending and len(seen) < _LONGEST_SLICE:
        writer = pending.pop(0)
        if is_global_load(code.at(writer)):
            yield writer
        fresh = [offset for offset in dataflow.definitions(writer) if offset not in seen]
        seen.update(fresh)
        pending += fresh
