"""--embed-source: the user's files that the kernels which ran were compiled from."""

import re
from collections.abc import Iterator
from pathlib import Path

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.elf.lines import SOURCE_TABLE, LineTable
from ikp_wb.disasm.errors import DisasmError
from ikp_wb.workbench.recording.model import Recording
from ikp_wb.workbench.targets.sources import MAX_SOURCE_BYTES, is_library

# Headers of CUDA and of the system are not the user's to hand on. A library's, such as CUTLASS, are wanted.
_TOOLKIT = re.compile(
    r"^/usr/(include|lib/gcc|local/cuda[^/]*)/|/(targets/[^/]+|nvidia/cu\d+)/include/|/bin/\.\./include/"
)


def read_sources(recording: Recording) -> tuple[dict[str, bytes], list[str]]:
    """Return the files that line tables name and that are here, by path, and a warning if that leaves much out."""
    named = list(dict.fromkeys(_named_files(recording)))
    found = {name: data for name in named if (data := _read(Path(name))) is not None}
    if not named:
        return found, ["no source was embedded: no kernel that ran has line info; compile with -lineinfo"]
    if missing := [name for name in named if name not in found and not is_library(name)]:
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        return found, [f"source not found, so not embedded: {missing[0]}{others}"]
    return found, []


def _named_files(recording: Recording) -> Iterator[str]:
    for digest, data in recording.cubins.items():
        try:
            yield from (
                name for name in LineTable(Cubin(data, digest).elf, SOURCE_TABLE).files if not _TOOLKIT.search(name)
            )
        except DisasmError:
            continue  # `analyze` says what is wrong with it; the recording must be written all the same.


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES else None
    except (OSError, ValueError):
        return None
