"""Regions that are ranges of lines: our markers, comments and --region."""

import shutil
from collections import Counter

import pytest

import ikp_wb
from tests.code import compiled, cubin_at
from tests.support import ARCHS, INCLUDE, KERNELS, RECORDINGS, nvcc

ZOO = RECORDINGS / "zoo/zoo.cubin"
HEADER = "#include <ikp_wb/region.cuh>\n"


def opcodes(analysis, offsets):
    return Counter(analysis.code.at(offset).opcode for offset in offsets)


def tree(analysis):
    return {region.name: region.parent for region in analysis.regions.user}


def built(folder, text, *flags):
    (folder / "k.cu").write_text(text)
    return ikp_wb.open(compiled(folder / "k.cu", folder / "k.cubin", "-lineinfo", *flags))


def kernel_of(folder, body, *flags):
    lines = body.replace(" | ", "\n").replace("BEGIN", "IKP_WB_BEGIN").replace("END", "IKP_WB_END")
    return built(folder, f"{HEADER}__global__ void k(float* p) {{\n{lines}\n}}\n", *flags)["k"].analysis


@pytest.mark.parametrize("arch", ARCHS)
def test_markers_change_no_code_and_come_back_without_the_source(arch, tmp_path):
    source = shutil.copy(KERNELS / "marked.cu", tmp_path)
    marked = compiled(source, tmp_path / "marked.cubin", "-lineinfo", arch=arch)
    plain = compiled(source, tmp_path / "plain.cubin", "-lineinfo", "-DIKP_WB_NO_MARKERS", arch=arch)
    (tmp_path / "marked.cu").unlink()

    assert len(cubin_at(plain).functions) == 6
    code = [{name: cubin.code(name) for name in cubin.functions} for cubin in map(cubin_at, (marked, plain))]
    assert code[0] == code[1]

    kernels = {function.name: function.analysis for function in ikp_wb.open(marked)}
    reduce = kernels.pop("m_reduce")
    assert {name: tree(analysis) for name, analysis in kernels.items()} == {
        "m_hot": {"load": None, "math": None},
        "m_auto": {"body": None},
        "m_spill": {"init": None, "step": None},
        "m_globals": {"poly": None, "log": None},
        "m_inline": {"helper": None},
    }
    hot = kernels["m_hot"]
    everything = opcodes(hot, hot.code.index_of)
    assert opcodes(hot, hot.regions["load"].offsets)["LDG"] == everything["LDG"] > 0
    assert opcodes(hot, hot.regions["math"].offsets)["FFMA"] == everything["FFMA"] > 0
    if arch in ("sm_100a", "sm_120"):
        assert tree(reduce) == {"fetch": None, "warp": None}
        assert "region 'odd' has no instruction in m_reduce" in reduce.warnings[-1]
    else:
        assert tree(reduce) == {"fetch": None, "warp": None, "odd": "warp"}
        assert reduce.regions["warp"].own == reduce.regions["warp"].offsets - reduce.regions["odd"].offsets


def test_markers_work_in_templates_lambdas_and_members_of_a_linked_program(tmp_path):
    nvcc("-lineinfo", "-arch=sm_90", "-I", INCLUDE, KERNELS / "marker_edge.cu", "-o", tmp_path / "app")
    program = ikp_wb.open(tmp_path / "app")
    assert [tree(kernel.analysis) for kernel in program] == [
        {"lambda": None, "hd": "lambda", "arm": None, "member": "arm"}
    ] * 2
    assert program.warnings == []


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("BEGIN(a) | p[0] += 1;", "k.cu:3: region 'a' begins and never ends"),
        ("p[0] += 1; | END(a)", "k.cu:4: region 'a' ends without having begun"),
        ("BEGIN(a) | p[0] += 1; | BEGIN(a) | p[1] *= 3; | END(a)", "k.cu:3: region 'a' does not end before"),
        ("BEGIN(a) | BEGIN(b) | p[0] += 1; | END(a) | END(b)", "k.cu:6: regions cross: 'a' ends inside 'b'"),
    ],
)
def test_unbalanced_and_crossing_markers_name_the_line(body, warning, tmp_path):
    assert [said[: len(warning)] for said in kernel_of(tmp_path, body).warnings] == [warning]


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        (
            "BEGIN(a) | if (__sinf(*p) > 0) { | END(a) | return; | } | p[1] = __cosf(p[2]); | END(a)",
            "k.cu:9: region 'a' also ends on line 5",
        ),
        (
            "if (*p > 0) { | BEGIN(a) | p[1] = __cosf(p[2]); | } else { | BEGIN(a) | } | p[3] = __sinf(p[4]); | END(a)",
            "k.cu:4: region 'a' does not end before",
        ),
    ],
)
def test_lines_between_two_ends_or_two_begins_are_uncertain(body, warning, tmp_path):
    analysis = kernel_of(tmp_path, body)
    at = {instruction.mnemonic: instruction.offset for instruction in analysis.code.instructions}
    assert analysis.regions.at(at["MUFU.SIN"]) == ("a",)
    assert (analysis.regions.at(at["MUFU.COS"]), analysis.regions.possible_at(at["MUFU.COS"])) == ((), ("a",))
    assert [said[: len(warning)] for said in analysis.warnings] == [warning]


