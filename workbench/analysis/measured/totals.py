"""Measurements summed over a set of instructions."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.analysis.measured.blame import Blame
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, METRICS, SAMPLES, THREAD_EXECUTED, Metric

_ALWAYS_IN_JSON = dict.fromkeys(metric.key for metric in (EXECUTED, THREAD_EXECUTED, SAMPLES))


@dataclass(frozen=True, slots=True)
class Totals:
    values: Mapping[Metric, int]  # What was not measured is absent.
    stalls: Mapping[str, int] | None  # Where warps waited, the largest reason first.
    blamed_stalls: Mapping[str, int] | None = None  # What they waited for.

    def get(self, metric: Metric) -> int | None:
        return self.values.get(metric)

    @property
    def blamed_samples(self) -> int | None:
        return None if self.blamed_stalls is None else sum(self.blamed_stalls.values())

    @property
    def lanes(self) -> float | None:
        """Active lanes in the average issue."""
        return self.ratio(THREAD_EXECUTED, EXECUTED)

    def ratio(self, above: Metric, below: Metric) -> float | None:
        numerator, denominator = self.get(above), self.get(below)
        return numerator / denominator if denominator and numerator is not None else None

    def as_json(self) -> dict[str, object]:
        return {
            **_ALWAYS_IN_JSON,
            **{metric.key: value for metric, value in self.values.items()},
            "stalls": self.stalls,
            "blamed_samples": self.blamed_samples,
            "blamed_stalls": self.blamed_stalls,
        }


Summer = Callable[[Collection[Offset] | None], Totals]  # `sum_up`, for one function.


def sum_up(measured: Measurements, blame: Blame | None, offsets: Collection[Offset] | None) -> Totals:
    """Return the totals over `offsets`, or over the whole function."""
    values = {metric: measured.total(metric, offsets) or 0 for metric in METRICS if measured.has(metric)}
    if blame is None:
        return Totals(values, None)
    return Totals(values, _by_reason(measured.stalls, offsets), _by_reason(blame.stalls, offsets))


def _by_reason(stalls: Mapping[Offset, Mapping[str, int]], offsets: Collection[Offset] | None) -> dict[str, int]:
    reasons: Counter[str] = Counter()
    for offset in stalls if offsets is None else offsets:
        if offset in stalls:
            reasons.update(stalls[offset])
    return dict(sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0])))
