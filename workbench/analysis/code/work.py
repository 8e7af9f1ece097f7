"""The bytes and the arithmetic that one lane's run of an instruction stands for."""

import re
from enum import StrEnum
from functools import lru_cache
from math import prod

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Instruction
from ikp_wb.disasm.sass.opcodes import Pipe, Space, Trait, describe
from ikp_wb.disasm.sass.operand_widths import access_bytes

WARP_LANES = 32
_WARPGROUP_LANES = 128


class Arithmetic(StrEnum):
    FP16 = "fp16"
    FP32 = "fp32"
    FP64 = "fp64"
    TENSOR = "tensor"
    TENSOR_INTEGER = "tensor_integer"  # Operations, but not FLOPs.


class Work(Struct, frozen=True):
    """An amount is None where the code does not tell it: a TMA copy's size and a tcgen05 MMA's shape are data."""

    reads: Space | None = None
    writes: Space | None = None
    bytes: int | None = 0  # Read, and as many written.
    arithmetic: Arithmetic | None = None
    operations: float | None = 0  # A multiply and add is two.


NO_WORK = Work()

_OPERATIONS = {
    opcode: operations
    for operations, opcodes in {
        1: "FADD FADD32I FMUL FMUL32I FHADD DADD DMUL",
        2: "FFMA FFMA32I FHFMA FADD2 FMUL2 FHADD2 FHMUL2 HADD2 HADD2_32I HMUL2 HMUL2_32I DFMA",
        4: "FFMA2 FHFMA2 HFMA2 HFMA2_32I QADD4 QMUL4",
        8: "QFMA4",
    }.items()
    for opcode in opcodes.split()
}
_MMA_SHAPE = re.compile(r"(\d+)x(\d+)x(\d+)|(16|8)(8)(\d+)")
_INTEGER_MMAS = ("IMMA", "BMMA", "IGMMA", "BGMMA", "UTCIMMA")
_NO_SIZE_IN_CODE = ("UBLK", "UTMA", "UTCCP", "UMEMSETS", "LDT", "STT")


def pipe_of(instruction: Instruction) -> Pipe:
    """Return the kind of work that it is. `HFMA2 R0, -RZ, RZ, hi, lo` is a move, and counts with the other moves."""
    loads_constant = instruction.opcode == "HFMA2" and instruction.operands[1:3] == ("-RZ", "RZ")
    return Pipe.INTEGER if loads_constant else describe(instruction.opcode).pipe


def work_of(instruction: Instruction) -> Work:
    # `HFMA2 R0, -RZ, RZ, hi, lo` loads a constant, and `FADD R0, -RZ, |R1|` only moves one.
    if instruction.opcode in _OPERATIONS and any(each.startswith("-RZ") for each in instruction.operands[1:3]):
        return NO_WORK
    # ptxas closes a group of wgmmas with one that has no result, where it cannot tell which was the last.
    if instruction.opcode.endswith("GMMA") and instruction.operands[:1] == ("RZ",):
        return NO_WORK
    return _work_of(instruction.opcode, instruction.modifiers)


@lru_cache(maxsize=4096)
def _work_of(name: str, modifiers: tuple[str, ...]) -> Work:
    opcode = describe(name)
    if Trait.MMA in opcode.traits:
        kind = Arithmetic.TENSOR_INTEGER if name in _INTEGER_MMAS else Arithmetic.TENSOR
        return Work(arithmetic=kind, operations=_mma_operations(name, modifiers))
    if name in _OPERATIONS:
        return Work(arithmetic=Arithmetic(opcode.pipe.value), operations=_OPERATIONS[name])
    if opcode.space is None or opcode.pipe is Pipe.UNIFORM or not opcode.traits & (Trait.LOAD | Trait.STORE):
        return NO_WORK
    reads, writes = (opcode.space if trait in opcode.traits else None for trait in (Trait.LOAD, Trait.STORE))
    if name in ("LDGSTS", "UTMALDG") or (name == "UBLKCP" and modifiers[:2] == ("S", "G")):
        reads, writes = Space.GLOBAL, Space.SHARED
    elif name in ("UTMASTG", "UTMAREDG", "UBLKCP", "UBLKRED"):
        reads, writes = Space.SHARED, Space.GLOBAL if modifiers[:1] != ("S",) else Space.SHARED
    unsized = opcode.space is Space.TEXTURE or name.startswith(_NO_SIZE_IN_CODE)
    return Work(reads, writes, None if unsized else _lane_bytes(name, modifiers))


def _lane_bytes(name: str, modifiers: tuple[str, ...]) -> int:
    if name in ("LDSM", "STSM"):
        # A lane holds four bytes of each matrix, and the last modifier says how many there are.
        return 4 * (int(modifiers[-1]) if modifiers[-1:] in (("2",), ("4",)) else 1)
    return access_bytes(modifiers)


def shape_in(modifiers: tuple[str, ...]) -> tuple[int, int, int] | None:
    """Return the M, N and K that an MMA's modifiers spell, as in `16816` or `64x128x16`."""
    spelled = next(filter(None, map(_MMA_SHAPE.fullmatch, modifiers)), None)
    if spelled is None:
        return None
    m, n, k = map(int, filter(None, spelled.groups()))
    return m, n, k


def _mma_operations(name: str, modifiers: tuple[str, ...]) -> float | None:
    if (shape := shape_in(modifiers)) is None:
        return None
    operations = 2 * prod(shape)
    if any(modifier.startswith("STEP") for modifier in modifiers):
        # Volta does four 8x8x4 products a warp, in four steps for FP32 results or two for FP16.
        operations = operations * 4 // (4 if "F32" in modifiers else 2)
    return operations / (_WARPGROUP_LANES if name.endswith("GMMA") else WARP_LANES)
