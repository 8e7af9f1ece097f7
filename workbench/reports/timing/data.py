"""Timed launches as JSON and as tables. Every time is in nanoseconds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming, RegionTime
from ikp_wb.workbench.analysis.measured.timing.rates import DEFINITION, Peak
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table

_PERCENTILES = (*range(5, 100, 5), 99)
_HISTOGRAM_BINS = 128

Json = dict[str, object]
Row = Sequence[Cell]


def launch_json(launch: LaunchTiming, full: bool) -> Json:
    timeline = launch.timeline
    keys: Json = {
        "tool": timeline.tool,
        "process": timeline.process,
        "launch": timeline.launch,
        "grid": timeline.grid,
        "block": timeline.block,
        "timed_blocks": launch.blocks,
        "length_ns": launch.length_ns,
        "wall_ns": timeline.wall_ns,
        "resolution_ns": timeline.resolution_ns,
        "resolution_measured": timeline.resolution_measured,
        "dropped_events": timeline.dropped,
        "unmatched_markers": timeline.unmatched,
        "device": timeline.device and timeline.device.name,
        "peak": launch.peak and asdict(launch.peak),
        "dram": launch.dram and asdict(launch.dram),
        "rate_definition": DEFINITION,
        "regions": [_region_json(region, launch.peak) for region in launch.regions],
        "overlaps": [asdict(pair) for pair in launch.overlaps],
        "notes": launch.notes,
    }
    if full:
        keys["warps"] = [
            {"block": track.block, "warp": track.warp, "sm": track.sm, "dropped": track.dropped, "spans": track.spans}
            for track in timeline.warps
        ]
        keys["counters"] = [
            {"name": each.name, "unit": each.unit, "samples": each.samples} for each in timeline.counters
        ]
    return keys


def _region_json(region: RegionTime, peak: Peak | None) -> Json:
    times = region.durations
    return {
        "name": region.name,
        **_figures(region, peak),
        "percentiles_ns": {f"p{percent}": times.percentile(percent) for percent in _PERCENTILES},
        "histogram": times.histogram(_HISTOGRAM_BINS),
        "over_warps": asdict(region.over_warps),
        "over_sms": region.over_sms and asdict(region.over_sms),
    }


_FIGURES = (
    *map(Column, ("count", "partial_count", "min_ns", "max_ns")),
    *(Column(key, Kind.NUMBER) for key in ("mean_ns", "deviation_ns", "share_ns")),
    Column("share", Kind.SHARE),
    *map(Column, ("requested_bytes", "flops", "bytes_per_second", "flops_per_second")),
    *map(Column, ("launch_bytes_per_second", "launch_flops_per_second")),
    *map(Column, ("block_bytes_per_second", "block_flops_per_second")),
    *(Column(key, Kind.SHARE) for key in ("share_of_dram_peak", "share_of_flops_peak")),
)


def _figures(region: RegionTime, peak: Peak | None) -> dict[str, Cell]:
    times, rates = region.durations, region.rates
    scopes = (rates.device, rates.launch, rates.block) if rates else (None, None, None)
    values = (
        *(times.count, region.partial_visits, times.minimum, times.maximum),
        *(times.mean, times.deviation, region.launch_ns, region.share),
        *((rates.work.global_bytes, rates.work.flops) if rates else (None, None)),
        *(speed for scope in scopes for speed in scope or (None, None)),
        *(rates.of_peak(peak) if rates else (None, None)),
    )
    return {column.key: value for column, value in zip(_FIGURES, values, strict=True)}


def _region_rows(launch: LaunchTiming) -> Iterator[Row]:
    for region in launch.regions:
        percentiles = map(region.durations.percentile, (50, 90, 99))
        yield (region.name, *_figures(region, launch.peak).values(), *percentiles)


def _overlap_rows(launch: LaunchTiming) -> Iterator[Row]:
    return ((pair.region, pair.other, pair.shared_ns, pair.fraction, int(pair.nested)) for pair in launch.overlaps)


def _visit_rows(launch: LaunchTiming) -> Iterator[Row]:
    for track in launch.timeline.warps:
        for span in track.spans:
            yield span.region, track.block, track.warp, track.sm, span.start, span.duration, span.lanes


def _counter_rows(launch: LaunchTiming) -> Iterator[Row]:
    return ((track.name, *sample) for track in launch.timeline.counters for sample in track.samples)


def _table(
    rows: Callable[[LaunchTiming], Iterable[Row]], *columns: Column
) -> Callable[[Sequence[LaunchTiming]], Table]:
    def build(launches: Sequence[LaunchTiming]) -> Table:
        return Table(
            (Column("process", Kind.TEXT), Column("launch"), *columns),
            [(launch.timeline.process, launch.timeline.launch, *row) for launch in launches for row in rows(launch)],
        )

    return build


_REGION = Column("region", Kind.TEXT)
TABLES: Mapping[str, Callable[[Sequence[LaunchTiming]], Table]] = {
    "timing": _table(_region_rows, _REGION, *_FIGURES, *map(Column, ("p50_ns", "p90_ns", "p99_ns"))),
    "overlap": _table(
        _overlap_rows,
        _REGION,
        Column("other", Kind.TEXT),
        Column("shared_ns"),
        Column("fraction", Kind.SHARE),
        Column("nested"),
    ),
    "visits": _table(_visit_rows, _REGION, *map(Column, ("block", "warp", "sm", "start_ns", "duration_ns", "lanes"))),
    "dram": _table(_counter_rows, Column("track", Kind.TEXT), *map(Column, ("start_ns", "end_ns", "bytes"))),
}
