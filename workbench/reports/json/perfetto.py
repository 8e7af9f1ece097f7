"""Launches, copies, NVTX ranges and timed regions as Chrome trace JSON, which ui.perfetto.dev opens."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, TextIO

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.timeline.model import CounterTrack
from ikp_wb.workbench.queries.stretch import Happening, ProcessTracks
from ikp_wb.workbench.reports.json.trace_events import (
    Event,
    metadata,
    microseconds,
    nestable,
    slice_event,
    thread_events,
)

_PAUSE = 0.1  # Between two launches that have no place on the clock, as a part of the earlier one.
_SLOWED = {"counted": " (counted, so slower)", "timed": " (timed)"}


class Timed(NamedTuple):
    kernel: str
    launch: LaunchTiming
    origin_ns: int | None = None  # Where its first event lies on the run's clock, if that is known.


def write_perfetto(analyses: Iterable[FunctionAnalysis], stream: TextIO, run: Sequence[ProcessTracks] = ()) -> None:
    timed = [
        (process, each)
        for process in run
        for track in process.tracks
        for each in track.happenings
        if each.launch and each.launch.route == "timed"
    ]
    launches = [
        Timed(analysis.entry.display_name, launch, _origin(analysis.entry, launch, timed))
        for analysis in analyses
        for launch in (analysis.timing.launches if analysis.timing else ())
    ]
    if not launches and not run:
        raise UsageError(
            "--format perfetto needs the times of single launches or of regions, and the profile has neither",
            "Record again with `ikp-wb record`; for regions, build with -DIKP_WB_TIMING or pass an IKP trace.",
        )
    write_launches(launches, stream, run)


def write_launches(launches: Sequence[Timed], stream: TextIO, run: Sequence[ProcessTracks] = ()) -> None:
    """Write the run, and each timed launch as a process with a thread for each warp."""
    # Perfetto takes thread and process ids from one space, and gives 0 to the idle task.
    ids = count(1)
    end = max((each.end for process in run for track in process.tracks for each in track.happenings), default=0)
    stream.write('{"displayTimeUnit":"ns","traceEvents":[')
    separator = "\n"
    for part in (*(_run_events(process, ids) for process in run), _region_events(launches, ids, end)):
        for event in part:
            stream.write(separator + json.dumps(event, separators=(",", ":")))
            separator = ",\n"
    stream.write("\n]}\n")


def _origin(entry: Entry, launch: LaunchTiming, timed: Sequence[tuple[ProcessTracks, Happening]]) -> int | None:
    """The markers' clock meets the host's only to a few microseconds, so the regions are kept inside their launch."""
    timeline = launch.timeline
    # Every rank has a launch with this number. Its own is the nearest in time.
    candidates = [
        (outer, timeline.start_ns - process.origin_ns)
        for process, outer in timed
        if outer.entry is entry and outer.launch and outer.launch.ordinal == timeline.launch and timeline.start_ns
    ]
    if not candidates:
        return None
    outer, start = min(candidates, key=lambda pair: abs(pair[0].start - pair[1]))
    return max(outer.start, min(start, outer.end - launch.length_ns))


def _run_events(process: ProcessTracks, ids: Iterator[int]) -> Iterator[Event]:
    pid = next(ids)
    earlier = f" (the last events; {process.left_out:,} came before)" if process.left_out else ""
    yield metadata("process_name", pid, pid, name=("run" if process.rank is None else f"rank {process.rank}") + earlier)
    for track in process.tracks:
        # The nodes of a graph can run at once on one stream, and one is not inside another.
        for row, happenings in enumerate(nestable(track.happenings, nesting=track.happenings[0].kind == "range")):
            thread = pid, next(ids)
            yield from thread_events(track.name, row, thread)
            for each in happenings:
                name = each.name + (_SLOWED.get(each.launch.route, "") if each.launch else "")
                yield {**slice_event(name, thread, each.start, each.end, _arguments(each)), "cat": each.kind}


def _arguments(happening: Happening) -> Event:
    if launch := happening.launch:
        return {"grid": launch.grid, "block": launch.block, "route": launch.route, "range": " > ".join(launch.range)}
    return {} if happening.bytes is None else {"bytes": happening.bytes}


def _region_events(launches: Sequence[Timed], ids: Iterator[int], clock: int) -> Iterator[Event]:
    """Launches with no place on the run's clock follow one another from `clock`."""
    for kernel, launch, origin in launches:
        timeline, process = launch.timeline, next(ids)
        samples = [sample for track in timeline.counters for sample in track.samples]
        if origin is None:
            origin = clock - min([0, *(sample.start for sample in samples)])
            clock = origin + round(max([launch.length_ns, *(sample.end for sample in samples)]) * (1 + _PAUSE))
        yield metadata("process_name", process, process, name=f"{kernel}, {launch.title}")
        for counter in timeline.counters:
            yield from _counter_events(counter, process, origin)
        for track in timeline.warps:
            name = f"block {timeline.block_label(track.block)} warp {track.warp}"
            name += "" if track.sm is None else f" on SM {track.sm}"
            for row, spans in enumerate(nestable(track.spans)):
                thread = process, next(ids)
                yield from thread_events(name, row, thread)
                for span in spans:
                    lanes = {} if span.lanes is None else {"lanes": span.lanes}
                    yield slice_event(span.region, thread, origin + span.start, origin + span.end, lanes)


def _counter_events(track: CounterTrack, process: int, origin: int) -> Iterator[Event]:
    # Bytes per nanosecond are gigabytes per second. A value holds until the next, so a zero closes the track.
    levels = [(sample.start, sample.value / (sample.end - sample.start)) for sample in track.samples]
    for time, level in [*levels, *((sample.end, 0.0) for sample in track.samples[-1:])]:
        when = microseconds(max(origin + time, 0))
        yield {"ph": "C", "name": track.name, "pid": process, "ts": when, "args": {"GB/s": round(level, 3)}}
