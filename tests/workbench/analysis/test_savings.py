"""The limiter and the savings, against times that were measured on a GPU before and after each fix."""

from dataclasses import replace
from functools import cache

import pytest
from msgspec import structs

from benchmarks.findings import PAIRS, read_pairs, score, summary_row
from ikp_wb.workbench.analysis.code.attribution import INNERMOST
from ikp_wb.workbench.analysis.findings.fp64_rules import between_narrower_data
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.analysis.limits.clock import part_of_top_clock
from ikp_wb.workbench.analysis.limits.fix import Fix, parts
from ikp_wb.workbench.analysis.limits.lone_warps import saving_of_lone_warps
from ikp_wb.workbench.analysis.limits.rates import dram_bytes_per_ns
from ikp_wb.workbench.model import tested
from ikp_wb.workbench.model.counters import Counters
from ikp_wb.workbench.model.durations import Durations
from ikp_wb.workbench.model.finding import RemedyKind, Saving, Severity
from ikp_wb.workbench.model.launches import LaunchShape
from ikp_wb.workbench.model.limiter import Load, Unit
from ikp_wb.workbench.model.metrics import SAMPLES
from tests.profiled import ZOO_CUBIN, analyses
from tests.support import ROOT

SETS = ("lessons", "further", "more", "timed", "classics", "sciences")
# `shift` and `strided` are first told of another fix, which is to save more. The fix of `pool` saved only 2%.
NOT_FIRST = {"shift", "strided", "pool"}


def kernel(pairs, name):
    return analyses(PAIRS / pairs / f"{pairs}.ikp")[name]


def remeasured(analysis, **changes):
    return FunctionAnalysis(analysis.entry, analysis.code, replace(analysis.measured, **changes))


@cache
def pairs_of(name):
    return read_pairs(PAIRS / name, lambda recording, pattern: analyses(recording)[pattern].findings)


@pytest.mark.parametrize("name", SETS)
def test_the_first_finding_names_the_cause_and_about_what_its_fix_saved(name):
    result = score(pairs_of(name))
    assert {pair.name for pair in pairs_of(name) if pair.causes and pair.rank != 1} <= NOT_FIRST
    assert result.error <= min(0.1, result.constant_error)
    assert not result.promised_at_limits


@pytest.mark.parametrize("name", SETS)
def test_the_docs_have_todays_scores(name):
    assert summary_row(name, score(pairs_of(name))) in (ROOT / "docs/reference/findings.md").read_text()


@pytest.mark.parametrize("name", SETS)
def test_the_cause_is_gone_from_the_fixed_kernel(name):
    partial = ("energy", "shift", "letters", "groups", "clusters", "keys")  # Their fixes go only half way.
    for pair in (pair for pair in pairs_of(name) if pair.causes and pair.name not in partial):
        assert not [each.id for each in kernel(name, f"{pair.name}_fixed").findings if each.rule in pair.causes]


def test_each_lessons_finding_is_on_a_line_marked_as_the_cause():
    lines = (PAIRS / "lessons/lessons.cu").read_text().splitlines()
    for pair in pairs_of("lessons"):
        if pair.causes and pair.name not in ("grid", "tail"):
            assert lines[pair.findings[0].source.line - 1].endswith("// cause"), pair.name


@pytest.mark.parametrize(
    ("pairs", "name", "unit"),
    [
        ("lessons", "limit_dram", Unit.DRAM),
        ("lessons", "limit_fma", Unit.FP32),
        ("lessons", "literal_slow", Unit.SPECIAL),
        ("lessons", "math_slow", Unit.ISSUE),
        ("lessons", "reuse_slow", Unit.SHARED),
        ("lessons", "alias_fixed", Unit.L1),
        ("lessons", "atomic_slow", Unit.ATOMICS),
        ("lessons", "narrow_slow", Unit.BLOCK_LAUNCH),
        ("lessons", "serial_slow", Unit.LATENCY),
        ("more", "limit_triad", Unit.DRAM),
        ("more", "limit_fp64", Unit.FP64),
        ("more", "limit_l2", Unit.L2),
        ("timed", "limit_copy", Unit.DRAM),
        ("timed", "limit_special", Unit.SPECIAL),
        ("timed", "limit_integer", Unit.INTEGER),
        ("timed", "limit_tensor", Unit.TENSOR),
        ("classics", "sgemm_slow", Unit.L1),
        # The GPU ran these two well below its highest clock.
        ("sciences", "paths_slow", Unit.ISSUE),
        ("sciences", "lorenz_slow", Unit.SPECIAL),
    ],
)
def test_the_limiter_is_the_unit_that_the_kernel_was_written_to_load(pairs, name, unit):
    limiter = kernel(pairs, name).limiter
    assert (limiter.unit, limiter.basis) == (unit, "derived")
    assert limiter.share_of_peak >= 0.8 or unit is Unit.LATENCY


