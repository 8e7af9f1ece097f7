"""Ways in which `diff` could say "no change", or `check` pass a regression or fail an old problem."""

import json
import shutil

import pytest

from ikp_wb.workbench.analysis.diff import Status
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.program import open_program
from tests.builds import SOURCE, built
from tests.code import compiled
from tests.support import ikp_wb, nvcc

CALLS = """\
typedef float (*Step)(const float*, int);
__device__ __noinline__ float halve(const float* p, int n) { return p[n] / 2; }
__device__ __noinline__ float sum(const float* p, int n) {
  float s = 0;
  for (int i = 0; i < n; i++) s += p[i] * FACTOR;
  return s;
}
__device__ Step steps[] = {halve, sum};
__global__ void direct(float* p, int n) { p[0] = sum(p, n); }
__global__ void by_pointer(float* p, int n) { p[0] = steps[n & 1](p, n); }
"""
HISTOGRAM = """\
__global__ void count(const int* in, int* out, int n) {
  int bins[64] = {};
#pragma unroll 1
  for (int i = 0; i < n; i++) {
    bins[in[i] & 63]++;
#ifdef MORE
    bins[in[i + n] & 63] += bins[in[i + 2 * n] & 63] + bins[in[i + 3 * n] & 63];
#endif
  }
  out[threadIdx.x] = bins[threadIdx.x & 63];
}
"""
HEAVY_CALLEE = """\
__device__ __noinline__ float heavy(const float* in, int t) {
  float a[HELD], s = 0;
  _Pragma("unroll") for (int i = 0; i < HELD; i++) a[i] = __ldcv(in + t + i * 128);
  _Pragma("unroll") for (int i = 0; i < 3 * HELD; i++) a[i % HELD] = a[i % HELD] * a[(i + 7) % HELD] + 1;
  _Pragma("unroll") for (int i = 0; i < HELD; i++) s += a[i];
  return s;
}
__global__ void caller(const float* in, float* out, int n) {
  float s = 0;
  _Pragma("unroll 1") for (int t = 0; t < n; t++) s += heavy(in, t);
  *out = s;
}
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / ".git").mkdir()
    return lambda *arguments, cwd=tmp_path: ikp_wb(*arguments, cwd=cwd)


def build(folder, name, source, *flags):
    (folder / f"{name}.cu").write_text(source)
    return compiled(folder / f"{name}.cu", folder / f"{name}.cubin", "-lineinfo", *flags, arch="sm_90")


def statuses(old, new, pattern):
    diff = diff_programs(open_program(old), open_program(new), pattern)
    return {function.side.display_name: function.status for function in diff.functions}


def test_a_chosen_kernel_brings_what_it_calls_by_name_or_by_pointer(run, tmp_path):
    old = build(tmp_path, "old", CALLS, "-rdc=true", "-DFACTOR=0.1f")
    new = build(tmp_path, "new", CALLS, "-rdc=true", "-DFACTOR=0.1")
    assert statuses(old, new, "direct") == {"direct": Status.SAME, "sum": Status.CHANGED}
    assert statuses(old, new, "by_pointer") == {"by_pointer": Status.SAME, "halve": Status.SAME, "sum": Status.CHANGED}
    run("check", old, "--update-baseline")
    failed = run("check", new, "-k", "by_pointer")
    assert (failed.returncode, "fp64-in-loop" in failed.stdout) == (1, True)


def test_spills_in_a_subroutine_that_a_loop_calls_are_its_own(run, tmp_path):
    old, new = (build(tmp_path, f"k{held}", HEAVY_CALLEE, "-maxrregcount=32", f"-DHELD={held}") for held in (4, 48))
    (analysis,) = open_program(new).analyze_all()
    callee = analysis.code.routines[1]
    reloads = sum(each.opcode == "LDL" for each in analysis.code.instructions if each.offset >= callee.start)
    line = f"subroutine heavy, which a loop calls: 0 to {reloads} reloads"
    said = run("diff", old, new).stdout
    assert said.splitlines()[4].startswith(f"  worse   {line}")
    assert "PTX: the same" not in said
    run("check", old, "--update-baseline")
    assert line in run("check", new).stdout


def test_a_symbol_that_holds_one_path_s_hash_chooses_in_both_builds():
    old, new = built("tight"), built("tight, shifted")
    (symbol,), (other,) = ([entry.name for entry in open_program(path).select("two_loops")] for path in (old, new))
    assert symbol != other
    assert statuses(old, new, symbol) == statuses(old, new, other) == {"two_loops": Status.SAME}


def test_a_damaged_member_does_not_pass_for_a_function_that_is_gone(run, tmp_path):
    (tmp_path / "build").mkdir()
    build(tmp_path / "build", "small", "__global__ void small(int* p) { *p = 1; }")
    member = shutil.copy(built("roomy"), tmp_path / "build/k.cubin")
    run("check", "build", "--update-baseline")
    baseline = (tmp_path / "ikp-wb-baseline.json").read_text()
    member.write_bytes(built("tight").read_bytes()[:3000])
    for command in (
        ("check", "build"),
        ("check", "build", "--update-baseline"),
        ("diff", "build", "build", "--exit-code"),
    ):
        done = run(*command)
        assert (done.returncode, done.stdout, "k.cubin" in done.stderr) == (2, "", True)
    assert (tmp_path / "ikp-wb-baseline.json").read_text() == baseline
    assert "some of the input could not be read" in run("diff", "build", "build", "--format", "markdown").stdout


def test_old_problems_pass_under_a_new_name_or_new_template_arguments(run, tmp_path):
    run("check", built("tight"), "--update-baseline")
    renamed = build(tmp_path, "renamed", SOURCE.replace("two_loops", "mixer"), "-maxrregcount=32")
    assert run("check", renamed).stdout == "Passed: no regression in 2 functions.\n"

    generic = SOURCE.replace("__global__ void two_loops", "template <int> __global__ void two_loops")
    generic = build(tmp_path, "generic", generic.replace("two_loops<<<", "two_loops<1><<<"), "-maxrregcount=128")
    assert "more-registers" in run("check", generic).stdout


def test_a_new_overload_does_not_take_the_record_of_one_that_was_not_chosen(run, tmp_path):
    run("check", built("tight"), "--update-baseline")
    kernel = SOURCE[SOURCE.index("namespace {") :].replace("int n", "long n").replace("launch", "launch_long")
    source = SOURCE + kernel.replace("(0, 0, 0)", "(0, 0, 0L)")
    both = build(tmp_path, "both", source, "-maxrregcount=32")
    assert "two_loops" in run("check", both, "-k", "long").stdout.partition("Not in the baseline:")[2]
    run("check", both, "-k", "long", "--update-baseline")
    assert len(json.loads((tmp_path / "ikp-wb-baseline.json").read_text())["functions"]) == 3


def test_an_old_finding_passes_when_another_of_its_lines_becomes_the_costliest(run, tmp_path):
    old, new = build(tmp_path, "old", HISTOGRAM), build(tmp_path, "new", HISTOGRAM, "-DMORE")
    lines = [
        [finding.source.line for finding in analysis.findings if finding.rule == "local-array-in-loop"]
        for path in (old, new)
        for analysis in open_program(path).analyze_all()
    ]
    assert lines == [[5], [7]]
    run("check", old, "--update-baseline")
    report = json.loads(run("check", new, "--format", "json").stdout)
    assert "local-array-in-loop" not in [violation["rule"] for violation in report["violations"]]


def test_objects_without_kernels_may_be_among_the_targets_and_sarif_finds_the_others(run, tmp_path):
    folder = tmp_path / "build"
    folder.mkdir()
    (folder / "host.cpp").write_text("int host() { return 1; }")
    nvcc("-c", "host.cpp", cwd=folder)
    compiled(built("tight").with_suffix(".cu"), folder / "k.cubin", arch="sm_90")
    (tmp_path / "ikp-wb.toml").write_text("budgets = [{registers = 16}]")
    assert run("check", "host.o", cwd=folder).returncode == 2
    done = run("check", "host.o", "k.cubin", "--format", "sarif", cwd=folder)
    (result,) = json.loads(done.stdout)["runs"][0]["results"]
    assert (done.returncode, "host.o" in done.stderr) == (1, True)
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "build/k.cubin"


def test_a_baseline_of_other_functions_is_pointed_out(run, tmp_path):
    run("check", built("roomy"), "--update-baseline", "-o", "out.sarif")
    assert json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"] == []
    other = build(tmp_path, "other", "__global__ void other(int* p) { *p = 1; }")
    assert "none of the functions is in the baseline" in run("check", other).stderr
