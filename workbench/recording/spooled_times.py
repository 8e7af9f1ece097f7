"""The records of a spool that tell where the GPU's time went, summed as they are read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any

from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.times import DeviceTime, HostRange, Observation, RangeTime, Site, SiteTime, Transfers
from ikp_wb.workbench.recording.decode import Count, decode
from ikp_wb.workbench.recording.model import LaunchGroup
from ikp_wb.workbench.recording.sums import add_ranges, add_sites

Fields = dict[str, Any]
Paths = Mapping[int, tuple[str, ...]]  # The names of nested NVTX ranges, by the number that the spool gives them.
SiteOf = Callable[[int], tuple[Site, Site | None] | None]  # A stack's site and its `via`, by the stack's number.

# A launch that is timed by itself reads about 1.6 us longer. Where that shows, the other launches speak for it.
_SHORT_NS = 32_000
_ENOUGH_LAUNCHES = 10


@dataclass(slots=True)
class _Durations:
    """Durations that grow in place, since a long run adds to each of them a thousand times."""

    sums: Durations = field(default_factory=Durations)  # Without the histogram.
    histogram: Counter[int] = field(default_factory=Counter)

    def add(self, record: Fields) -> "_Durations":
        pairs = decode(tuple[Count, ...], record["histogram"])
        self.sums += decode(Durations, record | {"histogram": {}})
        self.histogram.update(dict(zip(pairs[::2], pairs[1::2], strict=True)))
        return self

    def total(self) -> Durations:
        return replace(self.sums, histogram=dict(sorted(self.histogram.items())))


@dataclass(slots=True)
class _Shares:
    """How a group's time divides among ranges or stacks, by their numbers."""

    sampled: Counter[int] = field(default_factory=Counter)
    launches: Counter[int] = field(default_factory=Counter)
    ns: Counter[int] = field(default_factory=Counter)

    def add(self, rows: Sequence[int]) -> None:
        for number, sampled, launches, ns in zip(rows[::4], rows[1::4], rows[2::4], rows[3::4], strict=True):
            self.sampled[number] += sampled
            self.launches[number] += launches
            self.ns[number] += ns


@dataclass(slots=True)
class _GroupTimes:
    plain: _Durations = field(default_factory=_Durations)
    serial: _Durations = field(default_factory=_Durations)
    slowed: _Durations = field(default_factory=_Durations)
    ranges: _Shares = field(default_factory=_Shares)
    stacks: _Shares = field(default_factory=_Shares)
    in_windows_ns: int = 0


@dataclass(frozen=True, slots=True)
class _TransferKind:
    device: Count
    operation: str
    pageable: bool


class SpooledTimes:
    """The method `_on_KIND` takes the records of that kind."""

    def __init__(self) -> None:
        self._groups: defaultdict[int, _GroupTimes] = defaultdict(_GroupTimes)
        self._transfers: defaultdict[_TransferKind, _Durations] = defaultdict(_Durations)
        self._bytes: Counter[_TransferKind] = Counter()
        self._devices: dict[int, DeviceTime] = {}
        self._ranges: defaultdict[int, _Durations] = defaultdict(_Durations)
        self._observed: Observation | None = None
        self._before_windows: Observation | None = None
        self._lost = self._skimmed = 0

    def _on_durations(self, record: Fields) -> None:
        self._observed_in(record).plain.add(record)

    def _on_serial(self, record: Fields) -> None:
        self._observed_in(record).serial.add(record)

    def _observed_in(self, record: Fields) -> _GroupTimes:
        group = self._groups[record["group"]]
        if self._before_windows:
            group.in_windows_ns += decode(Count, record["total_ns"])
        return group

    def _on_shares(self, record: Fields) -> None:
        group = self._groups[record["group"]]
        group.ranges.add(decode(tuple[Count, ...], record["ranges"]))
        group.stacks.add(decode(tuple[Count, ...], record["stacks"]))

    def _on_slowed(self, record: Fields) -> None:
        self._groups[record["group"]].slowed.add(record)

    def _on_transfers(self, record: Fields) -> None:
        kind = decode(_TransferKind, record)
        self._transfers[kind].add(record)
        self._bytes[kind] += decode(Count, record["bytes"])

    def _on_busy(self, record: Fields) -> None:
        time = replace(decode(DeviceTime, record | {"gaps": {}}), gaps=_Durations().add(record).total())
        self._devices[time.device] = time

    def _on_range_durations(self, record: Fields) -> None:
        self._ranges[record["range"]].add(record)

    def _on_observed(self, record: Fields) -> None:
        self._observed = decode(Observation, record)

    def _on_windows(self, _record: Fields) -> None:
        self._before_windows = self._observed

    def _on_lost(self, record: Fields) -> None:
        self._lost += decode(Count, record["count"])

    def _on_skimmed(self, record: Fields) -> None:
        self._skimmed += decode(Count, record["count"])

    def observation(self, unsampled: int) -> Observation | None:
        return self._observed and replace(self._observed, lost=self._lost, skimmed=self._skimmed, unsampled=unsampled)

    def device_times(self) -> tuple[DeviceTime, ...]:
        return tuple(self._devices.values())

    def transfers(self) -> tuple[Transfers, ...]:
        sums = [
            Transfers(kind.device, kind.operation, self._bytes[kind], durations.total(), kind.pageable)
            for kind, durations in self._transfers.items()
        ]
        return tuple(sorted(sums, key=lambda each: -each.durations.total_ns))

    def host_ranges(self, paths: Paths) -> tuple[HostRange, ...]:
        return tuple(HostRange(paths[at], each.total()) for at, each in self._ranges.items() if at in paths)

    def timed(self, number: int, group: LaunchGroup, paths: Paths, site_of: SiteOf) -> LaunchGroup:
        """Return the group with its times."""
        times = self._groups[number]
        plain, serial, ranges = times.plain.total(), times.serial.total(), times.ranges
        both = plain + serial
        is_short = serial.total_ns < serial.count * _SHORT_NS
        durations = plain if is_short and plain.count >= _ENOUGH_LAUNCHES else both
        # The ranges divide all the launches, so they shrink with those that are kept.
        launches, ns = durations.count / (both.count or 1), durations.total_ns / (both.total_ns or 1)
        return replace(
            group,
            durations=durations,
            slowed=times.slowed.total(),
            unobserved_ns=round(times.in_windows_ns * self._unobserved_per_window()),
            ranges=add_ranges(
                RangeTime(paths[at], ceil(ranges.launches[at] * launches), round(ranges.ns[at] * ns))
                for at in ranges.ns
                if at in paths
            ),
            sites=_sites(times.stacks, durations, site_of),
        )

    def _unobserved_per_window(self) -> float:
        """Return how much time was passed over for each unit that was observed, once the run was seen in windows."""
        if not (self._observed and self._before_windows):
            return 0
        in_windows_ns = self._observed.observed_ns - self._before_windows.observed_ns
        return (self._observed.elapsed_ns - self._observed.observed_ns) / in_windows_ns if in_windows_ns > 0 else 0


def _sites(stacks: _Shares, whole: Durations, site_of: SiteOf) -> tuple[SiteTime, ...]:
    """Divide a group's launches and time as its sampled launches divide them, so that the parts add up."""
    launches, ns = stacks.launches.total() or 1, stacks.ns.total() or 1
    return add_sites(
        SiteTime(
            found[0],
            stacks.sampled[at],
            round(whole.count * stacks.launches[at] / launches),
            round(whole.total_ns * stacks.ns[at] / ns),
            via=found[1],
        )
        for at in stacks.sampled
        if (found := site_of(at))
    )
