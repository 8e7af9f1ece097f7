"""The rules that read the code alone, on faulty kernels and on clean ones that look much like them."""

import re

import pytest

from ikp_wb.workbench.analysis.diff.static_changes import width_changes
from ikp_wb.workbench.analysis.findings import rule_set_of
from ikp_wb.workbench.analysis.findings.load_rounds import find_series
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import RemedyKind, Severity
from tests.code import compiled
from tests.profiled import analyses, built
from tests.support import KERNELS, ROOT
from tests.written import analysis_of

SOURCE = (KERNELS / "causes.cu").read_text()
FAULTY = {
    "cas-loop": ["add_by_swap", "add_doubles_by_swap", "max_by_swap", "count_by_swap"],
    "contended-atomic": ["all_on_one", "all_on_one_in_a_loop"],
    "generic-shared": ["through_an_integer"],
    "parameter-copy": ["copied"],
    "slow-division": ["split_by_sizes", "split_by_small_sizes"],
    "slow-path-in-loop": ["divides_by_a_constant", "divides_by_its_result"],
    "fp64-in-loop": ["wrapped_in_a_loop"],
    "stray-fp64": ["double_in_no_loop"],
    "precise-math": ["precise"],
    "memory-accumulator": ["sum_in_memory", "two_sums_in_memory", "sum_in_shared"],
    "narrow-access": ["halves_one_by_one", "four_stores", "byte_a_thread", "tiles_by_halves"],
    "small-block": ["half_a_warp"],
    "narrow-mma": ["narrow_shapes", "indexes_every_trip"],
}
RULE_OF = {kernel: rule for rule, kernels in FAULTY.items() for kernel in kernels}
EVERY_KERNEL = re.findall(r"^KERNEL (?:__launch_bounds__\S+ )?(\w+)", SOURCE, re.MULTILINE)


def only_finding(kernel):
    (finding,) = built("causes.cu")[kernel].findings
    return finding


@pytest.mark.parametrize("kernel", RULE_OF)
def test_a_fault_is_one_finding_on_its_marked_line(kernel):
    finding = only_finding(kernel)
    assert finding.rule == RULE_OF[kernel]
    assert SOURCE.splitlines()[finding.source.line - 1].endswith(f"// {finding.rule}")
    assert finding.id == f"{finding.rule}@causes.cu:{finding.source.line}"
    assert finding.saving is None


@pytest.mark.parametrize("kernel", [kernel for kernel in EVERY_KERNEL if kernel not in RULE_OF])
def test_a_near_miss_is_clean(kernel):
    assert built("causes.cu")[kernel].findings == ()


@pytest.mark.parametrize(
    ("kernel", "kind", "value"),
    [
        ("max_by_swap", RemedyKind.INTRINSIC, "atomicMax"),
        ("add_doubles_by_swap", RemedyKind.INTRINSIC, "atomicAdd"),
        ("double_in_no_loop", RemedyKind.SINGLE_PRECISION, "0.3"),
        ("four_stores", RemedyKind.VECTORIZE, 16),
        ("precise", RemedyKind.COMPILER_FLAG, "-use_fast_math"),
    ],
)
def test_a_remedy_gives_its_value(kernel, kind, value):
    assert (kind, value) in [(remedy.kind, remedy.value) for remedy in only_finding(kernel).remedies]


def test_a_wrapped_statements_remedy_names_the_line_of_the_literal():
    finding = only_finding("wrapped_in_a_loop")
    assert "0.25 * p[i + 1]" in SOURCE.splitlines()[finding.remedies[0].source.line - 1]
    assert rule_set_of(finding) == 2


@pytest.mark.parametrize(
    ("pairs", "name", "rule"),
    [
        ("lessons", "barriers", "barrier-wait"),
        ("lessons", "serial", "serial-loads"),
        ("lessons", "reuse", "shared-memory-bound"),
        ("more", "stir", "code-size"),
    ],
)
def test_a_recorded_fault_also_shows_without_its_profile(pairs, name, rule):
    kernels = analyses(ROOT / f"samples/pairs/{pairs}/{pairs}.ikp")
    slow, fixed = (
        FunctionAnalysis(each.entry, each.code) for each in (kernels[f"{name}_slow"], kernels[f"{name}_fixed"])
    )
    assert [finding.rule for finding in slow.findings] == [rule]
    assert fixed.findings == ()


