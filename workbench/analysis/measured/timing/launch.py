"""What one timed launch says about its regions. It needs no code, so it serves a bare trace too."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from ikp_wb.workbench.analysis.measured.timing.overlap import BlockActivity, Overlap, block_activities, find_overlaps
from ikp_wb.workbench.analysis.measured.timing.rates import (
    DramTraffic,
    Peak,
    Rates,
    Work,
    dram_traffic,
    peak_of,
    rates_of,
)
from ikp_wb.workbench.analysis.measured.timing.statistics import Distribution, Spread, spread_over
from ikp_wb.workbench.model.timeline.model import Timeline

_WARP_SIZE = 32
# Blocks start in the order of their index, so a sample with no wide gap sees the launch from start to end.
_WIDEST_GAP = 1 / 16
_COARSE_STEPS = 4


class RegionTime(Struct, frozen=True):
    name: str
    durations: Distribution  # Of the warps' visits.
    over_warps: Spread[tuple[int, int]]  # By block and warp.
    over_sms: Spread[int] | None
    partial_visits: int | None  # Those that fewer than 32 lanes made.
    share: float | None  # Of the blocks' lifetimes, the part with some warp in the region.
    block_ns: float  # That time in the mean block.
    launch_ns: float | None  # `share` of the launch; None unless the timed blocks stand for all of it.
    rates: Rates | None  # None without counts.


@dataclass(frozen=True)
class LaunchTiming:
    timeline: Timeline
    length_ns: int  # From the first marker to the last.
    blocks: int  # How many were timed.
    regions: tuple[RegionTime, ...]  # In the order in which they were first entered.
    overlaps: tuple[Overlap, ...]  # Each region with each other, in the order of `regions`.
    peak: Peak | None
    dram: DramTraffic | None
    notes: tuple[str, ...]  # What limits these figures.

    @property
    def title(self) -> str:
        timeline = self.timeline
        launch = timeline.tool if timeline.launch is None else f"launch {timeline.launch}"
        return launch if timeline.process is None else f"{timeline.process}, {launch}"

    def region(self, name: str) -> RegionTime:
        return self.regions[self._places[name]]

    def overlap(self, region: str, other: str) -> Overlap:
        row, column = self._places[region], self._places[other]
        if row == column:
            raise KeyError(f"{region} is both of the pair")
        return self.overlaps[row * (len(self.regions) - 1) + column - (column > row)]

    @cached_property
    def _places(self) -> Mapping[str, int]:
        return {region.name: place for place, region in enumerate(self.regions)}


def time_launch(timeline: Timeline, work: Mapping[str, Work] | None = None) -> LaunchTiming:
    """Summarize a launch; `work` is what each region does in one launch, by the region's name."""
    blocks = block_activities(timeline)
    visits = _Visits(timeline)
    length = max((span.end for track in timeline.warps for span in track.spans), default=0)
    lifetimes = sum(block.lifetime for block in blocks)
    whole = not timeline.dropped and _sees_whole_launch(timeline, blocks)
    regions = []
    for name in visits.names:
        inside = sum(block.time_in(name) for block in blocks)
        share = inside / lifetimes if lifetimes else None
        block_ns = inside / len(blocks) if blocks else 0
        launch_ns = share * length if whole and share is not None else None
        done = None if timeline.dropped else (work or {}).get(name)
        rates = None if done is None else rates_of(done, timeline, block_ns, launch_ns, length)
        regions.append(RegionTime(name, *visits.summary(name), share, block_ns, launch_ns, rates))
    peak = peak_of(timeline.device)
    return LaunchTiming(
        timeline,
        length,
        len(blocks),
        tuple(regions),
        find_overlaps(blocks, visits.names),
        peak,
        dram_traffic(timeline, length),
        (*_peak_notes(regions, peak), *_notes(timeline, regions, whole)),
    )


class _Visits:
    """A launch's durations, by region and then by warp or SM."""

    def __init__(self, timeline: Timeline) -> None:
        self._by_warp: dict[str, dict[tuple[int, int], list[int]]] = defaultdict(dict)
        self._by_sm: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._partial: Counter[str] = Counter()
        self._lanes_known = False
        entered: dict[str, int] = {}
        for track in timeline.warps:
            durations: dict[str, list[int]] = defaultdict(list)
            for start, end, region, lanes in track.spans:
                if region not in durations:
                    entered[region] = min(entered.get(region, start), start)
                durations[region].append(end - start)
                if lanes is not None:
                    self._lanes_known = True
                    self._partial[region] += lanes < _WARP_SIZE
            for region, found in durations.items():
                self._by_warp[region][track.block, track.warp] = found
                if track.sm is not None:
                    self._by_sm[region][track.sm] += found
        self.names = sorted(entered, key=entered.__getitem__)

    def summary(self, region: str) -> tuple[Distribution, Spread[tuple[int, int]], Spread[int] | None, int | None]:
        by_warp, by_sm = self._by_warp[region], self._by_sm[region]
        return (
            Distribution.of(duration for found in by_warp.values() for duration in found),
            spread_over(by_warp),
            spread_over(by_sm) if by_sm else None,
            self._partial[region] if self._lanes_known else None,
        )


def _sees_whole_launch(timeline: Timeline, blocks: Sequence[BlockActivity]) -> bool:
    if (total := timeline.grid_blocks) is None:
        return False
    edges = [-1, *(block.block for block in blocks), total]
    return all(after - before - 1 <= total * _WIDEST_GAP for before, after in pairwise(edges))


def _peak_notes(regions: Sequence[RegionTime], peak: Peak | None) -> Iterator[str]:
    for region in regions:
        for reason in region.rates.above_peak(peak) if region.rates else ():
            yield f"In {region.name}, {reason}."


def _notes(timeline: Timeline, regions: Sequence[RegionTime], whole: bool) -> Iterator[str]:
    yield from timeline.caveats
    if timeline.dropped:
        needed = max(2 * len(track.spans) + track.dropped for track in timeline.warps)
        yield (
            f"{timeline.dropped:,} events were dropped, so the figures cover only the start of the launch and give no "
            f"rates. Record with --timing-capacity {1 << needed.bit_length()}."
        )
    elif not whole and any(region.rates for region in regions):
        yield "The timed blocks are not spread over the grid, so rates are given for one block, not for the device."
    if timeline.unmatched:
        yield f"{timeline.unmatched:,} markers had no partner, as when a return or a continue skips an end."
    if timeline.launch == 1:
        yield "This is the kernel's first launch: its caches were cold."
    step = timeline.resolution_ns or 0
    if coarse := [region.name for region in regions if region.durations.mean < _COARSE_STEPS * step]:
        yield f"Under {_COARSE_STEPS} timer steps long, so trust the mean and not the percentiles: {', '.join(coarse)}."
