"""Spills in and around subroutines, and local memory that only looks indexed."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from ikp_wb.disasm.elf.cubin import Cubin
from ikp_wb.disasm.function import Function
from ikp_wb.workbench.analysis.findings.spill_rules import local_array_in_loop, spill_in_loop
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.queries.spills import register_peak
from ikp_wb.workbench.reports.json.function import function_json
from tests.profiled import analyses
from tests.spill_oracle import counted, kinds, reported
from tests.support import KERNELS, gencode, nvcc
from tests.written import MARK, analysis_of

HOPPER, BLACKWELL = ("sm_90a", "-maxrregcount=24"), ("sm_120", "-maxrregcount=32")
FRAME = "IADD3 R1, R1, -0x10, RZ"
RETURN = "RET.REL.NODEC R20 `(written)"


@cache
def build(arch, *flags):
    """Return the analyses, and what `ptxas -v` said."""
    with TemporaryDirectory() as folder:
        cubin, source = Path(folder, "calls.cubin"), KERNELS / "spills_around_calls.cu"
        log = nvcc("-cubin", "-lineinfo", "-Xptxas=-v", gencode(arch), *flags, source, "-o", cubin)
        return analyses(cubin), reported(log)


@pytest.mark.parametrize("target", [HOPPER, BLACKWELL])
def test_bytes_equal_ptxas_v_and_what_it_leaves_out_is_told_apart(target):
    kernels, expected = build(*target)
    assert counted(kernels) == expected
    for name in ("divide", "divide64"):
        spills = function_json(kernels[name])["spills"]
        assert [site["offset"] for site in spills["sites"]] == list(kernels[name].code.info.spill_offsets)
        for op in ("store", "load"):
            sizes = [(site["builtin"], site["bytes"]) for site in spills["sites"] if site["op"] == op]
            assert sum(size for builtin, size in sizes if builtin) == spills[f"builtin_{op}_bytes"] > 0
            assert sum(size for builtin, size in sizes if not builtin) == spills[f"{op}_bytes"]


def test_a_save_in_ptxass_own_subroutine_is_builtin_too():
    spills = build(*BLACKWELL)[0]["by_pointer"].spills
    assert (spills.sites, spills.builtin_store_bytes, spills.builtin_load_bytes) == ((), 4, 4)


@pytest.mark.parametrize("name", ["divide", "divide64", "by_value", "allocate"])
def test_spills_that_cross_a_call_or_lie_behind_alloca_are_inferred(name, monkeypatch):
    analysis = build(*HOPPER)[0][name]
    code = analysis.code
    unmarked = Function(code.cubin, code.info._replace(spill_offsets=()), code.instructions, code.tool)
    monkeypatch.setattr(Cubin, "marks_spills", False)
    inferred = FunctionAnalysis(analysis.entry, unmarked).spills.sites
    assert tuple(site.offset for site in inferred) == code.info.spill_offsets


@pytest.mark.parametrize("target", [HOPPER, BLACKWELL])
def test_printfs_buffer_is_no_array_and_allocas_is(target):
    kernels, _ = build(*target)
    assert set(kinds(kernels["print"])) == {"spill", "call-arguments"}
    assert list(local_array_in_loop(kernels["print"])) == []
    assert set(kinds(kernels["allocate"])) == {"spill", "array"}


@pytest.mark.parametrize(("subtracted", "kind"), [("0x20", "call-arguments"), ("0x210", "array")])
def test_an_address_is_fixed_only_where_its_constants_cancel(subtracted, kind):
    analysis = analysis_of(
        *(FRAME, "IADD3 R6, P0, R1, c[0x0][0x20], RZ", f"ULDC UR4, c[0x0][{subtracted}]", "IADD3 R0, R6, -UR4, RZ"),
        *("STL [R0+0x8], R9", "CALL.ABS.NOINC `(vprintf)", "EXIT"),
    )
    assert kinds(analysis) == {kind: 1}


def test_after_alloca_the_stack_pointer_no_longer_names_a_spills_slot():
    analysis = analysis_of(
        *(FRAME, "MOV R2, R1", "STL [R2], R4" + MARK, "IADD3 R1, R1, -R0, RZ", "STL [R1], R5"),
        *("LDL R4, [R2]" + MARK, "EXIT"),
    )
    assert analysis.spills.values[0].reloads[0].stores == (0x20,)
    assert kinds(analysis) == {"spill": 2, "array": 1}


def test_a_result_returned_by_address_is_no_array_but_a_walk_through_one_is():
    returned = analysis_of("STL [R4], R6", "STL [R4+0x4], R7", "RET.ABS.NODEC R20 0x0", kind="device")
    walked = analysis_of(
        ".L_a:", "STL [R4], R6", "IADD3 R4, R4, 0x4, RZ", "@P0 BRA `(.L_a)", "RET.ABS.NODEC R20 0x0", kind="device"
    )
    assert (kinds(returned), kinds(walked)) == ({"call-arguments": 2}, {"array": 1})


@pytest.mark.parametrize(
    ("name", "costliest"), [("divide", "the loop"), ("by_value", "the subroutine twist, which the loop")]
)
def test_a_loop_and_the_subroutines_that_it_calls_are_one_finding(name, costliest):
    analysis = build(*HOPPER)[0][name]
    (finding,) = spill_in_loop(analysis)
    assert finding.offsets == {site.offset for site in analysis.spills.sites if analysis.nesting(site.offset)}
    assert f"through memory in {costliest} at spills_around_calls.cu" in finding.message


def test_a_divisions_slow_path_counts_once_and_alone_is_a_note():
    slow = "$__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath"
    analysis = analysis_of(
        *(".L_a:", "@!P0 BRA `(.L_b)", "STL [R1], R4" + MARK, f"CALL.REL.NOINC `({slow})", ".L_b:", "@P1 BRA `(.L_a)"),
        *("STL [R1+0x4], R5" + MARK, *["LDL R5, [R1+0x4]" + MARK] * 2, "EXIT"),
        *(f"{slow}:", "LDL R4, [R1]" + MARK, RETURN),
    )
    assert [(value.slot, value.cost.weight) for value in analysis.spills.values] == [(4, 3), (0, 2)]
    (finding,) = spill_in_loop(analysis)
    assert finding.severity == "note"
    assert "all on the math's slow paths" in finding.evidence


def test_a_value_that_is_spilled_for_a_call_says_so():
    analysis = build(*HOPPER)[0]["recursive"]
    finding, *_ = spill_in_loop(analysis)
    for text in (finding.evidence, register_peak(analysis).text):
        assert "only the callee-saved ones survive the call at spills_around_calls.cu" in text


def test_a_value_moved_from_slot_to_slot_keeps_its_maker():
    moves = [line + MARK for n in range(40) for line in (f"STL [R1+{4 * n:#x}], R4", f"LDL.LU R4, [R1+{4 * n:#x}]")]
    values = analysis_of("FMUL R4, R5, R5", *moves, "STS [RZ], R4", "EXIT").spills.values
    assert [value.origins for value in values] == [(0x00,)] * 40
