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


@pytest.mark.parametrize("alone", [False, True])
def test_each_of_two_different_functions_with_one_name_is_shown(tmp_path, alone):
    program = linked(tmp_path, "popc.b32 %x, %x;")
    helpers = [entry for entry in program.entries if "helper" in entry.name]
    analyses = list(map(program.analyze, helpers)) if alone else list(program.analyze_all(helpers))
    assert {each.entry.name: [instruction.opcode for instruction in each.code.instructions] for each in analyses} == {
        "helper": ["IMAD", "RET"],
        "helper.2": ["IMAD", "POPC", "RET"],
    }
    assert [entry.instruction_count for entry in helpers] == [2, 3]
    assert "different functions named helper" in analyses[0].warnings[0]
    callees = {name: program.analyze(program.select(name)[0]).code.calls[0].callee for name in ("first", "second")}
    assert callees == {"first": "helper", "second": "helper.2"}


def test_copies_of_one_function_are_shown_once(tmp_path):
    results = linked(tmp_path, "").analyze_all()
    assert sorted(each.entry.name for each in results) == ["first", "helper", "second"]
    assert not any("different functions" in warning for warning in results.warnings())
