"""Timed launches as tables. Every time is in nanoseconds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.reports.json.timing import timed_region
from ikp_wb.workbench.reports.table import Cell, Column, Kind, Table, row_of

Row = Sequence[Cell]

_FIGURES = (
    *map(Column, ("count", "partial_count", "min_ns", "max_ns")),
    *(Column(key, Kind.NUMBER) for key in ("mean_ns", "deviation_ns", "share_ns")),
    Column("share", Kind.SHARE),
    *map(Column, ("requested_bytes", "flops", "bytes_per_second", "flops_per_second")),
    *map(Column, ("launch_bytes_per_second", "launch_flops_per_second")),
    *map(Column, ("block_bytes_per_second", "block_flops_per_second")),
    *(Column(key, Kind.SHARE) for key in ("share_of_dram_peak", "share_of_flops_peak")),
)


def _region_rows(launch: LaunchTiming) -> Iterator[Row]:
    for region in launch.regions:
        percentiles = map(region.durations.percentile, (50, 90, 99))
        yield (region.name, *row_of(_FIGURES, timed_region(region, launch.peak)), *percentiles)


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
