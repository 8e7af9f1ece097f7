import numpy as np
import pytest

from ikp_wb.workbench.experiments.checks import Tolerance
from ikp_wb.workbench.experiments.layout import Buffer
from ikp_wb.workbench.experiments.outputs import Difference, Learner, judge

BUFFER = Buffer(0, 0, 1 << 20, "the output", pointed_to=True, parameter=3)
TERMS = np.random.default_rng(0).uniform(0.5, 2, (64, 256))


def differences(expected, actual):
    expected, actual = expected.view(np.uint64), actual.view(np.uint64)
    indices = np.flatnonzero(expected != actual)
    return [Difference(BUFFER, indices, expected[indices], actual[indices])] if len(indices) else []


def learned(expected, runs, **options):
    learner = Learner()
    for run in runs:
        learner.add_run(differences(expected, run))
    return learner.conclude(expected.nbytes, **options)


def sums(seed, dtype):
    """As atomic additions make them: the same terms, in another order."""
    total = np.zeros(256, dtype)
    for row in np.random.default_rng(seed).permutation(TERMS.astype(dtype)):
        total += row
    return total


def test_one_wrong_byte_is_incorrect_and_named():
    expected = np.arange(64, dtype=np.int32)
    actual = expected.copy()
    actual.view(np.uint8)[101] ^= 1
    check = judge(differences(expected, actual), {}, None)
    assert (check.correct, check.detail) == (False, "1 byte differs, at byte 101 of the output")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_sums_in_no_fixed_order_pass_and_a_lost_share_does_not(dtype):
    expected = sums(0, dtype)
    reproduction, leeways = learned(expected, [sums(seed, dtype) for seed in range(1, 9)])
    assert (reproduction.fidelity, reproduction.unchecked_bytes) == ("varies", 0)
    assert dtype in reproduction.notes[0]
    assert all(judge(differences(expected, sums(seed, dtype)), leeways, None).correct for seed in range(9, 60))
    wrong = sums(9, dtype)
    wrong[17] *= 0.75
    assert not judge(differences(expected, wrong), leeways, None).correct


def test_an_order_that_varies_is_unchecked_and_what_lies_beside_it_is_checked():
    def appended(seed):
        return np.concatenate([np.random.default_rng(seed).permutation(1024), np.arange(3072)]).astype(np.int32)

    reproduction, leeways = learned(appended(0), map(appended, range(1, 9)))
    assert reproduction.fidelity == "varies"
    assert 4096 <= reproduction.unchecked_bytes < 5000
    wrong = appended(9)
    assert judge(differences(appended(0), wrong), leeways, None).correct
    wrong[3000] += 1
    assert not judge(differences(appended(0), wrong), leeways, None).correct


def test_a_difference_that_is_the_same_in_every_run_is_no_variation_however_small():
    reproduction, leeways = learned(sums(0, "float32"), [sums(1, "float32")] * 8)
    assert (reproduction.fidelity, leeways) == ("differs", {})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_atomics_may_fall_in_one_order_in_every_replay_but_may_not_lose_a_share(dtype):
    expected, wrong = sums(0, dtype), sums(1, dtype)
    wrong[17] *= 0.75
    reproduction, leeways = learned(expected, [sums(1, dtype)] * 8, has_atomics=True)
    assert (reproduction.fidelity, reproduction.unchecked_bytes) == ("varies", 0)
    assert judge(differences(expected, sums(2, dtype)), leeways, None).correct
    assert not judge(differences(expected, wrong), leeways, None).correct
    assert learned(expected, [wrong] * 8, has_atomics=True)[0].fidelity == "differs"


def test_a_wrong_float32_among_rounded_ones_never_passes_for_the_rounding_of_a_narrower_type():
    for seed in range(100):
        wrong = sums(seed + 100, "float32")
        wrong[seed] *= 0.75
        assert learned(sums(seed, "float32"), [wrong] * 8, has_atomics=True)[0].fidelity == "differs"


@pytest.mark.parametrize("first", [5, 20_000, 100_000])
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_that_are_off_by_a_little_are_no_rounding(first, dtype):
    expected = np.arange(first, first + 64, dtype=dtype)
    assert learned(expected, [expected + step for step in (1, 2)])[0].unchecked_bytes


@pytest.mark.parametrize(
    ("value", "correct"), [(100.001, True), (100.1, False), (np.nan, False), (np.inf, False), (-100, False)]
)
def test_a_tolerance_is_relative_and_lets_no_nan_in(value, correct):
    expected = np.array([100, np.nan, 0, 5], np.float32)
    actual = np.array([value, -np.nan, -0.0, 5], np.float32)
    assert judge(differences(expected, actual), {}, Tolerance.of(1e-4, "float32")).correct == correct


def test_a_difference_like_rounding_suggests_a_tolerance():
    assert "read as float32" in judge(differences(sums(0, "float32"), sums(1, "float32")), {}, None).detail


@pytest.mark.parametrize(
    ("dtypes", "correct"),
    [
        (["bfloat16"], False),
        (["bfloat16", "3=float32"], True),
        (["2=float32"], False),
        (["float32", "3=float16"], False),
    ],
)
def test_a_parameter_may_have_a_type_of_its_own(dtypes, correct):
    check = judge(differences(sums(0, "float32"), sums(1, "float32")), {}, Tolerance.of(1e-5, dtypes))
    assert check.correct == correct
