"""A recording's `timing` and `pm` records as timelines. docs/internals/timing.md describes both."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.model.marker_format import MARKER, marker_hash
from ikp_wb.workbench.model.timeline.blocks import parse_blocks
from ikp_wb.workbench.model.timeline.model import CounterSample, CounterTrack, Dim3, TimedDevice, Timeline, WarpTrack
from ikp_wb.workbench.model.timeline.pairing import pair_markers
from ikp_wb.workbench.recording.decode import Count, decode
from ikp_wb.workbench.recording.model import Attachment, Device

TOOL = "ikp-wb"

_WARP = struct.Struct("<5I")  # Block, warp, SM, events kept, events dropped.
_EVENT = struct.Struct("<QII")  # TimingEvent, of native/include/ikp_wb/timing_layout.h.
_NAME = re.compile(rb"ikp_wb_region=([^\0]+)\0")
_MARGIN_SAMPLES = 2  # Shown on either side of the launch.

Kernel = tuple[str | None, str | None]  # Its cubin and its name.


@dataclass(frozen=True, slots=True)
class _Launch:
    key: int
    launch: Count
    wanted: Count  # How many warm launches were asked for.
    grid: Dim3
    block: Dim3
    blocks: str
    wall_ns: Count
    timer_step_ns: Count
    host_ahead_ns: str


@dataclass(frozen=True, slots=True)
class _Samples:
    key: int
    starts: tuple[Count, ...]
    ends: tuple[Count, ...]
    bytes: Mapping[str, tuple[Count, ...]]  # By track.


@dataclass(frozen=True, slots=True)
class _Log:
    block: Count
    warp: Count
    sm: Count
    dropped: Count
    events: memoryview

    def time_at(self, index: int) -> int:
        return int(_EVENT.unpack_from(self.events, index * _EVENT.size)[0])


def timelines_from(
    attachments: Sequence[Attachment], cubins: Mapping[str, bytes]
) -> dict[Kernel, tuple[Timeline, ...]]:
    """Return each kernel's timed launches."""
    timelines: dict[Kernel, tuple[Timeline, ...]] = defaultdict(tuple)
    try:
        sampled = [decode(_Samples, each.fields) for each in attachments if each.kind == "pm"]
        samples = {each.key: each for each in sampled}
        names = cache(lambda cubin: region_names(cubins.get(cubin, b"")))
        for each, launch in _launches(attachments):
            timelines[each.cubin, each.function] += (
                _timeline(each, launch, names(each.cubin), samples.get(launch.key)),
            )
    except (ValueError, struct.error) as error:
        raise ProfileError(f"the recording's times are damaged: {error}") from error
    return dict(timelines)


def dropped_events(attachments: Sequence[Attachment]) -> list[int]:
    """Return how many events each timed launch dropped, without the work of pairing the others."""
    return [sum(log.dropped for log in _logs(each, launch)) for each, launch in _launches(attachments)]


def region_names(cubin: bytes) -> dict[int, str]:
    """Return the names of a timing build's regions, by the hash that their events carry."""
    names: dict[int, set[str]] = defaultdict(set)
    # -dlto drops the strings, and keeps the markers in the line info.
    for name in {*_NAME.findall(cubin), *(name for _, name, _, _ in MARKER.findall(cubin))}:
        names[marker_hash(name)].add(name.decode(errors="replace"))
    return {key: " or ".join(sorted(found)) for key, found in names.items()}


def _launches(attachments: Sequence[Attachment]) -> Iterator[tuple[Attachment, _Launch]]:
    """Yield the timed launches, without a kernel's cold first one where enough warm ones followed it."""
    groups = defaultdict(list)
    for each in attachments:
        if each.kind == "timing":
            groups[each.cubin, each.function, each.rank].append((each, decode(_Launch, each.fields)))
    for launches in groups.values():
        warm = [pair for pair in launches if pair[1].launch > 1]
        yield from warm if len(warm) >= launches[0][1].wanted else launches


def _logs(attachment: Attachment, launch: _Launch) -> Iterator[_Log]:
    # The markers time an even progression of blocks, which may hold more than were asked for.
    chosen = parse_blocks(launch.blocks or "all")
    payload, at = memoryview(attachment.payload), 0
    while at < len(payload):
        block, warp, sm, kept, dropped = _WARP.unpack_from(payload, at)
        start, at = at + _WARP.size, at + _WARP.size + kept * _EVENT.size
        if at > len(payload) or not kept:
            raise ValueError(f"the events of block {block}, warp {warp} are cut short")
        if block in chosen:
            yield _Log(block, warp, sm, dropped, payload[start:at])


def _timeline(attachment: Attachment, launch: _Launch, names: Mapping[int, str], samples: _Samples | None) -> Timeline:
    if min(*launch.grid, *launch.block) < 1:
        raise ValueError(f"a launch has the grid {launch.grid} and the block {launch.block}")
    logs = list(_logs(attachment, launch))
    origin = min((log.time_at(0) for log in logs), default=0)
    warps, unmatched = [], 0
    for log in logs:
        visits = pair_markers(
            [
                (time - origin, lanes, names.get(marker >> 1) or f"{marker >> 1:#010x}", marker & 1 == 1)
                for time, lanes, marker in _EVENT.iter_unpack(log.events)
            ]
        )
        warps.append(WarpTrack(log.block, log.warp, log.sm, visits.spans, log.dropped))
        unmatched += visits.unopened + (0 if log.dropped else visits.unclosed)
    length = max((log.time_at(-1) for log in logs), default=0) - origin
    counters = _counters(samples, origin + int(launch.host_ahead_ns), length) if samples else ()
    return Timeline(
        TOOL,
        tuple(warps),
        launch=launch.launch,
        grid=launch.grid,
        block=launch.block,
        wall_ns=launch.wall_ns,
        start_ns=origin + int(launch.host_ahead_ns),
        resolution_ns=launch.timer_step_ns,
        resolution_measured=True,
        unmatched=unmatched,
        device=_device(attachment.device) if attachment.device else None,
        counters=counters,
        caveats=("The PM samples do not cover the launch, and are left out.",) if samples and not counters else (),
        process=None if attachment.rank is None else f"rank {attachment.rank}",
    )


def _device(device: Device) -> TimedDevice:
    return TimedDevice(
        device.name, device.sm, device.sm_count, device.clock_khz, device.memory_clock_khz, device.memory_bus_bits
    )


def _counters(samples: _Samples, origin: int, length: int) -> tuple[CounterTrack, ...]:
    """Return the samples around the launch, on its axis; none unless they cover all of it."""
    times = [(start - origin, end - origin) for start, end in zip(samples.starts, samples.ends, strict=True)]
    # CUPTI gives the first sample no start time.
    inside = [index for index, (start, end) in enumerate(times) if index > 0 and start <= length and end >= 0]
    if not inside or times[inside[0]][0] > 0 or times[inside[-1]][1] < length:
        return ()
    shown = slice(max(inside[0] - _MARGIN_SAMPLES, 1), inside[-1] + 1 + _MARGIN_SAMPLES)
    return tuple(
        CounterTrack(
            name,
            "bytes",
            tuple(
                CounterSample(start, end, value)
                for (start, end), value in zip(times[shown], values[shown], strict=True)
                if end > start
            ),
        )
        for name, values in samples.bytes.items()
    )
