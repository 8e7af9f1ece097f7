"""IKP's traces: Chrome trace events whose times are in nanoseconds, and the summary file that lies beside them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.documents import Count, convert, expecting, parse, read_text
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.profile import Profile, ProfiledFunction
from ikp_wb.workbench.model.timeline.model import Span, Timeline, WarpTrack
from ikp_wb.workbench.model.timeline.pairing import Passage, in_track_order, pair_markers

TOOL = "IKP trace"

_HEAD_BYTES = 1 << 16
# IKP's rows, or its events' arguments in any order. The export of ikp-wb, which is in microseconds, has neither.
_IKP_ROWS = re.compile(r'"name"\s*:\s*"(?:sm|block) \d+"|"args"\s*:\s*\{(?=[^{}]*"sm")(?=[^{}]*"warp")')
_WHOLE_WARP = 0xFFFFFFFF
_ENOUGH_READINGS = 32  # With fewer, a common divisor of the timestamps may be chance.
_Time = Count | Annotated[float, Meta(ge=0, lt=2.0**64)]


class _Trace(Struct, rename="camel"):
    trace_events: list[dict[str, Any]]  # A trace merged with Nsight Systems' has host events, of other layouts.


class _Warp(Struct):
    block: Count
    warp: Count
    sm: Count | None = None


class _Event(Struct):
    ph: str
    name: str | int
    ts: _Time
    args: _Warp
    dur: _Time | None = None


class _Region(Struct):
    name: str | int
    region: Count


class _Summary(Struct):
    scale: Annotated[float, Meta(ge=1e-9, le=1e300)] = 1  # What the nanoseconds were multiplied by.
    blocks: Count = 0
    per_warp_cap: Count = 0  # Events in a warp's ring buffer.
    unmatched_begin: Count = 0
    unmatched_end: Count = 0
    regions: list[_Region] = []


def is_trace(path: Path) -> bool:
    try:
        with path.open("rb") as stream:
            head = decode_text(stream.read(_HEAD_BYTES))
    except OSError:
        return False
    return '"traceEvents"' in head and _IKP_ROWS.search(head) is not None


def read_trace(path: Path) -> Profile:
    """Return a profile of one nameless function: a trace does not say which kernel it timed."""
    timeline, warnings = read_trace_timeline(path)
    return Profile(str(path), (ProfiledFunction("", Measurements(timelines=(timeline,))),), {}, warnings)


def read_trace_timeline(path: Path) -> tuple[Timeline, tuple[str, ...]]:
    """Return the trace's launch, and warnings about it."""
    warnings: list[str] = []
    summary_path = path.with_name(f"{path.stem}_summary.json")
    found = _read_summary(summary_path, warnings)
    summary = found or _Summary()
    with expecting(path, TOOL):
        events = convert(list(filter(_is_a_warps, parse(read_text(path), _Trace).trace_events)), list[_Event])
        if found is None and any(event.ts % 1 for event in events):
            raise ProfileError(
                f"{path} has times that are not whole nanoseconds, and no summary that says how they were scaled",
                f"Put the summary that IKP wrote beside it, as {summary_path.name}.",
            )
        warps, unmatched = _tracks(events, summary.scale)
    if not any(track.spans for track in warps):
        warnings.append(f"{path} holds no timed region")
    if summary.per_warp_cap and any(2 * len(track.spans) + 2 > summary.per_warp_cap for track in warps):
        warnings.append(
            f"{path}: a warp filled IKP's ring of {summary.per_warp_cap:,} events, which may have lost some"
        )
    timeline = Timeline(
        TOOL,
        warps,
        grid=(summary.blocks, 1, 1) if summary.blocks else None,
        resolution_ns=_common_step(warps),
        unmatched=unmatched + summary.unmatched_begin + summary.unmatched_end,
        region_ids={str(each.name): each.region for each in summary.regions},
    )
    return timeline, tuple(warnings)


def _read_summary(path: Path, warnings: list[str]) -> _Summary | None:
    try:
        with expecting(path, "summary"):
            return parse(read_text(path), _Summary) if path.exists() else None
    except ProfileError as error:
        warnings.append(f"{error}; it is ignored, and the trace's times are taken as nanoseconds")
        return None


def _is_a_warps(event: dict[str, Any]) -> bool:
    return event.get("ph") in ("X", "B", "E") and isinstance(event.get("args"), dict) and "warp" in event["args"]


def _tracks(events: Sequence[_Event], scale: float) -> tuple[tuple[WarpTrack, ...], int]:
    """Return the warps' tracks, and how many begins and ends had no partner."""
    by_warp: dict[tuple[int, int], list[_Event]] = defaultdict(list)
    for event in events:
        by_warp[event.args.block, event.args.warp].append(event)
    origin = min((event.ts for event in events), default=0)
    tracks, unmatched = [], 0
    for (block, warp), found in sorted(by_warp.items()):
        spans, lone = _spans(found, origin, scale)
        tracks.append(WarpTrack(block, warp, found[0].args.sm, spans))
        unmatched += lone
    return tuple(tracks), unmatched


def _spans(events: Sequence[_Event], origin: float, scale: float) -> tuple[tuple[Span, ...], int]:
    spans: list[Span] = []
    passages: list[Passage] = []
    for event in events:
        start, name = round((event.ts - origin) / scale), str(event.name)
        if event.ph != "X":
            passages.append((start, _WHOLE_WARP, name, event.ph == "E"))
        elif event.dur is None:
            raise ValueError(f"an event of {name} has no 'dur'")
        else:
            spans.append(Span(start, start + round(event.dur / scale), name))
    paired = pair_markers(sorted(passages, key=lambda passage: passage[0]))
    spans += (span._replace(lanes=None) for span in paired.spans)
    return in_track_order(spans), paired.unopened + paired.unclosed


def _common_step(warps: Iterable[WarpTrack]) -> int | None:
    readings = {time for track in warps for span in track.spans for time in (span.start, span.end)}
    if len(readings) < _ENOUGH_READINGS:
        return None
    first = min(readings)
    return math.gcd(*(time - first for time in readings))
