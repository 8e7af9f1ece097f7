"""What the real collectors measured, against Nsight Compute and against what the kernels are known to do."""

import shutil

import pytest

from ikp_wb.workbench.model.metrics import (
    DIVERGENT,
    EXECUTED,
    GLOBAL_SECTORS,
    NOT_TAKEN,
    SAMPLES,
    SHARED_WAVEFRONTS,
    TAKEN,
    THREAD_EXECUTED,
)
from ikp_wb.workbench.recording import read_recording
from tests.support import RECORDINGS
from tests.workbench.recording.support import COLLECTED, assert_same_counts

ZOO_WARPS = 8448


def measured(name):
    return {function.name: function.measurements for function in read_recording(COLLECTED / name).functions}


def beside(tmp_path, name):
    return shutil.copy(RECORDINGS / name / f"{name}.ncu-rep", tmp_path / "nsight.ncu-rep")


def test_cupti_counts_equal_nsight_computes(tmp_path):
    compared = assert_same_counts(COLLECTED / "format1.ikp", beside(tmp_path, "zoo"))
    assert {EXECUTED, THREAD_EXECUTED, DIVERGENT, GLOBAL_SECTORS, SHARED_WAVEFRONTS} <= compared


@pytest.mark.parametrize("name", ["zoo", "phases", "late_join"])
def test_nvbit_counts_equal_nsight_computes(tmp_path, name):
    compared = assert_same_counts(COLLECTED / f"{name}_nvbit.ikp", beside(tmp_path, name))
    assert compared == {EXECUTED, THREAD_EXECUTED, DIVERGENT}


def test_format_1_opens():
    profile = read_recording(COLLECTED / "format1.ikp")
    assert profile.warnings == ()
    assert profile.sources == {"/src/zoo.cu": (RECORDINGS / "zoo/zoo.cu").read_bytes()}
    functions = {function.name: function.measurements for function in profile.functions}
    assert functions["four_way"].total(EXECUTED) == 50_113_536
    assert sum(function.total(SAMPLES) for function in functions.values()) == 581_316
    chase = functions["chase"]
    assert (chase.counts.tool, chase.counts.launches, chase.samples.launches) == ("CUPTI", 1, 99)
    assert (chase.samples.exact, chase.samples.period_cycles) == (True, 1 << 16)
    assert [(shape.grid, shape.block, shape.launches) for shape in chase.shapes] == [((1056, 1, 1), (256, 1, 1), 100)]
    assert chase.stalls[0xE0]["long_scoreboard"] > 0.9 * chase.total(SAMPLES)


def test_nvbit_counts_each_way_of_a_loops_branch():
    # Lane k leaves after 16 * (k + 1) of the 512 trips: some lane falls through 32 times, and all go round but once.
    loop = measured("zoo_nvbit.ikp")["ragged_loop"]
    branch = max(loop.values[TAKEN], key=loop.values[TAKEN].get)
    per_warp = [loop.at(metric, branch) / ZOO_WARPS for metric in (EXECUTED, TAKEN, NOT_TAKEN, DIVERGENT)]
    assert per_warp == [512, 511, 32, 31]
    assert (loop.counts.tool, loop.samples) == ("NVBit", None)
    assert not loop.has(GLOBAL_SECTORS)


def test_nvbit_says_which_region_called_a_shared_function():
    functions = measured("phases_nvbit.ikp")
    # 2,112 warps call it for each of 16 tiles in region 3, and once in region 4.
    assert list(functions["_Z6polishf"].region_hits.values()) == [{3: 2112 * 16, 4: 2112}] * 4
    kernel = functions["_Z6phasesPfPKfi"]
    assert {offset: sum(hits.values()) for offset, hits in kernel.region_hits.items()} == kernel.values[EXECUTED]


def test_builds_of_one_name_keep_their_own_figures():
    profile = read_recording(COLLECTED / "unloads.spool")
    builds = [function.measurements for function in profile.functions]
    assert len({function.cubin_digest for function in profile.functions}) == len(profile.cubins) == 3
    trips_and_launches = [(max(b.values[EXECUTED].values()) // 256, b.samples.launches) for b in builds]
    assert trips_and_launches == [(1000, 100), (2000, 199), (3000, 299)]
    assert builds[0].total(SAMPLES) < builds[1].total(SAMPLES) < builds[2].total(SAMPLES)


def test_a_kernel_that_could_not_be_counted_has_no_counts_and_says_why():
    replayed = measured("graphs.spool")["graph_only"]
    assert (replayed.counts, replayed.total(EXECUTED), replayed.samples.launches) == (None, None, 20)
    assert sorted(read_recording(COLLECTED / "graphs.spool").warnings) == [
        "no counts for during_capture: it ran only while a stream was capturing, or after a kernel had faulted",
        "no counts for graph_only: it ran only in graphs; launch it once outside capture",
    ]


def test_each_figure_covers_only_the_launches_that_gave_it():
    # Of four contexts with 50 launches each, the first two were counted once, and all but the second were sampled.
    kernel = measured("contexts.spool")["first"]
    assert (kernel.shapes[0].launches, kernel.counts.launches, kernel.samples.launches) == (200, 2, 149)
    warnings = " ".join(read_recording(COLLECTED / "contexts.spool").warnings)
    assert "samples stopped: GPU_ALREADY_SAMPLED" in warnings
    assert "counts stopped: CONTEXT_DESTROYED" in warnings
