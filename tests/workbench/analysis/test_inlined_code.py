"""Spin-waits, the mainloop, and which line of a chain of inlined calls an instruction counts under."""

import pytest

import ikp_wb
from ikp_wb.disasm.missing_lines import comparison_for
from ikp_wb.workbench.analysis.code.attribution import INNERMOST, OUTERMOST
from tests.code import compiled, instructions_of
from tests.profiled import built
from tests.support import nvcc
from tests.written import analysis_of

LIBRARY = """\
__device__ __forceinline__ void spin(unsigned barrier, int phase) {
  asm volatile("{.reg .pred p; L: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra L;}"
               ::"r"(barrier), "r"(phase)); }
__device__ __forceinline__ void wait_until_full(unsigned barrier, int phase) { spin(barrier + 16, phase); }
__device__ __forceinline__ void wait_until_empty(unsigned barrier, int phase) { spin(barrier + 8, phase); }
__device__ __forceinline__ void mainloop(float* out, unsigned barrier, int trips) {
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip) {
    wait_until_full(barrier, trip & 1);
    out[trip * 32 + threadIdx.x] *= 3;
    wait_until_empty(barrier, trip & 1);
  }
}
__device__ __forceinline__ void run(float* out, unsigned barrier, int trips) {
  mainloop(out, barrier, trips);
#pragma unroll
  for (int more = 0; more < 64; ++more) out[more * 999] += more;
}
extern "C" __global__ void kernel(float* out, unsigned barrier, int trips) { run(out, barrier, trips); }
"""

WGMMA = """\
#define MULTIPLY(d) asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0,%1,%2,%3}, %4, %4, " \\
  "1, 1, 1, 0, 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(tile))
extern "C" __global__ void kernel(float* out, unsigned long long tile) {
  float first[4] = {}, second[4] = {1}, sum = out[threadIdx.x];
  asm volatile("wgmma.fence.sync.aligned;");
  MULTIPLY(first);
  sum = sum * sum + 1;
  MULTIPLY(second);
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  out[threadIdx.x] = first[0] + second[1] + sum;
}
"""

WRAPPERS = """\
__device__ __forceinline__ float squash(float x) { return tanhf(x) / (x + 3); }
__device__ __forceinline__ float stretch(float x) { return expf(x) * logf(x); }
__device__ __forceinline__ float first(float x) { return squash(x); }
__device__ __forceinline__ float second(float x) { return stretch(x); }
__device__ __forceinline__ float both(float x) { return first(x) + second(x); }
extern "C" __global__ void kernel(float* out) {
  out[threadIdx.x] = both(out[threadIdx.x]);
}
"""

TILES = """\
struct Tiles {
  int index, count;
  __device__ bool is_valid() const { return index < count; }
};
extern "C" __global__ void kernel(float* out, int count) {
#pragma unroll 1
  for (Tiles tiles{int(blockIdx.x), count}; tiles.is_valid(); tiles.index += gridDim.x)
    out[tiles.index * 32 + threadIdx.x] *= 3;
}
"""


@pytest.fixture(scope="module")
def library_kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library") / "include/cutlass"
    folder.mkdir(parents=True)
    (folder / "gemm.cu").write_text(LIBRARY)
    return ikp_wb.open(compiled(folder / "gemm.cu", folder / "gemm.cubin", "-lineinfo"))["kernel"].analysis


def awaited(kernel):
    return [wait.awaited for wait in built("waits.cu")[kernel].code.spin_waits.values()]


@pytest.mark.parametrize(
    ("kernel", "what"), [("global_flag", "flag"), ("shared_flag", "flag"), ("lock", "lock"), ("delay", "clock")]
)
def test_a_loop_that_only_asks_is_a_wait(kernel, what):
    assert awaited(kernel) == [what]
    assert built("waits.cu")[kernel].mainloop is None


@pytest.mark.parametrize("kernel", ["update", "search", "add_up", "queue"])
def test_a_loop_that_works_is_no_wait(kernel):
    assert awaited(kernel) == []
    assert built("waits.cu")[kernel].mainloop is not None


def test_a_wait_is_estimated_to_run_as_often_as_the_code_around_it():
    analysis = built("waits.cu")["two_barriers"]
    store = next(each.offset for each in analysis.code.instructions if each.opcode == "STG")
    weights = [{analysis.weight(offset) for offset in wait.offsets} for wait in analysis.code.spin_waits.values()]
    assert sorted(map(tuple, weights)) == [(1,), (analysis.weight(store),)]
    assert analysis.mainloop is analysis.code.loop_at(store)


