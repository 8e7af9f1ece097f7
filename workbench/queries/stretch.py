"""A run's single launches, copies and NVTX ranges, as tracks on one clock."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from ikp_wb.disasm.names.display import short_names
from ikp_wb.workbench.model.entry import Entry
from ikp_wb.workbench.model.times import LaunchEvent, Stretch
from ikp_wb.workbench.program import Program


class Happening(NamedTuple):
    start: int  # Nanoseconds since the first event of any process.
    end: int
    kind: Literal["launch", "transfer", "range"]
    name: str
    launch: LaunchEvent | None = None
    entry: Entry | None = None  # Of a launch whose code the target holds.
    bytes: int | None = None


class Track(Struct, frozen=True):
    name: str  # "GPU 0 stream 7", or "NVTX, thread 4242".
    happenings: tuple[Happening, ...]  # By start; of two that start together, the longer first.


class ProcessTracks(Struct, frozen=True):
    rank: int | None
    origin_ns: int  # On the host's clock: where the happenings' 0 lies.
    tracks: tuple[Track, ...]
    left_out: int  # Earlier events, which the profile holds only as sums.


def run_tracks(program: Program, only: Container[Entry] | None = None) -> list[ProcessTracks]:
    """Return nothing where the profile keeps no single events. `only` narrows the launches to those kernels'."""
    if program.run is None:
        return []
    read = [(each.rank, each.read_stretch()) for each in program.run.run.processes if each.read_stretch]
    origin = min((start for _, each in read for start in _starts(each)), default=0)
    found = []
    for rank, stretch in read:
        tracks: defaultdict[str, list[Happening]] = defaultdict(list)
        for track, happening in _happenings(program, stretch, origin, only):
            tracks[track].append(happening)
        ordered = (Track(name, tuple(sorted(tracks[name], key=lambda h: (h.start, -h.end)))) for name in tracks)
        if tracks:
            found.append(ProcessTracks(rank, origin, tuple(ordered), stretch.left_out))
    return found


def _starts(stretch: Stretch) -> Iterator[int]:
    for events in (stretch.launches, stretch.transfers, stretch.ranges):
        yield from (event.start_ns for event in events)


def _happenings(
    program: Program, stretch: Stretch, origin: int, only: Container[Entry] | None
) -> Iterator[tuple[str, Happening]]:
    for span in stretch.ranges:
        name = span.path[-1] if span.path else ""
        yield f"NVTX, thread {span.thread}", Happening(span.start_ns - origin, span.end_ns - origin, "range", name)
    entries = {key: program.entry_of(*key) for key in {(each.function, each.cubin) for each in stretch.launches}}
    names = short_names(name for (name, _), entry in entries.items() if entry is None)
    for launch in stretch.launches:
        entry = entries[launch.function, launch.cubin]
        if only is None or entry in only:
            name = entry.display_name if entry else names[launch.function]
            happening = Happening(launch.start_ns - origin, launch.end_ns - origin, "launch", name, launch, entry)
            yield f"GPU {launch.device} stream {launch.stream}", happening
    for copy in stretch.transfers:
        happening = Happening(
            copy.start_ns - origin, copy.end_ns - origin, "transfer", copy.operation, bytes=copy.bytes
        )
        yield f"GPU {copy.device} stream {copy.stream}", happening
