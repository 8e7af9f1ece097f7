"""Where the time went, on recordings of format 1, whose times are estimated from samples."""

import csv
import io
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec import structs

import ikp_wb
from ikp_wb.workbench.analysis.code.libraries import library_of
from ikp_wb.workbench.analysis.measured.grid_fill import GridFill
from ikp_wb.workbench.errors import UsageError
from ikp_wb.workbench.program import open_program
from ikp_wb.workbench.queries.overview import overview
from ikp_wb.workbench.reports.text.recorded import recorded_lines
from tests.support import DATA, RECORDINGS, ROOT
from tests.support import ikp_wb as command

SHAPES = RECORDINGS / "shapes/shapes.ikp"
ZOO = DATA / "collected/format1.ikp"
LOAD = 0x120  # gather's, which its counted launch skipped.


@pytest.fixture(scope="module")
def shapes():
    return ikp_wb.open(SHAPES, jobs=1)


@pytest.fixture(scope="module")
def zoo():
    return ikp_wb.open(ZOO, jobs=1).to_dict()


def test_times_from_samples_are_near_those_that_nsight_compute_measured(zoo):
    report = overview(open_program(RECORDINGS / "zoo/zoo.ncu-rep"))
    measured = {kernel.symbol: kernel.time_ns for kernel in report.kernels}
    estimated = {kernel["name"]: kernel["groups"][0]["launch_ns"] for kernel in zoo["run"]["kernels"]}
    assert zoo["run"]["time_source"] == "samples"
    assert list(estimated) == list(measured)
    # Nsight Compute empties the caches and lowers the clock, so its launches are the longer.
    assert all(0.75 < estimated[name] / measured[name] < 1 for name in measured)


def test_the_runs_findings_are_ranked_by_what_they_save_of_it(zoo):
    run = zoo["run"]
    shares = {kernel["name"]: kernel["share"] for kernel in run["kernels"]}
    savings = {(f["name"], each["id"]): each["saving"] for f in zoo["functions"] for each in f["findings"]}
    listed = [each["run_saving"] for each in run["findings"] if each["run_saving"] is not None]
    assert sum(shares.values()) == pytest.approx(1)
    assert run["findings"][0]["function"] == "spill_hot"
    assert listed == sorted(listed, reverse=True)
    assert min(listed) >= 0.01
    first = run["findings"][0]
    assert first["run_saving"] == pytest.approx(shares["spill_hot"] * savings["spill_hot", first["id"]]["share"])


def test_a_kernel_whose_only_launch_was_counted_has_no_time_and_is_named(shapes):
    kernels = shapes.kernels.set_index("function")
    assert list(kernels.index) == ["gather", "graphed", "scalar", "once"]
    assert kernels.loc["once", ["share", "time_ns"]].isna().all()
    assert kernels.launches.to_dict() == {"gather": 101, "graphed": 100, "scalar": 3, "once": 1}
    assert "1 kernel (once) with no time: every launch was counted" in shapes.report()


def test_the_report_opens_on_time_and_says_that_it_is_estimated(shapes):
    assert shapes.report().startswith("GPU time (estimated from samples): 30.8 ms in 4 kernels, 205 launches")
    assert "GPU time" not in shapes["gather"].report()


def test_counts_of_an_unlike_launch_are_shown_but_explain_nothing(shapes):
    gather = shapes["gather"]
    keys = gather.to_dict()
    assert keys["totals"]["executed"] == 13
    assert "unlike launches" in keys["provenance"]["counts"]["caveat"]
    assert gather.instructions.nlargest(1, "blamed_samples").offset.item() == LOAD
    assert not gather.analysis.never_ran([LOAD])
    assert (keys["metrics"]["bytes"], keys["metrics"]["issue_share"]) == (None, None)


def test_like_launches_are_not_called_unlike(zoo):
    assert not any(function["provenance"]["counts"]["caveat"] for function in zoo["functions"])


def test_a_group_has_only_its_own_figures(shapes):
    large, tiny = (shapes["gather"].group(number).to_dict() for number in (1, 2))
    assert (large["totals"]["executed"], large["totals"]["samples"]) == (None, 103_491)
    assert (tiny["totals"]["executed"], tiny["totals"]["samples"]) == (13, None)
    assert [shape["grid"] for shape in tiny["launches"]] == [[1, 1, 1]]
    with pytest.raises(UsageError, match="no launch group 3"):
        shapes["gather"].group(3)


