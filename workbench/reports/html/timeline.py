"""A timed launch as SVG: one row for each warp, coloured by the region that it was in."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.analysis.measured.timing.rows import cells, innermost
from ikp_wb.workbench.model.timeline.model import CounterSample, CounterTrack, WarpTrack
from ikp_wb.workbench.reports.html.markup import Html, element, join, notes
from ikp_wb.workbench.reports.html.tables import SERIES, legend, table_html
from ikp_wb.workbench.reports.timing.text import headline, launch_remarks, launch_tables
from ikp_wb.workbench.support.figures import format_duration, format_rate, plural

_LAUNCHES = 3
_MOST_ROWS = 96
_ONE_BLOCK_ROWS = 32
_LEFT, _WIDTH = 130, 1000  # In the picture's units; one is the finest stretch of time that is drawn.
_AXIS_HEIGHT, _COUNTER_HEIGHT = 20, 44
_TICKS = 5


def timeline(analysis: FunctionAnalysis) -> Html:
    launches = analysis.timing.launches if analysis.timing else ()
    left_out = len(launches) - _LAUNCHES
    shown = (_launch(launch, is_last=launch is launches[-1]) for launch in reversed(launches[-_LAUNCHES:]))
    return join(shown, notes([f"{left_out:,} earlier launches are left out."] * (left_out > 0)))


def _launch(launch: LaunchTiming, *, is_last: bool) -> Html:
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
    body = pictures, map(table_html, launch_tables(launch)), notes(launch_remarks(launch))
    return element("details.launch", element("summary", headline(launch)), body, open="" if is_last else None)


def _figure(
    title: str,
    launch: LaunchTiming,
    tracks: Sequence[WarpTrack],
    colours: Mapping[str, int],
    start: int,
    end: int,
    counters: Sequence[CounterTrack],
) -> Html:
    row_height = 14 if len(tracks) <= _ONE_BLOCK_ROWS else 5
    parts = [*_axis(end - start)]
    y, labelled = _AXIS_HEIGHT, -_AXIS_HEIGHT
    for block, warps in groupby(tracks, lambda track: track.block):
        for number, track in enumerate(warps):
            if y - labelled >= 12 and (row_height > 12 or not number):
                label = f"block {launch.timeline.block_label(block)}" + f" warp {track.warp}" * (row_height > 12)
                parts.append(element("text.name", label, x=_LEFT - 8, y=y + 10))
                labelled = y
            parts += _row(track, colours, start, end, y, row_height - 1)
            y += row_height
        y += 3
    # Reads and writes share a scale, or a trickle would look like a flood.
    highest = max((rate for counter in counters for _, rate in _rates(counter, start, end)), default=0)
    for counter in counters:
        parts.append(_counter(counter, start, end, y, highest))
        y += _COUNTER_HEIGHT
    picture = element("svg", parts, viewBox=f"0 0 {_LEFT + _WIDTH + 30} {y}", role="img")
    keys = legend([(colour, name, "") for name, colour in colours.items()])
    return element("figure.timeline", element("figcaption", title), keys, picture)


def _axis(length: int) -> Iterator[Html]:
    """It counts from the picture's start: three digits cannot tell apart times that are late in a launch."""
    for tick in range(_TICKS + 1):
        x = _LEFT + _WIDTH * tick // _TICKS
        yield element("text.tick", format_duration(length * tick / _TICKS), x=x, y=11)
        yield element("line", x1=x, x2=x, y1=14, y2="100%")


def _row(track: WarpTrack, colours: Mapping[str, int], start: int, end: int, y: int, height: int) -> Iterator[Html]:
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
        title = element("title", f"{region}, warp {track.warp}" + ("" if track.sm is None else f", SM {track.sm}"))
        yield element(f"path.visits.s{colours[region]}", title, d="".join(strokes), stroke_width=height)


def _rates(counter: CounterTrack, start: int, end: int) -> list[tuple[CounterSample, float]]:
    inside = (sample for sample in counter.samples if sample.end > max(start, sample.start) and sample.start < end)
    return [(sample, sample.value / (sample.end - sample.start) * 1e9) for sample in inside]


def _counter(counter: CounterTrack, start: int, end: int, y: int, highest: float) -> Html:
    rates = _rates(counter, start, end)
    top, base = max((rate for _, rate in rates), default=0), y + _COUNTER_HEIGHT - 4

    def x(time: int) -> float:
        return _LEFT + _WIDTH * (min(max(time, start), end) - start) / (end - start)

    bars = "".join(
        f"M{x(sample.start):.1f} {base}v{-(_COUNTER_HEIGHT - 8) * rate / highest:.1f}H{x(sample.end):.1f}V{base}z"
        for sample, rate in rates
        if rate
    )
    labels = (counter.name, 16), (f"to {format_rate(top, 'B')}", 30)
    texts = (element("text.name", text, x=_LEFT - 8, y=y + down) for text, down in labels)
    return join(texts, element(f"path.s{SERIES - 1}", d=bars))
