"""The rank that a launcher gave this process, and the name of its recording."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.recording.files import RANK_MARK

# Innermost launcher first: torchrun may run under srun. native/common/process.cpp has the same list.
RANK_VARIABLES = (
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
)


def own_rank() -> int | None:
    values = (os.environ.get(name, "") for name in RANK_VARIABLES)
    return next((int(value) for value in values if value.isascii() and value.isdigit()), None)


@dataclass(frozen=True, slots=True)
class Output:
    path: Path
    replaces: tuple[int, int] | None  # The inode and time of the file that --force was given for.

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Yield whether the file there may be replaced: not if another rank has written it since this one began."""
        with ExitStack() as stack:
            # Where a file system has no locks, two ranks that end at once can still meet.
            with suppress(OSError):
                fcntl.flock(stack.enter_context(self.path.open("r+b")), fcntl.LOCK_EX)
            yield self.replaces is not None and _identity(self.path) == self.replaces


def _identity(path: Path) -> tuple[int, int] | None:
    with suppress(FileNotFoundError):
        status = path.lstat()
        return status.st_ino, status.st_mtime_ns
    return None


def output_for(pattern: Path, *, force: bool) -> Output:
    """Return where this rank's recording goes, having made sure that it can, before any time is spent on the run."""
    path = pattern.with_name(pattern.name.replace(RANK_MARK, str(own_rank() or 0))) if pattern.name else pattern
    if path.exists() and not path.is_file():
        raise UsageError(f"-o {path} is not a file", "Name one, such as run.ikp")
    if os.path.lexists(path) and not force:
        each_rank = "" if own_rank() is None else f", with {RANK_MARK} in it for the rank"
        raise UsageError(f"{path} exists", f"Pass --force to replace it, or give -o another name{each_rank}")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK | os.X_OK):
        raise UsageError(f"cannot write {path}: the folder is not writable", "Choose another with -o")
    return Output(path, _identity(path))


def written_meanwhile(path: Path) -> UsageError:
    return UsageError(f"{path} exists now", "Pass --force, or give -o another name")
