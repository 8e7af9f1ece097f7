"""Adding up one function's figures, over a spool's records or over a recording's processes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ikp_wb.workbench.recording.model import Launches, RecordedFunction


class FunctionSum:
    def __init__(self) -> None:
        self.launches: Counter[Launches] = Counter()  # Each key has a count of 0.
        self.counted_launches = 0
        self.counts: dict[str, Counter[int]] = {}
        self.region_hits: defaultdict[int, Counter[int]] = defaultdict(Counter)
        self.stalls: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self.sampled = False
        self.selected = True
        self.collective = False

    def add_launches(self, launches: Launches) -> None:
        self.launches[replace(launches, count=0)] += launches.count

    def begin_counts(self, metrics: Iterable[str], launches: int) -> None:
        """Make ready for more counts. A metric that only some counted launches have is left out."""
        if self.counted_launches:
            self.counts = {metric: self.counts[metric] for metric in metrics if metric in self.counts}
        else:
            self.counts = {metric: Counter() for metric in metrics}
        self.counted_launches += launches

    def add(self, other: RecordedFunction) -> None:
        for launches in other.launches:
            self.add_launches(launches)
        if other.counted_launches:
            self.begin_counts(other.counts, other.counted_launches)
            for metric, column in self.counts.items():
                column.update(other.counts[metric])
        for offset, regions in other.region_hits.items():
            self.region_hits[offset].update(regions)
        for offset, reasons in (other.stalls or {}).items():
            self.stalls[offset].update(reasons)
        self.sampled |= other.stalls is not None
        self.selected &= other.selected
        self.collective |= other.collective

    def total(self, name: str, cubin: str | None) -> RecordedFunction:
        return RecordedFunction(
            name,
            cubin,
            launches=tuple(replace(shape, count=count) for shape, count in self.launches.most_common()),
            selected=self.selected,
            collective=self.collective,
            counted_launches=self.counted_launches,
            counts={metric: dict(sorted(column.items())) for metric, column in self.counts.items()},
            region_hits={offset: dict(regions) for offset, regions in sorted(self.region_hits.items())},
            stalls={at: dict(reasons) for at, reasons in sorted(self.stalls.items())} if self.sampled else None,
        )


def add_functions(functions: Iterable[RecordedFunction]) -> tuple[RecordedFunction, ...]:
    """Return one function for each name in each cubin."""
    sums: defaultdict[tuple[str, str | None], FunctionSum] = defaultdict(FunctionSum)
    for function in functions:
        sums[function.name, function.cubin].add(function)
    return tuple(total.total(name, cubin) for (name, cubin), total in sums.items())
