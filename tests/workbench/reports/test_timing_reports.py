import csv
import io
import json
from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.measured.timing.launch import time_launch
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.importers.ikp.trace import is_trace
from ikp_wb.workbench.model.times import LaunchEvent, Stretch
from ikp_wb.workbench.recording.archive import read_archive, write_archive
from ikp_wb.workbench.recording.model import StoredStretch
from ikp_wb.workbench.reports.csv_report import function_csv
from ikp_wb.workbench.reports.json.function import function_json
from ikp_wb.workbench.reports.json.perfetto import Timed, write_launches, write_perfetto
from ikp_wb.workbench.reports.topics.timing import TOPIC
from ikp_wb.workbench.reports.topics.topic import Detail
from ikp_wb.workbench.support.figures import format_duration, format_rate
from tests.support import ikp_wb
from tests.timed import (
    COPY,
    DROPPED,
    PIPELINE,
    PLAIN_PIPELINE,
    WITH_LAUNCHES,
    analyses_of,
    assert_regions_lie_in_their_launch,
    launch_of,
    timeline_of,
    warp,
    write_ikp_trace,
)


def text_of(path, kernel, detail=Detail.NORMAL):
    return "\n".join(TOPIC.text(analyses_of(path)[kernel], detail))


def exported(write, what):
    stream = io.StringIO()
    write(what, stream)
    return json.loads(stream.getvalue())["traceEvents"]


def accepted_slices(events):
    """Check the Trace Event Format's rules as Perfetto applies them, and return (name, start, end) in nanoseconds."""
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    threads = defaultdict(list)
    for event in events:
        assert event["ph"] in "MXC"
        assert type(event["pid"]) is int
        assert event["ph"] == "M" or event["ts"] >= 0
        if event["ph"] == "X":
            start = int(event["ts"] * 1000)
            threads[event["pid"], event["tid"]].append((event["name"], start, start + int(event["dur"] * 1000)))
    assert set(threads) == named
    for slices in threads.values():
        ends = []
        for _, start, end in slices:
            ends = [other for other in ends if other > start]
            assert all(end <= other for other in ends), "the slices of a thread must nest"
            ends.append(end)
    return [each for slices in threads.values() for each in slices]


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [(0, "0 ns"), (394.5, "394 ns"), (999.6, "1.00 us"), (9_996, "10.0 us"), (256_824, "257 us"), (4e12, "4000 s")],
)
def test_a_duration_has_three_digits(nanoseconds, text):
    assert format_duration(nanoseconds) == text


def test_a_rate_that_was_not_measured_is_a_dash():
    assert (format_rate(None, "B"), format_rate(4.81e12, "B")) == ("-", "4.81 TB/s")


def test_the_text_states_the_resolution_the_peak_and_the_definition():
    text = " ".join(text_of(PIPELINE, "pipelined").split())
    for expected in (
        "16 of 128 blocks",
        "timer step 32 ns (measured)",
        "load 50.3 MB",
        "DRAM 4.81 TB/s",
        "not DRAM bytes",
    ):
        assert expected in text


def test_the_brief_text_tells_the_twins_apart():
    assert "% of load with compute" in text_of(PIPELINE, "pipelined", Detail.BRIEF)
    assert "overlap in a block: none" in text_of(PIPELINE, "serial", Detail.BRIEF)


def test_dropped_events_are_in_the_headline():
    assert "936 events dropped" in text_of(DROPPED, "serial", Detail.BRIEF)  # 3 blocks, 8 warps, 39 each.


def test_other_launches_wait_for_full():
    assert [text_of(DROPPED, "serial", detail).count("Timing:") for detail in (Detail.NORMAL, Detail.FULL)] == [1, 2]


def test_an_untimed_kernel_has_no_section_and_a_null():
    analysis = analyses_of(PLAIN_PIPELINE)["serial"]
    assert (TOPIC.text(analysis, Detail.FULL), function_json(analysis, full=True)["timing"]) == ([], None)


def test_a_timing_build_that_was_not_timed_says_so():
    timed = analyses_of(PIPELINE)["serial"]
    assert "no launch of it was timed" in TOPIC.text(FunctionAnalysis(timed.entry, timed.code), Detail.BRIEF)[0]


def test_json_and_csv_hold_the_same_figures():
    done = ikp_wb("analyze", PIPELINE, "-k", "serial", "--format", "json", "--full")
    (launch,) = json.loads(done.stdout)["functions"][0]["timing"]
    load = launch["regions"][0]
    spans = [span for track in launch["warps"] for span in track["spans"] if span[2] == "load"]
    assert (load["name"], load["count"], sum(load["histogram"]), len(spans)) == ("load", *[16 * 4 * 24] * 3)
    assert load["mean_ns"] == sum(end - start for start, end, *_ in spans) / len(spans)
    rows = {name: list(csv.DictReader(io.StringIO("".join(function_csv(analyses_of(PIPELINE)["serial"], name)))))
            for name in ("timing", "overlap", "visits")}  # fmt: skip
    assert float(rows["timing"][0]["bytes_per_second"]) == load["bytes_per_second"]
    assert [row["fraction"] for row in rows["overlap"]] == ["0.0", "0.0"]
    assert len(rows["visits"]) == 2 * load["count"]


