"""One thing worth a user's attention, as data: what was seen, what it costs, what to try and what that would save."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Protocol

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset


class Severity(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    NOTE = "note"


class Evidence(Protocol):
    """What a rule saw. Each rule has a frozen dataclass of its own, which words its fields."""

    def headline(self) -> str: ...

    def describe(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Cost:
    amount: float | None  # None where it has no size, as undefined behaviour has none.
    unit: str  # "samples", "excess sectors", ...
    basis: Literal["measured", "estimated", "proven"]
    of: str | None = None  # Where `amount` is a share, the whole that it is a share of: "the function's".


class RemedyKind(StrEnum):
    MAX_REGISTERS = "max-registers"  # A build can try it with no edit: `value` is the cap.
    COMPILER_FLAG = "compiler-flag"  # Likewise: `value` is the flag.


@dataclass(frozen=True, slots=True)
class Remedy:
    kind: RemedyKind
    value: int | str | None = None
    source: Frame | None = None  # The line to change, where that is not the finding's own.


@dataclass(frozen=True, slots=True)
class Saving:
    """Shares of the kernel's time."""

    share: float
    low: float
    high: float
    basis: Literal["predicted", "tested"] = "predicted"


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str  # "spill-in-loop"
    severity: Severity
    offset: Offset  # The best instruction to look at.
    source: Frame | None  # The user's line, not a header's.
    message: str  # What is wrong, in one short line. This and the next three are the data below, in words.
    evidence: str
    cost: str
    advice: str
    offsets: frozenset[Offset] = field(default=frozenset(), repr=False)  # Every instruction that it is about.
    share: float | None = None  # Of the function's samples, or else of its counted issues; None without a profile.
    id: str = ""  # "spill-in-loop@gemm.cu:41". One function's findings all differ in it.
    facts: Evidence | None = field(default=None, repr=False)
    costs: tuple[Cost, ...] = field(default=(), repr=False)
    remedies: tuple[Remedy, ...] = field(default=(), repr=False)  # The likeliest first.
    saving: Saving | None = None  # None without a profile that gives the kernel's time.