@pytest.mark.parametrize(("before", "between", "rounds"), [(4, 0, [3]), (100, 0, [3]), (100, 30, [3]), (4, 100, [])])
def test_only_work_between_its_rounds_ends_a_series_of_loads(tmp_path, before, between, rounds):
    (tmp_path / "k.cu").write_text("""
    __global__ void k(const float* in, float* out, float x) {
      __shared__ float tile[3][256];
      int i = threadIdx.x;
      #pragma unroll
      for (int n = 0; n < BEFORE; ++n) x = x * x + 1.5f;
      out[i] = x;
      #pragma unroll
      for (int row = 0; row < 3; ++row) {
        __syncthreads();
        float y = in[i + 256 * row];
        #pragma unroll
        for (int n = 0; n < BETWEEN; ++n) y = y * y + 1.5f;
        tile[row][i] = y;
      }
      __syncthreads();
      out[i + 256] = tile[0][i ^ 1] + tile[1][i ^ 2] + tile[2][i ^ 3];
    }""")
    cubin = compiled(tmp_path / "k.cu", tmp_path / "k.cubin", f"-DBEFORE={before}", f"-DBETWEEN={between}")
    assert [len(series) for series in find_series(analyses(cubin)["k"])] == rounds


def test_the_arms_of_a_large_loop_need_no_room_side_by_side():
    arm = ["IMAD R2, R2, R3, R4"] * 4200
    sides = "@P0 BRA `(.L_b)", *arm, "BRA `(.L_end)", ".L_b:", *arm, ".L_end:"
    assert analysis_of(".L_top:", *sides, "@P1 BRA `(.L_top)", "EXIT").findings == ()


@pytest.mark.parametrize(("flags", "rules"), [(["-G"], ["debug-build"]), (["-G", "-dopt=on"], ["memory-accumulator"])])
def test_a_debug_build_hides_its_other_faults(tmp_path, flags, rules):
    source = "__global__ void k(float* o, float* x, int n) { for (int i = 0; i < n; ++i) o[threadIdx.x] += x[i]; }"
    (tmp_path / "k.cu").write_text(source)
    findings = analyses(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", *flags))["k"].findings
    assert [finding.rule for finding in findings] == rules
    assert findings[0].severity is not Severity.NOTE


def test_diff_gives_the_widths_of_a_vector_that_fell_apart():
    kernels = built("causes.cu")
    (change,) = width_changes(kernels["halves_at_once"], kernels["halves_one_by_one"])
    assert (change.what, change.trend) == ("global loads: 1 of 128 bits to 8 of 16 bits", "worse")


def test_a_reciprocal_is_advised_only_for_a_divisor_that_stays():
    assert "reciprocal" in only_finding("divides_by_a_constant").advice
    assert "reciprocal" not in only_finding("divides_by_its_result").advice


def test_only_a_loop_that_steps_by_the_grid_strides_by_it():
    kernels = built("causes.cu")
    assert kernels["strides"].addresses.strides_by_grid
    assert not kernels["only_asks_for_the_grid"].addresses.strides_by_grid


def test_a_device_function_of_a_debug_build_has_no_finding(tmp_path):
    source = "__device__ long split(long i, long a, long b) { return i / a % b; }"
    (tmp_path / "k.cu").write_text(source + "__global__ void k(long* x) { *x = split(x[1], x[2], x[3]); }")
    functions = analyses(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-G"))
    assert [finding.rule for each in functions.values() for finding in each.findings] == ["debug-build"]


@pytest.mark.parametrize(
    ("others", "rules"),
    [([], ["narrow-mma"]), (["HGMMA.64x128x16.F32 R96, gdesc[UR4], R96"], [])],
    ids=["gemm", "attention"],
)
def test_narrow_wgmmas_beside_a_wide_one_are_other_products(others, rules):
    narrow = [f"HGMMA.64x32x16.F32 R{24 + 16 * (n % 4)}, gdesc[UR4], R{24 + 16 * (n % 4)}" for n in range(8)]
    findings = analysis_of(".L_top:", *others, *narrow, "@P0 BRA `(.L_top)", "EXIT").findings
    assert [finding.rule for finding in findings] == rules


@pytest.mark.parametrize(("pointer", "is_advised"), [(0x210, False), (0x218, True)], ids=["the store's", "another"])
def test_restrict_is_advised_only_where_the_loads_have_another_pointer(pointer, is_advised):
    start = "LDC.64 R2, c[0x0][0x210]", f"LDC.64 R4, c[0x0][{pointer:#x}]", "MOV R6, RZ"
    trip = "IMAD.WIDE R8, R6, 0x4, R4", "LDG.E R10, desc[UR4][R8.64]", "IADD3 R6, R6, 0x1, RZ", "FADD R7, R7, R10"
    kernel = analysis_of(*start, ".L_a:", *trip, "STG.E desc[UR4][R2.64], R7", "@P0 BRA `(.L_a)", "EXIT")
    (finding,) = kernel.findings
    assert (finding.rule, "__restrict__" in finding.advice) == ("memory-accumulator", is_advised)
