import json

import pytest

from ikp_wb.workbench.errors import ProfileError
from ikp_wb.workbench.importers.ikp.trace import is_trace, read_trace_timeline
from ikp_wb.workbench.importers.load import load_profile
from tests.timed import timeline_of, warp, write_ikp_trace

TIMELINE = timeline_of(
    warp(0, 0, (0, 4000, "total"), *((96 * n + 32, 96 * n + 96, "load") for n in range(20)), sm=7),
    warp(3, 1, (64, 2048, "total"), sm=9),
)
SUMMARY = {"blocks": 4, "per_warp_cap": 8192, "unmatched_begin": 2, "regions": [{"region": 2, "name": "load"}]}


@pytest.mark.parametrize("paired", [True, False], ids=["complete events", "begins and ends"])
@pytest.mark.parametrize("scale", [1.0, 0.001])
def test_times_come_back_in_nanoseconds(tmp_path, paired, scale):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE, scale=scale, paired=paired, summary=SUMMARY)
    timeline, warnings = read_trace_timeline(path)
    assert (timeline.warps, warnings) == (TIMELINE.warps, ())
    assert (timeline.grid_blocks, timeline.unmatched, timeline.region_ids) == (4, 2, {"load": 2})
    assert (timeline.resolution_ns, timeline.resolution_measured) == (32, False)


def test_a_few_timestamps_say_nothing_of_the_resolution(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", timeline_of(warp(0, 0, (0, 6400, "a"))))
    assert read_trace_timeline(path)[0].resolution_ns is None


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_trace_is_known_by_content_however_it_was_saved(tmp_path, encoding, newline):
    text = write_ikp_trace(tmp_path / "t.json", TIMELINE).read_text()
    (saved := tmp_path / "saved.txt").write_text(text, encoding=encoding, newline=newline)
    (function,) = load_profile(saved).functions
    assert function.measurements.timelines[0].warps == TIMELINE.warps


def test_a_trace_is_known_with_its_keys_sorted_and_its_row_names_gone(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE)
    events = [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] != "M"]
    path.write_text(json.dumps({"traceEvents": events}, sort_keys=True, indent=2))
    assert load_profile(path).functions[0].measurements.timelines[0].warps == TIMELINE.warps


def test_a_scaled_trace_without_its_summary_is_refused(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE, scale=0.001)
    with pytest.raises(ProfileError, match="not whole nanoseconds") as refusal:
        read_trace_timeline(path)
    assert "t_summary.json" in refusal.value.hint


def test_times_may_be_written_as_text(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE)
    path.write_text(path.read_text().replace("4000.0", '"4000.0"'))
    assert read_trace_timeline(path)[0].warps == TIMELINE.warps


def test_other_tools_traces_are_not_taken_for_ikps(tmp_path):
    (path := tmp_path / "torch.json").write_text(json.dumps({"traceEvents": [{"ph": "X", "name": "aten::mm"}]}))
    assert not is_trace(path)


def test_host_events_of_a_merged_trace_are_left_out(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE)
    trace = json.loads(path.read_text())
    trace["traceEvents"].append({"ph": "X", "name": "cudaMemcpy", "ts": 0, "dur": 9e9, "pid": 1, "tid": 1})
    path.write_text(json.dumps(trace))
    assert read_trace_timeline(path)[0].warps == TIMELINE.warps


def test_a_full_ring_buffer_is_reported(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE, summary={"per_warp_cap": 42})
    assert "ring of 42 events" in read_trace_timeline(path)[1][0]


def test_a_damaged_summary_costs_only_itself(tmp_path):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE, summary={"scale": 0})
    timeline, (warning,) = read_trace_timeline(path)
    assert timeline.warps == TIMELINE.warps
    assert "t_summary.json" in warning


@pytest.mark.parametrize(
    ("old", "new"),
    [('"dur": 4000.0', '"dur": -1'), ('"dur": 4000.0', '"dur": NaN'), ('"ts": 0.0', '"ts": 1e999'), ('"dur"', '"d"'),
     ('"warp": 1', '"warp": null'), ("]\n}", "")],
)  # fmt: skip
def test_a_damaged_trace_is_an_error_that_names_it(tmp_path, old, new):
    path = write_ikp_trace(tmp_path / "t.json", TIMELINE)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ProfileError, match=r"t\.json"):
        read_trace_timeline(path)
