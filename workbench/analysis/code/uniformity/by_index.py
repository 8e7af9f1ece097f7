"""Work a condition out for every thread, where it is made of nothing but the thread's index and constants.

    S2R R0, SR_TID.X                               0, 1, 2, 3, ...
    LOP3.LUT P0, RZ, R0, 0x1, RZ, 0xc0, !PT        false, true, false, true, ...
    @P0 BRA 0x120                                  threads 0 and 1 go different ways

This is the only way to know from the code alone that a branch does split a warp. It also shows that a test such as
`threadIdx.x / 96 == 1` never does, which following the index's low bits cannot.
"""

import operator
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, pairwise, starmap
from math import prod

from ikp_wb.disasm.sass.instruction import Instruction, Offset
from ikp_wb.disasm.sass.registers import mask_of
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.dataflow.terms import WORD, constant, terms_of
from ikp_wb.workbench.analysis.code.work import WARP_LANES

THREADS = range(1024)
_LONGEST = 32  # Instructions from the index to the condition. A debug build puts many copies between them.
_COMPARISONS = {name: getattr(operator, name.lower()) for name in ("LT", "LE", "GT", "GE", "EQ", "NE")}
_PREFIXES: dict[str, Callable[[int], int]] = {"-": operator.neg, "~": operator.invert, "!": operator.not_}
_COMBINATIONS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}

_Recipe = tuple[Callable[..., int], tuple[str, ...]]  # What an instruction computes, and from which operands.


class ByIndex:
    def __init__(self, dataflow: Dataflow) -> None:
        self._dataflow = dataflow
        self._results: dict[tuple[Offset, str], list[int] | None] = {}

    def ways(self, instruction: Instruction) -> list[int] | None:
        """Return each thread's value of the instruction's guard; None if that depends on anything else."""
        has_second_condition = any(operand.lstrip("!U").startswith("P") for operand in instruction.operands)
        if instruction.guard is None or has_second_condition or "DIV" in instruction.modifiers:
            return None
        return self._values(instruction.offset, instruction.guard.register, _LONGEST)

    def _values(self, offset: Offset, operand: str, steps: int) -> list[int] | None:
        if operand.startswith(("-", "~", "!")):
            values = self._values(offset, operand[1:], steps)
            return values and [_PREFIXES[operand[0]](value) & WORD for value in values]
        if operand in ("SR_TID.X", "SR_LANEID"):
            return [thread if operand == "SR_TID.X" else thread % WARP_LANES for thread in THREADS]
        if (number := 1 if operand in ("PT", "UPT") else constant(operand)) is not None:
            return [number] * len(THREADS)
        writer = self._dataflow.only_writer(offset, operand) if steps and mask_of(operand) else None
        if writer is None:
            return None
        if (key := (writer.offset, operand)) not in self._results:
            self._results[key] = self._result(writer, operand, steps - 1)
        return self._results[key]

    def _result(self, writer: Instruction, register: str, steps: int) -> list[int] | None:
        if (recipe := _recipe(writer, register)) is None:
            return None
        compute, operands = recipe
        columns = []
        # The last operands are the likelier to be an argument of the kernel, which ends the search.
        for operand in reversed(operands):
            if (values := self._values(writer.offset, operand, steps)) is None:
                return None
            columns.append(values)
        return [value & WORD for value in map(compute, *reversed(columns))] if columns else []


def first_dissenter(ways: list[int]) -> int | None:
    """Return the first thread that goes another way than the first lane of its warp."""
    return next((thread for thread, way in enumerate(ways) if way != ways[thread - thread % WARP_LANES]), None)


def _recipe(instruction: Instruction, register: str) -> _Recipe | None:
    """Return how the instruction makes `register`, for the integer arithmetic that indexes go through."""
    name, operands = instruction.mnemonic, instruction.operands
    if register != operands[0]:
        is_high_word = name == "IMAD.WIDE.U32" and operands[3:] == ("RZ",)
        return (lambda a, b: a * b >> 32, operands[1:3]) if is_high_word else None
    match name, operands[1:]:
        case "S2R", (special,):
            return int, (special,)
        case "LOP3.LUT", (a, b, c, table, "!PT"):
            return _logic(table), (a, b, c)
        case "LOP3.LUT", (_, a, b, c, table, "!PT"):
            return lambda *inputs: _logic(table)(*inputs) != 0, (a, b, c)
        case "SHF.R.U32.HI", ("RZ", shift, value):
            return operator.rshift, (value, shift)
        case "SHF.R.S32.HI", ("RZ", shift, value):
            return lambda word, bits: _signed(word) >> bits, (value, shift)
        case "LEA.HI", (value, added, "RZ", shift):
            return lambda word, more, bits: (word << (bits & 31) >> 32) + more, (value, added, shift)
        case "IMAD.HI.U32", (a, b, "RZ"):
            return lambda left, right: left * right >> 32, (a, b)
        case "SEL", (a, b, condition):
            return lambda left, right, holds: left if holds else right, (a, b, condition)
        case "PLOP3.LUT", ("PT", a, b, c, table, _):
            return lambda *inputs: _logic(table)(*inputs) & 1, (a, b, c)
        case "PRMT", (a, selector, b):
            return _permute, (a, selector, b)
        case _, ("PT", *inputs) if instruction.opcode == "ISETP":
            return _comparison(instruction.modifiers, tuple(inputs))
    if (terms := terms_of(instruction)) is None or not register.lstrip("U").startswith("R"):
        return None

    parts = list(starmap(slice, pairwise(accumulate(map(len, terms), initial=0))))

    def add_up(*inputs: int) -> int:
        return sum(map(prod, map(inputs.__getitem__, parts)))

    return add_up, tuple(factor for term in terms for factor in term)


def _comparison(modifiers: tuple[str, ...], operands: tuple[str, ...]) -> _Recipe | None:
    """With `.EX` it compares the high words of a pair, and a last operand has the result for the low words."""
    compare = next((_COMPARISONS[each] for each in modifiers if each in _COMPARISONS), None)
    combine = next((_COMBINATIONS[each] for each in modifiers if each in _COMBINATIONS), None)
    if compare is None or combine is None or any("64" in each for each in modifiers):
        return None
    read: Callable[[int], int] = int if "U32" in modifiers else _signed

    def compute(left: int, right: int, other: int, low_words: int | None = None) -> int:
        holds = low_words if low_words is not None and left == right else compare(read(left), read(right))
        return int(combine(holds, other))

    return compute, operands


def _permute(first: int, selector: int, second: int) -> int:
    """Each hex digit of the selector names one of the eight bytes. With 8 added, it takes only that byte's sign."""
    result = 0
    for place in range(4):
        digit = selector >> 4 * place & 15
        byte = (second << 32 | first) >> 8 * (digit & 7) & 0xFF
        result |= (0xFF * (byte >> 7) if digit & 8 else byte) << 8 * place
    return result


@lru_cache(maxsize=256)
def _logic(table: str) -> Callable[[int, int, int], int]:
    """Bit 4a + 2b + c of a LOP3's table is its result for those three input bits."""
    rows = [row for row in range(8) if int(table, 16) >> row & 1]

    def compute(a: int, b: int, c: int) -> int:
        result = 0
        for row in rows:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result & WORD

    return compute


def _signed(word: int) -> int:
    return word - (word >> 31 << 32)
