"""`replay --trace-memory` on kernels with known patterns. It reads counters, so nothing else may use the GPU."""

import pytest

import ikp_wb
from tests import traced_patterns
from tests.gpu.support import PROGRAMS
from tests.support import ROOT, nvcc


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")

    def trace(source, kernel):
        if not (program := folder / source.stem).exists():
            nvcc("-O3", "-arch=native", "-lineinfo", source, "-o", program)
        capture = ikp_wb.capture([program, kernel], f"^{kernel}$", folder / f"{kernel}.ikpc")
        return ikp_wb.open(ikp_wb.replay(capture, folder / f"{kernel}.ikp", trace_memory=True))[kernel].analysis

    return trace


@pytest.mark.parametrize("kernel", traced_patterns.IMPLIED)
def test_a_trace_agrees_with_the_source_and_with_the_hardware(traced, kernel):
    analysis = traced(ROOT / "samples/memory/patterns.cu", kernel)
    traced_patterns.check_against_source(analysis)
    traced_patterns.check_against_counts(analysis.memory, analysis.measured)
    traced_patterns.check_l2_hit_rate(analysis)


def test_the_rarer_kinds_of_access_agree_with_the_counts(traced):
    analysis = traced(PROGRAMS / "access_kinds.cu", "kinds")
    but = traced_patterns.scattered_copy(analysis)
    traced_patterns.check_against_counts(analysis.memory, analysis.measured, but)
