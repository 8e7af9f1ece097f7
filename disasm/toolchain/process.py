"""Running one of NVIDIA's tools under a time limit."""

import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ikp_wb.disasm.errors import OverrunError, ToolError


def find_program(name: str) -> Iterator[Path]:
    """Yield the program on PATH, then in the toolkit that CUDA_HOME or CUDA_PATH names."""
    homes = filter(None, map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")))
    for folders in (None, *(Path(home, "bin") for home in homes)):
        if found := shutil.which(name, path=folders):
            yield Path(found).absolute()


def run_tool(command: Sequence[str], seconds: float, subject: str) -> subprocess.CompletedProcess[bytes]:
    """Return what a tool printed and its exit status. Failing to start, crashing and overrunning are errors."""
    name, seconds = Path(command[0]).name, _time_limit(seconds)
    try:
        # In a group of its own, so that stopping nvcc also stops the compilers that it started.
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, process_group=0
        )
    except OSError as error:
        raise ToolError(f"{command[0]} could not be run: {error.strerror}") from error
    with process:
        try:
            output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            hint = "The file may be damaged. If the machine is only slow, IKP_WB_TIMEOUT sets the limit in seconds."
            raise OverrunError(f"{name} took over {seconds:.0f} s on {subject}", hint) from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode < 0:
        raise ToolError(f"{name} crashed on {subject}: {signal.strsignal(-process.returncode)}")
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _time_limit(default: float) -> float:
    """Return the seconds that IKP_WB_TIMEOUT allows one run of a tool, or `default`."""
    if not (chosen := os.environ.get("IKP_WB_TIMEOUT")):
        return default
    with suppress(ValueError):
        if 0 < float(chosen) < 1e6:
            return float(chosen)
    raise ToolError(f"IKP_WB_TIMEOUT is '{chosen}'", "Set it to a number of seconds.")
