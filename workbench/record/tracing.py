"""Tracing the addresses of one launch: building the tracer, and reading what it writes while the kernel runs."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.native.build import built, tracer_recipe
from ikp_wb.native.toolkit import find_nvbit, find_toolkit_program
from ikp_wb.workbench.analysis.code.access_sites import TRACED_OPCODES, site_of
from ikp_wb.workbench.errors import WorkbenchError
from ikp_wb.workbench.model.accesses import ACCESS, Site
from ikp_wb.workbench.record.gpu import find_driver
from ikp_wb.workbench.record.injection import INJECTION, nvbit_variables
from ikp_wb.workbench.support.cache_dir import cache_dir

CHUNK = 1 << 14  # Requests.
_PIPE_BYTES = 1 << 20
_END_OF_TRACE = 0xFFFFFFFF


class TraceError(WorkbenchError):
    """The launch could not be traced to its end."""


def tracer_variables(say: Callable[[str], None]) -> dict[str, str]:
    """Build the tracer if need be, and return the variables that load it into a process."""
    nvbit, driver = find_nvbit(), find_driver()
    recipe = tracer_recipe(find_toolkit_program("nvcc"), nvbit, driver.library, driver.sms)
    library = built(recipe, cache_dir() / "collectors", lambda: say("compiling the tracer, which is needed once"))
    return {**nvbit_variables(), INJECTION: str(library)}


class TracePipe:
    """Where the tracer writes the first launch of one kernel. Its process needs `variables`."""

    def __init__(self, kernel: str, blocks: int | None = None) -> None:
        """With `blocks`, only so many of the grid's first blocks are traced."""
        self._kernel = kernel
        self._cleanup = ExitStack()
        self._path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ikp-wb-")), "trace")
        os.mkfifo(self._path)
        settings = {"PIPE": self._path, "KERNEL": kernel, "OPCODES": " ".join(TRACED_OPCODES), "BLOCKS": blocks or ""}
        self.variables = {f"IKP_WB_TRACE_{name}": str(value) for name, value in settings.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._cleanup.close()

    def read(self, launch: Callable[[], object]) -> tuple[list[Site], Iterator[Any]]:
        """Call `launch` in a thread. Return the sites, and the chunks of the trace as they come."""
        pool = self._cleanup.enter_context(ThreadPoolExecutor(1))
        pipe = self._cleanup.enter_context(os.fdopen(os.open(self._path, os.O_RDONLY | os.O_NONBLOCK), "rb"))
        # While this end is open a read waits for the tracer, and once the launch has ended it never does.
        held_open = os.open(self._path, os.O_WRONLY)
        os.set_blocking(pipe.fileno(), True)
        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        launched = pool.submit(launch)
        launched.add_done_callback(lambda _: os.close(held_open))
        return _read_sites(pipe, self._kernel, launched), _read_chunks(pipe, launched)


def _read_sites(pipe: BinaryIO, kernel: str, launched: Future[object]) -> list[Site]:
    sites = []
    while (line := pipe.readline().decode()) != "\n":
        if not line or line.startswith("!"):
            launched.result()  # If the launch failed, its own error says more.
            reason = line[1:].strip() or "the tracer did not see the launch"
            raise TraceError(f"the launch could not be traced: {reason}", "`ikp-wb doctor` checks NVBit.")
        function, offset, operand, mnemonic = line.split()
        place = Offset(int(offset)) if function == kernel else None
        sites.append(site_of(mnemonic, int(operand), place, with_source=True))
    return sites


def _read_chunks(pipe: BinaryIO, launched: Future[object]) -> Iterator[Any]:
    record = np.dtype(ACCESS)
    while data := pipe.read(CHUNK * record.itemsize):
        chunk = np.frombuffer(data, record, len(data) // record.itemsize)
        if len(chunk) and chunk["site"][-1] == _END_OF_TRACE:
            yield chunk[:-1]
            return
        yield chunk
    launched.result()
    raise TraceError("the traced launch did not reach its end")
