"""Where a run's time went: sums over all of it, and a bounded stretch of single events.

A recording stores these as they are, so their field names are keys of the file and must stay.
"""

from dataclasses import dataclass
from typing import Annotated

import msgspec

from ikp_wb.workbench.model.durations import Durations

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]  # Checked when a file is read.

_ALL_BUT = 0.995  # A share that is shown as 100%.


@dataclass(frozen=True, slots=True)
class Site:
    """Where the program launched a kernel: the innermost frame that is the user's own."""

    language: str  # "python" or "native".
    function: str | None  # Mangled, if it is C++.
    file: str | None  # The source file; where there is no line, the executable or library.
    line: Count | None = None


@dataclass(frozen=True, slots=True)
class SiteTime:
    """A site's part of a launch group. Sites are sampled, so `launches` and `total_ns` are estimates."""

    site: Site
    sampled: Count  # The launches whose stack was taken.
    launches: Count
    total_ns: Count
    via: Site | None = None  # The line of an installed package, such as a model's, through which the site launched.


@dataclass(frozen=True, slots=True)
class RangeTime:
    """The timed launches of a group that were made in one NVTX range, and in none deeper."""

    path: tuple[str, ...]  # The open ranges' names, outermost first.
    launches: Count
    total_ns: Count


@dataclass(frozen=True, slots=True)
class HostRange:
    """An NVTX range, and how long the host spent in it each time."""

    path: tuple[str, ...]
    durations: Durations


@dataclass(frozen=True, slots=True)
class Transfers:
    """The copies of one direction, or the memsets, on one device."""

    device: Count
    operation: str  # "host to device", "device to host", "device to device", "peer to peer", "host to host", "memset".
    bytes: Count
    durations: Durations
    pageable: bool = False  # The host's memory was not pinned.


@dataclass(frozen=True, slots=True)
class DeviceTime:
    """How one GPU spent the observed time, from its first work to its last. The collector's pauses are left out."""

    device: Count
    busy_ns: Count  # At least one kernel, copy or memset was running.
    gaps: Durations  # Nothing was. A few long gaps are the program's start-up or I/O; many short ones, a slow host.

    @property
    def idle_ns(self) -> int:
        return self.gaps.total_ns


@dataclass(frozen=True, slots=True)
class Observation:
    """How much of a process's run was observed. Launches, times and samples are all of that part alone."""

    elapsed_ns: Count  # Wall time from the first launch; with --range or cudaProfilerStart, of those parts only.
    observed_ns: Count  # Less than that if the run was long, and so was observed in windows.
    windows: Count = 1
    pauses: Count = 0  # Times that the GPU was waited for, to count or time a launch.
    paused_ns: Count = 0  # Not in `elapsed_ns`.
    limited_by: str | None = None  # "range", "cudaProfilerStart" or "api", if only a part of the run was asked for.
    lost: Count = 0  # Launches and copies that CUPTI gave no time for.
    skimmed: Count = 0  # Launches that were timed with no callback, and so could not be counted or give a site.
    unsampled: Count = 0  # Launches that ran while a host-bound run had enough samples, and so no sampler.
    detached: Count = 0  # The rests between windows for which CUPTI was ended and started again.

    @property
    def is_in_windows(self) -> bool:
        """Whether some was passed over. A run may end before its first window."""
        return self.share < _ALL_BUT

    @property
    def share(self) -> float:
        return min(self.observed_ns / self.elapsed_ns, 1.0) if self.elapsed_ns else 1.0


@dataclass(frozen=True, slots=True)
class LaunchEvent:
    start_ns: Count  # As all times of a stretch: since the epoch, on the host's clock.
    end_ns: Count
    device: Count
    stream: Count
    function: str
    cubin: str | None
    route: str  # A counted or timed launch is here too, though it is slower and is in no statistic.
    grid: tuple[Count, Count, Count]
    block: tuple[Count, Count, Count]
    ordinal: Count | None = None  # Among its kernel's launches, from 1, as a timeline's `launch`. None in a graph.
    range: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class TransferEvent:
    start_ns: Count
    end_ns: Count
    device: Count
    stream: Count
    operation: str
    bytes: Count


@dataclass(frozen=True, slots=True)
class RangeEvent:
    start_ns: Count
    end_ns: Count
    thread: Count
    path: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Stretch:
    """A process's last events, in order of starting, and every launch whose regions were timed."""

    launches: tuple[LaunchEvent, ...] = ()
    transfers: tuple[TransferEvent, ...] = ()
    ranges: tuple[RangeEvent, ...] = ()
    left_out: Count = 0  # Earlier events, which are only in the sums.
