"""What a reader makes of one file, before it is checked against any target."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.run import Run


@dataclass(frozen=True, slots=True)
class ProfiledFunction:
    name: str  # Mangled where the file has it, else demangled; empty where the file does not say.
    measurements: Measurements
    cubin_digest: str | None = None  # The key of its code in `Profile.cubins`.
    sass: Mapping[Offset, str] | None = None  # Its code as text, where the file has only that.
    # A folder holds several profiles. Functions of one `build` are accepted or refused together, and only the figures
    # of one `run` are added up. Both are paths for messages, and empty in a profile that is a single file.
    build: str = ""
    run: str = ""
    module: int | None = None  # CUPTI's checksum of its cubin, which tells same-named functions apart.
    # Where only each block's first instruction and the branches were counted: the blocks' lengths, by first offset.
    counted_blocks: Mapping[Offset, int] | None = None
    may_be_cut_off: bool = False  # Its tool stops counting at a cap that the file does not state.
    callees: tuple["Callee", ...] = ()
    last_offset: int | None = None  # The last that was counted, padding included, where there is no `sass`.
    registers: int | None = None  # This and the next stand in for a cubin that the file lacks.
    shared_bytes: int | None = None  # Static.


class Callee(Struct, frozen=True):
    """A separately compiled function that a profile holds under its kernel, with no name."""

    function: ProfiledFunction
    call_site: Offset | None  # A call to it in the kernel.


@dataclass(frozen=True, slots=True)
class Profile:
    origin: str  # The path, for messages.
    functions: tuple[ProfiledFunction, ...]
    cubins: Mapping[str, bytes]  # The code that ran, by SHA-256 in hex. With it, the file is a target too.
    warnings: tuple[str, ...] = ()
    sources: Mapping[str, bytes] | None = None  # Embedded source files, by the path in the line tables.
    run: Run | None = None  # Where the file covers a whole run, and not only chosen launches.
