"""A claim of undefined behaviour needs evidence."""

import shutil

import ikp_wb
from tests.code import compiled
from tests.support import KERNELS


def barrier_findings(cubin):
    found = ((function.name, finding) for function in ikp_wb.open(cubin) for finding in function.findings)
    return {name: finding for name, finding in found if finding.rule == "barrier-under-divergence"}


def severities(findings):
    return {name: finding.severity for name, finding in findings.items()}


def test_only_a_witness_makes_it_undefined_and_legal_code_gets_nothing(tmp_path):
    source = shutil.copy(KERNELS / "barriers.cu", tmp_path / "k.cu")
    found = barrier_findings(cubin := compiled(source, tmp_path / "k.cubin", "-lineinfo"))
    doubtful = {"doubtful_by_data": "note", "doubtful_unpadded": "note"}
    assert severities(found) == {"illegal_one_side": "high", "illegal_every_third": "high", **doubtful}
    assert "Threads 0 and 20 go different ways" in found["illegal_one_side"].evidence
    assert {name for name, finding in found.items() if "undefined" in finding.cost} == found.keys() - doubtful

    source.unlink()  # These two kernels have the same code, and only the source tells them apart.
    without_source = severities(barrier_findings(cubin))
    assert without_source["illegal_one_side"] == without_source["legal_early_return"] == "note"


def test_a_debug_build_gets_only_what_has_a_witness(tmp_path):
    found = barrier_findings(compiled(KERNELS / "barriers.cu", tmp_path / "k.cubin", "-G"))
    assert severities(found) == {"illegal_one_side": "high"}
