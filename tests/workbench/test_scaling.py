"""Ten times the input may cost twelve times the work. Work is counted in calls here; `make bench` times it."""

import cProfile
from functools import partial

import pytest

from benchmarks import synthetic
from benchmarks.scaling import analyze_fully
from ikp_wb.workbench.program import open_program
from tests.containers import ZOO, written
from tests.written import MARK, analysis_of


def calls(work):
    work()  # Imports, and fills the caches.
    with cProfile.Profile() as profile:
        work()
    return sum(row.callcount for row in profile.getstats())


@pytest.mark.parametrize("shape", synthetic.KERNELS)
def test_analysis_grows_as_the_code_does(tmp_path, shape):
    # With fewer steps ptxas hardly spills, which makes the small kernel cheaper for another reason than its size.
    paths = [written(tmp_path / f"{steps}.ptx", synthetic.KERNELS[shape](steps)) for steps in (30, 300)]
    small, large = (calls(partial(analyze_fully, p)) / open_program(p).entries[0].instruction_count for p in paths)
    assert large <= 1.2 * small


def test_reading_a_profile_grows_as_its_rows_do(tmp_path):
    samples = ZOO.parent / "ikp_cupti/pcsampling.json"
    paths = [written(tmp_path / f"{times}.json", synthetic.repeated_rows(samples, times)) for times in (1, 3, 21)]
    one, three, many = (calls(partial(analyze_fully, ZOO, path)) for path in paths)
    assert 0 < many - one <= 12 * (three - one)


def nested_branches(depth):
    """Each keeps its barrier in a stack word of its own, as ptxas does once the registers run out."""
    lines = ["S2R R0, SR_LANEID"]
    for n in range(depth):
        lines += ["LDS R0, [R0]", "ISETP.NE.AND P0, PT, R0, RZ, PT", f"BSSY B0, `(.L_after{n})", "BMOV.32.CLEAR R2, B0"]
        lines += [f"STL [R1+{4 * n:#x}], R2{MARK}", f"@P0 BRA `(.L_join{n})"]
    for n in reversed(range(depth)):
        lines += [f".L_join{n}:", f"LDL R2, [R1+{4 * n:#x}]{MARK}", "BMOV.32 B0, R2", "BSYNC B0", f".L_after{n}:"]
    return [*lines, "STS [RZ], R0", "EXIT"]


def spills_updated_in_a_loop(count):
    """Each word is stored before the loop, and in one of its branches."""
    lines = [f"STL [R1+{4 * n:#x}], RZ{MARK}" for n in range(count)] + [".L_top:"]
    for n in range(count):
        word = f"[R1+{4 * n:#x}]"
        lines += [f"@P0 BRA `(.L_{n})", f"LDL R2, {word}{MARK}", "FADD R2, R2, R2", f"STL {word}, R2{MARK}", f".L_{n}:"]
    return [*lines, "@P1 BRA `(.L_top)", "EXIT"]


@pytest.mark.parametrize("shape", [nested_branches, spills_updated_in_a_loop])
def test_many_spilled_values_and_deep_nesting_grow_as_the_code_does(shape):
    def work(size):
        analysis = analysis_of(*shape(size), stack_bytes=4 * size)
        assert len(analysis.spills.values) == size <= len(analysis.reconvergence.branches)

    assert calls(partial(work, 150)) <= 12 * calls(partial(work, 15))