def test_the_command_selects_a_group_of_the_kernel_that_it_names():
    done = command("analyze", SHAPES, "-k", "gather", "--group", 2, "--format", "json", "--keys", "totals")
    assert json.loads(done.stdout)["functions"][0]["totals"]["samples"] is None
    assert "-k" in command("analyze", SHAPES, "--group", 2).stderr


def test_list_gives_a_recordings_times_the_most_first():
    rows = list(csv.DictReader(io.StringIO(command("list", SHAPES, "--format", "csv").stdout)))
    assert [(row["name"], row["launches"]) for row in rows[:2]] == [("gather", "101"), ("graphed", "100")]
    assert (rows[0]["time_source"], rows[-1]["time_ns"]) == ("samples", "")


def test_occupancy_knows_the_grid(shapes):
    assert GridFill(blocks=128, block_warps=2, blocks_per_sm=32, sm_count=132, max_warps=64).share == pytest.approx(
        0.03, abs=0.001
    )
    scalar = shapes["scalar"]
    assert scalar.to_dict()["occupancy"]["grid_share"] == pytest.approx(1 / 132 / 64)
    assert "occupancy: the grid fills <1% of the GPU" in scalar.report()


@pytest.mark.parametrize(("blocks", "blocks_per_sm", "busy"), [(32, 2, 32), (140, 1, 70), (264, 1, 132), (140, 8, 132)])
def test_a_short_last_wave_leaves_multiprocessors_idle(blocks, blocks_per_sm, busy):
    assert GridFill(blocks, 4, blocks_per_sm, sm_count=132, max_warps=64).busy_sms == busy


def test_a_diff_of_two_recordings_opens_on_their_time():
    slow, fast = (ikp_wb.open(ROOT / f"samples/tutorial/{name}.ikp", jobs=1) for name in ("fir", "fir_fast"))
    run = slow.diff(fast)["run"]
    assert [kernel["display_name"] for kernel in run["kernels"]] == ["fir"]
    # The program's own timer gave 5.55 and 0.168 ms a launch.
    assert run["old"]["time_ns"] / run["new"]["time_ns"] == pytest.approx(5.55 / 0.168, rel=0.05)
    assert slow.diff(slow)["run"]["kernels"] == []


def test_records_summary_names_the_top_kernel_and_its_finding():
    assert any("spill_hot  <- spill-in-loop" in line for line in recorded_lines(ZOO))


def test_a_binary_has_no_run():
    zoo = ikp_wb.open(RECORDINGS / "zoo/zoo.cubin", jobs=1)
    assert zoo.kernels.empty
    assert "share" in zoo.kernels.columns


@pytest.mark.parametrize(
    ("symbol", "library"),
    [
        ("_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_", "PyTorch"),
        ("void at::native::reduce_kernel<512, 1>(int)", "PyTorch"),
        ("_ZN12_GLOBAL__N_129elementwise_kernel_with_indexIiZZN2at6native15arange_cuda_outEvEEvT_", "PyTorch"),
        ("void my_extension<c10::Half>(c10::Half*)", None),
        ("nvjet_sm90_tst_128x64_64x8_2x1_v_bz_TNT", "cuBLAS"),
        ("ampere_sgemm_128x32_tn", "cuBLAS"),
        ("cudnn_generated_fort_native_sdpa_sm90_flash_bprop_wgmma_f16", "cuDNN"),
        ("_Z40ncclDevKernel_AllReduce_Sum_f32_RING_LL24ncclDevKernelArgsStorageILm4096EE", "NCCL"),
        ("loop_add_fusion_2", "XLA"),
        ("triton_poi_fused_add_0", None),
        ("_Z8my_gemmPfS_S_", None),
        ("_ZN4flat6kernelEPf", None),
    ],
)
def test_a_librarys_kernel_is_known_by_its_name(symbol, library):
    assert library_of(symbol, None) == library


def test_a_librarys_kernels_and_findings_do_not_bury_the_users():
    real = overview(open_program(ROOT / "samples/tutorial/mlp.ikp"))
    own, theirs, *_ = real.kernels
    assert (own.library, theirs.library) == (None, "cuBLAS")
    findings = [SimpleNamespace(library=library, is_minor=False) for library in [*["cuBLAS"] * 10, None]]
    buried = structs.replace(real, kernels=(*(replace(theirs) for _ in range(30)), own), findings=tuple(findings))
    assert [kernel.library for kernel in buried.top_kernels] == [*["cuBLAS"] * 10, None]
    assert [found.library for found in buried.top_findings()] == [None, "cuBLAS", "cuBLAS"]
