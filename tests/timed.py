"""Timelines to test on: recorded on a GPU, or written out span by span."""

import json
from functools import cache

from ikp_wb.workbench.model.timeline.model import Span, Timeline, WarpTrack
from ikp_wb.workbench.model.timeline.pairing import in_track_order
from ikp_wb.workbench.program import Options, open_program
from tests.support import RECORDINGS, ikp_wb
from tests.timing_samples import SAMPLES

PIPELINE, COPY = SAMPLES / "pipeline.ikp", SAMPLES / "copy.ikp"
CHECKS, PLAIN_PIPELINE, DROPPED, UNCOUNTED = (
    RECORDINGS / f"timing/{name}.ikp" for name in ("checks", "pipeline_plain", "pipeline_dropped", "copy_uncounted")
)
WITH_LAUNCHES = RECORDINGS / "timing/pipeline_launches.ikp"


def warp(block, number, *spans, sm=0, dropped=0):
    """Each span is (start, end, region)."""
    return WarpTrack(block, number, sm, in_track_order([Span(*span) for span in spans]), dropped)


def timeline_of(*warps, **fields):
    return Timeline("ikp-wb", warps, **fields)


@cache
def analyses_of(path, *profiles):
    """Return a recording's analyses by kernel."""
    program = open_program(path, Options(profiles=profiles))
    return {entry.display_name: program.analyze(entry) for entry in program.entries}


def launch_of(path, kernel, *profiles):
    return analyses_of(path, *profiles)[kernel].timing.launches[-1]


def assert_regions_lie_in_their_launch(path, kernel):
    """In Perfetto's trace of a recording, for the last launch of the kernel that was timed."""
    events = json.loads(ikp_wb("analyze", path, "--format", "perfetto").stdout)["traceEvents"]
    title = f"{kernel}, {launch_of(path, kernel).title}"
    (pid,) = (each["pid"] for each in events if each["name"] == "process_name" and each["args"]["name"] == title)
    *_, launch = (each for each in events if each["name"] == f"{kernel} (timed)")
    regions = [each for each in events if each["pid"] == pid and each["ph"] == "X"]
    assert launch["ts"] <= min(each["ts"] for each in regions)
    assert max(each["ts"] + each["dur"] for each in regions) <= launch["ts"] + launch["dur"] + 0.001


def write_ikp_trace(path, timeline, *, scale=1.0, paired=True, summary=None, names=None):
    """Write a timeline as IKP lays its traces out, with the summary beside it if one is given."""
    events = [{"ph": "M", "name": "process_name", "pid": 0, "tid": 0, "args": {"name": "sm 0"}}]
    for track in timeline.warps:
        place = {"pid": track.sm, "tid": track.block << 6 | track.warp}
        place["args"] = {"sm": track.sm, "block": track.block, "warp": track.warp}
        for span in track.spans:
            name = (names or {}).get(span.region, span.region)
            if paired:
                events.append(
                    {"name": name, "ph": "X", "ts": span.start * scale, "dur": span.duration * scale, **place}
                )
            else:
                events.append({"name": name, "ph": "B", "ts": span.start * scale, **place})
                events.append({"name": name, "ph": "E", "ts": span.end * scale, **place})
    path.write_text(json.dumps({"displayTimeUnit": "ns", "traceEvents": events}, indent=0))
    if summary is not None:
        path.with_name(f"{path.stem}_summary.json").write_text(json.dumps({"scale": scale, **summary}))
    return path
