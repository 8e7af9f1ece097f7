"""Running the user's command as a shell would, and outliving it."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from ikp_wb.workbench.errors import UsageError

_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_ENDING = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP)
# Batch systems warn a job with these, and it goes on.
_PASSED_ON = (*_ENDING, signal.SIGUSR1, signal.SIGUSR2)


@dataclass(frozen=True, slots=True)
class Ended:
    status: int  # As a shell reports it.
    signal: int | None
    interrupted: bool


def require_program(name: str) -> None:
    if shutil.which(name):
        return
    if os.path.lexists(name):
        hint = "Make it executable, or name its interpreter first" if os.sep in name else f"Did you mean ./{name}?"
        raise UsageError(f"{name} cannot be run", hint)
    raise UsageError(f"{name}: command not found")


def run_child(
    command: Sequence[str], environment: Mapping[str, str], meanwhile: Callable[[], object] = lambda: None
) -> Ended:
    """Run the command on our terminal and descriptors. Signals that are sent to us go to it, and we stay."""
    received: list[int] = []
    child: subprocess.Popen[bytes] | None = None

    def pass_on(number: int, _frame: FrameType | None) -> None:
        received.append(number)
        # The terminal has sent Ctrl-C to the child too, and a second one would cut its clean-up short.
        if child and not (number in _FROM_KEYBOARD and _in_foreground()):
            child.send_signal(number)

    with signals_handled(pass_on):
        # An MPI launcher hands each rank an open descriptor.
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise UsageError(f"{command[0]} cannot be run: {error.strerror}", "Check its #! line") from error
        for number in received:
            child.send_signal(number)
        meanwhile()
        status = child.wait()
    interrupted = any(number in _ENDING for number in received)
    return Ended(128 - status, -status, interrupted) if status < 0 else Ended(status, None, interrupted)


@contextmanager
def signals_handled(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    # One that is ignored, as under nohup, stays so: the child inherits that.
    before = {n: signal.signal(n, handler) for n in _PASSED_ON if signal.getsignal(n) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def _in_foreground() -> bool:
    try:
        terminal = os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY)
    except OSError:
        return False
    try:
        return os.tcgetpgrp(terminal) == os.getpgrp()
    finally:
        os.close(terminal)
