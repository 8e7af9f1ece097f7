"""One function of a target, as far as it is known before disassembly."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from ikp_wb.disasm.containers.image import Image
from ikp_wb.disasm.containers.triton import Metadata
from ikp_wb.disasm.elf.cubin import Cubin, FunctionInfo
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.textfile import decode_text


class Entry(Struct, frozen=True, eq=False):
    display_name: str  # Short, and distinct among the target's functions.
    arch: str
    origin: str  # The file, and the place in it, for messages.
    info: FunctionInfo
    cubin: Callable[[], Cubin]  # A library's cubins are unpacked only when asked for.
    instruction_count: int | None = None  # From the ELF's bytes, padding left out.
    marks_spills: bool = True  # False if ptxas was too old to, so that `info.spill_offsets` says nothing.
    ptx: Image | None = None  # The PTX that it was assembled from, or that lies beside its cubin.
    metadata: Metadata = field(default_factory=dict)  # Triton's settings: num_warps, num_stages, shared...
    path: Path | None = None  # The file that holds its cubin.

    def __repr__(self) -> str:
        return f"<Entry {self.display_name} ({self.arch}) in {self.origin}>"

    @property
    def name(self) -> str:
        return self.info.name

    def ptx_text(self) -> str:
        """Return the text of `ptx`, or "" if it is absent or damaged: the cubin is of use without it."""
        try:
            return decode_text(self.ptx.read()) if self.ptx else ""
        except BadInputError:
            return ""

    @property
    def shared_bytes(self) -> int | None:
        """Its static shared memory, and the dynamic that a Triton kernel is always launched with."""
        dynamic = self.metadata.get("shared")
        return self.info.shared_bytes + dynamic if isinstance(dynamic, int) else self.info.known_shared_bytes

    @property
    def spill_sites(self) -> int | None:
        """How many spill stores and reloads the compiler marked; None if it marks none."""
        return len(self.info.spill_offsets) if self.marks_spills else None
