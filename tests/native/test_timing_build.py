"""-DIKP_WB_TIMING as far as a compiler can show it: it builds everywhere, and host and device agree on the plan."""

import re
import shutil
import subprocess

import pytest
from elftools.elf.elffile import ELFFile

import ikp_wb
from ikp_wb.native.toolkit import find_cupti
from ikp_wb.workbench.recording.timelines import region_names
from tests.code import compiled
from tests.support import ARCHS, INCLUDE, KERNELS, ROOT, gencode, nvcc
from tests.timing_samples import SAMPLES, TIMING

MARKED = """
#include <ikp_wb/region.cuh>
#define load 17
__global__ void NAME(float* p, int n) {
  switch (n) {
    case 0: IKP_WB_BEGIN(load) p[0] += 1;
    default: { p[1] += p[2]; IKP_WB_END(load); }
  }
}
"""

BEFORE_A_MARKER = """
#include <ikp_wb/region.cuh>
__global__ void k(float* p) {
  const float v = p[threadIdx.x];
  if (v > 0) {
    IKP_WB_BEGIN(a);
    p[threadIdx.x + 999] = p[threadIdx.x + 99];
    IKP_WB_END(a);
  }
  IKP_WB_BEGIN(b);
  p[threadIdx.x] = v;
  IKP_WB_END(b);
}
"""

# Prints the plan, then the blocks that the markers' test selects under it. The test is that of timing.cuh.
PLANNER = """
#include <cstdio>
#include <cstdlib>
#include "common/settings.cpp"
#include "timing/plan.cpp"
int main(int, char** size) {
  ikp::Shape shape{{unsigned(atoi(size[1])), unsigned(atoi(size[2])), 1}, {unsigned(atoi(size[3])), 1, 1}};
  try {
    const auto control = ikp::timing::make_plan({}, shape).control(0);
    printf("%u", control.capacity);
    for (unsigned block = 0, next = 0; block < shape.grid[0] * shape.grid[1]; ++block) {
      const unsigned scaled = (block - control.first) * control.odd_inverse;
      const unsigned place = scaled >> control.step_shift | scaled << (-control.step_shift & 31);
      if (place < control.blocks) printf(place == next++ ? " %u" : " misplaced", block);
    }
  } catch (const ikp::Failure& failure) {
    puts(failure.what());
  }
}
"""


def marked(folder, name="kernel"):
    (path := folder / f"{name}.cu").write_text(MARKED.replace("NAME", name))
    return path


def test_events_carry_the_hash_under_which_the_reader_finds_the_name(tmp_path):
    cubin = compiled(marked(tmp_path), tmp_path / "k.cubin", TIMING)  # No -lineinfo.
    ((key, name),) = region_names(cubin.read_bytes()).items()
    nvcc("-ptx", "-I", INCLUDE, TIMING, tmp_path / "kernel.cu", "-o", tmp_path / "k.ptx")
    constants = {int(number) % 2**32 for number in re.findall(r"-?\b\d{7,}", (tmp_path / "k.ptx").read_text())}
    assert name == "load"
    assert {2 * key, 2 * key + 1} <= constants


def test_line_info_names_the_regions_where_the_linker_drops_their_strings(tmp_path):
    whole = compiled(marked(tmp_path), tmp_path / "k.cubin", TIMING, "-lineinfo").read_bytes()
    names = region_names(whole.replace(b"ikp_wb_region=", b""))
    assert (names, list(names.values())) == (region_names(whole), ["load"])


def test_it_compiles_without_warnings_for_every_architecture(tmp_path):
    flags = (*map(gencode, ARCHS), "-std=c++11", "-Werror=all-warnings")
    assert nvcc("-fatbin", *flags, "-I", INCLUDE, TIMING, marked(tmp_path), "-o", tmp_path / "k.fatbin") == ""


def test_markers_time_templates_lambdas_and_members(tmp_path):
    cubin = compiled(KERNELS / "marker_edge.cu", tmp_path / "k.cubin", TIMING)
    assert sorted(region_names(cubin.read_bytes()).values()) == ["arm", "hd", "lambda", "member"]


