"""Where the time went, on recordings of format 2. tests/gpu/programs/pipeline.cu says what to expect of the first."""

import json
import zipfile
from dataclasses import replace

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


@pytest.mark.parametrize("slow_rank", [0, 1])
def test_of_several_ranks_the_slowest_is_shown(tmp_path, slow_rank):
    runs = {slow_rank: read_archive(SHAPES), 1 - slow_rank: read_archive(PIPELINE)}
    for rank, recording in runs.items():
        processes = tuple(replace(process, rank=rank) for process in recording.processes)
        write_archive(replace(recording, processes=processes), tmp_path / f"run-{rank}.ikp", overwrite=False)
    both, slow, quick = (ikp_wb.open(path, jobs=1) for path in (tmp_path / "run-%r.ikp", SHAPES, PIPELINE))
    assert both.kernels.time_ns.sum() == slow.kernels.time_ns.sum() > quick.kernels.time_ns.sum()
    assert f"this is rank {slow_rank}, the slowest of 2" in both.report()


def test_cubins_and_single_launches_are_read_only_when_asked_for(monkeypatch):
    names, read = [], zipfile.ZipFile.read
    monkeypatch.setattr(zipfile.ZipFile, "read", lambda archive, name: names.append(name) or read(archive, name))
    recording = read_archive(PIPELINE)
    assert not any(name.startswith(("cubins/", "stretches/", "sources/")) for name in names)
    assert recording.stretches[0].read().launches
    assert names[-1] == "stretches/0.json"