def test_samples_of_only_some_launches_are_no_sign_of_a_slow_clock():
    slow = kernel("sciences", "paths_slow")
    some = replace(slow.measured, samples=replace(slow.measured.samples, partial=True))
    assert part_of_top_clock(slow.measured, slow.time) < part_of_top_clock(some, slow.time) == 1


# Nsight Compute 2025.3.1 read these from the same program on the same H100, with --set full --clock-control none.
@pytest.mark.parametrize(
    ("name", "counted"),
    [
        ("gelu_slow", {Unit.ISSUE: 0.82, Unit.FP64: 0.59, Unit.SPECIAL: 0.46, Unit.INTEGER: 0.12, Unit.DRAM: 0.50}),
        ("potential_slow", {Unit.ISSUE: 0.78, Unit.SPECIAL: 0.41, Unit.FP32: 0.39, Unit.INTEGER: 0.29}),
        ("rows_slow", {Unit.SHARED: 0.85, Unit.DRAM: 0.27, Unit.ISSUE: 0.07}),
        ("drift_slow", {Unit.DRAM: 0.91}),
        ("halves_slow", {Unit.DRAM: 0.55, Unit.ISSUE: 0.12}),
    ],
)
def test_derived_loads_agree_with_hardware_counters(name, counted):
    derived = {load.unit: load.share_of_peak for load in kernel("further", name).limiter.loads}
    assert {unit: derived[unit] for unit in counted} == pytest.approx(counted, abs=0.1)


def test_a_counter_overrules_the_estimate_and_caps_the_saving():
    slow = kernel("lessons", "serial_slow")
    counted = remeasured(slow, counters=Counters("CUPTI", loads=(Load(Unit.DRAM, 0.91),)))
    assert slow.findings[0].saving.share > 0.3
    assert (counted.limiter.unit, counted.limiter.share_of_peak, counted.limiter.basis) == (Unit.DRAM, 0.91, "counters")
    assert counted.limiter.sentence == "bound by DRAM at 91% of its peak: only moving fewer bytes will help"
    assert counted.findings == ()


@pytest.mark.parametrize("name", ["alias_slow", "literal_slow", "scatter_slow", "atomic_slow", "serial_slow"])
def test_a_symptom_gives_way_to_its_cause(name):
    assert len(kernel("lessons", name).findings) == 1


def test_a_saving_lies_in_its_range_and_its_cost_words_it():
    for finding in (finding for name in SETS for pair in pairs_of(name) for finding in pair.findings):
        assert 0 <= finding.saving.low <= finding.saving.share <= finding.saving.high < 1
        assert f"predicted: a fix saves {finding.saving.share:.0%}" in finding.cost


@pytest.mark.parametrize(
    ("pairs", "name", "kind", "value"),
    [
        ("lessons", "grid_slow", RemedyKind.BLOCK_SIZE, 256),
        ("lessons", "tail_slow", RemedyKind.GRID_SIZE, 132),
        ("further", "clamp_slow", RemedyKind.GRID_SIZE, 1056),
        ("further", "blur_slow", RemedyKind.BLOCK_SIZE, 256),
        ("further", "rows_slow", RemedyKind.PAD, 132),
        ("timed", "norms_slow", RemedyKind.SPLIT_WORK, None),
    ],
)
def test_a_remedy_gives_the_value_that_the_fix_used(pairs, name, kind, value):
    remedy = kernel(pairs, name).findings[0].remedies[0]
    assert (remedy.kind, remedy.value) == (kind, value)


def test_without_counts_a_stride_and_the_samples_show_an_uncoalesced_access():
    slow = kernel("further", "drift_slow")
    sampled = FunctionAnalysis(slow.entry, slow.code, slow.measured.without_counts())
    assert [(each.rule, each.saving) for each in sampled.findings] == [("uncoalesced-access", None)]
    assert sampled.limiter is None


def test_a_kernel_that_hardly_counts_in_the_run_has_only_notes():
    assert remeasured(kernel("lessons", "scatter_slow"), run_share=0.0005).findings[0].severity is Severity.NOTE


def test_there_is_no_limiter_without_a_profile():
    assert analyses(ZOO_CUBIN)["strided"].limiter is None


def test_dram_is_as_busy_when_a_profiler_slows_the_sms():
    slow = kernel("further", "halves_slow")
    slowed = remeasured(slow, counters=Counters("Nsight Compute", sm_clock_hz=slow.measured.gpu.clock_khz * 600))
    assert slowed.limits.usage[Unit.DRAM] == pytest.approx(slow.limits.usage[Unit.DRAM], abs=0.02)


