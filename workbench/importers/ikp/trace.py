"""IKP's traces: Chrome trace events whose times are in nanoseconds, and the summary file that lies beside them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ikp_wb.disasm.textfile import decode_text
from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.documents import Record, count_of, expecting, read_json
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
_LEAST_SCALE = 1e-9


@dataclass(frozen=True, slots=True)
class _Summary:
    scale: float | None = None  # What the nanoseconds were multiplied by.
    blocks: int | None = None
    capacity: int | None = None  # Events in a warp's ring buffer.
    unmatched: int = 0
    region_ids: Mapping[str, int] = field(default_factory=dict)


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
    summary = _read_summary(summary_path, warnings)
    with expecting(path, TOOL):
        events = [event for event in read_json(path)["traceEvents"] if _is_a_warps(event)]
        if summary.scale is None and any(_time(event["ts"]) % 1 for event in events):
            raise ProfileError(
                f"{path} has times that are not whole nanoseconds, and no summary that says how they were scaled",
                f"Put the summary that IKP wrote beside it, as {summary_path.name}.",
            )
        warps, unmatched = _tracks(events, summary.scale or 1)
    if not any(track.spans for track in warps):
        warnings.append(f"{path} holds no timed region")
    if summary.capacity and any(2 * len(track.spans) + 2 > summary.capacity for track in warps):
        warnings.append(f"{path}: a warp filled IKP's ring of {summary.capacity:,} events, which may have lost some")
    timeline = Timeline(
        TOOL,
        warps,
        grid=(summary.blocks, 1, 1) if summary.blocks else None,
        resolution_ns=_common_step(warps),
        unmatched=unmatched + summary.unmatched,
        region_ids=summary.region_ids,
    )
    return timeline, tuple(warnings)


def _read_summary(path: Path, warnings: list[str]) -> _Summary:
    if not path.exists():
        return _Summary()
    try:
        with expecting(path, "summary"):
            return _summary(read_json(path))
    except ProfileError as error:
        warnings.append(f"{error}; it is ignored, and the trace's times are taken as nanoseconds")
        return _Summary()


def _summary(found: Record) -> _Summary:
    if not _LEAST_SCALE <= (scale := float(found.get("scale", 1))) < math.inf:
        raise ValueError(f"its scale is {scale}")
    return _Summary(
        scale,
        count_of(found.get("blocks", 0)) or None,
        count_of(found.get("per_warp_cap", 0)) or None,
        count_of(found.get("unmatched_begin", 0)) + count_of(found.get("unmatched_end", 0)),
        {str(region["name"]): count_of(region["region"]) for region in found.get("regions", ())},
    )


def _time(value: object) -> float:
    time = float(value) if isinstance(value, str) else value
    if not isinstance(time, int | float) or not 0 <= time < 1 << 64:
        raise ValueError(f"{value!r} is not a time")
    return time


def _is_a_warps(event: Record) -> bool:
    """A trace merged with Nsight Systems' has host events too."""
    return event.get("ph") in ("X", "B", "E") and "warp" in event.get("args", {})


def _tracks(events: Sequence[Record], scale: float) -> tuple[tuple[WarpTrack, ...], int]:
    """Return the warps' tracks, and how many begins and ends had no partner."""
    by_warp: dict[tuple[int, int], list[Record]] = defaultdict(list)
    for event in events:
        by_warp[count_of(event["args"]["block"]), count_of(event["args"]["warp"])].append(event)
    origin = min((_time(event["ts"]) for event in events), default=0)
    tracks, unmatched = [], 0
    for (block, warp), found in sorted(by_warp.items()):
        spans, lone = _spans(found, origin, scale)
        sm = found[0]["args"].get("sm")
        tracks.append(WarpTrack(block, warp, None if sm is None else count_of(sm), spans))
        unmatched += lone
    return tuple(tracks), unmatched


def _spans(events: Sequence[Record], origin: float, scale: float) -> tuple[tuple[Span, ...], int]:
    spans: list[Span] = []
    passages: list[Passage] = []
    for event in events:
        start, name = round((_time(event["ts"]) - origin) / scale), str(event["name"])
        if event["ph"] != "X":
            passages.append((start, _WHOLE_WARP, name, event["ph"] == "E"))
        else:
            spans.append(Span(start, start + round(_time(event["dur"]) / scale), name))
    paired = pair_markers(sorted(passages, key=lambda passage: passage[0]))
    spans += (span._replace(lanes=None) for span in paired.spans)
    return in_track_order(spans), paired.unopened + paired.unclosed


def _common_step(warps: Iterable[WarpTrack]) -> int | None:
    readings = {time for track in warps for span in track.spans for time in (span.start, span.end)}
    if len(readings) < _ENOUGH_READINGS:
        return None
    first = min(readings)
    return math.gcd(*(time - first for time in readings))
