"""--embed-source: the user's files that the kernels which ran were compiled from."""

import re
from contextlib import suppress
from pathlib import Path

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.errors import DisasmError
from ikp_wb.workbench.recording.model import Recording
from ikp_wb.workbench.targets.sources import SourceFinder, Sources, is_library
from ikp_wb.workbench.targets.triton_cache import TritonCaches

# Headers of CUDA and of the system are not the user's to hand on. A library's, such as CUTLASS, are wanted.
_TOOLKIT = re.compile(
    r"^/usr/(include|lib/gcc|local/cuda[^/]*)/|/(targets/[^/]+|nvidia/cu\d+)/include/|/bin/\.\./include/"
)


def read_sources(recording: Recording) -> tuple[dict[str, bytes], list[str]]:
    """Return the files that line tables name and that fit the build, by path, and a warning if that leaves much out."""
    named = _named_files(recording)
    found = {name: data for name, fits in named.items() if fits and (data := _read(Path(name))) is not None}
    found |= _triton_notes(recording)
    if not named:
        return found, ["no source was embedded: no kernel that ran has line info; compile with -lineinfo"]
    if missing := [name for name in named if name not in found and not is_library(name)]:
        others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        return found, [f"source not found as it was built, so not embedded: {missing[0]}{others}"]
    return found, []


def _named_files(recording: Recording) -> dict[str, bool]:
    """Return each path, and whether the file there is the source that was compiled."""
    finder = SourceFinder()
    named: dict[str, bool] = {}
    for digest, data in recording.cubins.items():
        try:
            sources = Sources.of(Cubin(data, digest), finder)
            for name in (name for name in sources.files if not _TOOLKIT.search(name)):
                named[name] = named.get(name) or sources.find(name) is not None
        except DisasmError:
            continue  # `analyze` says what is wrong with it; the recording must be written all the same.
    return named


def _triton_notes(recording: Recording) -> dict[str, bytes]:
    notes: dict[str, bytes] = {}
    for digest, data in recording.cubins.items():
        with suppress(DisasmError):
            notes |= TritonCaches().notes_to_embed(Cubin(data, digest))
    return notes


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None