@pytest.mark.parametrize(
    ("pairs", "name", "sm", "rules"),
    [
        ("lessons", "literal_slow", 89, ["stray-fp64"]),
        ("lessons", "literal_slow", 90, []),
        ("more", "limit_fp64", 89, []),
    ],
)
def test_fp64_between_floats_is_a_fault_where_the_gpu_has_little_of_it(pairs, name, sm, rules):
    recorded = kernel(pairs, name)
    elsewhere = remeasured(recorded, gpu=replace(recorded.measured.gpu, sm=sm))
    assert [finding.rule for finding in between_narrower_data(elsewhere)] == rules


def test_a_stencils_rows_come_from_dram_once():
    stencil = kernel("timed", "heat_slow")
    array_bytes, bytes_per_ns = 4096 * 4096 * 4, dram_bytes_per_ns(stencil.measured.gpu)
    loads = {load.unit: load.share_of_peak for load in stencil.limiter.loads}
    assert loads[Unit.DRAM] <= 3.1 * array_bytes / bytes_per_ns / stencil.limits.time_ns


def test_the_counted_launch_is_set_beside_its_own_time_where_others_of_its_shape_take_longer():
    recorded = kernel("timed", "limit_integer")
    (group,) = recorded.measured.launch_groups
    longer = Durations.of([3 * group.durations.max_ns] * group.durations.count)
    mixed = remeasured(recorded, groups=(replace(group, durations=group.durations + longer),))
    assert mixed.limiter.unit is Unit.INTEGER
    assert mixed.limiter.share_of_peak == pytest.approx(recorded.limiter.share_of_peak, abs=0.05)


def with_a_test(slow, share, **changes):
    test = tested.TestedRemedy(
        slow.findings[0].id,
        "edited.cu",
        Saving(share, share - 0.01, share + 0.01, "tested"),
        slow.measured.gpu.name,
        slow.time.main.shape.key,
        slow.limits.time_ns,
        "cold",
    )
    return remeasured(slow, tested=(*slow.measured.tested, structs.replace(test, **changes)))


@pytest.mark.parametrize(("share", "shown", "severity"), [(0.5, 0.5, Severity.HIGH), (-0.2, 0, Severity.NOTE)])
def test_a_tested_saving_replaces_the_predicted_one_but_not_in_a_comparison(share, shown, severity):
    slow = kernel("lessons", "scatter_slow")
    tried = with_a_test(slow, share)
    (finding,) = tried.findings
    assert (finding.saving.share, finding.saving.basis, finding.severity) == (shown, "tested", severity)
    assert f"tested: edited.cu on {slow.measured.gpu.name} saves {shown:.0%}" in finding.cost
    assert "predicted" not in finding.cost
    assert tried.untested_findings[0].saving == slow.findings[0].saving


@pytest.mark.parametrize(
    "other",
    [{"gpu": "NVIDIA L4"}, {"shape": LaunchShape((1, 1, 1), (32, 1, 1), 0, 0)}, {"time_ns": 1e4}, {"finding": "a@b"}],
)
def test_a_test_of_another_launch_or_finding_is_not_shown(other):
    assert with_a_test(kernel("lessons", "scatter_slow"), 0.5, **other).findings[0].saving.basis == "predicted"


def test_a_tested_saving_stays_with_its_finding_under_a_frame_that_renames_it():
    tried = with_a_test(kernel("lessons", "atomic_slow"), 0.5)
    innermost = tried.with_frames(INNERMOST)
    finding = innermost.findings[0]
    assert (finding.id, finding.saving.basis) == ("contended-atomic@sm_20_atomic_functions.hpp:84", "tested")
    assert innermost.warnings == tried.warnings


def test_a_test_with_a_warm_cache_stands_beside_one_with_a_cold_cache():
    warm = with_a_test(kernel("lessons", "scatter_slow"), 0.8, cache="warm")
    assert ", with a warm cache, saves 80%" in warm.findings[0].cost
    (finding,) = with_a_test(warm, 0.5).findings
    assert finding.saving.share == 0.5
    assert finding.cost.endswith("; with a warm cache, edited.cu saves 80%")


def test_a_test_under_a_mistyped_id_is_warned_of_until_the_finding_has_its_own():
    slow = kernel("lessons", "scatter_slow")
    mistyped = with_a_test(slow, 0.5, finding="uncoalesced-access@lessons.cu:136")
    assert f"did you mean --fixes {slow.findings[0].id}?" in mistyped.warnings[-1]
    assert with_a_test(mistyped, 0.5).warnings == mistyped.warnings[:-1]


def test_a_transposes_rows_each_come_from_dram():
    transpose = kernel("timed", "tile_fixed")
    moved = 2 * 4096 * 4096 * 4 / dram_bytes_per_ns(transpose.measured.gpu) / transpose.limits.time_ns
    assert (transpose.limiter.unit, transpose.limiter.share_of_peak) == (Unit.DRAM, pytest.approx(moved, abs=0.05))


