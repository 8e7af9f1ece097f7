"""One function's figures from several runs. Runs may differ in work and in sampling rate, so none are added up."""

from collections.abc import Mapping

from msgspec import Struct

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.model.measurements import Measurements
from ikp_wb.workbench.model.metrics import EXECUTED, SAMPLES, Kind, Metric


class Merged(Struct, frozen=True):
    measurements: Measurements
    used: frozenset[str]  # The runs that the counts and the samples come from.
    passed_over: frozenset[str]  # Those whose counts describe other work.


def merge_runs(runs: Mapping[str, Measurements]) -> Merged:
    """Take the best run's counts and the best run's samples, and from the others whatever fits beside them."""
    counted = sorted((run for run in runs if runs[run].counts), key=lambda run: _count_rank(runs[run]), reverse=True)
    sampled = sorted((run for run in runs if runs[run].samples), key=lambda run: _sample_rank(runs[run]), reverse=True)
    counts = runs[counted[0]] if counted else Measurements()
    samples = runs[sampled[0]] if sampled else Measurements()
    agreeing = [run for run in counted if _same_work(runs[run], counts)]
    values: dict[Metric, Mapping[Offset, int]] = {}
    for run in reversed(agreeing):
        values.update((metric, column) for metric, column in runs[run].values.items() if metric.kind is Kind.COUNTED)
    if samples.has(SAMPLES):
        values[SAMPLES] = samples.values[SAMPLES]
    by_trust = [runs[run] for run in (*agreeing, *sampled, *runs)]
    measurements = Measurements(
        values=values,
        stalls=samples.stalls,
        region_hits=next((run.region_hits for run in by_trust if run.region_hits), {}),
        counts=counts.counts,
        samples=samples.samples,
        shapes=next((run.shapes for run in by_trust if run.shapes), ()),
        timelines=tuple(timeline for run in runs.values() for timeline in run.timelines),
        durations_ns=next((run.durations_ns for run in (samples, *by_trust) if run.durations_ns), ()),
        groups=next((run.groups for run in (samples, *by_trust) if run.groups), ()),
        gpu=next((run.gpu for run in (samples, *by_trust) if run.gpu), None),
        counters=next((run.counters for run in by_trust if run.counters), None),
        traced=next((run.traced for run in by_trust if run.traced), None),
        by_shape=next((run.by_shape for run in by_trust if run.by_shape), {}),
    )
    return Merged(measurements, frozenset(counted[:1] + sampled[:1]), frozenset(counted) - frozenset(agreeing))


def _count_rank(run: Measurements) -> tuple[bool, bool, bool, int]:
    assert run.counts
    return run.has(EXECUTED), run.counts.exact, run.counts.verified, len(run.values.keys() - {SAMPLES})


def _sample_rank(run: Measurements) -> tuple[bool, bool, bool, int]:
    assert run.samples
    total = run.total(SAMPLES) or 0
    return total > 0, run.samples.verified, run.samples.exact, total


def _same_work(run: Measurements, best: Measurements) -> bool:
    """Whether a run's counts may stand beside the best run's, as in a ratio of the two."""
    assert run.counts
    assert best.counts
    if run is best:
        return True
    if run.has(EXECUTED):
        return _nonzero(run.values[EXECUTED]) == _nonzero(best.values[EXECUTED])
    # IKP's `branch` profile leaves the instruction counts out.
    return bool(run.shapes) and run.shapes == best.shapes and run.counts.tool == best.counts.tool


def _nonzero(column: Mapping[Offset, int]) -> dict[Offset, int]:
    return {offset: value for offset, value in column.items() if value}
