"""Recording a stretch of the current process."""

import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ikp_wb.target import PathLike, Target
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.record import live

_STILL_RECORDING = UsageError("this stretch is still being recorded", "Use it after its `with` block.")


class Run(Target):
    """What `record` gives: once its block has ended, a `Target` like any other."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._unusable: UsageError | None = _STILL_RECORDING

    def __getattr__(self, name: str) -> Any:
        """Until it is opened, it has none of a target's state."""
        if self._unusable and name in ("_program", "_by_entry", "_reported", "functions"):
            raise UsageError(str(self._unusable), self._unusable.hint)
        raise AttributeError(f"'Run' object has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<ikp_wb.Run: {self._unusable}>" if self._unusable else super().__repr__()

    def _repr_html_(self) -> str | None:
        return None if self._unusable else super()._repr_html_()

    def save(self, path: PathLike) -> Path:
        """Copy the recording to a file that `ikp-wb analyze` and `ikp_wb.open` take."""
        return Path(shutil.copyfile(self._program.path, path))

    def _open(self) -> None:
        if self._path.exists():
            super().__init__(open_program(self._path))
            self._unusable = None
        else:
            self._unusable = UsageError("no kernel ran in this stretch", "Launch the work inside the `with` block.")
            warnings.warn(f"ikp_wb.record: {self._unusable}", stacklevel=4)


def arm(*, kernel: str | None = None, period: int | None = None) -> None:
    """Load the collector into this process. Call it before the first use of the GPU, if `record` comes after that."""
    live.arm(kernel=kernel, period=period)


@contextmanager
def record(*, embed_source: bool = False) -> Iterator[Run]:
    """Record the kernels that this process launches in a `with` block."""
    folder = tempfile.mkdtemp(prefix="ikp-wb-")
    run = Run(Path(folder, "run.ikp"))
    weakref.finalize(run, shutil.rmtree, folder, ignore_errors=True)
    try:
        with live.recording(run._path, embed_source=embed_source):
            yield run
    except BaseException as error:
        run._unusable = UsageError(f"this stretch ended in {type(error).__name__}")
        raise
    run._open()
