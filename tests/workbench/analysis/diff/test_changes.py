"""What is said of two functions, and in which order. The measurements are a GPU's."""

import re
from dataclasses import replace
from functools import cache

import pytest

from ikp_wb.workbench.analysis.diff import Aspect, Basis, Comparison, Status, Trend
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES
from ikp_wb.workbench.program import Options, open_program
from tests.code import compiled
from tests.support import CUBINS, DATA, KERNELS, RECORDINGS, ROOT
from tests.written import analysis_of

TWINS, ZOO = RECORDINGS / "twins/twins.ikp", RECORDINGS / "zoo/zoo.ncu-rep"


@cache
def analysis(path, name=None):
    program = open_program(path)
    return program.analyze(program.select(name)[0])


def changes(old, new):
    return Comparison(old, new).summary.changes


@pytest.mark.parametrize(
    ("clean", "faulty", "rule"),
    [
        ("loads_batched", "load_then_use", "exposed-load-latency"),
        ("float_literal", "double_literal", "fp64-in-loop"),
        ("divide_narrow", "divide_wide", "slow-path-in-loop"),
    ],
)
def test_a_slower_build_is_explained_by_its_time_then_its_cause_then_its_loop(clean, faulty, rule):
    old, new = analysis(TWINS, clean), analysis(TWINS, faulty)
    time, cause, loop = changes(old, new)[:3]
    assert (time.aspect, time.trend, time.basis) == (Aspect.TIME, Trend.WORSE, Basis.MEASURED)
    assert time.new / time.old == pytest.approx(new.measured.total(SAMPLES) / old.measured.total(SAMPLES), rel=0.02)
    assert (cause.aspect, rule in cause.what) == (Aspect.FINDING, True)
    assert (loop.place.name.startswith("loop at twins.cu:"), loop.trend) == (True, Trend.WORSE)
    mended = changes(new, old)
    assert mended[0].trend is Trend.BETTER
    assert any(change.what.startswith(rule) and change.trend is Trend.BETTER for change in mended)


def test_samples_give_the_slowdown_that_the_clock_gives():
    old, new = analysis(ZOO, "chase"), analysis(ZOO, "local_array")
    timed = changes(old, new)[0]
    assert (timed.old, timed.new) == (*old.measured.durations_ns, *new.measured.durations_ns)
    untimed = [FunctionAnalysis(each.entry, each.code, replace(each.measured, durations_ns=())) for each in (old, new)]
    sampled = changes(*untimed)[0]
    assert "samples" in sampled.what
    assert sampled.new / sampled.old == pytest.approx(timed.new / timed.old, rel=0.15)


def test_no_loop_saves_time_in_a_launch_that_the_clock_says_is_slower():
    old = analysis(ZOO, "chase")
    half_the_period = replace(old.measured.samples, period_cycles=old.measured.samples.period_cycles / 2)
    slower = replace(old.measured, samples=half_the_period, durations_ns=(2 * old.measured.durations_ns[0],))
    found = [each for each in changes(old, FunctionAnalysis(old.entry, old.code, slower)) if "samples" in each.what]
    assert {each.what.split()[0] for each in found} == {"adds"}


def test_samples_whose_period_is_unknown_give_shares_and_no_time():
    old, new = analysis(TWINS, "float_literal"), analysis(TWINS, "double_literal")
    vague = replace(new.measured, samples=replace(new.measured.samples, period_cycles=None))
    found = changes(old, FunctionAnalysis(new.entry, new.code, vague))
    assert Aspect.TIME not in {change.aspect for change in found}
    assert {change.trend for change in found if "of the samples" in change.what} == {Trend.NEUTRAL}


def test_a_profile_on_one_side_brings_no_finding():
    measured = analysis(ZOO, "strided")
    assert measured.findings
    assert changes(FunctionAnalysis(measured.entry, measured.code), measured) == ()
    assert changes(measured, measured) == ()


def test_two_runs_of_the_same_code_that_only_wait_differently_have_no_changes():
    old, new = analysis(ZOO, "spill_hot"), analysis(DATA / "collected/format1.ikp", "spill_hot")
    assert old.totals().stalls != new.totals().stalls
    assert changes(old, new) == ()


def test_timed_launches_and_their_regions_are_compared_by_name():
    old, new = (analysis(ROOT / "samples/timing/copy.ikp", name) for name in ("copy_once", "copy_strided"))
    (region,) = [change for change in changes(old, new) if change.aspect is Aspect.TIME and change.place.name]
    assert region.place.name == "region copy"
    assert [region.old, region.new] == [each.timing.launches[0].region("copy").block_ns for each in (old, new)]
    serial, pipelined = (analysis(ROOT / "samples/timing/pipeline.ikp", name) for name in ("serial", "pipelined"))
    launch = changes(serial, pipelined)[0]
    assert (launch.aspect, launch.trend, launch.old) == (Aspect.TIME, Trend.BETTER, serial.timing.launches[0].length_ns)


