"""Which line an instruction is reported at, and how many loops are around it."""

import pytest

import ikp_wb
from tests.code import compiled

LIBRARY = """__device__ __noinline__ float apart(float x) { return __cosf(x); }
__device__ __forceinline__ float step(float x) {
  return __shfl_xor_sync(~0u, x, 1);  // ikp:begin swap // ikp:end swap
}
extern "C" __global__ void theirs(float* p) { p[0] = step(p[threadIdx.x]); }
"""
USER = """#include "include/cutlass/library.h"
__device__ __noinline__ float pointed_at(float x) { return __sinf(x); }
__device__ float (*pointer)(float) = pointed_at;
extern "C" __global__ void ours(float* p) {
  p[0] = step(p[threadIdx.x]);
  p[1] = apart(p[2]);
}
extern "C" __global__ void looping(float* p, int n) {
#pragma unroll 1
  for (int i = 0; i < n; ++i) p[i] = pointer(p[i]);
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lines")
    (folder / "include/cutlass").mkdir(parents=True)
    (folder / "include/cutlass/library.h").write_text(LIBRARY)
    (folder / "k.cu").write_text(USER)
    return ikp_wb.open(compiled(folder / "k.cu", folder / "k.cubin", "-lineinfo"))


def offset_of(analysis, mnemonic):
    (offset,) = (each.offset for each in analysis.code.instructions if each.mnemonic == mnemonic)
    return offset


@pytest.mark.parametrize(
    ("kernel", "mnemonic", "line"),
    [("ours", "SHFL.BFLY", "k.cu:5"), ("ours", "MUFU.COS", "k.cu:6"), ("theirs", "SHFL.BFLY", "library.h:5")],
)
def test_the_users_line_comes_before_a_librarys_and_that_before_the_toolkits(program, kernel, mnemonic, line):
    analysis = program[kernel].analysis
    assert str(analysis.user_line(offset_of(analysis, mnemonic))) == line


def test_comments_in_a_library_make_regions(program):
    ours = program["ours"].analysis
    assert ours.regions.at(offset_of(ours, "SHFL.BFLY")) == ("swap",)


def test_a_function_that_a_loop_calls_through_a_pointer_is_in_that_loop(program):
    looping = program["looping"].analysis
    assert looping.nesting(offset_of(looping, "MUFU.SIN")) == 1