def test_two_relocatable_units_link_to_one_control_variable(tmp_path):
    units = [compiled(marked(tmp_path, name), tmp_path / f"{name}.cubin", TIMING, "-rdc=true") for name in "ab"]
    nvcc("-dlink", "-cubin", gencode("sm_90a"), "--cudadevrt=none", *units, "-o", tmp_path / "linked.cubin")
    linked = (tmp_path / "linked.cubin").read_bytes()
    assert b"ikp_wb_timing_v1\0" in linked
    assert list(region_names(linked).values()) == ["load"]


def test_the_host_names_the_control_variable_so_that_lto_keeps_it(tmp_path):
    nvcc("-dc", "-dlto", "-arch=sm_90", "-I", INCLUDE, TIMING, marked(tmp_path), "-o", tmp_path / "k.o")
    with (tmp_path / "k.o").open("rb") as file:
        assert b"ikp_wb_timing_v1" in ELFFile(file).get_section_by_name(".nvHRCE").data()


def test_the_markers_own_code_adds_no_branch_and_no_inlined_function(tmp_path):
    def told(*flags):
        program = ikp_wb.open(compiled(SAMPLES / "checks.cu", tmp_path / "k.cubin", "-lineinfo", *flags))
        analysis = program["split"].analysis
        lines = {analysis.user_line(branch.offset).line for branch in analysis.reconvergence.branches}
        return lines, {region.name for region in analysis.regions.inlined}

    source = (SAMPLES / "checks.cu").read_text().splitlines()
    (_, plain), (lines, timed) = told(), told(TIMING)
    assert timed == plain
    assert lines
    assert not [line for line in lines if "IKP_WB" in source[line - 1]]


def test_a_users_branch_that_has_a_markers_line_is_kept(tmp_path):
    (tmp_path / "k.cu").write_text(BEFORE_A_MARKER)
    (kernel,) = ikp_wb.open(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-lineinfo", TIMING))
    (branch,) = kernel.analysis.reconvergence.branches
    assert branch.offset in kernel.analysis.marker_code
    assert branch.verdict == "at-post-dominator"


def test_a_host_compiler_sees_empty_statements(tmp_path):
    source = "#include <ikp_wb/region.cuh>\nint main() { IKP_WB_BEGIN(a) IKP_WB_END(a); return 7; }"
    command = [shutil.which("g++"), "-xc++", "-", "-Wall", "-Werror", TIMING, "-I", INCLUDE, "-o", tmp_path / "host"]
    subprocess.run(command, input=source, text=True, check=True)
    assert subprocess.run([tmp_path / "host"], check=False).returncode == 7


def test_the_gemm_sample_names_four_regions(tmp_path):
    cubin = compiled(SAMPLES / "gemm.cu", tmp_path / "gemm.cubin", TIMING)
    assert sorted(region_names(cubin.read_bytes()).values()) == ["compute", "load", "store", "wait"]


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    program = tmp_path_factory.mktemp("plan") / "plan"
    includes = [f"-I{folder}" for folder in (ROOT / "native", INCLUDE, *find_cupti().includes)]
    subprocess.run(["g++", "-xc++", "-std=c++17", "-", *includes, "-o", program], input=PLANNER, text=True, check=True)

    def run(*shape, **settings):
        environment = {f"IKP_WB_TIMING_{name.upper()}": str(value) for name, value in settings.items()}
        return subprocess.check_output([program, *map(str, shape)], env=environment, text=True)

    return run


@pytest.mark.parametrize("step", [1, 2, 3, 12, 64, 999, 5000])
def test_the_markers_select_exactly_the_progression(plan, step):
    _, *blocks = plan(100, 30, 64, first_block=5, last_block=2800, block_step=step).split()
    assert blocks == [str(block) for block in range(5, 2801, step)]


@pytest.mark.parametrize("grid", [(1, 1), (64, 1), (65, 1), (132, 1), (64, 64), (1000, 1000)])
def test_the_default_spread_reaches_both_ends_of_the_grid(plan, grid):
    capacity, *blocks = map(int, plan(*grid, 256).split())
    total = grid[0] * grid[1]
    assert (capacity, blocks[0]) == (4096, 0)
    assert len(blocks) <= 64
    assert total - 1 - blocks[-1] <= total / 32


def test_timing_every_block_shares_out_the_memory_budget(plan):
    assert int(plan(65536, 1, 256, block_step=1).split()[0]) == (256 << 20) // 16 // (65536 * 8)


def test_blocks_outside_the_grid_are_refused(plan):
    assert "selects none of its 8 blocks" in plan(8, 1, 32, first_block=8, block_step=1)
