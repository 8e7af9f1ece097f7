"""Sets of registers, as the bits of one integer, and what an instruction does to them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

from msgspec import Struct

RegisterSet: TypeAlias = int

# Each file's registers are adjacent, so a wide operand is a run of bits. RZ, URZ, PT and UPT hold nothing: no bit.
_FILES = {"P": 7, "UP": 7, "UR": 128, "R": 255}
_CONDITION_CODE = "CC"  # The carry and comparison flags, before Volta.
_NAMES = (_CONDITION_CODE, *(f"{prefix}{number}" for prefix, count in _FILES.items() for number in range(count)))
_MASKS = {name: 1 << bit for bit, name in enumerate(_NAMES)}


def _whole_file(prefix: str) -> RegisterSet:
    return _MASKS[f"{prefix}0"] * ((1 << _FILES[prefix]) - 1)


GPRS = _whole_file("R")
PREDICATES = _whole_file("P")
UNIFORM_GPRS = _whole_file("UR")
UNIFORM_PREDICATES = _whole_file("UP")
ALL_REGISTERS = (1 << len(_NAMES)) - 1
STACK_POINTER = _MASKS["R1"]


class Access(Struct, frozen=True, gc=False):
    reads: RegisterSet  # The guard included.
    writes: RegisterSet
    kills: RegisterSet  # The writes that always happen: under a guard, the old value may survive.
    exact: bool = True  # False where it is a guess, as for an opcode that we do not know.


def mask_of(name: str, count: int = 1) -> RegisterSet:
    """Return the set of `count` registers from `name` up: empty for RZ, PT and whatever is not a register."""
    first = _MASKS.get(name, 0)
    if count == 1:
        return first
    return first * ((1 << count) - 1) & (GPRS if first & GPRS else UNIFORM_GPRS)


def singles(registers: RegisterSet) -> Iterator[RegisterSet]:
    """Yield each member as a set of its own, lowest first."""
    while registers:
        lowest = registers & -registers
        yield lowest
        registers ^= lowest


@lru_cache(maxsize=1 << 14)
def names(registers: RegisterSet) -> tuple[str, ...]:
    return tuple(_NAMES[single.bit_length() - 1] for single in singles(registers))
