"""A run's single launches, copies and NVTX ranges, as the data from which launches.js draws them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.queries.overview import Overview
from ikp_wb.workbench.queries.run_summary import LONG_GAP_NS
from ikp_wb.workbench.queries.stretch import Happening, ProcessTracks
from ikp_wb.workbench.reports.html.tables import SERIES, Key
from ikp_wb.workbench.support.figures import format_amount
from ikp_wb.workbench.support.text import printable

_MOST_LANES = 48
_DEEPEST = 6  # Of the things that overlap in one track, as NVTX ranges do.
_INSTRUMENTED = ("counted", "timed")


class Kind(NamedTuple):
    """What many events have in common."""

    name: str
    about: str
    style: str  # A class of the style sheet.
    href: str | None


class LaunchTimeline(NamedTuple):
    keys: list[Key]
    data: dict[str, object]
    earlier_events: int
    lanes_left_out: int
    has_pauses: bool


def launch_timeline(run: Overview, processes: Sequence[ProcessTracks], views: Mapping[Entry, str]) -> LaunchTimeline:
    colours = {
        name: colour for colour, name in enumerate(dict.fromkeys(each.name for each in run.kernels[: SERIES - 1]))
    }
    kinds: dict[Kind, int] = {}
    lanes = []
    for process in processes:
        rank = f"rank {process.rank} " if len(processes) > 1 else ""
        for track in process.tracks:
            for depth, lane in enumerate(_lanes(track.happenings)):
                numbers = (kinds.setdefault(_kind(each, colours, views), len(kinds)) for each in lane)
                events = [(each.start, each.end - each.start, kind) for each, kind in zip(lane, numbers, strict=True)]
                lanes.append({"name": "" if depth else rank + track.name, "events": events})
    styles = {kind.style for kind in kinds}
    keys = [
        *(Key(colour, name) for name, colour in colours.items()),
        Key(SERIES - 1, "other kernels"),
        Key("-transfer", "copies and memsets"),
        Key("-instrumented", "counted or timed, and so slower"),
    ]
    return LaunchTimeline(
        keys=[key for key in keys if f"s{key.colour}" in styles],
        data={"kinds": list(kinds), "lanes": lanes[:_MOST_LANES], "opensOn": _opening(processes)},
        earlier_events=sum(process.left_out for process in processes),
        lanes_left_out=len(lanes[_MOST_LANES:]),
        has_pauses="s-instrumented" in styles,
    )


def _opening(processes: Sequence[ProcessTracks]) -> tuple[int, int] | None:
    """Return the start and length of a stretch that holds most of the kernels' time, unless that is the whole run.

    Start-up and the pauses of counting can be far longer than the work, which would then be a sliver of the picture.
    """
    happenings = (each for process in processes for track in process.tracks for each in track.happenings)
    launches = sorted((each for each in happenings if each.launch), key=lambda each: each.start)
    for longest_gap in (LONG_GAP_NS, math.inf):
        bursts = _bursts(launches, longest_gap)
        times = [sum(each.end - each.start for each in burst) for burst in bursts]
        if bursts and max(times) > sum(times) / 2:
            burst = bursts[times.index(max(times))]
            start, end = burst[0].start, max(each.end for each in burst)
            return (start, end - start) if len(burst) < len(launches) else None
    return None


def _bursts(launches: Iterable[Happening], longest_gap: float) -> list[list[Happening]]:
    """Split the launches at longer gaps, and at those that were counted or timed, which are left out."""
    bursts: list[list[Happening]] = [[]]
    busy_until = 0
    for each in launches:
        is_slowed = each.launch is not None and each.launch.route in _INSTRUMENTED
        if is_slowed or each.start - busy_until > longest_gap:
            bursts.append([])
        if not is_slowed:
            bursts[-1].append(each)
        busy_until = max(busy_until, each.end)
    return [burst for burst in bursts if burst]


def _lanes(happenings: Iterable[Happening]) -> list[list[Happening]]:
    """Put each in the first lane that is free. The last lane takes whatever lies deeper."""
    lanes: list[list[Happening]] = []
    for each in happenings:
        free = next((lane for lane in lanes if lane[-1].end <= each.start), None)
        if free is None and len(lanes) < _DEEPEST:
            lanes.append([each])
        else:
            (free or lanes[-1]).append(each)
    return lanes


def _kind(happening: Happening, colours: Mapping[str, int], views: Mapping[Entry, str]) -> Kind:
    name, launch = printable(happening.name), happening.launch
    if launch is None:
        is_range = happening.kind == "range"
        return Kind(
            name, "NVTX range" if is_range else format_amount(happening.bytes, "B"), f"s-{happening.kind}", None
        )
    grid, block = (
        "x".join(map(str, sizes)).removesuffix("x1").removesuffix("x1") for sizes in (launch.grid, launch.block)
    )
    about, style = f"grid {grid}, block {block}", f"s{colours.get(happening.name, SERIES - 1)}"
    if launch.route in _INSTRUMENTED:
        about, style = f"{about}; {launch.route}, which slows it", "s-instrumented"
    return Kind(
        name, about, style, f"#{views[happening.entry]}" if happening.entry and happening.entry in views else None
    )
