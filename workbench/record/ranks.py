"""The rank that a launcher gave this process, and the name of its recording."""

import os
from pathlib import Path

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.recording.files import RANK_MARK

# Innermost launcher first: torchrun may run under srun. native/common/process.cpp has the same list.
RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


def own_rank() -> int | None:
    values = (os.environ.get(name, "") for name in RANK_VARIABLES)
    return next((int(value) for value in values if value.isascii() and value.isdigit()), None)


def output_path(pattern: Path, *, force: bool) -> Path:
    """Return where this rank's recording goes, having made sure that it can, before any time is spent on the run."""
    path = pattern.with_name(pattern.name.replace(RANK_MARK, str(own_rank() or 0))) if pattern.name else pattern
    if path.exists() and not path.is_file():
        raise UsageError(f"-o {path} is not a file", "Name one, such as run.ikp")
    if os.path.lexists(path) and not force:
        raise already_there(path)
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write {path}: the folder is not writable", "Choose another with -o")
    return path


def already_there(path: Path, aside: str = "") -> UsageError:
    each_rank = "" if own_rank() is None else f", with {RANK_MARK} in it for the rank"
    return UsageError(f"{path} exists{aside}", f"Pass --force to replace it, or give -o another name{each_rank}")
