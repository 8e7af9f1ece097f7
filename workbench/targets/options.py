"""How to open a target."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ikp_wb.workbench.support.parallel import Progress, no_progress


@dataclass(frozen=True, slots=True)
class Options:
    arch: str | None = None
    profiles: Sequence[str | os.PathLike[str]] = ()
    regions: Sequence[str] = ()  # NAME=FILE:FIRST-LAST
    labels: str | Mapping[int, str] | None = None
    source_map: Sequence[str] = ()  # OLD=NEW
    nvdisasm: str | None = None
    compiler_flags: Sequence[str] = ()
    jobs: int | None = None  # Every core, if None.
    rank: int | None = None
    progress: Progress = no_progress
    # The only -k pattern that will be asked for. In a large library, other functions may then be left unread.
    only: str | None = None
    # The -k pattern where others may follow. PTX that holds it is assembled even if the rest is too much.
    wanted: str | None = None
    source_roots: Sequence[Path] | None = None  # The only folders in which source may be read; None for any.
    may_compile: bool = True  # A compiler reads whatever the source includes, and is given the user's flags.
    group: int | None = None  # Of the kernels that `wanted` selects, show only this launch shape. 1 has most time.
    frame: str = "telling"  # The frame that inlined code counts under. See `parse_frame`.