def test_perfetto_gets_every_visit_in_microseconds(tmp_path):
    done = ikp_wb("analyze", PIPELINE, "-k", "pipelined", "--format", "perfetto", "-o", tmp_path / "out.json")
    assert done.returncode == 0, done.stderr
    slices = accepted_slices(json.loads((tmp_path / "out.json").read_text())["traceEvents"])
    warps = launch_of(PIPELINE, "pipelined").timeline.warps
    assert Counter(slices) == Counter((span.region, span.start, span.end) for track in warps for span in track.spans)
    assert not is_trace(tmp_path / "out.json"), "IKP's reader would take its microseconds for nanoseconds"


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 3000), st.sampled_from("abc")), max_size=12))
def test_visits_that_cross_are_dealt_into_threads_that_nest(spans):
    spans = [(start, start + length, name) for start, length, name in spans]
    events = exported(write_launches, [Timed("k", time_launch(timeline_of(warp(0, 0, *spans))))])
    assert sorted(accepted_slices(events)) == sorted((name, start, end) for start, end, name in spans)


def test_dram_is_a_counter_under_the_launch_and_launches_follow_one_another():
    events = exported(write_perfetto, analyses_of(COPY).values())
    accepted_slices(events)
    first, second = ([e for e in events if e["pid"] == pid and "ts" in e] for pid in sorted({e["pid"] for e in events}))
    assert max(event["ts"] + event.get("dur", 0) for event in first) < min(event["ts"] for event in second)
    reads = sorted(event["args"]["GB/s"] for event in first if event["name"] == "DRAM read")
    assert 1500 < reads[len(reads) // 2] < 2400  # A copy's reads get up to half of the H200's 4,800 GB/s.


@pytest.mark.parametrize("kernel", ["pipelined", "serial"])
def test_a_recordings_regions_lie_in_their_own_launch_by_the_clocks_alone(kernel):
    assert_regions_lie_in_their_launch(WITH_LAUNCHES, kernel)
    timed, (stretch,) = launch_of(WITH_LAUNCHES, kernel), read_archive(WITH_LAUNCHES).stretches
    *_, launch = (each for each in stretch.read().launches if kernel in each.function and each.route == "timed")
    # The trace moves regions into their launch, which would hide a wrong clock.
    assert timed.timeline.start_ns + timed.length_ns == pytest.approx(launch.end_ns, abs=1000)


@pytest.mark.parametrize("clock_error_ns", [-3000, 0, 3000])
def test_regions_stay_inside_their_launch_though_the_clocks_disagree(tmp_path, clock_error_ns):
    """The recording has no single launches, so one is made up around its regions."""
    recording, timed = read_archive(PIPELINE), launch_of(PIPELINE, "pipelined")
    (process,), start = recording.processes, timed.timeline.start_ns + clock_error_ns
    kernel = next(each for each in process.functions if "pipelined" in each.name)
    times, shape = (start, start + timed.length_ns + 500), ((1, 1, 1), (32, 1, 1))
    launch = LaunchEvent(*times, 0, 7, kernel.name, kernel.cubin, "timed", *shape, timed.timeline.launch)
    stretch = StoredStretch(process.pid, process.rank, lambda: Stretch((launch,)))
    write_archive(replace(recording, stretches=(stretch,)), tmp_path / "both.ikp", overwrite=False)
    assert_regions_lie_in_their_launch(tmp_path / "both.ikp", "pipelined")


def test_perfetto_without_times_says_how_to_get_them():
    with pytest.raises(UsageError, match="needs the times of single launches or of regions"):
        write_perfetto(analyses_of(PLAIN_PIPELINE).values(), io.StringIO())


def test_a_trace_opens_with_no_binary(tmp_path):
    trace = write_ikp_trace(
        tmp_path / "t.json", timeline_of(warp(0, 0, (0, 640, "=a\x1b[2J"), (700, 1020, "=a\x1b[2J")))
    )
    text, as_json, as_csv, as_dot = (
        ikp_wb("analyze", trace, "--format", form) for form in ("text", "json", "csv", "dot")
    )
    assert "480 ns" in text.stdout
    assert json.loads(as_json.stdout)["timing"][0]["regions"][0]["mean_ns"] == 480
    assert ",'=a" in as_csv.stdout
    assert "\x1b" not in text.stdout + as_json.stdout + as_csv.stdout
    assert (as_dot.returncode, "--profile" in as_dot.stderr) == (2, True)
