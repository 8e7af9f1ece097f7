"""Where the time went, on recordings of format 2. tests/gpu/programs/pipeline.cu says what to expect of the first."""

import json

import pytest

import ikp_wb
from ikp_wb.workbench.recording.archive import read_archive, write_archive
from tests.support import ikp_wb as command
from tests.workbench.recording.support import COLLECTED, assert_pipeline, assert_shapes

PIPELINE, SHAPES, WINDOWS = (COLLECTED / f"{name}.ikp" for name in ("format2", "shapes", "windows"))


@pytest.fixture(scope="module")
def pipeline():
    return ikp_wb.open(PIPELINE, jobs=1)


def test_format_2_opens_whole_and_survives_being_written_again(tmp_path):
    assert_pipeline(read_archive(PIPELINE))
    write_archive(read_archive(PIPELINE), tmp_path / "again.ikp", overwrite=False)
    assert_pipeline(read_archive(tmp_path / "again.ikp"))


def test_the_shape_that_holds_the_time_is_counted_and_explains_the_samples():
    assert_shapes(read_archive(SHAPES))
    gather = ikp_wb.open(SHAPES, jobs=1)["gather"]
    assert gather.findings[0].rule == "uncoalesced-access"
    text = command("analyze", SHAPES, "-k", "gather", "--group", 2).stdout
    assert "1 block of 32 threads" in text
    assert "counts: exact (CUPTI, 1 launch)" in text


def test_a_host_that_sleeps_is_named_as_the_limit(pipeline):
    run = pipeline.to_dict()["run"]
    assert run["time_source"] == "measured"
    assert run["idle_ns"] > 19e6 > run["busy_ns"]
    assert any("mostly idle" in line for line in run["summary"])


def test_sites_and_ranges_divide_a_kernels_time_alike(pipeline):
    sites, ranges = (pipeline.frame(name).query("function == 'scale'") for name in ("sites", "ranges"))
    assert list(sites.site) == ["pipeline.cu:33 in backward", "pipeline.cu:28 in forward"]
    assert list(ranges.range) == ["step > backward", "step > forward"]
    assert list(sites.time_ns) == list(ranges.time_ns)
    backward, forward = ranges.time_ns / ranges.launches
    assert backward / forward == pytest.approx(900 / 300, rel=0.15)  # Their trips.


def test_warps_are_not_worked_out_from_one_of_launches_that_differ_in_work(pipeline):
    assert pipeline.kernels.set_index("function").warps_basis["scale"] == "grid"


def test_perfetto_has_each_launch_and_copy_inside_its_step():
    events = json.loads(command("analyze", PIPELINE, "--format", "perfetto").stdout)["traceEvents"]
    steps = [event for event in events if event["name"] == "step"]
    inside = [
        [event["cat"] for event in events if step["ts"] < event.get("ts", 0) < step["ts"] + step["dur"]]
        for step in steps
    ]
    assert len(steps) == 20
    assert {(each.count("launch"), each.count("transfer"), each.count("range")) for each in inside[1:]} == {(4, 2, 2)}


def test_a_long_run_says_how_much_of_it_was_observed():
    run = ikp_wb.open(WINDOWS, jobs=1).to_dict()["run"]
    assert run["observed_share"] == pytest.approx(0.3, abs=0.01)
    assert any("in 2 windows" in line for line in run["summary"])
