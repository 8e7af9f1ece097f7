"""What passes between a replay's process and the one that drives it. Neither end needs the driver to import this."""

from dataclasses import dataclass

from ikp_wb.workbench.captures.model import CaptureError, Launch


class DriverError(CaptureError):
    """The driver refused a call, a kernel faulted or hung, or the process died. That process is of no more use."""


class CountersError(CaptureError):
    """The hardware counters cannot be read. All else still works."""


@dataclass(frozen=True, slots=True)
class Code:
    """A build of the kernel, and how to launch it."""

    cubin: bytes
    kernel: str
    launch: Launch
