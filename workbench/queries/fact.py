"""One statement for a reader, in parts that each view lays out in its own way."""

from enum import StrEnum
from typing import NamedTuple

from ikp_wb.disasm.sass.instruction import Offset


class Tone(StrEnum):
    PLAIN = "plain"
    GOOD = "good"
    WARN = "warn"


class Fact(NamedTuple):
    label: str | None  # A word or two, for a margin or a table's first column. None where the text stands alone.
    text: str
    basis: str | None = None  # How it is known.
    tone: Tone = Tone.PLAIN
    offset: Offset | None = None  # Another instruction that it names, for a view to link to.

    def __str__(self) -> str:
        if self.label is None:
            return self.body
        return f"{self.label} ({self.basis}): {self.text}" if self.basis else f"{self.label}: {self.text}"

    @property
    def body(self) -> str:
        """All but the label."""
        return f"{self.text} ({self.basis})" if self.basis else self.text
