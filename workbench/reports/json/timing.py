"""Timed launches. Every time is in nanoseconds."""

from msgspec import UNSET, Struct, UnsetType

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming, RegionTime
from ikp_wb.workbench.analysis.measured.timing.overlap import Overlap
from ikp_wb.workbench.analysis.measured.timing.rates import DEFINITION, DramTraffic, Peak
from ikp_wb.workbench.analysis.measured.timing.statistics import Spread
from ikp_wb.workbench.model.timeline.model import CounterTrack, WarpTrack

_PERCENTILES = (*range(5, 100, 5), 99)
_HISTOGRAM_BINS = 128


class TimedRegion(Struct):
    name: str
    count: int
    partial_count: int | None
    min_ns: int
    max_ns: int
    mean_ns: float
    deviation_ns: float | None
    share_ns: float | None
    share: float | None
    requested_bytes: float | None
    flops: float | None
    bytes_per_second: float | None
    flops_per_second: float | None
    launch_bytes_per_second: float | None
    launch_flops_per_second: float | None
    block_bytes_per_second: float | None
    block_flops_per_second: float | None
    share_of_dram_peak: float | None
    share_of_flops_peak: float | None
    percentiles_ns: dict[str, int]
    histogram: list[int]
    over_warps: Spread[tuple[int, int]]
    over_sms: Spread[int] | None


class Launch(Struct):
    """One timed launch. It has `warps` and `counters` only with --full."""

    tool: str
    process: str | None
    launch: int | None
    grid: tuple[int, int, int] | None
    block: tuple[int, int, int] | None
    timed_blocks: int
    length_ns: int
    wall_ns: int | None
    resolution_ns: int | None
    resolution_measured: bool
    dropped_events: int
    unmatched_markers: int
    device: str | None
    peak: Peak | None
    dram: DramTraffic | None
    rate_definition: str
    regions: list[TimedRegion]
    overlaps: tuple[Overlap, ...]
    notes: tuple[str, ...]
    warps: tuple[WarpTrack, ...] | UnsetType = UNSET
    counters: tuple[CounterTrack, ...] | UnsetType = UNSET


def launches(analysis: FunctionAnalysis, full: bool = False) -> list[Launch] | None:
    timed = analysis.timing.launches if analysis.measured.timelines and analysis.timing else ()
    return [launch(each, full) for each in timed] or None


def launch(timed: LaunchTiming, full: bool) -> Launch:
    timeline = timed.timeline
    return Launch(
        tool=timeline.tool,
        process=timeline.process,
        launch=timeline.launch,
        grid=timeline.grid,
        block=timeline.block,
        timed_blocks=timed.blocks,
        length_ns=timed.length_ns,
        wall_ns=timeline.wall_ns,
        resolution_ns=timeline.resolution_ns,
        resolution_measured=timeline.resolution_measured,
        dropped_events=timeline.dropped,
        unmatched_markers=timeline.unmatched,
        device=timeline.device.name if timeline.device else None,
        peak=timed.peak,
        dram=timed.dram,
        rate_definition=DEFINITION,
        regions=[timed_region(region, timed.peak) for region in timed.regions],
        overlaps=timed.overlaps,
        notes=timed.notes,
        warps=timeline.warps if full else UNSET,
        counters=timeline.counters if full else UNSET,
    )


def timed_region(region: RegionTime, peak: Peak | None) -> TimedRegion:
    times, rates = region.durations, region.rates
    device, launch, block = (rates.device, rates.launch, rates.block) if rates else (None, None, None)
    of_dram_peak, of_flops_peak = rates.of_peak(peak) if rates else (None, None)
    return TimedRegion(
        *(region.name, times.count, region.partial_visits, times.minimum, times.maximum),
        mean_ns=times.mean,
        deviation_ns=times.deviation,
        share_ns=region.launch_ns,
        share=region.share,
        requested_bytes=rates.work.global_bytes if rates else None,
        flops=rates.work.flops if rates else None,
        bytes_per_second=device.bytes_per_second if device else None,
        flops_per_second=device.flops_per_second if device else None,
        launch_bytes_per_second=launch.bytes_per_second if launch else None,
        launch_flops_per_second=launch.flops_per_second if launch else None,
        block_bytes_per_second=block.bytes_per_second if block else None,
        block_flops_per_second=block.flops_per_second if block else None,
        share_of_dram_peak=of_dram_peak,
        share_of_flops_peak=of_flops_peak,
        percentiles_ns={f"p{percent}": times.percentile(percent) for percent in _PERCENTILES},
        histogram=times.histogram(_HISTOGRAM_BINS),
        over_warps=region.over_warps,
        over_sms=region.over_sms,
    )
