"""What Jupyter shows of the API's values."""

import pickle
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import ikp_wb
from tests.support import CUBINS, RECORDINGS


def shown(value):
    """Return the text that a browser would show. It fails on markup that is not well formed."""
    return " ".join(ElementTree.fromstring(value._repr_html_()).itertext())


@pytest.fixture(scope="module")
def zoo():
    return ikp_wb.open(RECORDINGS / "zoo/zoo.ncu-rep", jobs=1)


def test_a_run_shows_its_kernels_by_time_and_then_its_findings(zoo):
    text = shown(zoo)
    assert text.index("GPU time") < text.index("spill_hot") < text.index("spill-in-loop@zoo.cu:42")


def test_code_with_no_times_is_listed_without_a_disassembly():
    target = ikp_wb.open(CUBINS / "spill.sm_80.cubin", nvdisasm="/nowhere")
    assert all(function.display_name in shown(target) for function in target)


def test_a_function_shows_its_findings_lines_and_loops(zoo):
    function = zoo["spill_hot"]
    for piece in function.findings[0].advice, "acc[k] = fmaf(", "loop:0x540":
        assert piece in shown(function)
    assert shown(function.show("loop:0x540")) == function.show("loop:0x540")


def test_a_finding_s_words_stay_text(zoo):
    findings = zoo["spill_hot"].findings
    assert "<script>" in shown(replace(findings[0], message="<script>"))
    assert findings[0].evidence in shown(findings)
    assert pickle.loads(pickle.dumps(findings)) == findings == zoo["spill_hot"].analysis.findings
