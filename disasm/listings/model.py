"""One function of a listing."""

import re
from dataclasses import dataclass, field

from ikp_wb.disasm.arch import Arch

_HEAD = re.compile(r"(@\S+ )?(\w+)(\S*)")


@dataclass(slots=True)
class Row:
    offset: int
    text: str  # With single spaces, and no semicolon.
    source: tuple[tuple[str, int], ...] | None = None  # Files and lines, innermost first, where they change.

    @property
    def opcode(self) -> str:
        return head[2] if (head := _HEAD.match(self.text)) else ""

    @property
    def mnemonic(self) -> str:
        return head[2] + head[3] if (head := _HEAD.match(self.text)) else ""

    @property
    def is_conditional(self) -> bool:
        """`BRA.U UP0, L` and `BRA.DIV L` are conditional with no guard."""
        return self.text.startswith("@") or re.search(r"\.(DIV|CONV)\b| !?U?P\d| CC\.", self.text) is not None


@dataclass(slots=True)
class ListedFunction:
    """What the text does not say is None."""

    name: str
    arch: Arch | None = None
    module: int = 0  # Functions of one cubin share it.
    rows: list[Row] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)  # Subroutines' symbols too.
    words: list[int] = field(default_factory=list)  # The 64-bit encodings, where they are printed.
    is_kernel: bool | None = None
    registers: int | None = None
    stack_bytes: int | None = None
    shared_bytes: int | None = None


def is_local_label(label: str) -> bool:
    """nvdisasm writes `.L_x_3`, or before CUDA 11.2 `.L_3`, and Triton `LBB3`. Any other label is a symbol."""
    return re.fullmatch(r"\.L\w+|LBB\d+", label) is not None
