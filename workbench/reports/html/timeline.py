"""A timed launch as SVG: one row for each warp, coloured by the region that it was in."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.analysis.measured.timing.rows import cells, innermost
from ikp_wb.workbench.analysis.measured.timing.statistics import Distribution
from ikp_wb.workbench.model.timeline.model import CounterSample, CounterTrack, WarpTrack
from ikp_wb.workbench.reports.html.tables import SERIES, Key, ShownTable, pick, shown_table
from ikp_wb.workbench.reports.topics.timing_text import HISTOGRAM, headline, launch_remarks, launch_tables
from ikp_wb.workbench.support.figures import format_duration, format_rate, plural

_LAUNCHES = 3
_MOST_ROWS = 96
_ONE_BLOCK_ROWS = 32
_LEFT, _WIDTH = 130, 1000  # In the picture's units; one is the finest stretch of time that is drawn.
_AXIS_HEIGHT, _COUNTER_HEIGHT = 20, 44
_TICKS = 5
_BINS = 48


class Stroke(NamedTuple):
    """All of one warp's visits to one region."""

    track: WarpTrack
    region: str
    colour: int
    path: str
    height: int


class Picture(NamedTuple):
    title: str
    keys: list[Key]
    ticks: dict[int, str]  # By their x.
    labels: dict[int, str]  # By their y.
    strokes: list[Stroke]
    counters: list[str]
    height: int


class Histogram(NamedTuple):
    key: Key
    durations: Distribution
    heights: list[int]  # From the shortest visit to the longest.


class TimedLaunch(NamedTuple):
    headline: str
    pictures: list[Picture]
    histograms: list[Histogram]
    tables: list[ShownTable]
    remarks: list[str]


def timed_launches(analysis: FunctionAnalysis) -> list[TimedLaunch]:
    """Return the last few, the last first."""
    return [_launch(launch) for launch in reversed(analysis.timing.launches[-_LAUNCHES:])] if analysis.timing else []


def _launch(launch: LaunchTiming) -> TimedLaunch:
    colours = {region.name: place % SERIES for place, region in enumerate(launch.regions)}
    tracks = [track for track in launch.timeline.warps if track.spans]
    pictures = []
    if tracks and launch.length_ns:
        blocks = [list(warps) for _, warps in groupby(tracks, lambda track: track.block)]
        # Whole blocks, from all through the grid.
        every = -(-len(tracks) // _MOST_ROWS)
        shown = [track for warps in blocks[::every] for track in warps][:_MOST_ROWS]
        title = f"The launch: {len(shown):,} of {plural(len(tracks), 'timed warp')}"
        pictures.append(_figure(title, launch, shown, colours, 0, launch.length_ns, launch.timeline.counters))
        middle = blocks[len(blocks) // 2][:_ONE_BLOCK_ROWS]
        start, end = min(t.spans[0].start for t in middle), max(span.end for t in middle for span in t.spans)
        if len(blocks) > 1 and end > start:
            title = f"Block {launch.timeline.block_label(middle[0].block)} alone, from {format_duration(start)} on"
            pictures.append(_figure(title, launch, middle, colours, start, end, ()))
    step = launch.timeline.resolution_ns
    histograms = [
        Histogram(Key(colours[each.name], each.name), each.durations, each.durations.step_histogram(step, _BINS))
        for each in launch.regions
    ]
    tables = [
        shown_table(pick(table, {column.key: None for column in table.columns if column is not HISTOGRAM}))
        for table in launch_tables(launch)
    ]
    return TimedLaunch(headline(launch), pictures, histograms, tables, list(launch_remarks(launch)))


def _figure(
    title: str,
    launch: LaunchTiming,
    tracks: Sequence[WarpTrack],
    colours: Mapping[str, int],
    start: int,
    end: int,
    counters: Sequence[CounterTrack],
) -> Picture:
    row_height = 14 if len(tracks) <= _ONE_BLOCK_ROWS else 5
    labels, areas = {}, []
    strokes: list[Stroke] = []
    y, labelled = _AXIS_HEIGHT, -_AXIS_HEIGHT
    for block, warps in groupby(tracks, lambda track: track.block):
        for number, track in enumerate(warps):
            if y - labelled >= 12 and (row_height > 12 or not number):
                warp = f" warp {track.warp}" if row_height > 12 else ""
                labels[y + 10] = f"block {launch.timeline.block_label(block)}{warp}"
                labelled = y
            strokes += _row(track, colours, start, end, y, row_height - 1)
            y += row_height
        y += 3
    # Reads and writes share a scale, or a trickle would look like a flood.
    highest = max((rate for counter in counters for _, rate in _rates(counter, start, end)), default=0)
    for counter in counters:
        top = max((rate for _, rate in _rates(counter, start, end)), default=0)
        labels |= {y + 16: counter.name, y + 30: f"to {format_rate(top, 'B')}"}
        areas.append(_counter(counter, start, end, y + _COUNTER_HEIGHT - 4, highest))
        y += _COUNTER_HEIGHT
    # The axis counts from the picture's start: three digits cannot tell apart times that are late in a launch.
    ticks = {
        _LEFT + _WIDTH * tick // _TICKS: format_duration((end - start) * tick / _TICKS) for tick in range(_TICKS + 1)
    }
    return Picture(title, [Key(colour, name) for name, colour in colours.items()], ticks, labels, strokes, areas, y)


def _row(track: WarpTrack, colours: Mapping[str, int], start: int, end: int, y: int, height: int) -> Iterator[Stroke]:
    """One path for each region, so that the picture's size does not grow with the number of visits."""
    count = min(_WIDTH, end - start)
    scale = _WIDTH / count
    paths: dict[str, list[str]] = {}
    cell = 0
    for region, run in groupby(cells(innermost(track.spans), start, end, count)):
        length = len(list(run))
        if region is not None:
            paths.setdefault(region, []).append(f"M{_LEFT + cell * scale:.5g} {y + height / 2:g}h{length * scale:.4g}")
        cell += length
    for region, strokes in paths.items():
        yield Stroke(track, region, colours[region], "".join(strokes), height)


def _rates(counter: CounterTrack, start: int, end: int) -> list[tuple[CounterSample, float]]:
    inside = (sample for sample in counter.samples if sample.end > max(start, sample.start) and sample.start < end)
    return [(sample, sample.value / (sample.end - sample.start) * 1e9) for sample in inside]


def _counter(counter: CounterTrack, start: int, end: int, base: int, highest: float) -> str:
    def x(time: int) -> float:
        return _LEFT + _WIDTH * (min(max(time, start), end) - start) / (end - start)

    return "".join(
        f"M{x(sample.start):.1f} {base}v{-(_COUNTER_HEIGHT - 8) * rate / highest:.1f}H{x(sample.end):.1f}V{base}z"
        for sample, rate in _rates(counter, start, end)
        if rate
    )
