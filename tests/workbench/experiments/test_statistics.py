import random

import pytest

from ikp_wb.workbench.experiments.results import Trial, Variant, Verdict
from ikp_wb.workbench.experiments.statistics import FEWEST_ROUNDS, rounds_for, speedup_interval, verdict_of


def noisy(generator, nanoseconds, rounds):
    """Within a few per cent, but for one launch in ten that something interrupts."""
    return [nanoseconds * generator.lognormvariate(0, 0.05) * generator.choice([1] * 9 + [5]) for _ in range(rounds)]


@pytest.mark.parametrize(("rounds", "rank"), [(8, 0), (12, 1), (20, 3), (50, 15), (100, 36)])
def test_the_interval_has_the_ranks_of_the_sign_tests_table(rounds, rank):
    assert speedup_interval(range(1, rounds + 1), [1] * rounds) == (rank + 1, rounds - rank)


@pytest.mark.parametrize("rounds", [FEWEST_ROUNDS, 40])
def test_the_interval_holds_the_true_ratio_99_times_in_100(rounds):
    generator = random.Random(rounds)
    intervals = [speedup_interval(noisy(generator, 3e5, rounds), noisy(generator, 2e5, rounds)) for _ in range(500)]
    assert sum(low <= 1.5 <= high for low, high in intervals) >= 490


@pytest.mark.parametrize(
    ("speedup", "baseline_ns", "verdict"),
    [
        ((1.05, 1.08), 1e5, "faster"),
        ((0.90, 0.95), 1e5, "slower"),
        ((0.99, 1.50), 1e5, "same"),
        ((1.005, 1.006), 1e5, "same"),
        ((1.05, 1.08), 3000, "same"),
    ],
)
def test_a_verdict_needs_the_whole_interval_past_what_placement_can_do(speedup, baseline_ns, verdict):
    assert verdict_of(speedup, baseline_ns) == verdict


def test_a_slow_kernel_gets_the_fewest_rounds_that_give_an_interval():
    assert rounds_for(5e9) == FEWEST_ROUNDS < rounds_for(1e6)


def test_of_variants_that_tie_the_first_wins():
    speedups = {"a": (2, 2.1), "b": (19, 21), "c": (20, 22)}
    variants = tuple(Variant(name, speedup=speedup, verdict=Verdict.FASTER) for name, speedup in speedups.items())
    assert Trial("k", "k", Variant("baseline"), variants).winner.name == "b"
