"""Adding up one function's figures, over a spool's records or over a recording's processes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from ikp_wb.workbench.model.times import RangeTime, Site, SiteTime
from ikp_wb.workbench.recording.model import Launches, LaunchGroup, RecordedFunction

Row = TypeVar("Row")
Column = TypeVar("Column")


class FunctionSum:
    def __init__(self) -> None:
        self.launches: Counter[Launches] = Counter()  # Each key has a count of 0.
        self.counted_launches = 0
        self.counts: dict[str, Counter[int]] = {}
        self.region_hits: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self.stalls: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self.sampled = False
        self.selected = True
        self.collective = False
        self.groups: list[LaunchGroup] = []

    def add_launches(self, launches: Launches) -> None:
        self.launches[replace(launches, count=0)] += launches.count

    def begin_counts(self, metrics: Iterable[str], launches: int) -> None:
        """Make ready for more counts. A metric that only some counted launches have is left out."""
        if self.counted_launches:
            self.counts = {metric: self.counts[metric] for metric in metrics if metric in self.counts}
        else:
            self.counts = {metric: Counter() for metric in metrics}
        self.counted_launches += launches

    def add(self, other: RecordedFunction) -> None:
        for launches in other.launches:
            self.add_launches(launches)
        if other.counted_launches:
            self.begin_counts(other.counts, other.counted_launches)
            for metric, column in self.counts.items():
                column.update(other.counts[metric])
        for offset, regions in other.region_hits.items():
            self.region_hits[offset].update(regions)
        for offset, reasons in (other.stalls or {}).items():
            self.stalls[offset].update(reasons)
        self.sampled |= other.stalls is not None
        self.selected &= other.selected
        self.collective |= other.collective
        self.groups += other.groups

    def total(self, name: str, cubin: str | None) -> RecordedFunction:
        return RecordedFunction(
            name,
            cubin,
            launches=tuple(replace(shape, count=count) for shape, count in self.launches.most_common()),
            selected=self.selected,
            collective=self.collective,
            counted_launches=self.counted_launches,
            counts={metric: dict(sorted(column.items())) for metric, column in self.counts.items()},
            region_hits={offset: dict(regions) for offset, regions in sorted(self.region_hits.items())},
            stalls={at: dict(reasons) for at, reasons in sorted(self.stalls.items())} if self.sampled else None,
            groups=add_groups(self.groups),
        )


def add_functions(functions: Iterable[RecordedFunction]) -> tuple[RecordedFunction, ...]:
    """Return one function for each name in each cubin."""
    sums: defaultdict[tuple[str, str | None], FunctionSum] = defaultdict(FunctionSum)
    for function in functions:
        sums[function.name, function.cubin].add(function)
    return tuple(total.total(name, cubin) for (name, cubin), total in sums.items())


def add_groups(groups: Iterable[LaunchGroup]) -> tuple[LaunchGroup, ...]:
    """Return one group for each shape, the one with the most time first."""
    sums: dict[object, LaunchGroup] = {}
    for group in groups:
        key = "mixed" if group.mixed else (group.grid, group.block, group.shared_bytes)
        sums[key] = _add_group(sums[key], group) if key in sums else group
    return tuple(
        sorted(sums.values(), key=lambda group: (-group.durations.total_ns - group.unobserved_ns, -group.launches))
    )


def _add_group(one: LaunchGroup, other: LaunchGroup) -> LaunchGroup:
    counts = _add_tables(one.counts, other.counts)
    if one.counted_launches and other.counted_launches:
        counts = {
            metric: column for metric, column in counts.items() if metric in one.counts and metric in other.counts
        }
    unsampled = one.stalls is None and other.stalls is None
    return replace(
        one,
        launches=one.launches + other.launches,
        durations=one.durations + other.durations,
        slowed=one.slowed + other.slowed,
        unobserved_ns=one.unobserved_ns + other.unobserved_ns,
        counted_launches=one.counted_launches + other.counted_launches,
        counts=counts,
        stalls=None if unsampled else _add_tables(one.stalls or {}, other.stalls or {}),
        counters=one.counters or other.counters,
        replay=one.replay or other.replay,
        ranges=add_ranges((*one.ranges, *other.ranges)),
        sites=add_sites((*one.sites, *other.sites)),
    )


def _add_tables(*tables: Mapping[Row, Mapping[Column, int]]) -> dict[Row, Mapping[Column, int]]:
    sums: defaultdict[Row, Counter[Column]] = defaultdict(Counter)
    for table in tables:
        for row, cells in table.items():
            sums[row].update(cells)
    return {row: dict(cells) for row, cells in sums.items()}


def add_ranges(times: Iterable[RangeTime]) -> tuple[RangeTime, ...]:
    """Return one entry for each range, the one with the most time first."""
    sums: dict[tuple[str, ...], RangeTime] = {}
    for time in times:
        so_far = sums.get(time.path, RangeTime(time.path, 0, 0))
        sums[time.path] = RangeTime(time.path, so_far.launches + time.launches, so_far.total_ns + time.total_ns)
    return tuple(sorted(sums.values(), key=lambda time: -time.total_ns))


def add_sites(times: Iterable[SiteTime]) -> tuple[SiteTime, ...]:
    """Return one entry for each site, the one with the most time first."""
    sums: dict[tuple[Site, Site | None], SiteTime] = {}
    for time in times:
        so_far = sums.get((time.site, time.via), SiteTime(time.site, 0, 0, 0))
        sums[time.site, time.via] = replace(
            time,
            sampled=so_far.sampled + time.sampled,
            launches=so_far.launches + time.launches,
            total_ns=so_far.total_ns + time.total_ns,
        )
    return tuple(sorted(sums.values(), key=lambda time: -time.total_ns))
