"""The instructions that an author looks for first: tensor-core multiplies and asynchronous copies."""

from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum
from functools import cache

from msgspec import Struct

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.opcodes import Trait, describe
from ikp_wb.workbench.analysis.code.dataflow.constants import Constants
from ikp_wb.workbench.analysis.code.tensor_cores import MmaForm, mma_form
from ikp_wb.workbench.analysis.code.weights import lanes_run
from ikp_wb.workbench.analysis.code.work import NO_WORK, work_of
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES


class Feature(StrEnum):
    MMA = "mma"
    WGMMA = "wgmma"
    TCGEN05 = "tcgen05.mma"
    TMA_LOAD = "TMA load"
    TMA_STORE = "TMA store"
    TMA_BULK = "TMA bulk copy"
    CP_ASYNC = "cp.async"
    LDMATRIX = "ldmatrix"
    STMATRIX = "stmatrix"


MULTIPLIES = frozenset({Feature.MMA, Feature.WGMMA, Feature.TCGEN05})
FETCHES = frozenset({Feature.TMA_LOAD, Feature.TMA_BULK, Feature.CP_ASYNC})
_COPIES = {
    "UTMALDG": Feature.TMA_LOAD,
    "UTMASTG": Feature.TMA_STORE,
    "UTMAREDG": Feature.TMA_STORE,
    "UBLKCP": Feature.TMA_BULK,
    "UBLKRED": Feature.TMA_BULK,
    "LDGSTS": Feature.CP_ASYNC,
    "LDSM": Feature.LDMATRIX,
    "STSM": Feature.STMATRIX,
}


class Notable(Struct, frozen=True):
    feature: Feature
    opcode: str
    offsets: tuple[Offset, ...]
    executed: int | None  # Issues, those whose guard was false included.
    ran: bool | None  # None where the profile cannot tell.
    forms: tuple[MmaForm, ...] = ()  # Of an MMA: each shape that it comes in.


@cache
def feature_of(opcode: str) -> Feature | None:
    if Trait.MMA not in describe(opcode).traits:
        return _COPIES.get(opcode)
    return Feature.TCGEN05 if opcode.startswith("UTC") else Feature.WGMMA if opcode.endswith("GMMA") else Feature.MMA


def find_notable(
    code: Function, measured: Measurements, constants: Constants, offsets: Collection[Offset] | None = None
) -> tuple[Notable, ...]:
    """Return one entry for each notable opcode among some instructions, or in the whole function."""
    found: defaultdict[tuple[Feature, str], list[Offset]] = defaultdict(list)
    for instruction in code.instructions if offsets is None else map(code.at, sorted(offsets)):
        if (feature := feature_of(instruction.opcode)) and work_of(instruction) is not NO_WORK:
            found[feature, instruction.opcode].append(instruction.offset)
    order = list(Feature)
    notable = []
    for (feature, opcode), places in sorted(found.items(), key=lambda item: order.index(item[0][0])):
        multiplies = places if Trait.MMA in describe(opcode).traits else ()
        forms = tuple(dict.fromkeys(mma_form(code.at(offset), constants) for offset in multiplies))
        executed, ran = measured.total(EXECUTED, places), _ran(code, measured, places)
        notable.append(Notable(feature, opcode, tuple(places), executed, ran, forms))
    return tuple(notable)


def _ran(code: Function, measured: Measurements, offsets: Collection[Offset]) -> bool | None:
    instructions = [code.at(offset) for offset in offsets]
    lanes = [lanes_run(instruction, measured) for instruction in instructions]
    unguarded = [instruction.offset for instruction in instructions if instruction.guard is None]
    if any(lanes) or measured.total(EXECUTED, unguarded) or measured.total(SAMPLES, unguarded):
        return True
    # No sample is no proof, and neither is a count of only some warps.
    return False if measured.counts and measured.counts.exact and all(count == 0 for count in lanes) else None