@pytest.mark.parametrize("flags", [(), ("-DIKP_WB_TIMING",)])
def test_a_scope_guards_lines_are_not_taken_for_its_region(flags, tmp_path):
    body = "struct S { | __device__ S() { BEGIN(a) } | __device__ ~S() { END(a) } | } s; | p[0] += 1;"
    analysis = kernel_of(tmp_path, body, *flags)
    assert tree(analysis) == {}
    assert [said.partition(",")[0] for said in analysis.warnings] == ["k.cu:4: region 'a' ends in another function"]


def test_a_lambda_that_is_called_has_not_lost_its_region(tmp_path):
    body = "p[0] += 1; | auto f = [&] { | BEGIN(a) | p[1] *= 3; | END(a) | }; | f();"
    assert kernel_of(tmp_path, body, "-G").warnings == ()


COMMENTED = """__global__ void k(const float* a, float* c) {
  // ikp:begin all
  float x = a[threadIdx.x];  /* ikp:begin math */
  x = __sinf(x);
  // ikp:end math
  const char* unused = "// ikp:begin quoted";
  c[threadIdx.x] = x;
  //ikp:end all
}
"""


def test_comments_make_regions_until_the_source_changes(tmp_path):
    (kernel,) = built(tmp_path, COMMENTED)
    assert (tree(kernel.analysis), kernel.analysis.warnings) == ({"all": None, "math": "all"}, ())
    assert opcodes(kernel.analysis, kernel.analysis.regions["math"].offsets)["MUFU"] == 1

    (tmp_path / "k.cu").write_text("\n\n" + COMMENTED)
    (kernel,) = ikp_wb.open(tmp_path / "k.cubin")
    assert tree(kernel.analysis) == {}
    assert ["has changed since the build" in warning for warning in kernel.analysis.warnings] == [True]


@pytest.mark.parametrize(
    "form", ["{indent}# ikp:begin dot\n{line}\n{indent}# ikp:end dot", "{line}  # ikp:begin dot # ikp:end dot"]
)
def test_comments_added_to_a_triton_kernel_need_no_new_build(form, tmp_path):
    lines = (RECORDINGS / "triton_matmul/tw.py").read_text().split("\n")
    dot = next(number for number, line in enumerate(lines) if "tl.dot" in line)
    lines[dot] = form.format(line=lines[dot], indent=" " * 8)
    (tmp_path / "tw.py").write_text("\n".join(lines))
    mm = ikp_wb.open(RECORDINGS / "triton_matmul/mm.cubin", source_map={"/src": tmp_path})["mm"].analysis
    assert mm.regions["dot"].offsets == set(mm.by_line["/src/tw.py", dot + 1])
    assert opcodes(mm, mm.regions["dot"].offsets)["HGMMA"] == 16
    assert "tl.dot" in mm.sources.text("/src/tw.py", dot + 1)
    assert "tl.store" in mm.sources.text("/src/tw.py", dot + 2)
    assert ["numbered as built" in warning for warning in mm.warnings] == [True]


def test_inlined_code_with_no_call_site_is_owned_up_to(tmp_path):
    """Triton 3.2 writes a `.loc` with no `inlined_at` for the code of the functions that a kernel calls."""
    (tmp_path / "k.ptx").write_text(
        """.version 8.0
.target sm_90a
.address_size 64
.file 1 "k.py"
.file 2 "triton/language/standard.py"
.visible .entry k(.param .u64 p) {
.reg .f32 %x; .reg .u64 %p;
.loc 1 5 0
ld.param.u64 %p, [p];
.loc 1 6 0
ld.global.f32 %x, [%p];
.loc 2 184 0
add.f32 %x, %x, %x;
.loc 1 7 0
st.global.f32 [%p], %x;
ret;
}
"""
    )
    (kernel,) = ikp_wb.open(compiled(tmp_path / "k.ptx", tmp_path / "k.cubin", "-lineinfo"), regions={"a": "k.py:6-7"})
    assert "1 instruction of k" in kernel.analysis.regions.warnings[0]


def test_regions_and_source_are_found_under_a_path_that_is_not_ascii(tmp_path):
    source = tmp_path / "größe 1" / "核心.cu"
    source.parent.mkdir()
    marked = COMMENTED.replace("// ikp:begin all", "IKP_WB_BEGIN(all)").replace("//ikp:end all", "IKP_WB_END(all)")
    source.write_text(HEADER + marked)
    (kernel,) = ikp_wb.open(compiled(source, tmp_path / "k.cubin", "-lineinfo"))
    assert (tree(kernel.analysis), kernel.analysis.warnings) == ({"all": None, "math": "all"}, ())
    assert {file for file, _ in kernel.analysis.by_line} == {str(source)}