# Nsight Compute 2025.3.1's L1/TEX throughput for the same program on the same H200.
@pytest.mark.parametrize(("name", "counted"), [("sgemm_slow", 0.98), ("coarsen_slow", 0.91), ("convolve_slow", 0.87)])
def test_the_passes_through_l1_agree_with_its_counter(name, counted):
    assert kernel("classics", name).limiter.share_of_peak == pytest.approx(counted, abs=0.06)


def test_a_second_pass_over_a_blocks_data_stays_in_l2():
    softmax = kernel("classics", "softmax_fixed")
    read_and_written = 2 * 65536 * 128 * 4 / dram_bytes_per_ns(softmax.measured.gpu) / softmax.limits.time_ns
    loads = {load.unit: load.share_of_peak for load in softmax.limiter.loads}
    assert loads[Unit.DRAM] == pytest.approx(read_and_written, rel=0.25)


def test_lines_that_one_change_mends_are_one_finding():
    (finding,) = (each for each in kernel("classics", "softmax_slow").findings if each.rule == "uncoalesced-access")
    assert "Do the same at classics.cu:115, classics.cu:116" in finding.advice


def test_a_loop_that_strides_by_its_block_is_told_the_block_size_that_mended_it():
    assert "blocks of 1,024 threads" in kernel("classics", "groups_slow").findings[0].advice


def test_without_samples_the_codes_own_waits_give_about_the_same_saving():
    slow = kernel("classics", "columns_slow")
    counts = {metric: column for metric, column in slow.measured.values.items() if metric is not SAMPLES}
    (first, *_) = remeasured(slow, values=counts, stalls={}, samples=None).findings
    assert (first.rule, first.saving.share) == ("memory-accumulator", pytest.approx(0.8, abs=0.15))


def test_a_counted_shape_with_no_time_takes_that_of_a_grid_much_like_it():
    slow = kernel("classics", "tree_slow")
    (group,) = slow.measured.launch_groups
    for blocks, time_ns in ((group.shape.blocks - 1, slow.limits.time_ns), (group.shape.blocks // 2, None)):
        timed = replace(group, shape=replace(group.shape, grid=(blocks, 1, 1)), counted=0)
        limits = remeasured(slow, groups=(replace(group, durations=Durations()), timed)).limits
        assert (limits and limits.time_ns) == time_ns


def test_samples_alone_give_a_saving_only_where_warps_run_alone():
    slow = kernel("classics", "columns_slow")
    (group,), fix = slow.measured.launch_groups, Fix(waits=parts(slow.code.index_of, 0.5))
    alone = remeasured(slow, groups=(replace(group, shape=LaunchShape((100, 1, 1), (32, 1, 1), 0, 50)),))
    assert saving_of_lone_warps(alone.time, slow.blame, fix).share == pytest.approx(0.5, abs=0.02)
    assert saving_of_lone_warps(slow.time, slow.blame, fix) is None


@pytest.mark.parametrize(
    ("pairs", "name", "advice"),
    [
        ("timed", "tile_slow", "Triton lays shared memory out"),
        ("timed", "matvec_slow", "the tensor's contiguous dimension"),
        ("timed", "center_slow", "tl.reduce"),
        ("more", "stir_slow", "smaller block sizes"),
    ],
)
def test_a_triton_kernel_is_told_only_what_triton_can_do(pairs, name, advice):
    slow = kernel(pairs, name)
    in_triton = FunctionAnalysis(structs.replace(slow.entry, metadata={"num_warps": 4}), slow.code, slow.measured)
    assert advice in in_triton.findings[0].advice


def test_a_double_pow_counts_for_the_literal_that_called_it():
    assert kernel("sciences", "luma_slow").findings[0].saving.share == pytest.approx(0.45, abs=0.1)


def test_an_accumulators_scattered_stores_are_no_finding_of_their_own():
    assert [each.rule for each in kernel("sciences", "moments_slow").findings] == ["memory-accumulator"]


@pytest.mark.parametrize(
    ("pairs", "name", "remedies"),
    [
        ("classics", "columns_slow", [(RemedyKind.SPLIT_WORK, None), (RemedyKind.MAX_REGISTERS, 64)]),
        ("sciences", "keys_slow", [(RemedyKind.BLOCK_SIZE, 512)]),
    ],
    ids=["waits for memory", "waits for its SM"],
)
def test_smaller_blocks_are_advised_only_where_warps_hold_each_other_up(pairs, name, remedies):
    slow = kernel(pairs, name)
    (group,) = slow.measured.launch_groups
    few = remeasured(slow, groups=(replace(group, shape=replace(group.shape, grid=(64, 1, 1), block=(1024, 1, 1))),))
    (finding,) = (each for each in few.findings if each.rule == "small-grid")
    assert [(remedy.kind, remedy.value) for remedy in finding.remedies] == remedies