def test_a_wait_with_a_spill_in_it_is_still_a_wait_but_a_search_that_keeps_its_place_there_is_not():
    def awaited_by(*body):
        lines = ".L_again:", "STL [R1+0x74], R0", "LDL R0, [R1+0x38]", *body, "LDL.LU R0, [R1+0x74]"
        code = analysis_of(*lines, "@!P0 BRA `(.L_again)", "EXIT").code
        return [wait.awaited for wait in code.spin_waits.values()]

    assert awaited_by("SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R0+URZ], R2") == ["mbarrier"]
    assert awaited_by("LDS R4, [R0]", "STL [R1+0x38], R4", "ISETP.EQ.AND P0, PT, R4, RZ, PT") == []


def test_a_loop_whose_condition_is_a_call_has_the_line_of_its_statement(tmp_path):
    (tmp_path / "k.cu").write_text(TILES)
    analysis = ikp_wb.open(compiled(tmp_path / "k.cu", tmp_path / "k.cubin", "-lineinfo"))["kernel"].analysis
    assert [region.name for region in analysis.regions.loops] == ["loop at k.cu:7"]


def test_a_closing_branch_with_no_row_takes_the_line_of_its_own_comparison():
    comparisons = "UISETP.GT.AND UP1, UPT, UR7, 0x1, UPT", "UISETP.NE.AND UP0, UPT, UR4, 0x6, UPT"
    *body, branch = instructions_of(".L_again:", *comparisons, "UTCBAR [UR4], URZ", "BRA.U UP1, `(.L_again)")
    assert comparison_for(branch, body, 100) == body[0].offset


def test_a_wait_is_one_region_named_for_its_caller(library_kernel):
    waits = [region for region in library_kernel.regions.loops if region.wait]
    assert [region.name for region in waits] == [
        "wait for an mbarrier in wait_until_full() at gemm.cu:9",
        "wait for an mbarrier in wait_until_empty() at gemm.cu:11",
    ]
    for region, line in zip(waits, (9, 11), strict=True):
        assert {library_kernel.user_line(offset).line for offset in region.offsets} == {line}
        assert sum(library_kernel.code.at(offset).opcode == "SYNCS" for offset in region.offsets) >= 2


def test_every_line_follows_the_chosen_frame(library_kernel):
    wait = next(iter(library_kernel.code.spin_waits.values()))
    choices = library_kernel.attribution.choices
    assert (choices[1], choices[-1]) == (INNERMOST, OUTERMOST)
    assert [library_kernel.with_frames(choice).user_line(wait.start).line for choice in choices] == [9, 3, 4, 9, 15, 19]
    outermost = library_kernel.with_frames(OUTERMOST)
    assert [line for _, line in outermost.by_line] == [19]
    assert outermost.regions.loops[0].name == "loop at gemm.cu:19"
    assert library_kernel.regions.loops[0].name == "loop at gemm.cu:8"


def test_the_default_frame_passes_over_wrappers_though_one_line_calls_two(tmp_path):
    (source := tmp_path / "include/cutlass/k.cu").parent.mkdir(parents=True)
    source.write_text(WRAPPERS)
    analysis = ikp_wb.open(compiled(source, tmp_path / "k.cubin", "-lineinfo"))["kernel"].analysis
    wrapped = [at for at in analysis.code.index_of if {3, 4} & {frame.line for frame in analysis.code.own_source(at)}]
    assert {analysis.user_line(offset).line for offset in wrapped} == {7}


def test_a_wgmma_has_the_line_of_its_own_statement(tmp_path):
    (tmp_path / "k.cu").write_text(WGMMA)
    nvcc("-ptx", "-lineinfo", "-arch=sm_90a", tmp_path / "k.cu", "-o", tmp_path / "k.ptx")
    code = ikp_wb.open(tmp_path / "k.ptx")["kernel"].analysis.code
    multiplies = [each.offset for each in code.instructions if each.opcode == "HGMMA"]
    assert [code.source(offset)[0].line for offset in multiplies] == [6, 8]
    lines = [code.ptx_line(offset) for offset in multiplies]
    assert lines == [number for number, text in enumerate(code.ptx, start=1) if "wgmma.mma_async" in text]
