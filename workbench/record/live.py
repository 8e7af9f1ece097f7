"""Recording stretches of the current process, as a notebook does, any number of times."""

import atexit
import ctypes
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.record.gpu import Driver, driver_version, has_context
from ikp_wb.workbench.record.injection import INJECTION, injection
from ikp_wb.workbench.record.ranks import output_for
from ikp_wb.workbench.record.request import Request
from ikp_wb.workbench.record.run import Outcome, gathered, pack, run_of

_CAPTURING = "cannot {} recording while a stream is capturing a graph, or after the collector has failed"


@dataclass(slots=True)
class Result:
    outcome: Outcome | None = None  # Set once the stretch has ended.


@dataclass(frozen=True, slots=True)
class _Armed:
    request: Request
    folder: Path
    collector: ctypes.CDLL
    pid: int


_armed: _Armed | None = None
_recording = threading.Lock()


def arm(kernel: str | None = None, period: int | None = None) -> None:
    """Load the collector. It must see the code that CUDA loads, so this comes before the first use of a GPU."""
    armed = _armed or _load(Request(tuple(sys.argv), kernel=kernel, period=period, settings={"BY_API": "1"}))
    if (kernel or period) and (kernel, period) != (armed.request.kernel, armed.request.period):
        raise UsageError("recording is already armed, with other options", "Restart Python to change them")


@contextmanager
def recording(path: Path, *, embed_source: bool = False) -> Iterator[Result]:
    """Record what runs inside the block to `path`, replacing any file there. Both ends wait for the GPU."""
    arm()
    assert _armed is not None
    if _armed.pid != os.getpid():
        raise UsageError("a forked process cannot record itself", "Start it with the 'spawn' method")
    request, output = replace(_armed.request, embed_source=embed_source), output_for(path, force=True)
    if not _recording.acquire(blocking=False):
        raise UsageError("this process is already being recorded", "Recordings cannot be nested")
    try:
        if not _armed.collector.ikp_wb_start():
            raise UsageError(_CAPTURING.format("begin"))
        result = Result()
        try:
            yield result
        finally:
            stopped = _armed.collector.ikp_wb_stop()
        if not stopped:
            raise UsageError(_CAPTURING.format("end"))
        so_far = gathered(_armed.folder, replace(run_of(request), exit_status=0))
        # The process goes on, but has written all of this stretch.
        whole = replace(so_far, processes=tuple(replace(each, complete=True) for each in so_far.processes))
        result.outcome = pack(request, whole, _armed.folder, output)
    finally:
        _recording.release()


def _load(request: Request) -> _Armed:
    global _armed
    if has_context():
        raise UsageError(
            "it is too late to record: this process has already used a GPU",
            "Call ikp_wb.arm() before anything else does; in a notebook, restart the kernel first",
        )
    folder, pid = Path(tempfile.mkdtemp(prefix="ikp-wb-")), os.getpid()

    @atexit.register
    def remove_spool() -> None:
        if os.getpid() == pid:
            shutil.rmtree(folder, ignore_errors=True)

    driver = Driver(driver_version(), Path(), ())  # Asking for its GPUs would start CUDA.
    variables = injection(request, driver, folder, lambda note: print(f"ikp-wb: {note}", file=sys.stderr))
    # The driver is not asked to load it, or it would do so in this process's children too.
    library = variables.pop(INJECTION)
    os.environ.update(variables, IKP_WB_SPOOL=str(folder))
    _armed = _Armed(request, folder, ctypes.CDLL(library), pid)
    _armed.collector.InitializeInjection()
    return _armed
