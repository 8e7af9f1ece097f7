"""The loop that a kernel is about."""

from collections import Counter

from ikp_wb.disasm.flow.loops import Loop
from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.code.weights import Weights
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import SAMPLES


def find_mainloop(code: Function, measured: Measurements, weights: Weights) -> Loop | None:
    """Return the loop that runs the most tensor-core multiplies; with none, the loop whose own code costs the most.

    A spin-wait is never the mainloop. What it costs counts for the loop around it.
    """
    multiplies: Counter[Loop] = Counter()
    costs: Counter[Loop] = Counter()
    samples = measured.values.get(SAMPLES) or None
    for block in code.cfg.blocks if code.loops else ():
        loop = next((each for each in code.loops.around(block.start) if each not in code.spin_waits), None)
        for instruction in block.instructions if loop else ():
            assert loop is not None
            runs = weights.weight(instruction.offset)
            costs[loop] += samples.get(instruction.offset, 0) if samples else runs
            if Trait.MMA in describe(instruction.opcode).traits:
                multiplies[loop] += runs
    # The plus drops the loops that never ran.
    return next((loop for loop, _ in (+multiplies or +costs).most_common(1)), None)