def test_serialized_wgmma_is_a_new_finding():
    diff = diff_programs(open_program(KERNELS / "wgmma_clean.ptx"), open_program(KERNELS / "wgmma_serialized.ptx"))
    first = diff.functions[0].changes[0]
    assert (first.trend, "serialized-wgmma" in first.what) == (Trend.WORSE, True)


LOOPS = """
extern "C" __global__ void k(float* p, int n) {
  float x = p[0], y = p[1];
  %s
  _Pragma("unroll 1") for (int t = 0; t < n; t++) x = x * p[t] + 1;
  _Pragma("unroll 1") for (int t = 0; t < %s; t++) y = %s;
  p[0] = x * y;
  __syncwarp();
  p[threadIdx.x] = x;
}
"""


def test_loops_are_matched_past_a_new_one_and_a_branch_that_begins_to_split_is_named(tmp_path):
    extra = '_Pragma("unroll 1") for (int t = 0; t < n; t += 3) atomicAdd(p + t, x);'
    programs = []
    for name, parts in (
        ("old", ("", "n", "__sinf(y) + p[t]")),
        ("new", (extra, "threadIdx.x", "__sinf(y) * y + __cosf(p[t])")),
    ):
        (tmp_path / f"{name}.cu").write_text("\n" * 20 * (name == "new") + LOOPS % parts)
        programs.append(open_program(compiled(tmp_path / f"{name}.cu", tmp_path / f"{name}.cubin", "-lineinfo")))
    said = [str(change) for change in diff_programs(*programs).functions[0].changes]
    assert any(text.startswith("loop at new.cu:24: new, with") for text in said)
    assert any(re.match(r"loop at new.cu:26: \d+ to \d+ instructions a trip", text) for text in said)
    assert any(text.startswith("branch at new.cu:26: uniform to ") for text in said)
    assert not any("gone" in text for text in said)


def test_warp_roles_are_compared_by_their_budgets_and_spills(tmp_path):
    cubin = compiled(KERNELS / "roles.cu", tmp_path / "roles.cubin", "-lineinfo")

    def of_roles(old, new):
        found = changes(analysis(cubin, old), analysis(cubin, new))
        return {str(change): (change.old, change.new) for change in found if change.place.name.startswith("role")}

    starved = of_roles("budgeted", "starved")
    assert starved["role producer: setmaxnreg 40 to 24"] == (40, 24)
    assert [text.partition(":")[0] for text in starved if "reloads" in text] == ["role producer"]
    assert not any("consumer: setmaxnreg" in text for text in starved)
    assert of_roles("budgeted", "unbudgeted")["role consumer: setmaxnreg 232 to none"] == (232, None)


def test_saves_are_in_the_totals_where_nothing_else_spills(tmp_path):
    cubin = compiled(KERNELS / "spills_around_calls.cu", tmp_path / "k.cubin", "-maxrregcount=32", arch="sm_120")
    clean, saving = analysis(ZOO, "chase"), analysis(cubin, "by_pointer")
    assert not saving.spills.sites
    totals = [change.what for change in changes(clean, saving) if change.aspect is Aspect.SPILLS]
    assert "spills in ptxas's own subroutines: stores 0 to 4 B, reloads 0 to 4 B" in totals
    assert not any(total.startswith("in all") for total in totals)


def test_a_role_that_stops_fetching_is_still_the_same_role(tmp_path):
    source = (KERNELS / "roles.cu").read_text()
    plain = re.sub(r'asm volatile\("cp.async.cg.*', "tile[threadIdx.x] = ((const uint4*)in)[t];", source)
    (tmp_path / "plain.cu").write_text(
        re.sub(r"cp.async.mbarrier.arrive.shared.b64", "mbarrier.arrive.shared.b64 _,", plain)
    )
    old = analysis(compiled(KERNELS / "roles.cu", tmp_path / "old.cubin"), "budgeted")
    new = analysis(compiled(tmp_path / "plain.cu", tmp_path / "new.cubin"), "starved")
    said = [str(change) for change in changes(old, new) if change.place.name.startswith("role")]
    assert "role worker (was producer): setmaxnreg 40 to 24" in said
    assert not any("gone" in text for text in said)


