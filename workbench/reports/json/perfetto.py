"""Timed launches as Chrome trace JSON, which ui.perfetto.dev opens. Its times are in microseconds."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, TextIO

from ikp_wb.workbench.analysis.measured.timing.launch import LaunchTiming
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.model.timeline.model import CounterTrack, Span, Timeline, WarpTrack

if TYPE_CHECKING:
    from ikp_wb.workbench.analysis.function import FunctionAnalysis

Event = dict[str, Any]

_PAUSE = 0.1  # Between two launches, as a part of the earlier one.


def write_perfetto(analyses: Iterable["FunctionAnalysis"], stream: TextIO) -> None:
    launches = [
        (analysis.entry.display_name, launch)
        for analysis in analyses
        if analysis.timing is not None
        for launch in analysis.timing.launches
    ]
    if not launches:
        raise UsageError(
            "--format perfetto needs timed regions, and no selected kernel has any",
            "Build with -DIKP_WB_TIMING and run `ikp-wb record`, or pass an IKP trace as --profile.",
        )
    write_launches(launches, stream)


def write_launches(launches: Sequence[tuple[str, LaunchTiming]], stream: TextIO) -> None:
    """Write each (kernel, launch) as a process with a thread for each warp, one launch after another."""
    stream.write('{"displayTimeUnit":"ns","traceEvents":[')
    separator = "\n"
    for event in _events(launches):
        stream.write(separator + json.dumps(event, separators=(",", ":")))
        separator = ",\n"
    stream.write("\n]}\n")


def _events(launches: Sequence[tuple[str, LaunchTiming]]) -> Iterator[Event]:
    # Perfetto takes thread and process ids from one space, and gives 0 to the idle task.
    ids = count(1)
    clock = 0
    for kernel, launch in launches:
        timeline, process = launch.timeline, next(ids)
        samples = [sample for track in timeline.counters for sample in track.samples]
        origin = clock - min([0, *(sample.start for sample in samples)])
        yield _metadata("process_name", process, process, name=f"{kernel}, {launch.title}")
        for counter in timeline.counters:
            yield from _counter_events(counter, process, origin)
        for track in timeline.warps:
            for number, spans in enumerate(_nestable(track.spans)):
                yield from _thread_events(timeline, track, number, spans, (process, next(ids)), origin)
        clock = origin + round(max([launch.length_ns, *(sample.end for sample in samples)]) * (1 + _PAUSE))


def _thread_events(
    timeline: Timeline, track: WarpTrack, number: int, spans: Iterable[Span], ids: tuple[int, int], origin: int
) -> Iterator[Event]:
    name = f"block {timeline.block_label(track.block)} warp {track.warp}"
    name += "" if track.sm is None else f" on SM {track.sm}"
    yield _metadata("thread_name", *ids, name=f"{name} ({number + 1})" if number else name)
    yield _metadata("thread_sort_index", *ids, sort_index=ids[1])
    for span in spans:
        yield {
            "ph": "X",
            "name": span.region,
            "pid": ids[0],
            "tid": ids[1],
            "ts": _microseconds(origin + span.start),
            "dur": _microseconds(span.duration),
            "args": {} if span.lanes is None else {"lanes": span.lanes},
        }


def _nestable(spans: Iterable[Span]) -> list[list[Span]]:
    """Deal spans into as few rows as keep each row's spans nested; Perfetto drops those that merely cross."""
    rows: list[tuple[list[Span], list[int]]] = []  # With the ends of the row's open spans.
    for span in spans:
        for row, ends in rows:
            while ends and ends[-1] <= span.start:
                ends.pop()
            if not ends or span.end <= ends[-1]:
                row.append(span)
                ends.append(span.end)
                break
        else:
            rows.append(([span], [span.end]))
    return [row for row, _ in rows]


def _counter_events(track: CounterTrack, process: int, origin: int) -> Iterator[Event]:
    # Bytes per nanosecond are gigabytes per second. A value holds until the next, so a zero closes the track.
    levels = [(sample.start, sample.value / (sample.end - sample.start)) for sample in track.samples]
    for time, level in [*levels, *((sample.end, 0.0) for sample in track.samples[-1:])]:
        yield {
            "ph": "C",
            "name": track.name,
            "pid": process,
            "ts": _microseconds(origin + time),
            "args": {"GB/s": round(level, 3)},
        }


def _metadata(kind: str, process: int, thread: int, **arguments: str | int) -> Event:
    return {"ph": "M", "name": kind, "pid": process, "tid": thread, "args": arguments}


def _microseconds(nanoseconds: int) -> float:
    """Return a value that gives `nanoseconds` back even to a reader that truncates, so that slices still nest."""
    value = nanoseconds / 1000
    return value if value * 1000 >= nanoseconds else math.nextafter(value, math.inf)
