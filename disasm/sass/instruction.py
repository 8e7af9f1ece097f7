"""One SASS instruction."""

from typing import NewType

from msgspec import Struct

Offset = NewType("Offset", int)  # Bytes from the start of the function's section.

_NO_SCOREBOARD = 7
_BOARDS_IN = [tuple(board for board in range(6) if mask >> board & 1) for mask in range(64)]


class Predicate(Struct, frozen=True, gc=False):
    register: str  # P0, UP1, PT
    negated: bool

    def __str__(self) -> str:
        return f"@{'!' if self.negated else ''}{self.register}"


class Control(Struct, frozen=True, gc=False):
    """The scheduling bits that ptxas sets on every instruction."""

    stall: int  # Cycles before the warp's next issue.
    yield_bit: int
    write_scoreboard: int | None  # Released when the result is written.
    read_scoreboard: int | None  # Released when the operands have been read.
    wait_mask: int  # Bit n: wait for scoreboard n before issuing.
    reuse: int

    @classmethod
    def from_bits(cls, bits: int) -> "Control":
        """Decode the 21-bit field: bits 105 to 125 of an instruction, or a third of a pre-Volta control word."""
        write, read = bits >> 5 & 7, bits >> 8 & 7
        return cls(
            stall=bits & 15,
            yield_bit=bits >> 4 & 1,
            write_scoreboard=None if write == _NO_SCOREBOARD else write,
            read_scoreboard=None if read == _NO_SCOREBOARD else read,
            wait_mask=bits >> 11 & 63,
            reuse=bits >> 17 & 15,
        )

    @property
    def waits_on(self) -> tuple[int, ...]:
        return _BOARDS_IN[self.wait_mask]


class Instruction(Struct, frozen=True, gc=False):
    offset: Offset
    text: str  # As nvdisasm prints it, guard included, with offsets for labels: "@!P0 BRA 0x120".
    guard: Predicate | None
    opcode: str  # LDG
    modifiers: tuple[str, ...]  # ("E", "128")
    operands: tuple[str, ...]  # Without `.reuse`, which `control` holds.
    control: Control
    targets: tuple[Offset, ...] = ()  # Labels it names (a BSSY's too) or its jump table. Edges are in the CFG.
    callee: str | None = None  # The symbol that a direct call names.

    @property
    def mnemonic(self) -> str:
        return ".".join((self.opcode, *self.modifiers))