def test_a_full_sm_of_another_size_is_no_loss_of_occupancy():
    old, new = (analysis(CUBINS / f"late_reconv.{arch}.cubin", "r_late_bsync") for arch in ("sm_90a", "sm_120"))
    assert (old.occupancy.warps, new.occupancy.warps) == (64, 48)
    assert not any("occupancy" in change.what for change in changes(old, new))


def test_a_launch_that_dropped_events_is_not_taken_for_a_faster_one():
    whole = analysis(ROOT / "samples/timing/pipeline.ikp", "serial")
    assert changes(whole, analysis(RECORDINGS / "timing/pipeline_dropped.ikp", "serial")) == ()


def test_where_time_is_unknown_the_counts_of_the_same_code_are_compared():
    counted = open_program(RECORDINGS / "zoo/zoo.cubin", Options(profiles=[RECORDINGS / "zoo/ikp_cupti"]))
    old = counted.analyze(counted.select("chase")[0])

    def as_launches(count):
        measured = replace(old.measured, counts=replace(old.measured.counts, launches=count))
        return FunctionAnalysis(old.entry, old.code, measured)

    issues = next(change for change in changes(as_launches(4), as_launches(1)) if "warp instructions" in change.what)
    assert (issues.new / issues.old, issues.trend) == (4, Trend.WORSE)
    assert changes(as_launches(1), as_launches(1)) == ()


def test_counts_from_launches_of_other_shapes_say_so():
    old = analysis(TWINS, "float_literal")
    (shape,) = old.measured.counts.shapes
    counts = replace(old.measured.counts, shapes=(replace(shape, grid=(7, 1, 1)),))
    (change,) = changes(old, FunctionAnalysis(old.entry, old.code, replace(old.measured, counts=counts)))
    assert change.what == f"the counted launches differ: grid {shape.grid[0]}x1x1 to 7x1x1"


def test_functions_that_only_one_build_has_are_a_difference():
    diff = diff_programs(open_program(CUBINS / "spill.sm_80.cubin"), open_program(CUBINS / "late_reconv.sm_80.cubin"))
    assert diff.differs
    assert set(diff.tally) == {Status.ADDED, Status.REMOVED}


def test_a_changed_constant_is_given_in_few_digits(tmp_path):
    sides = []
    for epsilon in "1e-6f", "1e-5f":
        (tmp_path / "k.cu").write_text(f"__global__ void k(float* x) {{ *x += {epsilon}; }}")
        sides.append(analysis(compiled(tmp_path / "k.cu", tmp_path / f"{epsilon}.cubin")))
    code = Comparison(*sides).code
    assert [code.difference(row) for block in code.blocks for row in block.rows if row.edit.alters] == [
        "1e-06 to 1e-05"
    ]


def test_a_trip_that_took_in_its_inner_loop_says_so(tmp_path):
    sides = []
    for times in 1, 16:
        (tmp_path / "k.cu").write_text(f"""__global__ void k(float* p, int n) {{
          _Pragma("unroll 1") for (int t = 0; t < n; t++)
            _Pragma("unroll {times}") for (int j = 0; j < 16; j++) p[t] = p[t] * p[j] + 1;
        }}""")
        sides.append(analysis(compiled(tmp_path / "k.cu", tmp_path / f"{times}.cubin", "-lineinfo")))
    (grown,) = [change for change in changes(*sides) if change.aspect is Aspect.LOOP and change.new > change.old]
    assert grown.what.endswith(", besides 1 to 0 inner loops")


def test_a_hot_loop_is_paired_with_the_one_that_took_over_its_work_and_not_with_its_remainder():
    def loop(label, *body):
        return (
            f".L_{label}:",
            *body,
            "IADD3 R0, R0, 0x1, RZ",
            "ISETP.GE.AND P0, PT, R0, R1, PT",
            f"@!P0 BRA `(.L_{label})",
        )

    def counted(written, *hot):
        issues = {offset: 100 if offset in hot else 0 for offset in written.code.index_of}
        return FunctionAnalysis(written.entry, written.code, Measurements({EXECUTED: issues}))

    scalar = loop("scalar", "LDG.E R4, desc[UR4][R2.64]", "FFMA R8, R4, R4, R8")
    wide = loop("wide", "LDG.E.128 R4, desc[UR4][R2.64]", *(f"FFMA R8, R{n}, R{n}, R8" for n in range(4, 8)))
    old, new = analysis_of(*scalar, "EXIT"), analysis_of(*wide, *scalar, "EXIT")
    assert [each.header for each in Comparison(old, new).code.loops.values()] == [0x80]
    old, new = counted(old, *range(0, 0x50, 16)), counted(new, *range(0, 0x80, 16))
    assert [each.header for each in Comparison(old, new).code.loops.values()] == [0x0]
