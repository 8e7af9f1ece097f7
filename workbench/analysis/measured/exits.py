"""A warp that has issued its EXIT is sampled at the next address, which is padding or some other path's code.

    0x0110  STG.E desc[UR4][R2.64], R5
    0x0120  EXIT
    0x0130  BRA 0x130           padding, with 71% of the samples: `drain`, while the store completes

Those samples are moved onto the EXIT, so that every sum over instructions comes to the function's total.
"""

from collections import Counter
from dataclasses import replace

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import SAMPLES

DRAIN = "drain"


def with_samples_on_exits(code: Function, measured: Measurements) -> Measurements:
    if not measured.has(SAMPLES):
        return measured
    samples, stalls = Counter(measured.values[SAMPLES]), dict(measured.stalls)

    def move(reasons: Counter[str], source: Offset, target: Offset) -> None:
        stalls[source] = Counter(stalls[source]) - reasons
        stalls[target] = Counter(stalls.get(target)) + reasons

    last = code.instructions[-1].offset
    for offset in [offset for offset in samples if offset not in code.index_of]:
        samples[last] += samples.pop(offset)
        if offset in stalls:
            move(Counter(stalls[offset]), offset, last)
    for offset, reasons in measured.stalls.items():
        # Real code has samples of its own, so there only this one reason is sure to be the EXIT's.
        index = code.index_of.get(offset) if reasons.get(DRAIN) else None
        if index and Trait.EXIT in describe((before := code.instructions[index - 1]).opcode).traits:
            move(Counter({DRAIN: reasons[DRAIN]}), offset, before.offset)
            samples[offset] -= reasons[DRAIN]
            samples[before.offset] += reasons[DRAIN]
    stalls = {offset: reasons for offset, reasons in stalls.items() if reasons}
    return replace(measured, values={**measured.values, SAMPLES: dict(+samples)}, stalls=stalls)