def test_region_option_needs_no_source_and_totals_include_children():
    regions = {"all": "zoo.cu:60-67", "hop": "/src/zoo.cu:64", "typo": "zoo.cu:900-910"}
    chase = ikp_wb.open(ZOO, RECORDINGS / "zoo/zoo.ncu-rep", regions=regions)["chase"].analysis
    assert tree(chase) == {"all": None, "hop": "all"}
    assert chase.regions.at(0x100) == ("all", "hop")
    whole, hop = chase.regions["all"], chase.regions["hop"]
    executed = [chase.totals(offsets).as_json()["executed"] for offsets in (whole.offsets, whole.own, hop.offsets)]
    assert executed[0] == executed[1] + executed[2] > executed[2] > 0
    assert chase.warnings == (f"--region typo is empty: no code in {ZOO} comes from zoo.cu:900-910",)


@pytest.mark.parametrize("option", ["load", "load=zoo.cu", "=zoo.cu:1-2", "load=zoo.cu:9-3", "load=zoo.cu:0-3"])
def test_a_malformed_region_option_is_refused(option):
    with pytest.raises(ikp_wb.ERRORS, match="--region"):
        ikp_wb.open(ZOO, regions=[option])


CALLERS = (
    HEADER
    + """__device__ __noinline__ float both(float x) { return __sinf(x) * x; }
__device__ __noinline__ float one(float x) { return __cosf(x) * x; }
extern "C" __global__ void k(float* p) {
  IKP_WB_BEGIN(first)
  p[0] = both(p[1]) / p[9];
  IKP_WB_END(first)
  IKP_WB_BEGIN(second)
  p[2] = both(p[3]) + one(p[4]);
  IKP_WB_END(second) }
"""
)


@pytest.mark.parametrize("flags", [(), ("-rdc=true",), ("-G",)])
def test_a_callee_is_in_its_callers_regions(flags, tmp_path):
    seen = {
        name: (function.analysis.regions.at(routine.start), function.analysis.regions.possible_at(routine.start))
        for function in built(tmp_path, CALLERS, *flags)
        for routine in function.analysis.code.routines
        for name in ("both", "one", "slowpath")
        if name in routine.name
    }
    assert seen == {"both": ((), ("first", "second")), "one": (("second",), ()), "slowpath": (("first",), ())}


INDIRECT = (
    HEADER
    + """__device__ __noinline__ float both(float x) { return __sinf(x); }
__device__ __noinline__ float one(float x) { return __cosf(x); }
__device__ float (*table[])(float) = {both, one};
extern "C" __global__ void k(float* p, int which) {
  IKP_WB_BEGIN(direct)
  p[0] = both(p[1]);
  IKP_WB_END(direct)
  IKP_WB_BEGIN(pointer)
  p[2] = table[which](p[3]);
  IKP_WB_END(pointer)
}
"""
)


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)])
def test_a_call_through_a_pointer_may_reach_any_function_whose_address_is_taken(flags, tmp_path):
    program = built(tmp_path, INDIRECT, *flags)
    assert {function.display_name for function in program} <= {"k", "both", "one"}, "markers leave no functions"
    seen = {
        name: (function.analysis.regions.at(routine.start), set(function.analysis.regions.possible_at(routine.start)))
        for function in program
        for routine in function.analysis.code.routines
        for name in ("both", "one")
        if name in routine.name
    }
    assert seen == {"both": ((), {"direct", "pointer"}), "one": (("pointer",), set())}


def test_a_chain_that_ptxas_may_have_confused_is_uncertain(tmp_path):
    text = (KERNELS / "inline_ambiguous.cu").read_text()
    a, b = (next(n for n, line in enumerate(text.split("\n"), 1) if f"({name} +" in line) for name in "ab")
    cubin = compiled(KERNELS / "inline_ambiguous.cu", tmp_path / "k.cubin", "-lineinfo")
    (kernel,) = ikp_wb.open(cubin, regions={"a": f"inline_ambiguous.cu:{a}", "b": f"inline_ambiguous.cu:{b}"})
    # The loads truly split 8 and 8, where the line table says 1 and 15.
    for region in kernel.analysis.regions.user:
        certain, possible = (opcodes(kernel.analysis, offsets)["LDG"] for offsets in (region.offsets, region.possible))
        assert certain <= 8 <= certain + possible
    assert len(kernel.analysis.regions.user) == 2


def test_a_helper_used_in_two_regions_in_turn_is_not_uncertain(tmp_path):
    text = """__device__ __forceinline__ float sum(float x) {
  for (int d = 16; d; d /= 2) x += __shfl_down_sync(~0u, x, d);
  return x;
}
__global__ void k(float* p) {
  p[0] = sum(p[threadIdx.x]);  // ikp:begin a // ikp:end a
  p[1] = sum(p[threadIdx.x + 32]);  // ikp:begin b // ikp:end b
}
"""
    (kernel,) = built(tmp_path, text)
    regions = kernel.analysis.regions
    assert [(opcodes(kernel.analysis, r.offsets)["SHFL"], r.possible) for r in regions.user] == [(5, frozenset())] * 2
    assert [(region.name, region.parent) for region in regions.inlined] == [
        ("sum()", None),
        ("__shfl_down_sync()", "sum()"),
    ]
