"""Ten times the input may cost twelve times the work. Work is counted in calls here; `make bench` times it."""

import cProfile
from functools import partial

import pytest

from benchmarks import synthetic
from benchmarks.scaling import analyze_fully
from ikp_wb.workbench.program import open_program
from tests.containers import ZOO, written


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
