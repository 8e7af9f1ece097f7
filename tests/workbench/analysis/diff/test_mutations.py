"""No one-line change to a kernel's source may pass for "no change", and nothing but such a change may count as one."""

import struct

import pytest

from ikp_wb.workbench.analysis.diff import Edit, Status
from ikp_wb.workbench.build_diff import diff_programs
from ikp_wb.workbench.program import open_program
from tests.support import gencode, nvcc

PRELUDE = """
#include <cstdio>
__device__ __noinline__ float twice(float x) { return x * 2.f + __sinf(x); }
__device__ __noinline__ float thrice(float x) { return x * 3.f + __cosf(x); }
__constant__ float left[4] = {1, 2, 3, 4};
__constant__ float right[4] = {5, 6, 7, 8};
__device__ int first_counter, second_counter;
"""

# Each body, with the edits to try on it, one at a time.
CASES = {
    """int i = blockIdx.x * blockDim.x + threadIdx.x;
       if (i < n) out[i] = in[i] * 2.f + 1.f;""": [
        ("* 2.f", "* 3.f"),
        ("+ 1.f", "- 1.f"),
        ("* 2.f + 1.f", "* 1.5f + 2.f"),
        ("i < n", "i <= n"),
        ("i < n", "i < m"),
        ("i < n", "(unsigned)i < n"),
        ("threadIdx.x", "threadIdx.y"),
        ("blockDim.x", "gridDim.x"),
        ("out[i] = in[i]", "in[i] = out[i]"),
        ("in[i]", "in[i + 1]"),
        ("in[i]", "__ldg(in + i)"),
        ("blockIdx.x * blockDim.x + threadIdx.x", "threadIdx.x * blockDim.x + blockIdx.x"),
    ],
    # The same instructions, wired another way.
    """float4 v = ((float4*)in)[threadIdx.x];
       out[0] = v.x - v.y; out[1] = v.z * v.w + v.x; out[2] = v.y > v.w ? v.x : v.z;""": [
        ("v.x - v.y", "v.y - v.x"),
        ("v.x - v.y", "v.x - v.z"),
        ("v.z * v.w + v.x", "v.z * v.x + v.w"),
        ("v.x : v.z", "v.z : v.x"),
        ("v.y > v.w", "v.w > v.y"),
        ("out[0] = v.x - v.y; out[1] =", "out[1] = v.x - v.y; out[0] ="),
    ],
    # Values that come round a loop, or from another block.
    """float a = in[0], b = in[1], c = in[2];
       _Pragma("unroll 1") for (int t = 0; t < n; t++) {
           float x = in[t + 3]; a = a * x + b; b = b * x + c; c = c * x + a;
       }
       out[0] = a; out[1] = b; out[2] = c;""": [
        ("a = in[0], b = in[1]", "a = in[1], b = in[0]"),
        ("a * x + b", "a * x + c"),
        ("b * x + c", "b * x + a"),
        ("c * x + a", "c * a + x"),
        ("out[1] = b; out[2] = c", "out[1] = c; out[2] = b"),
        ("t = 0", "t = 1"),
        ("t++", "t += 2"),
        ("unroll 1", "unroll 2"),
        ("a = a * x + b; b = b * x + c;", "b = b * x + c; a = a * x + b;"),
    ],
    """float x = in[threadIdx.x], y = in[64];
       if (x > 0) { for (int t = 0; t < n; t++) y = y * x + 1.f; } else { for (int t = 0; t < m; t++) y = y * y + x; }
       _Pragma("unroll 1") for (int t = 0; t < n; t++) { if (in[t] == y) continue; if (in[t] < x) break; out[t] = y; }
       out[threadIdx.x] = y;""": [
        ("x > 0", "!(x > 0)"),
        ("x > 0", "y > 0"),
        ("t < m", "t < n"),
        ("continue", "break"),
        ("break", "return"),
        ("break", "continue"),
        ("out[t] = y", "out[t] = x"),
    ],
    """__shared__ float tile[128];
       tile[threadIdx.x] = in[threadIdx.x]; __syncthreads(); float v = tile[threadIdx.x ^ 1];
       v += __shfl_down_sync(~0u, v, 4); atomicAdd(out, v);""": [
        ("__syncthreads();", ""),
        ("__syncthreads();", "__syncwarp();"),
        ("__syncthreads(); float v = tile[threadIdx.x ^ 1];", "float v = tile[threadIdx.x ^ 1]; __syncthreads();"),
        ("tile[128]", "tile[256]"),
        ("shfl_down", "shfl_up"),
        ("v, 4", "v, 8"),
        ("atomicAdd", "atomicAdd_block"),
    ],
    # What the instructions name only by address.
    """double d = in[0]; ((double*)out)[0] = d * 1.2345678901 + 9.87654321;
       out[4] = left[1] + twice(in[1]) * thrice(in[2]) + right[n]; first_counter = m; second_counter = n;
       out[5] = in[3] > 0 ? __int_as_float(0x7fc00001) : in[4];""": [
        ("1.2345678901", "1.2345678902"),
        ("9.87654321", "9.87654322"),
        ("left[1]", "left[2]"),
        ("left[1]", "right[1]"),
        ("right[n]", "left[n]"),
        ("twice(in[1]) * thrice(in[2])", "thrice(in[1]) * twice(in[2])"),
        ("first_counter = m; second_counter = n", "second_counter = m; first_counter = n"),
        ("0x7fc00001", "0x7fc00002"),
    ],
    """const int table[6] = {3, 1, 4, 1, 5, 9};
       printf("%d of %d\\n", table[n], m);""": [
        ("of", "in"),
        ("table[n], m", "m, table[n]"),
        ("5, 9", "5, 8"),
    ],
    """switch (n) {
       case 0: out[0] = in[1]; break; case 1: out[1] = sqrtf(in[2]); break; case 2: atomicAdd(out, 1.f); break;
       case 3: out[3] *= in[4]; break; case 4: out[9] -= in[5]; break; case 5: out[7] = __expf(in[6]); break;
       case 6: out[8] = __logf(in[7]); break; case 7: out[2] = m; break; }""": [
        ("case 7:", "case 8:"),
        ("case 0: out[0] = in[1]; break; case 1:", "case 1: out[0] = in[1]; break; case 0:"),
        ("in[4]; break;", "in[4];"),
    ],
}
MUTATIONS = [(body, before, after) for body, edits in CASES.items() for before, after in edits]
ARCHS = ("sm_80", "sm_90a", "sm_120")


