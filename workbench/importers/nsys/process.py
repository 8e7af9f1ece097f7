"""One process's events, summed as a recording sums them. Memory grows with the kernels and ranges, not the launches."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from ikp_wb.workbench.importers.nsys.activities import Launch, Transfer, WholeGraph, Work, own_number
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.launches import LaunchGroup, LaunchShape
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.run import ProcessRun, RunKernel
from ikp_wb.workbench.model.times import (
    DeviceTime,
    HostRange,
    LaunchEvent,
    RangeEvent,
    RangeTime,
    Stretch,
    TransferEvent,
    Transfers,
)

_EVENTS_KEPT = 20_000  # For the timeline: the last ones.
_SIGNIFICANT_BITS = 8  # Of a time in a histogram, which is within 1%.

_Path = tuple[str, ...]


class _Times:
    def __init__(self) -> None:
        self._histogram: Counter[int] = Counter()
        self._total = self._least = self._most = 0

    def add(self, time: int) -> None:
        self._least = min(self._least, time) if self._histogram else time
        self._most = max(self._most, time)
        self._total += time
        dropped = max(time.bit_length() - _SIGNIFICANT_BITS, 0)
        self._histogram[time >> dropped << dropped] += 1

    def summed(self) -> Durations:
        return Durations(self._histogram.total(), self._total, self._least, self._most, dict(self._histogram))


@dataclass(slots=True)
class _Kernel:
    first: Launch
    by_shape: defaultdict[tuple[int, ...], _Times] = field(default_factory=lambda: defaultdict(_Times))
    launches_by_range: Counter[_Path] = field(default_factory=Counter)
    time_by_range: Counter[_Path] = field(default_factory=Counter)


@dataclass(slots=True)
class _Device:
    until: int  # When the work so far ends.
    busy_ns: int = 0
    gaps: _Times = field(default_factory=_Times)


class ProcessSums:
    """Takes the events in the order that they started."""

    def __init__(self) -> None:
        self.graphs = _Times()
        # Kernels of one name from different builds, as an autotuner's, differ in their resources or not at all.
        self._kernels: dict[tuple[str, int | None, int | None], _Kernel] = {}
        self._devices: dict[int, _Device] = {}
        self._transfers: defaultdict[tuple[int, str, bool], _Times] = defaultdict(_Times)
        self._bytes: Counter[tuple[int, str, bool]] = Counter()
        self._last: deque[tuple[Launch | Transfer, _Path]] = deque(maxlen=_EVENTS_KEPT)
        self._count = 0

    def add(self, event: Launch | Transfer | WholeGraph, ranges: _Path = ()) -> None:
        time = event.work.end - event.work.start
        if time < 0:
            raise ValueError("an event ends before it starts")
        self._occupy(event.work)
        if isinstance(event, WholeGraph):
            self.graphs.add(time)
            return
        self._count += 1
        self._last.append((event, ranges))
        if isinstance(event, Transfer):
            key = event.work.device, event.operation, event.pageable
            self._transfers[key].add(time)
            self._bytes[key] += event.bytes
            return
        identity = event.name, event.registers, event.shared_bytes
        kernel = self._kernels.get(identity) or self._kernels.setdefault(identity, _Kernel(event))
        kernel.by_shape[event.shape].add(time)
        if ranges:
            kernel.launches_by_range[ranges] += 1
            kernel.time_by_range[ranges] += time

    def _occupy(self, work: Work) -> None:
        device = self._devices.get(work.device) or self._devices.setdefault(work.device, _Device(work.start))
        if work.start > device.until:
            device.gaps.add(work.start - device.until)
        device.busy_ns += max(work.end - max(work.start, device.until), 0)
        device.until = max(device.until, work.end)

    def kernels(self, gpu_of: Callable[[int], Gpu | None]) -> Iterator[tuple[RunKernel, Launch]]:
        """Yield each kernel with its first launch."""
        for kernel in self._kernels.values():
            groups = [_group(shape, times.summed()) for shape, times in kernel.by_shape.items()]
            groups.sort(key=lambda group: -group.shape.launches)
            shapes = tuple(group.shape for group in groups)
            measured = Measurements(shapes=shapes, groups=tuple(groups), gpu=gpu_of(kernel.first.work.device))
            counts = kernel.launches_by_range
            ranges = tuple(RangeTime(path, counts[path], time) for path, time in kernel.time_by_range.most_common())
            name = kernel.first.name
            yield RunKernel(name, measured, ranges=ranges, collective="nccl" in name[:12]), kernel.first

    def run(
        self, kernels: Iterable[RunKernel], ranges: list[RangeEvent], rank: int | None, epoch_ns: int
    ) -> ProcessRun:
        by_path: defaultdict[_Path, _Times] = defaultdict(_Times)
        for event in ranges:
            by_path[event.path].add(event.end_ns - event.start_ns)
        return ProcessRun(
            tuple(kernels),
            rank,
            devices=tuple(DeviceTime(n, each.busy_ns, each.gaps.summed()) for n, each in sorted(self._devices.items())),
            transfers=tuple(
                Transfers(device, operation, self._bytes[device, operation, pageable], times.summed(), pageable)
                for (device, operation, pageable), times in self._transfers.items()
            ),
            ranges=tuple(HostRange(path, times.summed()) for path, times in by_path.items()),
            read_stretch=partial(self._stretch, ranges, epoch_ns),
        )

    def _stretch(self, ranges: list[RangeEvent], epoch_ns: int) -> Stretch:
        launches, transfers = [], []
        for event, path in self._last:
            where = epoch_ns + event.work.start, epoch_ns + event.work.end, event.work.device, event.work.stream
            if isinstance(event, Transfer):
                transfers.append(TransferEvent(*where, event.operation, event.bytes))
            else:
                shape, route = _group(event.shape, Durations()).shape, "graph" if event.in_graph else "direct"
                launches.append(LaunchEvent(*where, event.name, None, route, shape.grid, shape.block, range=path))
        left_out = self._count - len(self._last)
        since = self._last[0][0].work.start if left_out else 0
        shown = sorted((each for each in ranges if each.end_ns >= since), key=lambda each: each.start_ns)[
            -_EVENTS_KEPT:
        ]
        moved = (RangeEvent(epoch_ns + e.start_ns, epoch_ns + e.end_ns, own_number(e.thread), e.path) for e in shown)
        return Stretch(tuple(launches), tuple(transfers), tuple(moved), left_out)


def _group(shape: tuple[int, ...], durations: Durations) -> LaunchGroup:
    gx, gy, gz, bx, by, bz, shared = map(int, shape)
    return LaunchGroup(LaunchShape((gx, gy, gz), (bx, by, bz), shared, durations.count), durations)
