"""nvlink keeps each module's local functions, so one name can head several sections."""

import subprocess

import pytest

from ikp_wb.workbench.program import open_program

MODULE = """.version 8.0
.target sm_80
.address_size 64
.func (.param .b32 r) helper(.param .b32 a) {
  .reg .b32 %x; ld.param.b32 %x, [a]; mul.lo.u32 %x, %x, %x; MORE st.param.b32 [r], %x; ret;
}
.visible .entry KERNEL(.param .u64 p) {
  .reg .b64 %d; .reg .b32 %v; .param .b32 a; .param .b32 r;
  ld.param.u64 %d, [p]; ld.global.u32 %v, [%d];
  st.param.b32 [a], %v; call.uni (r), helper, (a); ld.param.b32 %v, [r];
  st.global.u32 [%d], %v; ret;
}
"""


def linked(folder, second_helper):
    for name, more in (("first", ""), ("second", second_helper)):
        (folder / f"{name}.ptx").write_text(MODULE.replace("KERNEL", name).replace("MORE", more))
        subprocess.run(["ptxas", "-c", "-arch=sm_80", f"{name}.ptx", "-o", f"{name}.cubin"], cwd=folder, check=True)
    subprocess.run(["nvlink", "-arch=sm_80", "first.cubin", "second.cubin", "-o", "both.cubin"], cwd=folder, check=True)
    return open_program(folder / "both.cubin")


@pytest.mark.parametrize("pattern", [None, "helper"])
@pytest.mark.parametrize("more", ["", "popc.b32 %x, %x;"])
def test_listing_and_bytes_come_from_one_function_and_a_hidden_one_is_named(tmp_path, more, pattern):
    program = linked(tmp_path, more)
    results = program.analyze_all(program.select(pattern))
    helper = next(each for each in results if each.entry.name == "helper")
    assert [instruction.opcode for instruction in helper.code.instructions] == ["IMAD", "RET"]
    assert helper.entry.instruction_count == 2
    assert any("different functions named helper" in warning for warning in results.warnings()) == bool(more)