def source(bodies):
    kernel = 'extern "C" __global__ void k{}(float* in, float* out, int n, int m) {{\n{}\n}}\n'
    return PRELUDE + "".join(kernel.format(number, body) for number, body in enumerate(bodies))


def build(folder, text, *flags, archs=ARCHS):
    folder.mkdir(exist_ok=True)
    (folder / "k.cu").write_text(text)
    nvcc("-fatbin", "-lineinfo", *map(gencode, archs), *flags, folder / "k.cu", "-o", folder / "k.fatbin")
    return open_program(folder / "k.fatbin")


def by_function(old, new, pattern=None):
    return {(each.side.display_name, each.side.arch): each for each in diff_programs(old, new, pattern).functions}


@pytest.fixture(scope="module")
def mutated(tmp_path_factory):
    assert all(body.count(before) == 1 for body, before, _ in MUTATIONS)
    old = build(tmp_path_factory.mktemp("old"), source(body for body, _, _ in MUTATIONS))
    new = build(tmp_path_factory.mktemp("new"), source(body.replace(*edit) for body, *edit in MUTATIONS))
    return by_function(old, new)


def test_every_mutation_is_a_change_on_every_architecture(mutated):
    missed = [
        (before, after, arch, mutated[f"k{number}", arch].status)
        for number, (_, before, after) in enumerate(MUTATIONS)
        for arch in ARCHS
        if mutated[f"k{number}", arch].status is not Status.CHANGED
    ]
    assert missed == []
    assert all(function.changes for function in mutated.values())


def edits_of(mutated, before, arch):
    number = next(number for number, mutation in enumerate(MUTATIONS) if mutation[1] == before)
    return [edit for edit in mutated[f"k{number}", arch].edits if edit.edit.alters]


@pytest.mark.parametrize("arch", ARCHS)
def test_a_changed_constant_marks_its_instruction_and_not_what_follows(mutated, arch):
    (edit,) = edits_of(mutated, "v, 4", arch)
    assert (edit.edit, edit.new_text.split()[0]) == (Edit.CHANGED, "SHFL.DOWN")


def test_a_literal_in_a_constant_bank_is_shown_by_value(mutated):
    (edit,) = edits_of(mutated, "9.87654321", "sm_80")
    assert struct.pack(">d", 9.87654321).hex() in edit.old_text


def test_other_kernels_variables_and_paths_are_no_difference(tmp_path):
    hidden = "namespace { __device__ int hidden; __global__ void anonymous(int* p) { *p = hidden++; } }\n"
    hidden += "void launch() { anonymous<<<1, 1>>>(0); }\n"
    text = source(CASES) + hidden
    more = '__device__ int early[3] = {1, 2, 3};\n__global__ void extra(int n) { printf("%d", early[n]); }\n'
    for archs, flags in (["sm_80"], ()), (["sm_90"], ("-rdc=true",)):
        old = build(tmp_path / "old", text, *flags, archs=archs)
        new = build(
            tmp_path / "elsewhere", "// A comment.\n" * 7 + "#include <cstdio>\n" + more + text, *flags, archs=archs
        )
        assert {entry.name for entry in old.entries} - {entry.name for entry in new.entries}
        differing = {name for (name, _), each in by_function(old, new).items() if each.status is not Status.SAME}
        assert differing == {"extra"}


def test_a_variable_s_first_value_changes_the_kernels_that_read_it(tmp_path):
    text = source(["out[0] = left[1];", "out[0] = right[n];", "out[0] = first_counter;", "out[0] = in[0];"])
    old = build(tmp_path / "old", text, archs=["sm_90"])
    for before, after, changed in (
        ("{1, 2, 3, 4}", "{1, 9, 3, 4}", {"k0", "k1"}),  # An index that is only known at run time can reach `left`.
        ("right", "other", {"k1"}),  # The code names no table, only a place in the bank.
        ("int first_counter,", "int first_counter = 1,", {"k2"}),
    ):
        new = build(tmp_path / "new", text.replace(before, after), archs=["sm_90"])
        assert {name for (name, _), each in by_function(old, new).items() if each.status is Status.CHANGED} == changed


def test_selecting_a_kernel_compares_the_functions_that_it_calls(tmp_path):
    text = source(["out[0] = twice(in[0]);", "out[0] = thrice(in[0]);"])
    old = build(tmp_path / "old", text, "-rdc=true", archs=["sm_90"])
    new = build(tmp_path / "new", text.replace("x * 2.f", "x * 5.f"), "-rdc=true", archs=["sm_90"])
    statuses = {name: each.status for (name, _), each in by_function(old, new, "k0").items()}
    assert statuses == {"k0": Status.SAME, "twice": Status.CHANGED}
    assert not diff_programs(old, new, "k1").differs
