"""Advice on a kernel whose code the user cannot change."""

import pytest

from ikp_wb.workbench.analysis.code.libraries import why_chosen
from ikp_wb.workbench.analysis.findings import call_remedies
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from ikp_wb.workbench.model.finding import RemedyKind, Severity
from tests.workbench.analysis.test_savings import kernel, remeasured


@pytest.fixture(autouse=True)
def as_cupys(monkeypatch):
    monkeypatch.setattr(call_remedies, "library_of", lambda name, entry: "CuPy")


@pytest.mark.parametrize(
    ("name", "advice"),
    [("grid", "a larger batch"), ("narrow", "cupy.fuse"), ("literal", "float32"), ("scatter", "contiguous")],
)
def test_the_first_remedy_is_a_change_of_the_call(name, advice):
    finding = remeasured(kernel("lessons", f"{name}_slow")).findings[0]
    call, *in_code = finding.remedies
    assert call.kind is RemedyKind.CHANGE_CALL
    assert advice in call.text
    assert finding.advice.startswith(call.text)
    assert in_code


@pytest.mark.parametrize(("run_share", "severity"), [(0.05, Severity.NOTE), (0.5, Severity.HIGH)])
def test_what_no_call_changes_matters_only_if_it_is_worth_a_kernel_of_ones_own(run_share, severity):
    (finding,) = remeasured(kernel("lessons", "reuse_slow"), run_share=run_share).findings
    assert finding.severity is severity
    assert finding.advice.startswith("The call does not choose this")


def test_without_a_profile_the_advice_is_for_the_librarys_author():
    slow = kernel("lessons", "reuse_slow")
    assert FunctionAnalysis(slow.entry, slow.code).findings[0].advice.startswith("Give each thread a tile")


@pytest.mark.parametrize(
    ("symbol", "advice"),
    [
        ("_ZN2at6native18elementwise_kernelILi128ELi4E", "strided or broadcast"),
        ("_ZN2at6native27unrolled_elementwise_kernelIZZ", "one dtype"),
        ("ampere_sgemm_128x32_tn", "TF32"),
        ("_ZN7cutlass7Kernel2I57cutlass_75_tensorop_f16_s1688gemm_f16_128x128_tn_align1EE", "multiple of 16 bytes"),
        ("_ZN2at6native29vectorized_elementwise_kernelILi8E", None),
        ("cutlass_80_tensorop_s16816gemm_f16_128x128_tn_align16", None),
    ],
)
def test_a_fallback_kernel_is_known_by_its_name(symbol, advice):
    assert advice in why_chosen(symbol) if advice else why_chosen(symbol) is None
