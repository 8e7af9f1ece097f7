"""Whether one build is faster than another, from times that were taken in turns."""

from collections.abc import Sequence
from math import comb

from ikp_wb.workbench.experiments.results import Verdict

CONFIDENCE = 0.99
FEWEST_ROUNDS = 8  # With fewer, even the lowest and the highest ratio bound the median less surely than that.
_MOST_ROUNDS = 200
_BUDGET_NS = 150e6  # Of kernel time, for one comparison.
# Two loads of the same code lie at other addresses, and differ by up to this much however long they are timed.
_LEAST_RATIO = 1.02
_LEAST_NS = 250


def rounds_for(round_ns: float) -> int:
    return max(FEWEST_ROUNDS, min(_MOST_ROUNDS, int(_BUDGET_NS / max(round_ns, 1))))


def speedup_interval(baseline_ns: Sequence[float], variant_ns: Sequence[float]) -> tuple[float, float]:
    """Return the interval that holds the median ratio of a round's two times.

    It is the sign test's, so it assumes no distribution, and a launch that something interrupted cannot move it far.
    """
    ratios = sorted(old / max(new, 1) for old, new in zip(baseline_ns, variant_ns, strict=True))
    rounds = len(ratios)
    # The median is below the ratio at `rank` only if at most `rank` of as many coins as rounds come up heads.
    rank, outcomes = 0, 1
    while (outcomes := outcomes + comb(rounds, rank + 1)) / 2**rounds <= (1 - CONFIDENCE) / 2:
        rank += 1
    return ratios[rank], ratios[-1 - rank]


def verdict_of(speedup: tuple[float, float], baseline_ns: float) -> Verdict:
    low, high = speedup
    least = max(_LEAST_RATIO, 1 + _LEAST_NS / max(baseline_ns, 1))
    if low > least:
        return Verdict.FASTER
    return Verdict.SLOWER if high < 1 / least else Verdict.SAME
