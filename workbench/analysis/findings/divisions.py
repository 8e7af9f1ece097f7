"""Where a function divides. No GPU has a divide instruction: ptxas writes a fast path, and a call for the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from msgspec import Struct

from ikp_wb.disasm.function import Call, Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.analyses import Analyses
from ikp_wb.workbench.analysis.code.addresses import register_of
from ikp_wb.workbench.analysis.code.quotients import quotients_from, starts_division


@dataclass(frozen=True, slots=True)
class Operation:
    what: str
    advice: str  # In a loop.
    advice_in_no_loop: str
    size: int = 0  # About how many instructions the fast path takes; 0 where it is too cheap to mention.
    slow_when: str = ""
    advice_for_indexes: str = ""  # In no loop, where integers split a thread's index.
    advice_for_data: str = ""  # Where each quotient has a divisor of its own, so that no reciprocal serves twice.


class Division(Struct, frozen=True):
    operation: Operation
    offset: Offset
    size: int  # About how many instructions it takes each time.
    slow_path: Call | None = None
    narrow: Offset | None = None  # Where a 64-bit division divides operands that fit in 32 bits.


_RECIPROCAL = "Multiply by a reciprocal computed outside the loop"
_STEP = "or step the quotient and remainder along with the loop."
_EXTREME = "an operand is zero, tiny or huge"
_CONSTANT = "Make the divisor a constant, or pass a multiplier computed once on the host."
_NO_SPLIT = (
    "Make the divisors constants, pass multipliers computed once on the host, or launch a grid of as many dimensions."
)
_APPROXIMATE = "Keep zeros and denormals out, or use the approximate intrinsic."
_REDUCE = "Reduce the angle first, or use sinpi and cospi."
_INT32 = Operation(
    "32-bit integer division",
    f"Use a constant divisor, a mask or shift for a power of two, a multiplier computed once on the host, {_STEP}",
    _CONSTANT,
    9,
    advice_for_indexes=_NO_SPLIT,
)
_INT32_RECIPROCAL_SIZE, _SIGNS_SIZE = 8, 4
_INT64 = Operation(
    "64-bit integer division",
    f"Use 32-bit operands or a constant divisor, {_STEP}",
    f"Use 32-bit operands where they fit. {_CONSTANT}",
    25,
    "an operand needs more than 32 bits",
    f"Use 32-bit indexes where they fit. {_NO_SPLIT}",
)
_INT16 = replace(_INT32, what="16-bit integer division", size=5, slow_when="the divisor is not a constant")
_FP64 = Operation(
    "FP64 division",
    f"{_RECIPROCAL}, or divide in FP32.",
    "Multiply by one reciprocal, or divide in FP32.",
    16,
    _EXTREME,
    advice_for_data="Divide in FP32 if that is exact enough, or put several quotients over one denominator.",
)
_FP32 = Operation(
    "FP32 division",
    f"{_RECIPROCAL}, or use __fdividef.",
    "Multiply by one reciprocal, or use __fdividef.",
    10,
    _EXTREME,
    advice_for_data="Use __fdividef, or -prec-div=false, if an error of 2 units in the last place is acceptable.",
)
# By the name of the routine that ptxas calls.
_CALLED = {
    r"(div|rem)_[su]64": _INT64,
    r"(div|rem)_[su]16": _INT16,
    r"div_\w*f64": _FP64,
    r"div_\w*f32": _FP32,
    r"(dblrcp|rcp|sqrt)_": Operation("a reciprocal or square root", _APPROXIMATE, _APPROXIMATE, slow_when=_EXTREME),
    r"trig_reduction_slowpath": Operation("an FP64 sine or cosine", _REDUCE, _REDUCE, slow_when="the angle is huge"),
}


def find_divisions(analysis: Analyses) -> list[Division]:
    code = analysis.code
    inline = {division.offset: division for division in _inline_divisions(analysis)}
    by_fork = {_fork(code, offset): offset for offset in inline}
    called = []
    for call in code.calls:
        if (operation := _operation_of(call)) and not code.routine_of(call.offset).is_builtin:
            # The fast path of a 64-bit division is a 32-bit one, in the other arm of the branch before the call.
            fork = _fork(code, call.offset) if operation is _INT64 else None
            narrow = None if fork is None else by_fork.get(fork)
            called.append(Division(operation, call.offset, operation.size, call, narrow))
    arms = {_fork(code, division.offset) for division in called if division.narrow is not None}
    return called + [division for offset, division in inline.items() if _fork(code, offset) not in arms]


def has_own_divisor(analysis: Analyses, division: Division) -> bool:
    """Whether a float's divisor is loaded or changed in the division's own loop, or else loaded at all."""
    code, fork = analysis.code, _fork(analysis.code, division.offset)
    before = code.cfg.by_start[fork].instructions if fork is not None else ()
    reader = next((each for each in reversed(before) if each.mnemonic in ("FCHK", "MUFU.RCP64H")), None)
    if reader is None:
        return False
    origins = analysis.addresses.origins_of(
        analysis.dataflow.definitions(reader.offset, register_of(reader.operands[-1]))
    )
    inside = {at for at in origins.instructions if code.loop_at(at) is code.loop_at(division.offset)}
    is_carried = any(writer >= at and writer in inside for at in inside for writer in analysis.addresses.inputs(at))
    return is_carried or not inside.isdisjoint(origins.loads)


def routine_name(call: Call) -> str:
    """Return the callee's name without that of the kernel whose copy it is."""
    return (call.callee or "").rpartition("$")[2]


def _operation_of(call: Call) -> Operation | None:
    name = routine_name(call)
    if not name.startswith(("__cuda_sm", "__internal_")):
        return None
    return next((operation for pattern, operation in _CALLED.items() if re.search(pattern, name)), None)


def _fork(code: Function, offset: Offset) -> Offset | None:
    """Return the one block that leads to the instruction's, if only one does."""
    block = code.cfg.block_at(offset)
    return block.predecessors[0] if len(block.predecessors) == 1 else None


def _inline_divisions(analysis: Analyses) -> Iterator[Division]:
    code = analysis.code
    for seed in filter(starts_division, code.instructions):
        if code.routine_of(seed.offset).is_builtin:
            continue
        for number, quotient in enumerate(quotients_from(code, analysis.dataflow, seed.offset)):
            # ptxas may hoist the reciprocal of an unchanging divisor.
            sets_up = number == 0 and code.loop_at(seed.offset) is code.loop_at(quotient)
            size = _INT32.size + _INT32_RECIPROCAL_SIZE * sets_up + _SIGNS_SIZE * ("U32" not in seed.modifiers)
            yield Division(_INT32, quotient, size)
