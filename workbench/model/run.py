"""A whole run on the GPU: every kernel, with or without its code, and the time between them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct

from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.times import DeviceTime, HostRange, Observation, RangeTime, SiteTime, Stretch, Transfers


class RunKernel(Struct, frozen=True):
    name: str
    measured: Measurements  # Its `launch_groups` hold the times.
    cubin: str | None = None  # The SHA-256 of the code that ran, where that is known.
    sites: tuple[SiteTime, ...] = ()
    ranges: tuple[RangeTime, ...] = ()
    collective: bool = False  # Its time includes waiting for other ranks.


@dataclass(frozen=True, slots=True)
class ProcessRun:
    kernels: tuple[RunKernel, ...]
    rank: int | None = None
    observation: Observation | None = None
    devices: tuple[DeviceTime, ...] = ()  # Empty where launches have no clock times, so idle time is not known.
    transfers: tuple[Transfers, ...] = ()
    ranges: tuple[HostRange, ...] = ()
    # Single events are many, and stay in the file until a view calls this.
    read_stretch: Callable[[], Stretch] | None = field(default=None, compare=False)


class Run(Struct, frozen=True):
    tool: str  # "ikp-wb", "Nsight Systems", ...
    processes: tuple[ProcessRun, ...]  # Those that ran kernels.
    is_whole: bool = True  # False for chosen launches, as in a report of Nsight Compute.
