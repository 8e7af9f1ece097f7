"""What each opcode is and does. Every analysis asks this table; none tests opcode strings of its own."""

from enum import Flag, StrEnum, auto
from functools import cache
from pathlib import Path

from msgspec import Struct


class Pipe(StrEnum):
    INTEGER = "integer"
    FP16 = "fp16"
    FP32 = "fp32"
    FP64 = "fp64"
    SPECIAL = "special"
    TENSOR = "tensor"
    MEMORY = "memory"
    TEXTURE = "texture"
    UNIFORM = "uniform"
    CONTROL = "control"
    OTHER = "other"


class Space(StrEnum):
    GLOBAL = "global"
    SHARED = "shared"
    LOCAL = "local"
    CONSTANT = "constant"
    GENERIC = "generic"
    TEXTURE = "texture"
    TENSOR = "tensor"


class Trait(Flag):
    NONE = 0
    UNKNOWN = auto()  # Not in the table.
    UNSIZED = auto()  # How many registers its operands span is not worked out here, so nvdisasm is asked.
    JUMP = auto()  # Ends a block, and goes to the labels that it names.
    INDIRECT = auto()  # A jump through a table.
    CALL = auto()
    RETURN = auto()
    EXIT = auto()
    TRAP = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    ASYNC = auto()  # Completes through a barrier or a wait of its own, and not into a register's scoreboard.
    BARRIER = auto()  # Waits for, or signals, other warps.
    FENCE = auto()  # Orders memory operations, or waits for earlier ones.
    CONVERGENCE = auto()  # Steers which lanes run together, and computes nothing.
    CROSS_LANE = auto()  # Reads other lanes' registers or predicates.
    PER_LANE = auto()  # Its result can differ between lanes whose operands are equal.
    BROADCAST = auto()  # Every lane that runs it gets the same result, whatever the operands.
    MMA = auto()
    CONVERSION = auto()
    MOVE = auto()

    # Flag's own operators take five times as long, and every analysis asks these of every instruction.
    def __and__(self, other: "Trait") -> "Trait":
        return _traits(self._value_ & other._value_)

    def __or__(self, other: "Trait") -> "Trait":
        return _traits(self._value_ | other._value_)

    def __contains__(self, other: "Trait") -> bool:
        return other._value_ & self._value_ == other._value_


_traits = cache(Trait)


class Opcode(Struct, frozen=True):
    pipe: Pipe
    meaning: str
    traits: Trait = Trait.NONE
    space: Space | None = None

    @property
    def known(self) -> bool:
        return self is not _UNKNOWN


_UNKNOWN = Opcode(Pipe.OTHER, "An opcode that ikp-wb does not know", Trait.UNKNOWN)


# Stands in for an instruction that nvdisasm leaves out of its listing, as it does some in cuBLAS's Turing kernels.
UNLISTED = "UNLISTED"

MBARRIER_OPCODES = frozenset(("SYNCS", "SYNCSU", "USYNCS"))


def describe(opcode: str) -> Opcode:
    return _TABLE.get(opcode, _UNKNOWN)


def _read_table() -> dict[str, Opcode]:
    """Read opcodes.txt: a `[pipe]` heading, then rows of `opcodes | traits and @space | meaning`."""
    table = {}
    pipe = Pipe.OTHER
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            pipe = Pipe(line.strip("[]"))
        elif line and not line.startswith("#"):
            opcodes, words, meaning = line.split("|")
            traits, space = Trait.NONE, None
            for word in words.split():
                if word.startswith("@"):
                    space = Space(word[1:])
                else:
                    traits |= Trait[word.upper()]
            table.update(dict.fromkeys(opcodes.split(), Opcode(pipe, meaning.strip(), traits, space)))
    return table


_TABLE = _read_table()
