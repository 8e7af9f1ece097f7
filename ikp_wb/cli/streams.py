"""Standard streams that are closed or full, as a job's scheduler or a full disk leaves them."""

import io
import os
import sys
from contextlib import suppress
from typing import Any


class _Messages(io.FileIO):
    """Standard error. A warning that cannot be written must not change what a command did, or its exit code."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            if written := super().write(data):
                return written
        return len(data)


def steady_streams() -> None:
    """Stand in for a closed stream, so that no file takes its number. Writing to a closed stdout is still an error."""
    for number, mode in enumerate((os.O_RDONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(number)
        except OSError:
            os.open(os.devnull, mode)  # The lowest free number is this one.
    sys.stdin = sys.stdin or io.TextIOWrapper(io.FileIO(0, closefd=False), "utf-8")
    sys.stdout = sys.stdout or io.TextIOWrapper(io.FileIO(1, "w", closefd=False), "utf-8")
    if sys.stderr is sys.__stderr__:
        encoding = sys.stderr.encoding if sys.stderr else "utf-8"
        messages = io.BufferedWriter(_Messages(2, "w", closefd=False))
        sys.stderr = io.TextIOWrapper(messages, encoding, "backslashreplace", line_buffering=True)


def abandon_stdout() -> None:
    """After a failed write, keep Python from flushing it again at exit, which would replace the exit code."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
