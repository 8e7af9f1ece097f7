"""An address trace as it arrives, from our tracer or from another tool's file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.model.locality import Memory, Operation

# The fields of a numpy record for each request, as native/trace/channel.h lays it out.
ACCESS: list[Any] = [
    ("site", "<u4"),
    ("block", "<u4"),
    ("sm", "<u2"),
    ("warp", "<u2"),
    ("lanes", "<u4"),
    ("shared_lanes", "<u4"),
    ("local_lanes", "<u4"),
    ("sequence", "<u8"),
    ("addresses", "<i8", (32,)),
]


@dataclass(frozen=True, slots=True)
class Site:
    """One memory operand of one instruction."""

    offset: Offset | None  # None in a separately compiled callee.
    memory: Memory | Literal["generic"]
    operation: Operation
    width: int  # Bytes for each lane.
    lanes: int = 32  # How many of the first lanes give an address: `ldmatrix` takes eight for each matrix.
    is_matrix: bool = False
    uses_l1: bool = True
    has_source: bool = False  # A `cp.async`'s destination, with its source in the bits above the 24th of each address.


class Span(Struct, frozen=True):
    """The addresses of a buffer."""

    name: str
    start: int
    end: int


class CacheSizes(Struct, frozen=True):
    l1_bytes: int  # Of one SM.
    l2_bytes: int
    l2_parts: int = 1  # In a GPU with two, each SM asks its own, which asks the other for the lines that live there.


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    tool: str
    sites: Sequence[Site]
    chunks: Callable[[], Iterable[Any]]  # Arrays of ACCESS, in the order in which the requests were made.
    spans: Sequence[Span] = ()  # In order, and apart.
    caches: CacheSizes | None = None  # None where the trace does not name SMs.
    caveat: str | None = None
