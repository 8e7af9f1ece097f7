"""What a recording holds. The field names are the keys of the file; see docs/reference/recording-format.md."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.times import DeviceTime, HostRange, Observation, RangeTime, SiteTime, Stretch, Transfers
from ikp_wb.workbench.recording.decode import Count

FORMAT = 2

# How a launch came about, unless it is "direct". One that is timed had the markers of its regions switched on.
COUNTED, GRAPH, TIMED = "counted", "graph", "timed"


@dataclass(frozen=True, slots=True)
class Device:
    index: Count
    name: str
    driver_cuda: Count  # The newest CUDA that the driver runs: 13000 is 13.0.
    sm: Count  # Compute capability: 90 is 9.0.
    sm_count: Count
    clock_khz: Count
    memory_clock_khz: Count
    memory_bus_bits: Count
    l2_bytes: Count
    threads_per_sm: Count
    registers_per_sm: Count
    shared_bytes_per_sm: Count


@dataclass(frozen=True, slots=True)
class Problem:
    """Why a part of the collection stopped, or never began."""

    part: str
    code: str  # The vendor's name for the error, or one of ours.
    detail: str


@dataclass(frozen=True, slots=True)
class Sampling:
    """PC sampling of one device. Samples that were taken at a shorter period have been thinned to this one."""

    device: Count
    period_cycles: Count
    taken: Count = 0
    dropped: Count = 0
    elsewhere: Count = 0  # In code that is not the program's, such as the patched copy of a counted launch.
    overflows: Count = 0  # Times that a buffer filled, losing an unknown number.


@dataclass(frozen=True, slots=True)
class Launches:
    route: str
    grid: tuple[Count, Count, Count]
    block: tuple[Count, Count, Count]
    shared_bytes: Count
    count: Count
    unsampled: bool = False  # They were not counted, and their context had no sampler then.


@dataclass(frozen=True, slots=True)
class Replay:
    """How a launch group's samples and counters were taken: on one captured launch, in a process of its own."""

    cache: str  # "cold" or "warm".
    sampled_launches: Count = 0
    period_cycles: Count | None = None
    durations: Durations = field(default_factory=Durations)
    caveats: tuple[str, ...] = ()  # Where its output was not the captured one.


@dataclass(frozen=True, slots=True)
class LaunchGroup:
    """A kernel's launches of one shape, and what was measured of them alone.

    A callee has a group for each shape that it was counted under, with no launches of its own.
    """

    grid: tuple[Count, Count, Count]
    block: tuple[Count, Count, Count]
    shared_bytes: Count  # Dynamic.
    launches: Count = 0  # All that were observed, by any route.
    durations: Durations = field(default_factory=Durations)  # Of those that were neither counted nor timed.
    # Of counted and timed launches, which run slower. They bound the time of a kernel that had no other launch.
    slowed: Durations = field(default_factory=Durations)
    unobserved_ns: Count = 0  # An estimate of its time between the windows in which a long run was observed.
    mixed: bool = False  # The kernel had too many shapes, and these are all the rest; the shape is one of theirs.
    counted_launches: Count = 0
    counts: Mapping[str, Mapping[Count, Count]] = field(default_factory=dict)  # Summed over the counted launches.
    # A sample names no launch, so this is None unless the group was sampled by itself, as in a replay.
    stalls: Mapping[Count, Mapping[str, Count]] | None = None
    counters: Mapping[str, float] = field(default_factory=dict)  # A replay's hardware counters, by CUPTI's names.
    replay: Replay | None = None
    ranges: tuple[RangeTime, ...] = ()  # Launches outside every range are not listed.
    sites: tuple[SiteTime, ...] = ()


@dataclass(frozen=True, slots=True)
class RecordedFunction:
    name: str
    cubin: str | None  # None if the collector could not tell which cubin it is in.
    launches: tuple[Launches, ...] = ()
    selected: bool = True
    collective: bool = False
    counted_launches: Count = 0  # For a callee: the counted launches in which it ran.
    counts: Mapping[str, Mapping[Count, Count]] = field(default_factory=dict)  # By metric, then offset.
    region_hits: Mapping[Count, Mapping[Count, Count]] = field(default_factory=dict)  # By offset, then region.
    stalls: Mapping[Count, Mapping[str, Count]] | None = None  # By offset, then reason. None where it was not sampled.
    groups: tuple[LaunchGroup, ...] = ()  # By time. Format 1 has none.

    def launch_count(self, *routes: str) -> int:
        return sum(launches.count for launches in self.launches if not routes or launches.route in routes)


@dataclass(frozen=True, slots=True)
class Attachment:
    """A spool record of a kind that another module reads, such as per-warp times."""

    kind: str
    fields: Mapping[str, Any]
    payload: bytes = b""
    function: str | None = None
    cubin: str | None = None
    device: Device | None = None
    rank: Count | None = None


@dataclass(frozen=True, slots=True)
class Process:
    collector: str
    library: str | None  # The version of CUPTI or NVBit.
    pid: Count | None
    rank: Count | None
    complete: bool  # It wrote its last record.
    devices: tuple[Device, ...] = ()
    sampling: tuple[Sampling, ...] = ()
    problems: tuple[Problem, ...] = ()
    functions: tuple[RecordedFunction, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    observation: Observation | None = None  # None in format 1.
    device_times: tuple[DeviceTime, ...] = ()
    transfers: tuple[Transfers, ...] = ()
    ranges: tuple[HostRange, ...] = ()


@dataclass(frozen=True, slots=True)
class Run:
    """What `record` itself knows."""

    version: str
    command: tuple[str, ...]
    counts: str
    launches: Count
    kernel: str | None
    driver: str | None
    exit_status: Count | None = None  # As a shell reports it; None while the command runs.
    signal: Count | None = None  # The one that ended the command.
    interrupted: bool = False
    range: str | None = None  # --range.


@dataclass(frozen=True, slots=True)
class StoredStretch:
    """A process's single events, which stay in the file until `read` is called."""

    pid: Count | None
    rank: Count | None
    read: Callable[[], Stretch] = field(compare=False)


@dataclass(frozen=True, slots=True)
class Recording:
    run: Run | None  # None for a spool file by itself.
    processes: tuple[Process, ...]
    cubins: Mapping[str, bytes]  # By SHA-256.
    sources: Mapping[str, bytes] = field(default_factory=dict)
    stretches: tuple[StoredStretch, ...] = ()

    @property
    def partial(self) -> bool:
        """Whether the program was cut short, or a process ended before it had written everything."""
        cut_short = self.run and (self.run.interrupted or self.run.exit_status is None or self.run.signal)
        return bool(cut_short) or not all(process.complete for process in self.processes)

    @property
    def ran_kernels(self) -> bool:
        return any(process.functions for process in self.processes)
