"""Adding figures up: a reader's records into Measurements, and one run's launches into one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.workbench.model.launches import LaunchShape, add_shapes
from ikp_wb.workbench.model.measurements import Measurements, Provenance
from ikp_wb.workbench.model.metrics import SAMPLES, Kind, Metric
from ikp_wb.workbench.model.stalls import UNLISTED


class Tally:
    """The figures of one function, as a reader meets them."""

    def __init__(self, measured: Iterable[Metric] = ()) -> None:
        self._values: defaultdict[Metric, Counter[Offset]] = defaultdict(Counter, {m: Counter() for m in measured})
        self._stalls: defaultdict[Offset, Counter[str]] = defaultdict(Counter)
        self._hits: defaultdict[Offset, Counter[int]] = defaultdict(Counter)

    def declare(self, metric: Metric) -> None:
        """Note that the metric was measured, since most tools leave its zeros out."""
        self._values.setdefault(metric, Counter())

    def add(self, metric: Metric, offset: Offset, value: int) -> None:
        column = self._values[metric]
        if value:
            column[offset] += value

    def add_stall(self, offset: Offset, reason: str, samples: int) -> None:
        self.add(SAMPLES, offset, samples)
        if samples:
            self._stalls[offset][reason] += samples

    def make_up_samples(self, offset: Offset, total: int) -> None:
        """Put under one more reason whatever part of an instruction's total its named reasons leave."""
        self.add_stall(offset, UNLISTED, max(0, total - self._values[SAMPLES][offset]))

    def add_hits(self, offset: Offset, region: int, executions: int) -> None:
        self._hits[offset][region] += executions

    def measurements(self, provenance: Provenance, shapes: Iterable[LaunchShape] = ()) -> Measurements:
        kinds = {metric.kind for metric in self._values}
        provenance = replace(provenance, shapes=add_shapes(shapes))
        return Measurements(
            values={metric: dict(column) for metric, column in self._values.items()},
            stalls={offset: dict(reasons) for offset, reasons in self._stalls.items()},
            region_hits={offset: dict(regions) for offset, regions in self._hits.items()},
            counts=provenance if Kind.COUNTED in kinds else None,
            samples=provenance if Kind.SAMPLED in kinds else None,
            shapes=provenance.shapes,
        )


def add_launches(launches: Sequence[Measurements]) -> Measurements:
    """Return the sum of one run's launches. A metric that only some counted launches have is left out."""
    if len(launches) == 1:
        return launches[0]
    alike: defaultdict[LaunchShape | None, list[Measurements]] = defaultdict(list)
    for launch in launches:
        alike[launch.shapes[0].key if len(launch.shapes) == 1 else None].append(launch)
    total = _add(launches)
    if len(alike) == 1 or None in alike:
        return total
    by_shape = {shape: _add(parts) for shape, parts in alike.items() if shape}
    groups = tuple(group for part in by_shape.values() for group in part.launch_groups)
    longest = max(by_shape.values(), key=lambda part: sum(part.durations_ns))
    return replace(total, groups=groups, by_shape=by_shape, counters=longest.counters)


def _add(launches: Sequence[Measurements]) -> Measurements:
    counted = [launch for launch in launches if launch.counts]
    tally = Tally()
    for launch in launches:
        for metric, column in launch.values.items():
            if metric.kind is Kind.COUNTED and all(other.has(metric) for other in counted):
                tally.declare(metric)
                for offset, value in column.items():
                    tally.add(metric, offset, value)
        if launch.samples:
            tally.declare(SAMPLES)
        for offset, reasons in launch.stalls.items():
            for reason, samples in reasons.items():
                tally.add_stall(offset, reason, samples)
        for offset, regions in launch.region_hits.items():
            for region, executions in regions.items():
                tally.add_hits(offset, region, executions)
    return replace(
        tally.measurements(Provenance(""), (shape for launch in launches for shape in launch.shapes)),
        counts=_add_provenance([launch.counts for launch in launches if launch.counts]),
        samples=_add_provenance([launch.samples for launch in launches if launch.samples]),
        timelines=tuple(timeline for launch in launches for timeline in launch.timelines),
        durations_ns=tuple(duration for launch in launches for duration in launch.durations_ns),
        gpu=launches[0].gpu,
        traced=next((launch.traced for launch in launches if launch.traced), None),
        counters=next((launch.counters for launch in reversed(launches) if launch.counters), None),  # The warmest.
    )


def with_caveat(provenance: Provenance, caveat: str) -> Provenance:
    """Return the provenance as inexact, for one more reason."""
    return replace(provenance, exact=False, caveat="; ".join(filter(None, (provenance.caveat, caveat))))


def _add_provenance(parts: Sequence[Provenance]) -> Provenance | None:
    if not parts:
        return None
    launches = [part.launches for part in parts if part.launches is not None]
    return Provenance(
        tool=parts[0].tool,
        launches=sum(launches) if len(launches) == len(parts) else None,
        verified=all(part.verified for part in parts),
        exact=all(part.exact for part in parts),
        caveat="; ".join(dict.fromkeys(part.caveat for part in parts if part.caveat)) or None,
        period_cycles=parts[0].period_cycles if len({part.period_cycles for part in parts}) == 1 else None,
        shapes=add_shapes(shape for part in parts for shape in part.shapes),
        partial=any(part.partial for part in parts),
    )
