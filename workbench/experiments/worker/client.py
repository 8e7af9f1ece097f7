"""Starting a replay's process, calling it under a time limit, and ending it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self

from ikp_wb.workbench.errors import MissingExtraError
from ikp_wb.workbench.experiments.worker.protocol import DriverError

SECONDS = 600.0  # For a call that runs no code that is new.
_SECONDS_TO_END = 60


class Worker:
    """The methods that `call` takes are those of `Bench`, and `start` and `load` in `__main__`.

    It touches no GPU before `start`, so one can be made early, to import while other work goes on.
    """

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        if not (find_spec("cuda") and find_spec("cuda.bindings")):
            raise MissingExtraError("A replay", "gpu")
        self._environment = environment
        self._connection, theirs = Pipe()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        package_folder = str(Path(__file__).parents[__name__.count(".")])
        search = os.pathsep.join(dict.fromkeys([*filter(None, sys.path), package_folder]))
        variables = {**os.environ, "PYTHONPATH": search, "OPENBLAS_NUM_THREADS": "1", **(environment or {})}
        if os.environ.get("IKP_WB_DEBUG"):
            variables["PYTHONFAULTHANDLER"] = "1"
        with theirs:
            # -P keeps the user's folder, where any file may be called numpy.py, off the path. In a session of its
            # own it gets no Ctrl-C, and is ended from here. A kernel's printf would spoil our output.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __package__, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                env=variables,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.kill()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    @property
    def has_crashed(self) -> bool:
        """Whether a signal has ended it, other than the one that `kill` sends."""
        status = self._process.poll()
        return status is not None and status < 0 and status != -signal.SIGKILL

    def successor(self) -> "Worker":
        """End this process, and return another like it."""
        self.kill()
        return Worker(self._environment)

    def call(self, method: str, *arguments: object, seconds: float = SECONDS) -> Any:
        """Return what the method does. After a DriverError the process has been ended."""
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(seconds):
                self.kill()
                raise DriverError(f"it did not end within {seconds:.0f} s, and was stopped")
            result, failure = self._connection.recv()
        except (EOFError, OSError) as error:
            raise DriverError(self._last_words(method)) from error
        if failure is None:
            return result
        kind, message, hint = failure
        if kind is DriverError:
            self.kill()
        raise kind(message, hint)

    def finish(self) -> None:
        """Let the process end by itself, so that a collector in it writes what it has."""
        with suppress(OSError, subprocess.TimeoutExpired):
            self._connection.send(None)
            self._process.wait(_SECONDS_TO_END)
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()
        self._errors.close()

    def _last_words(self, method: str) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        said = ""
        if not self._errors.closed:
            self._errors.seek(0)
            said = self._errors.read().decode(errors="replace").strip()
        self.kill()
        status = self._process.returncode
        ending = signal.strsignal(-status) if status < 0 else f"status {status}"
        shown = said if os.environ.get("IKP_WB_DEBUG") else said.rpartition("\n")[2]
        return f"the replay's process ended in its step `{method}` ({ending})" + (f": {shown}" if shown else "")
