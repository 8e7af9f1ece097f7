"""One thing worth a user's attention."""

from dataclasses import dataclass, field
from enum import StrEnum

from ikp_wb.disasm.elf.lines import Frame
from ikp_wb.disasm.sass.instruction import Offset


class Severity(StrEnum):
    HIGH = "high"
    MEDIUM = "medium"
    NOTE = "note"


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str  # "spill-in-loop"
    severity: Severity
    offset: Offset  # The best instruction to look at.
    source: Frame | None  # The user's line, not a header's.
    message: str  # What is wrong, in one short line.
    evidence: str
    cost: str  # It says whether it is measured or estimated.
    advice: str
    offsets: frozenset[Offset] = field(default=frozenset(), repr=False)  # Every instruction that it is about.
    share: float | None = None  # Of the function's samples, or else of its counted issues; None without a profile.
