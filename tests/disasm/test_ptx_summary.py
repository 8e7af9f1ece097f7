import re

import pytest

from ikp_wb.disasm.arch import Arch
from ikp_wb.disasm.errors import BadInputError
from ikp_wb.disasm.ptx.summary import RegisterRequest, summarize_ptx
from tests.support import KERNELS, nvcc

MODULE = """
// .entry in_a_comment() { ret; }
.version 8.5
.target sm_90a, debug
.file 1 "/a//b { .entry in_a_string() {.cu"
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.func (.param .b32 result) helper(.param .b32 x) { ret; }
.visible .entry k(.param .u64 p, .param .align 8 .b8 s[16]) .maxntid 128, 2, 1 .minnctapersm 2
{
    .local .align 8 .b8 __local_depot0[64];
    .local .v2 .f32 pairs[0x4][2];
    .shared .align 4 .b8 tile[1024];
    .reg .b32 %r<9>; .reg .b32 a, b; .reg .pred %p<2>;
    .loc 1 5 0
    ld.param.u64 %rd1, [p];
    .loc 1 6 3, function_name $L__info_string0, inlined_at 1 9 2
$L__BB0_1:
    @!%p1 ld.volatile.shared::cta.v2.f32 {%f1, %f2}, [%r1]; /* add.s32 %r1, %r1, 1; */
    { .reg .b32 t; ld.u32 t, [%rd1]; }
    .pragma "nounroll";
    setmaxnreg.dec.sync.aligned.u32 40;
    setmaxnreg.inc.sync.aligned.u32 232;
    wgmma.fence.sync.aligned;
    @%p1 bra $L__BB0_1;
    ret;
}
.section .debug_str { $L__info_string0: .b8 95 }
"""


def test_only_definitions_are_functions():
    summary = summarize_ptx(MODULE)
    assert (summary.version, summary.target) == ("8.5", Arch(90, "a"))
    assert {name: function.kind for name, function in summary.functions.items()} == {"helper": "device", "k": "kernel"}


def test_a_kernels_summary():
    kernel = summarize_ptx(MODULE).functions["k"]
    once = ("ld.param", "ld.shared", "ld.generic", "wgmma.fence", "bra", "ret")
    assert kernel.mix == {"setmaxnreg": 2, **dict.fromkeys(once, 1)}
    assert kernel.virtual_registers == {"b32": 12, "pred": 2}
    assert (kernel.local_bytes, kernel.shared_bytes) == (64 + 64, 1024)
    assert kernel.setmaxnreg == (RegisterRequest("dec", 40), RegisterRequest("inc", 232))
    assert kernel.directives == {"maxntid": 256, "minnctapersm": 2}


def test_nvccs_ptx_has_one_instruction_to_a_line(tmp_path):
    nvcc("-ptx", "-lineinfo", "-arch=sm_90", KERNELS / "spill.cu", "-o", tmp_path / "k.ptx")
    text = (tmp_path / "k.ptx").read_text()
    functions = summarize_ptx(text).functions.values()
    assert sum(function.instruction_count for function in functions) == len(
        re.findall(r"^\t(?!\w+,? *$)[@a-z]", text, re.M)
    )
    depots = sorted(map(int, re.findall(r"__local_depot\d+\[(\d+)\]", text)))
    assert depots == sorted(filter(None, (function.local_bytes for function in functions))) != []


@pytest.mark.parametrize("spelling", ["sm_90", "SM90", "compute_90", "90", "9.0"])
def test_an_architecture_has_many_spellings(spelling):
    assert Arch.parse(spelling) == Arch(90)


def test_a_word_is_not_an_architecture():
    with pytest.raises(BadInputError, match="'hopper' is not an architecture"):
        Arch.parse("hopper")


@pytest.mark.parametrize(
    ("target", "wanted", "built"),
    [
        ("80", "120", "sm_120"),
        ("90", "80", "None"),
        ("90a", "90", "sm_90a"),
        ("90", "90a", "sm_90a"),
        ("90a", "100", "None"),
        ("100f", "103", "sm_103f"),
        ("100f", "120", "None"),
    ],
)
def test_where_ptx_can_run(target, wanted, built):
    assert str(Arch.parse(target).assembled_for(Arch.parse(wanted))) == built
