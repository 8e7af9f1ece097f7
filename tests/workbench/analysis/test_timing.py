"""Times joined to code and counts, on recordings from a GPU."""

from dataclasses import replace

import pytest

from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.program import Options, open_program
from tests.code import compiled
from tests.support import KERNELS, RECORDINGS
from tests.timed import (
    CHECKS,
    COPY,
    DROPPED,
    PIPELINE,
    PLAIN_PIPELINE,
    UNCOUNTED,
    analyses_of,
    launch_of,
    timeline_of,
    warp,
    write_ikp_trace,
)

LOADED_BYTES = 128 * 24 * 1024 * 16  # Blocks, chunks, vectors and their size, in samples/timing/pipeline.cu.
COMPUTED_FLOPS = 128 * 24 * 1024 * (32 * 3 * 2 + 2)
GIB = 1 << 30


def remeasured(analysis, **changes):
    return FunctionAnalysis(analysis.entry, analysis.code, replace(analysis.measured, **changes))


def test_double_buffering_overlaps_and_its_serial_twin_does_not():
    assert launch_of(PIPELINE, "pipelined").overlap("load", "compute").fraction > 0.8
    assert launch_of(PIPELINE, "serial").overlap("load", "compute").fraction == 0


def test_a_ten_microsecond_spin_measures_that():
    assert launch_of(CHECKS, "spin_briefly").region("spin").durations.mean == pytest.approx(10_000, rel=0.05)


def test_work_is_what_the_source_does_and_holds_nothing_of_the_markers():
    launch = launch_of(PIPELINE, "pipelined")
    load, compute = (launch.region(name).rates.work for name in ("load", "compute"))
    assert (load.global_bytes, load.flops) == (LOADED_BYTES, 0)
    assert (compute.global_bytes, compute.flops) == (0, COMPUTED_FLOPS)


def test_another_builds_times_join_by_name():
    plain, timed = analyses_of(PLAIN_PIPELINE, PIPELINE)["serial"], analyses_of(PIPELINE)["serial"]
    assert plain.timing.code["load"].offsets != timed.timing.code["load"].offsets
    assert plain.timing.launches[0].region("load").rates == timed.timing.launches[0].region("load").rates


@pytest.mark.parametrize("kernel", ["copy_strided", "copy_once"])
def test_a_copys_requested_bytes_per_second_agree_with_drams(kernel):
    launch = launch_of(COPY, kernel)
    rates = launch.region("copy").rates
    assert rates.work.global_bytes == 2 * GIB
    assert rates.device.bytes_per_second == pytest.approx(launch.dram.bytes_per_second, rel=0.05)
    assert launch.dram.read_bytes == pytest.approx(GIB, rel=0.05)
    assert launch.peak.dram_bytes_per_second == pytest.approx(4.8e12, rel=0.01)  # The H200's data sheet.


def test_without_counts_there_are_no_rates():
    launch = launch_of(UNCOUNTED, "copy_once")
    assert launch.region("copy").rates is None
    assert "nothing was counted" in launch.notes[-1]


def test_counts_of_another_grid_give_no_rates():
    analysis = analyses_of(PIPELINE)["serial"]
    counts = analysis.measured.counts
    other = replace(counts, shapes=(replace(counts.shapes[0], grid=(64, 1, 1)),))
    (launch,) = remeasured(analysis, counts=other).timing.launches
    assert launch.region("load").rates is None
    assert "another grid" in launch.notes[-1]


def test_counts_of_several_launches_are_divided_among_them():
    analysis = analyses_of(PIPELINE)["serial"]
    (launch,) = remeasured(analysis, counts=replace(analysis.measured.counts, launches=4)).timing.launches
    assert launch.region("load").rates.work.global_bytes == LOADED_BYTES / 4


def test_the_advised_capacity_holds_what_was_dropped():
    assert "--timing-capacity 64" in launch_of(DROPPED, "serial").notes[0]


def test_a_trace_gets_rates_from_a_recordings_counts(tmp_path):
    ours = launch_of(PIPELINE, "serial")
    trace = write_ikp_trace(tmp_path / "trace.json", ours.timeline, summary={"blocks": 128})
    assert launch_of(PLAIN_PIPELINE, "serial", trace).region("load").rates == ours.region("load").rates


def test_a_trace_of_other_regions_is_not_laid_over_a_kernel(tmp_path):
    trace = write_ikp_trace(tmp_path / "trace.json", timeline_of(warp(0, 0, (0, 64, "softmax"), (64, 96, "load"))))
    assert analyses_of(PLAIN_PIPELINE, trace)["serial"].timing is None


def test_of_kernels_with_no_regions_only_a_lone_one_takes_a_trace(tmp_path):
    trace = write_ikp_trace(tmp_path / "trace.json", timeline_of(warp(0, 0, (0, 64, "load"))))
    (lone,) = analyses_of(RECORDINGS / "late_join/late_join.cubin", trace).values()
    assert "No code is known for load" in lone.timing.launches[0].notes[-1]
    assert [analysis.timing for analysis in analyses_of(RECORDINGS / "zoo/zoo.cubin", trace).values()] == [None] * 6


@pytest.fixture(scope="module")
def ikp_cubin(tmp_path_factory):
    return compiled(KERNELS / "ikp_trace.cu", tmp_path_factory.mktemp("ikp") / "k.cubin")


@pytest.mark.parametrize(
    ("name", "summary", "labels"),
    [("load", {"regions": [{"region": 2, "name": "load"}]}, None), ("2", None, "2:load")],
    ids=["named by the summary", "named by --labels"],
)
def test_a_trace_finds_ikps_numbered_region(ikp_cubin, tmp_path, name, summary, labels):
    trace = write_ikp_trace(tmp_path / "trace.json", timeline_of(warp(0, 0, (0, 64, name))), summary=summary)
    program = open_program(ikp_cubin, Options(profiles=(trace,), labels=labels))
    timings = [analysis.timing for analysis in program.analyze_all(program.entries) if analysis.timing]
    assert {timing.code["load"].number for timing in timings if timing.code} == {2}
